"""What a server policy can ask of its server and make it do. Every argument is checked here."""

from __future__ import annotations

import math
from numbers import Integral, Real
from typing import Any, NoReturn

from gridloom.agents.boinc.project_settings import MAX_REPLICAS
from gridloom.agents.boinc.server.policy.views import BatchProgress, HostRecord, SentTask, WorkUnit
from gridloom.agents.boinc.server.results import Results
from gridloom.agents.boinc.server.transitioner import Transitioner
from gridloom.agents.boinc.server.units import NOT_CREATED, Unit
from gridloom.protocol.context import AgentContext


class Orders:
    """What a policy has asked for, and its runner carries out when no search is reading the queues."""

    def __init__(self) -> None:
        self.changed_units: list[Unit] = []
        self.wake_at = math.inf
        self.starting = True
        """While the policy is being built. After a crash, a time that its `__init__` names may have passed."""


class ServerView:
    """A policy's `server`."""

    def __init__(
        self, context: AgentContext, project: str, transitioner: Transitioner, results: Results, orders: Orders
    ) -> None:
        self.project = project
        self._context = context
        self._transitioner = transitioner
        self._results = results
        self._orders = orders
        self._random = context.stream("server policy")

    def __reduce__(self) -> NoReturn:
        raise TypeError("the server itself does not survive a crash, so keep it only as `self.server`")

    @property
    def now(self) -> float:
        return self._context.now

    @property
    def batches(self) -> list[BatchProgress]:
        """The open batches, oldest first."""
        return [BatchProgress(self._transitioner, number) for number in self._transitioner.backlog.batches]

    @property
    def hosts(self) -> list[HostRecord]:
        """Every host that has called, in the order of their first calls."""
        return [HostRecord(self._transitioner, host) for host in self._transitioner.hosts.by_name.values()]

    def host(self, name: str) -> HostRecord | None:
        host = self._transitioner.hosts.by_name.get(name)
        return None if host is None else HostRecord(self._transitioner, host)

    def unit(self, number: int) -> WorkUnit | None:
        """None once it has ended and has no live task."""
        unit = self._transitioner.backlog.units.get(int(number)) if _is_whole(number) else None
        return None if unit is None else WorkUnit(self._transitioner, unit)

    def task(self, number: int) -> SentTask | None:
        """None unless it is live."""
        task = self._transitioner.live.get(int(number)) if _is_whole(number) else None
        return None if task is None else SentTask(self._transitioner, task)

    def draw(self) -> float:
        """A random number from 0 to 1, which follows the run's seed."""
        return self._random.random()

    def replicate(self, unit: WorkUnit, extra: int = 1) -> None:
        """Sets the unit's `extra_replicas`."""
        _expect(isinstance(unit, WorkUnit), "replicate", "a WorkUnit, such as task.unit", unit)
        _expect(
            isinstance(extra, Integral) and 0 <= extra <= MAX_REPLICAS,
            "replicate",
            f"0 to {MAX_REPLICAS} extra replicas",
            extra,
        )
        own = unit._of
        if not own.done and own.extra_replicas != extra:
            own.own_details().added_replicas = int(extra) - own.app.extra_replicas
            if own.number != NOT_CREATED:
                self._orders.changed_units.append(own)
            self._context.log("replicate", {"unit": unit.number, "extra": int(extra)})

    def cancel(self, task: SentTask, started: bool = False) -> None:
        """Tells its host, in the next reply, to give it up. From now on the task does not count towards its unit."""
        _expect(isinstance(task, SentTask), "cancel", "a SentTask, such as one of unit.tasks", task)
        own = task._of
        if task.status == "live" and not own.cancelled:
            own.cancelled = True
            own.unit.own_details().cancelled += 1
            self._orders.changed_units.append(own.unit)
        if task.status in ("live", "timed_out"):
            self._results.cancel(self.now, own, bool(started))

    def wake_at(self, time: float) -> None:
        """Has `on_wake` called at that time, in place of any time given before. `math.inf` stands for never."""
        allowed = isinstance(time, Real) and (time > self.now or (self._orders.starting and time >= 0))
        _expect(allowed, "wake_at", f"a time after now, which is {self.now:g}", time)
        self._orders.wake_at = float(time)

    def record(self, name: str, value: float = 1) -> None:
        """Adds a value to this project's `policy_NAME` in the run's table `records`."""
        _expect(isinstance(name, str) and name.isidentifier(), "record", "a name of letters, digits and _", name)
        _expect(isinstance(value, Real) and math.isfinite(value), "record", "a finite number", value)
        self._context.record_handle(f"policy_{name}", {"project": self.project}).add(float(value))

    def log(self, event: str, **fields: Any) -> None:
        """Writes an event to the server's trace."""
        self._context.log(event, fields)


def _is_whole(number: object) -> bool:
    return isinstance(number, Real) and number % 1 == 0


def _expect(holds: bool, method: str, wanted: str, given: object) -> None:
    if not holds:
        raise TypeError(f"server.{method}() takes {wanted}, not {given!r:.100}")
