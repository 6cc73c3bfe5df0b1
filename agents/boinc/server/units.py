# Compiled with mypyc.
"""Work units, their tasks, and the batches that they come in."""

from __future__ import annotations

import math
from collections import OrderedDict
from typing import Any, Final

from mypy_extensions import i32, mypyc_attr

from gridloom.agents.boinc.messages import Assignment, SizedAssignment, fields_of
from gridloom.agents.boinc.server.apps import App
from gridloom.agents.boinc.server.work_generator import AppBag
from gridloom.model.workload import IdenticalTasks

ANY_PLATFORM: Final = ""
"""The platform of a unit that homogeneous redundancy has not tied to one."""
NOT_CREATED: Final = -1
"""The number of a unit that is only on offer so far."""


@mypyc_attr(acyclic=True)
class Answer:
    def __init__(self, task: int, client: str, value: str, on_time: bool) -> None:
        self.task = task
        self.client = client
        self.value = value
        self.on_time = on_time
        self.version = 0
        self.scale = 0.0
        """Its run time over the one that the unit's estimate gave, or 0 if that is not known."""
        self.turnaround_s = 0.0


@mypyc_attr(acyclic=True)
class UnitSpec:
    """What a unit is from its creation on. The equal units of a batch share one."""

    def __init__(self, batch: int, app: App, flop: float, input_bytes: int, output_bytes: int) -> None:
        self.batch = batch
        self.app = app
        self.flop = flop
        """Its true work. It is for hosts, credit and rows: the server decides by `estimate_flop` alone."""
        self.estimate_flop = flop
        self.input_bytes = input_bytes
        self.output_bytes = output_bytes
        self.threads = 0
        self.memory_bytes = 0
        """What a task of a `[workload]` needs. With 0, its application's value holds."""

    def disk_bytes(self) -> float:
        return max(self.app.disk_bytes, float(self.input_bytes + self.output_bytes))


class UnitDetails:
    """The fields that most units never change."""

    def __init__(self) -> None:
        self.failed = ""
        """The limit that it broke, if it did: "errors", "tasks" or "successes"."""
        self.trusted = ""
        """The client whose answer alone finishes it, if there is one."""
        self.platform = ANY_PLATFORM
        self.added_replicas = 0
        """How many more extra replicas a server policy has given it than its application has."""
        self.cancelled = 0
        """How many of its live tasks a server policy has cancelled."""
        self.overdue: tuple[LiveTask, ...] = ()
        """Its tasks that have timed out and may still be reported. Only a server that keeps hosts' records has them."""
        self.errors = 0
        self.retries = 0
        """How many of the tasks that it lacks are retries, which go to reliable hosts."""
        self.users: tuple[str, ...] = ()
        """As `Unit.clients`: under `one_per_user`, the users who own several hosts."""
        self.answered: tuple[str, ...] = ()
        """Under a `[workload]`, the clients or users whose answer has counted."""
        self.repeat_at = math.inf
        """From then on, the other clients that have had it may get it again."""
        self.returned: tuple[str, ...] = ()
        """Under `repeat_aborted`, the clients or users who have given a late task back, and may get another."""
        self.reserved_host = ""
        self.reserved_until = 0.0
        """The client that gets no later unit until it has room for this one."""


USUAL_DETAILS: Final = UnitDetails()


class Unit:
    """A work unit. There may be millions, so it shares what it can, and keeps no tuple for a single client or task."""

    def __init__(self, number: int, index: int, spec: UnitSpec) -> None:
        self.number = number
        self.index = index
        """Its position in its batch."""
        self.spec = spec
        self.details = USUAL_DETAILS
        """Only for reading, since units share it until they call `own_details`."""
        self.answers: tuple[Answer, ...] = ()
        """The answers that wait for a verdict."""
        self.canonical = ""
        """The accepted answer, once the unit is done."""
        self.first_sent = 0.0
        self._live: LiveTask | tuple[LiveTask, ...] = ()
        self._clients: str | tuple[str, ...] = ()
        self.added_order = 0
        self.queue_order = 0
        """Sequence numbers: when it came into the backlog, and when it last went to the back of a queue."""
        self.queue: OrderedDict[int, Unit] | None = None
        self.need: i32 = spec.app.quorum
        """How many more agreeing answers would finish it."""
        self.done = False
        """Whether it has ended, with an answer or by failing."""
        self.deferred = False
        """Whether it is in the deferred queue, for units that hosts keep skipping."""

    @property
    def app(self) -> App:
        return self.spec.app

    @property
    def batch(self) -> int:
        return self.spec.batch

    @property
    def extra_replicas(self) -> int:
        return self.spec.app.extra_replicas + self.details.added_replicas

    @property
    def live(self) -> tuple[LiveTask, ...]:
        live = self._live
        return (live,) if isinstance(live, LiveTask) else live

    @live.setter
    def live(self, tasks: tuple[LiveTask, ...]) -> None:
        self._live = tasks[0] if len(tasks) == 1 else tasks

    @property
    def clients(self) -> tuple[str, ...]:
        """Every client that has had a task of it. None gets a second, but see `answered` and `returned`."""
        clients = self._clients
        return (clients,) if isinstance(clients, str) else clients

    @clients.setter
    def clients(self, clients: tuple[str, ...]) -> None:
        self._clients = clients[0] if len(clients) == 1 else clients

    def tasks_live(self) -> int:
        live = self._live
        return 1 if isinstance(live, LiveTask) else len(live)

    def tasks_sent(self) -> int:
        clients = self._clients
        return 1 if isinstance(clients, str) else len(clients)

    def own_details(self) -> UnitDetails:
        if self.details is USUAL_DETAILS:
            self.details = UnitDetails()
        return self.details

    def lacks(self) -> int:
        """How many more tasks its quorum needs. It is below 0 if the unit has extra replicas out."""
        return int(self.need) - self.tasks_live() + self.details.cancelled

    def is_covered(self) -> bool:
        """Whether it has all the tasks out that its quorum and its extra replicas need, so that another is a spare."""
        return self.lacks() + self.extra_replicas <= 0

    def is_over(self, count: int, limit: int, per_replica: int) -> bool:
        """Whether a count passes one of its application's limits, raised for the replicas that a policy has added."""
        return count > limit and count > limit + per_replica * self.details.added_replicas

    def may_have_task(self) -> bool:
        return not self.is_over(self.tasks_sent() + 1, self.app.max_total_tasks, self.app.tasks_per_replica)


class TaskEnd:
    """How a task has ended, as a server policy sees it."""

    def __init__(self, status: str, late: bool, elapsed_s: float | None) -> None:
        self.status = status
        self.late = late
        self.elapsed_s = elapsed_s


class LiveTask:
    """A task from its sending until it is reported or times out."""

    def __init__(self, number: int, unit: Unit, client: str, sent: float, deadline: float) -> None:
        self.number = number
        self.unit = unit
        self.client = client
        self.sent = sent
        self.deadline = deadline
        self.gpu = ""
        self.run_s = 0.0
        """The run time that the server expects on its host."""
        self.scale = 1.0
        """The factor on the unit's estimate that the server had learnt for this host and version."""
        self.turns = 1.0
        """The time from its sending to its expected end, as a multiple of `run_s`. It is kept for spare replicas."""
        self.end: TaskEnd | None = None
        """It is kept only for a server policy."""
        self.version: i32 = 0
        self.cancelled = False
        """Whether such a policy has cancelled it."""

    def version_name(self) -> str:
        return self.unit.app.versions[self.version].name

    def assignment(self) -> Assignment:
        spec = self.unit.spec
        estimate = spec.estimate_flop * self.scale
        if estimate == spec.flop:
            estimate = 0.0
        return Assignment(
            self.number,
            self.unit.number,
            spec.flop,
            self.deadline,
            spec.input_bytes,
            spec.output_bytes,
            estimate,
            spec.app.index,
            self.version,
            self.gpu,
        )

    def sized_assignment(self) -> SizedAssignment:
        fields: Any = (*fields_of(self.assignment()), self.unit.spec.threads, self.unit.spec.memory_bytes)
        return SizedAssignment(*fields)


class BatchPart:
    """The units of one application in one batch."""

    def __init__(self, batch: int, app: App, source: AppBag, first_index: int) -> None:
        self.batch = batch
        self.app = app
        self.count: int = source.bag.count or 0
        self.created = 0
        """Units are created only when a search reaches them, so a long backlog costs no memory."""
        self.done = 0
        self.unsent: OrderedDict[int, Unit] = OrderedDict()
        self.waiting: dict[int, dict[str, OrderedDict[int, Unit]]] = {}
        """The units that have been sent before, by the tasks that they lack and their platform, oldest first."""
        self._task = source.bag.task
        self._estimates = source.estimates
        self._alike = all(tasks is None or isinstance(tasks, IdenticalTasks) for tasks in [self._task, self._estimates])
        self._spec: UnitSpec | None = None
        self._first_index = first_index
        self._upcoming: Unit | None = None

    def peek(self) -> Unit:
        unit = self._upcoming
        if unit is None:
            unit = self._upcoming = self.unit_at(self.created)
        return unit

    def unit_at(self, index: int) -> Unit:
        spec = self._spec
        if spec is None or not self._alike:
            task = self._task(index)
            spec = UnitSpec(self.batch, self.app, task.flop, round(task.input_bytes), round(task.output_bytes))
            spec.threads = task.threads if task.threads > 1 else 0
            spec.memory_bytes = math.floor(task.memory_bytes)
            if self._estimates is not None:
                spec.estimate_flop = self._estimates(index).flop
            self._spec = spec
        return Unit(NOT_CREATED, self._first_index + index, spec)

    def take(self) -> Unit:
        unit = self.peek()
        self.created += 1
        self._upcoming = None
        return unit


class Batch:
    def __init__(self, number: int, count: int | None, parts: list[BatchPart]) -> None:
        self.number = number
        self.endless: bool = count is None
        self.count: int = count or 0
        self.parts = parts
        """One for each application."""
        self.done = 0
        """Its units that have ended, with an answer or by failing."""
        self.started: dict[int, Unit] = {}
        """Its open units that have had a task. It is kept only for a server policy."""
