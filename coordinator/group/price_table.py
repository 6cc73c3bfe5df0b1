"""A coordinator's price table: the group's workers, and the grants booked on each. It sends no messages."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from gridloom.coordinator.allocation.prices import TOLERANCE, Row
from gridloom.coordinator.messages.common import Grant, GrantId, Machine
from gridloom.coordinator.messages.tasks import Beat
from gridloom.protocol.packing import Shape

_SCALE = 1 << 40
"""Load prices are multiplied by this and summed as integers, so that the running sum never drifts."""


@dataclass(slots=True, eq=False)
class WorkerRow(Row):
    """A `Row`, with what the coordinator keeps about the worker besides its prices."""

    incarnation: int = 0
    ended_below: int = 0
    reported: tuple[Grant, ...] = ()
    """The grants that its latest beat listed as running."""
    recorded: tuple[int, int] | None = None
    """Its tasks and exponent when it last got a row in `raap_prices`."""


class PriceTable:
    def __init__(self, on_freed: Callable[[GrantId], object]) -> None:
        self.members: dict[int, WorkerRow] = {}
        self._cores = 0
        self._on_freed = on_freed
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
        return not self.members or self._load_sum < (1 - TOLERANCE) * _SCALE * self._cores

    def has_memory(self, shape: Shape) -> bool:
        """Whether any of the group's workers could hold such a task."""
        return not shape.memory_bytes or any(row.host.fits_when_idle(shape) for row in self.rows)

    def applications(self) -> list[int]:
        return list(self._by_application)

    def grants_of(self, application: int) -> list[Grant]:
        return list(self._by_application.get(application, {}).values())

    def apply_beat(self, beat: Beat) -> bool:
        """Registers the worker and books the grants that it lists. Returns whether anything may have changed.

        A grant that no beat has listed yet stays booked: its `Start` may still be on the way.
        """
        member = self.members.get(beat.worker)
        changed = bool(beat.finished)
        if member is None or member.incarnation != beat.incarnation:
            self.remove(beat.worker)
            machine = Machine.of(beat.machine)
            member = WorkerRow(beat.worker, machine.price, host=machine.room, incarnation=beat.incarnation)
            self.members[beat.worker] = member
            self._cores += member.host.cores
            self._load_sum += _scaled_load(member)
            self._rows = None
            changed = True
        member.ended_below = beat.ended_below
        if beat.running != member.reported:
            running = {grant.id for grant in beat.running}
            self.free(grant for grant in member.reported if grant.id not in running)
            for grant in beat.running:
                self.book(grant)
            member.reported = beat.running
            changed = True
        if beat.finished:
            self.free(result.grant for result in beat.finished)
        return changed

    def remove(self, worker: int) -> None:
        member = self.members.get(worker)
        if member is not None:
            self.free(list(member.booked.values()))
            self._load_sum -= _scaled_load(member)
            self._cores -= member.host.cores
            del self.members[worker]
            self._rows = None

    def book(self, grant: Grant) -> None:
        member = self.members[grant.worker]
        if grant.id not in member.booked:
            self._load_sum -= _scaled_load(member)
            member.booked[grant.id] = grant
            member.extra_threads += member.host.cores_for(grant.shape) - 1
            self._load_sum += _scaled_load(member)
            self._by_application.setdefault(grant.application, {})[grant.id] = grant

    def free(self, grants: Iterable[Grant]) -> None:
        for grant in grants:
            member = self.members.get(grant.worker)
            if member is not None and grant.id in member.booked:
                self._load_sum -= _scaled_load(member)
                del member.booked[grant.id]
                member.extra_threads -= member.host.cores_for(grant.shape) - 1
                self._load_sum += _scaled_load(member)
                own = self._by_application[grant.application]
                del own[grant.id]
                if not own:
                    del self._by_application[grant.application]
                self._on_freed(grant.id)


def _scaled_load(member: WorkerRow) -> int:
    """The sum of the load prices of its cores. Those that are not the least loaded have one more thread."""
    cores = member.host.cores
    level, fuller = divmod(member.threads, cores)
    lighter_price, fuller_price = member.initial_price / (level + 1), member.initial_price / (level + 2)
    return (cores - fuller) * round(lighter_price * _SCALE) + fuller * round(fuller_price * _SCALE)
