"""The gateway's backlog: accepted applications that have no mother task yet, and so cost no messages."""

from __future__ import annotations

import heapq
import math
from bisect import insort
from collections import Counter, deque
from collections.abc import Callable, Hashable

from gridloom.coordinator.messages.common import CoordinatorId
from gridloom.protocol.packing import Shape

KINDS_AT_ONCE = 4
"""The limit for a family is this many times that for a kind."""

Family = Hashable
"""Is equal for applications that could be placed on the same workers, on the same terms."""
Kind = tuple[Family, Shape]
FindHome = Callable[[Callable[[int], bool]], CoordinatorId | None]
"""Returns the next group that takes applications, among those whose numbers pass a test."""


class Backlog:
    """Lets only a few applications of one kind, and of one family, wait at each group. It holds the later ones.

    A family that cannot be placed thus holds up no other, and a group that cannot place it holds up no other group.
    """

    def __init__(self, limit: int | None, find_home: FindHome, start: Callable[[int, CoordinatorId], None]) -> None:
        self._limit = math.inf if limit is None else limit
        self._find_home = find_home
        self._start = start
        self._held: dict[Kind, deque[int]] = {}
        self._firsts: dict[Family, list[tuple[int, Kind]]] = {}
        """The first held application of each of a family's kinds, in order."""
        self._waiting: Counter[tuple[Kind | Family, int]] = Counter()
        self._waits_at: dict[int, tuple[Kind, int]] = {}

    def add(self, application: int, kind: Kind) -> None:
        """Starts the application at once if it can, or else holds it."""
        held = self._held.setdefault(kind, deque())
        held.append(application)
        if len(held) == 1:
            insort(self._firsts.setdefault(kind[0], []), (application, kind))
            self.start_next(kind[0])

    def is_waiting(self, application: int) -> bool:
        return application in self._waits_at

    def begin_wait(self, application: int, kind: Kind, group: int) -> None:
        """It counts at the group to which the gateway sent it, even if its mother task moves on."""
        self.end_wait(application)
        self._waits_at[application] = kind, group
        self._count(kind, group, 1)

    def end_wait(self, application: int) -> None:
        if (place := self._waits_at.pop(application, None)) is not None:
            self._count(*place, -1)

    def start_next(self, family: Family, otherwise: CoordinatorId | None = None) -> bool:
        """Starts a held application of a family, at `otherwise` if no group takes one. Returns whether it did."""
        if family not in self._firsts:
            return False
        home = self._find_home(lambda group: self._first_with_room(family, group) is not None) or otherwise
        if home is None or (index := self._first_with_room(family, home.group)) is None:
            return False
        firsts = self._firsts[family]
        application, kind = firsts.pop(index)
        held = self._held[kind]
        held.popleft()
        if held:
            insort(firsts, (held[0], kind))
        else:
            del self._held[kind]
        if not firsts:
            del self._firsts[family]
        self._start(application, home)
        return True

    def start_all(self) -> None:
        """Starts held applications in the order of their numbers, until no group has room for any."""
        families = sorted((firsts[0][0], family) for family, firsts in self._firsts.items())
        while families:
            _, family = heapq.heappop(families)
            if self.start_next(family) and family in self._firsts:
                heapq.heappush(families, (self._firsts[family][0][0], family))

    def _first_with_room(self, family: Family, group: int) -> int | None:
        """The index in the family's `_firsts` of the earliest application that may wait at the group."""
        if self._waiting[family, group] < KINDS_AT_ONCE * self._limit:
            for index, (_, kind) in enumerate(self._firsts[family]):
                if self._waiting[kind, group] < self._limit:
                    return index
        return None

    def _count(self, kind: Kind, group: int, change: int) -> None:
        for key in (kind, group), (kind[0], group):
            self._waiting[key] += change
            if not self._waiting[key]:
                del self._waiting[key]
