# Compiled with mypyc.
"""A coordinator's price table: the group's workers, and the grants booked on each. It sends no messages."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Final

from mypy_extensions import mypyc_attr

from gridloom.coordinator.allocation.prices import TOLERANCE, Row, cores_taken
from gridloom.coordinator.messages.common import Grant, GrantId, Machine
from gridloom.coordinator.messages.tasks import Beat
from gridloom.protocol.packing import Shape

_SCALE: Final = 2.0**40
"""Load prices are multiplied by this and summed as integers, so that the running sum never drifts."""


@mypyc_attr(serializable=True)
class WorkerRow(Row):
    """A `Row`, with what the coordinator keeps about the worker besides its prices."""

    def __init__(self, worker: int, machine: Machine, incarnation: int) -> None:
        super().__init__(worker, machine.price, machine.room)
        self.incarnation = incarnation
        self.ended_below = 0
        self.reported: tuple[Grant, ...] = ()
        """The grants that its latest beat listed as running."""
        self.scaled_load = 0
        """Its part of the table's sum of load prices."""
        self.recorded_tasks = -1
        self.recorded_exponent: Any = 0
        """These two are as in its last row in `raap_prices`."""


class PriceTable:
    def __init__(self, cancel_start: Callable[[GrantId], object]) -> None:
        """`cancel_start` is called for each grant that is freed, or that a beat lists for the first time."""
        self.members: dict[int, WorkerRow] = {}
        self._cores = 0
        self._cancel_start = cancel_start
        self._by_application: dict[int, dict[GrantId, Grant]] = {}
        self._load_sum = 0
        self._rows: list[WorkerRow] | None = None

    @property
    def rows(self) -> list[WorkerRow]:
        """The rows, in the order of the workers' numbers."""
        if self._rows is None:
            self._rows = [self.members[worker] for worker in sorted(self.members)]
        return self._rows

    @property
    def overloaded(self) -> bool:
        """Whether the mean load price of the group's cores is below 1."""
        return not self.members or float(self._load_sum) < (1 - TOLERANCE) * _SCALE * self._cores

    def has_memory(self, shape: Shape) -> bool:
        """Whether any of the group's workers could hold such a task."""
        return not shape.memory_bytes or any(row.host.fits_when_idle(shape) for row in self.rows)

    def applications(self) -> list[int]:
        return list(self._by_application)

    def grants_of(self, application: int) -> list[Grant]:
        grants = self._by_application.get(application)
        return [] if grants is None else list(grants.values())

    def apply_beat(self, beat: Beat) -> bool:
        """Registers the worker and books the grants that it lists. Returns whether anything may have changed.

        A grant that no beat has listed yet stays booked: its `Start` may still be on the way. A beat lists the running
        grants in the order of their starts, so the new ones are at the end.
        """
        worker, running, finished = beat.worker, beat.running, beat.finished
        member = self.members.get(worker)
        changed = len(finished) > 0
        if member is None or member.incarnation != beat.incarnation:
            self.remove(worker)
            member = self.members[worker] = WorkerRow(worker, Machine.of(beat.machine), beat.incarnation)
            self._cores += member.cores
            self._add_threads(member, 0)
            self._rows = None
            changed = True
        member.ended_below = beat.ended_below
        if running is not member.reported and running != member.reported:
            kept = 0
            for grant in member.reported:
                if kept < len(running) and (running[kept] is grant or running[kept].id == grant.id):
                    kept += 1
                else:
                    self.free(grant)
            for grant in running[kept:]:
                self.book(grant)
                self._cancel_start(grant.id)
            member.reported = running
            changed = True
        for result in finished:
            self.free(result.grant)
        return changed

    def remove(self, worker: int) -> None:
        member = self.members.get(worker)
        if member is not None:
            for grant in list(member.booked.values()):
                self.free(grant)
            self._load_sum -= member.scaled_load
            self._cores -= member.cores
            del self.members[worker]
            self._rows = None

    def book(self, grant: Grant) -> None:
        member, grant_id = self.members[grant.worker], grant.id
        if grant_id not in member.booked:
            member.booked[grant_id] = grant
            self._add_threads(member, cores_taken(grant, member.cores))
            self._by_application.setdefault(grant.application, {})[grant_id] = grant

    def free(self, grant: Grant) -> None:
        member, grant_id = self.members.get(grant.worker), grant.id
        if member is not None and grant_id in member.booked:
            del member.booked[grant_id]
            self._add_threads(member, -cores_taken(grant, member.cores))
            own = self._by_application[grant.application]
            del own[grant_id]
            if not own:
                del self._by_application[grant.application]
            self._cancel_start(grant_id)

    def _add_threads(self, member: WorkerRow, threads: int) -> None:
        """Also sums the load prices of its cores anew. Those that are not the least loaded have one more thread."""
        member.threads += threads
        load = round(member.load_price * _SCALE)
        if member.cores > 1:
            fuller_price = member.initial_price / (member.threads // member.cores + 2)
            load = member.open_cores * load + (member.threads % member.cores) * round(fuller_price * _SCALE)
        self._load_sum += load - member.scaled_load
        member.scaled_load = load
