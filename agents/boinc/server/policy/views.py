"""What a server policy sees of units, tasks, batches and hosts. It is all read-only, and always up to date.

Nothing here shows what a real server cannot know: a unit's true work, which answer is right, or a host's future.
"""

from __future__ import annotations

import math
from typing import Any, NoReturn

from gridloom.agents.boinc.send_policy import Offer
from gridloom.agents.boinc.server.choice import Choice
from gridloom.agents.boinc.server.hosts import HostState
from gridloom.agents.boinc.server.transitioner import Transitioner
from gridloom.agents.boinc.server.units import NOT_CREATED, LiveTask, Unit
from gridloom.model.errors import suggest


class View:
    """Two views of the same thing are equal, so they can be keys."""

    __slots__ = ("_of", "_server")
    _key = "number"

    def __init__(self, server: Transitioner, of: Any) -> None:
        object.__setattr__(self, "_server", server)
        object.__setattr__(self, "_of", of)

    _server: Transitioner
    _of: Any

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self._of == other._of

    def __hash__(self) -> int:
        return hash(self._of)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {getattr(self, self._key)}>"

    def __setattr__(self, name: str, value: object) -> NoReturn:
        remedy = "Return a deadline from deadline(), act through self.server, and keep your own values on self."
        raise AttributeError(f"{type(self).__name__}.{name} cannot be set. {remedy}")

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"a {type(self).__name__} does not survive a crash, so keep its `{self._key}` in its place")


class WorkUnit(View):
    __slots__ = ()
    _of: Unit

    def __hash__(self) -> int:
        """Not by identity, or the order of a set of units would differ from run to run."""
        return hash((self._of.batch, self._of.app.index, self._of.index))

    @property
    def number(self) -> int | None:
        """None for a continuous project's new unit, until it is sent."""
        return None if self._of.number == NOT_CREATED else self._of.number

    @property
    def app(self) -> str:
        return self._of.app.name

    @property
    def batch(self) -> BatchProgress:
        return BatchProgress(self._server, self._of.batch)

    @property
    def estimate_flop(self) -> float:
        return self._of.spec.estimate_flop

    @property
    def input_bytes(self) -> int:
        return self._of.spec.input_bytes

    @property
    def output_bytes(self) -> int:
        return self._of.spec.output_bytes

    @property
    def quorum(self) -> int:
        return self._of.app.quorum

    @property
    def extra_replicas(self) -> int:
        return self._of.extra_replicas

    @property
    def need(self) -> int:
        """How many more answers would finish it, if they agree."""
        return 0 if self._of.done else self._of.need

    @property
    def tasks(self) -> list[SentTask]:
        """Its live tasks, oldest first."""
        return [SentTask(self._server, task) for task in self._of.live]

    @property
    def tasks_sent(self) -> int:
        return self._of.tasks_sent()

    @property
    def errors(self) -> int:
        return self._of.details.errors

    @property
    def open(self) -> bool:
        return not self._of.done

    @property
    def failed(self) -> bool:
        return bool(self._of.details.failed)


class SentTask(View):
    __slots__ = ()
    _of: LiveTask

    def __hash__(self) -> int:
        return self._of.number

    @property
    def number(self) -> int:
        return self._of.number

    @property
    def unit(self) -> WorkUnit:
        return WorkUnit(self._server, self._of.unit)

    @property
    def host(self) -> HostRecord:
        return HostRecord(self._server, self._server.hosts.by_name[self._of.client])

    @property
    def version(self) -> str:
        return self._of.version_name()

    @property
    def gpu(self) -> str:
        return self._of.gpu

    @property
    def sent(self) -> float:
        return self._of.sent

    @property
    def deadline(self) -> float:
        return self._of.deadline

    @property
    def run_s(self) -> float:
        return self._of.run_s

    @property
    def cancelled(self) -> bool:
        return self._of.cancelled

    @property
    def status(self) -> str:
        return "live" if self._of.end is None else self._of.end.status

    @property
    def late(self) -> bool:
        return self._of.end is not None and self._of.end.late

    @property
    def elapsed_s(self) -> float | None:
        return None if self._of.end is None else self._of.end.elapsed_s


class BatchProgress(View):
    """A continuous project has one batch, which never ends."""

    __slots__ = ()
    _of: int

    @property
    def number(self) -> int:
        return self._of

    @property
    def arrival(self) -> float:
        return self._server.backlog.bag(self._of).arrival_s

    @property
    def size(self) -> float:
        batch = self._server.backlog.batches.get(self._of)
        return (self._server.backlog.bag(self._of).count if batch is None else batch.count) or math.inf

    @property
    def failed(self) -> int:
        return self._server.backlog.failures.get(self._of, 0)

    @property
    def done(self) -> int:
        return self._ended - self.failed

    @property
    def open(self) -> float:
        return self.size - self._ended

    @property
    def unsent(self) -> float:
        batch = self._server.backlog.batches.get(self._of)
        return 0 if batch is None else self.open - len(batch.started)

    @property
    def units(self) -> list[WorkUnit]:
        """Its open units that have had a task, by number."""
        batch = self._server.backlog.batches.get(self._of)
        return [] if batch is None else [WorkUnit(self._server, unit) for _, unit in sorted(batch.started.items())]

    @property
    def _ended(self) -> int:
        batch = self._server.backlog.batches.get(self._of)
        return int(self.size) if batch is None else batch.done


class HostRecord(View):
    __slots__ = ()
    _of: HostState
    _key = "name"
    _COPIED = ("name", "user", "platform", "speed", "cores", "gpus", "on_fraction", "last_seen")
    _COUNTS = ("sent", "valid", "invalid", "errors", "timed_out")

    def __hash__(self) -> int:
        return self._of.number

    def __getattr__(self, name: str) -> Any:
        if name in self._COPIED or name in self._COUNTS:
            return getattr(self._of, name)
        known = [*self._COPIED, *self._COUNTS, "consecutive_valid", "turnaround_s", "tasks"]
        raise AttributeError(f"a HostRecord has no '{name}'. {suggest(name, known)}")

    @property
    def consecutive_valid(self) -> int:
        return self._server.validator.consecutive_valid.get(self._of.name, 0)

    @property
    def turnaround_s(self) -> float | None:
        return self._of.turnaround.mean if self._of.turnaround.count else None

    @property
    def tasks(self) -> list[SentTask]:
        return [SentTask(self._server, task) for task in self._server.tasks_of(self._of.name)]


class Terms:
    def __init__(self, unit: Unit, choice: Choice, run_s: float, deadline: float) -> None:
        self.unit = unit
        self.choice = choice
        self.run_s = run_s
        self.deadline = deadline


class Candidate(View):
    """A task that could be sent: a unit, in one version, for the host that asks."""

    __slots__ = ()
    _of: Terms
    _key = "unit"

    @property
    def unit(self) -> WorkUnit:
        return WorkUnit(self._server, self._of.unit)

    @property
    def host(self) -> HostRecord:
        return HostRecord(self._server, self._server.hosts.by_name[self.offer.client])

    @property
    def offer(self) -> Offer:
        return self._of.choice.offer()

    @property
    def version(self) -> str:
        return self._of.choice.version.name

    @property
    def gpu(self) -> str:
        return self.offer.gpu

    @property
    def run_s(self) -> float:
        return self._of.run_s

    @property
    def deadline(self) -> float:
        return self._of.deadline
