"""A coordinator's table: who is in the group, and which grants each worker holds. It sends nothing."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from gridloom.coordinator.allocation.prices import TOLERANCE, Row
from gridloom.coordinator.messages.common import Grant, GrantId
from gridloom.coordinator.messages.tasks import Beat

_UNIT = 1 << 40
"""Load prices are summed as whole multiples of its inverse, so that the sum never drifts."""


class Member(Row):
    __slots__ = ("ended_below", "incarnation", "listed", "noted")

    def __init__(self, worker: int, initial_price: float, incarnation: int) -> None:
        super().__init__(worker, initial_price)
        self.incarnation = incarnation
        self.listed: tuple[Grant, ...] = ()
        """What its latest beat said it was running."""
        self.ended_below = 0
        self.noted: tuple[int, int] | None = None
        """Its tasks and exponent when they were last written to the price series."""


class Table:
    def __init__(self, freed: Callable[[GrantId], object]) -> None:
        self.members: dict[int, Member] = {}
        self._freed = freed
        self._by_application: dict[int, dict[GrantId, Grant]] = {}
        self._load = 0
        self._rows: list[Member] | None = None

    @property
    def rows(self) -> list[Member]:
        """In the order of the workers' numbers."""
        if self._rows is None:
            self._rows = [self.members[worker] for worker in sorted(self.members)]
        return self._rows

    @property
    def overloaded(self) -> bool:
        return not self.members or self._load < (1 - TOLERANCE) * _UNIT * len(self.members)

    def applications(self) -> list[int]:
        return list(self._by_application)

    def grants_of(self, application: int) -> list[Grant]:
        return list(self._by_application.get(application, {}).values())

    def hear(self, beat: Beat) -> bool:
        """Registers the worker and adopts its grants. One that no beat has listed yet stays booked.

        Returns whether anything may have changed.
        """
        member = self.members.get(beat.worker)
        changed = bool(beat.finished)
        if member is None or member.incarnation != beat.incarnation:
            self.remove(beat.worker)
            member = self.members[beat.worker] = Member(beat.worker, beat.price, beat.incarnation)
            self._load += _load_of(member)
            self._rows = None
            changed = True
        member.ended_below = beat.ended_below
        if beat.running != member.listed:
            running = {grant.id for grant in beat.running}
            self.free(grant for grant in member.listed if grant.id not in running)
            for grant in beat.running:
                self.book(grant)
            member.listed = beat.running
            changed = True
        if beat.finished:
            self.free(result.grant for result in beat.finished)
        return changed

    def remove(self, worker: int) -> None:
        member = self.members.get(worker)
        if member is not None:
            self.free(list(member.booked.values()))
            self._load -= _load_of(member)
            del self.members[worker]
            self._rows = None

    def book(self, grant: Grant) -> None:
        member = self.members[grant.worker]
        if grant.id not in member.booked:
            self._load -= _load_of(member)
            member.booked[grant.id] = grant
            self._load += _load_of(member)
            self._by_application.setdefault(grant.application, {})[grant.id] = grant

    def free(self, grants: Iterable[Grant]) -> None:
        for grant in grants:
            member = self.members.get(grant.worker)
            if member is not None and grant.id in member.booked:
                self._load -= _load_of(member)
                del member.booked[grant.id]
                self._load += _load_of(member)
                own = self._by_application[grant.application]
                del own[grant.id]
                if not own:
                    del self._by_application[grant.application]
                self._freed(grant.id)


def _load_of(member: Member) -> int:
    return round(member.load_price * _UNIT)
