# Compiled with mypyc.
"""The data structures of link sharing: what each link carries, and how far each flow has got. `solver.py` sets rates.

A flow that no shared link slows is a `FreeFlow`: it has a fixed rate and an end event. Any other is a `Flow` in the
`FlowGroup` of its bottleneck. All flows of a group have one rate, the group's level. The group counts the bytes served
to each, and a flow ends when that count reaches its finish tag, so a change of level touches no flow.

On each other link that its flows cross, a group has one `Reservation`. A *tight* reservation is for exactly the group's
level, and follows it. A *loose* one is for more, taken from a link with room, and needs no update until the level
passes it. That is how a server's level can change without a visit to each of its clients' links.

A flow that joins a group stays free on each link that has room for its full rate, until one of those runs out of room.
On a long route, most links thus never need a reservation.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Final

from mypy_extensions import i64, mypyc_attr

from gridloom.kernel.events.event import Event
from gridloom.kernel.messaging.link_model import Transfer
from gridloom.simclock.links import heap
from gridloom.simclock.links.heap import Item

TOLERANCE: Final = 2.0**-46
"""The fraction of a link's bandwidth by which its load may be off: a few dozen roundings, so that ties stay ties."""
COUNT_PER_BYTE: Final = 2.0**20
"""How far a group's count may exceed the size of a flow that joins it, which then keeps 32 bits in its tag."""


class LinkState(Item):
    """The state of one shared link, or of one flow's own cap. A flow that crosses it twice counts twice."""

    def __init__(self, bandwidth: float) -> None:
        super().__init__()
        self.bandwidth = bandwidth
        self.varies = False
        self.group: FlowGroup | None = None
        """The flows whose bottleneck this is, if any."""
        self.load = 0.0
        """The rate set aside for all other flows: free ones and reservations."""
        self.users = 0
        """The number of those flows."""
        self.tight: list[Reservation] = []
        """A heap, with the fastest first."""
        self.loose: list[Reservation] = []
        self.free_count = 0
        self._oldest_free: FreeFlow | None = None
        self._later_free: list[FreeFlow] | None = None
        """Most links have one flow at a time, and need no list. Both may hold flows that are no longer free here."""
        self._withdrawn: i64 = 0
        """How many have left since that list was last filtered."""
        self._sum = 0.0
        self._residue = 0.0

    def add_free(self, flow: FreeFlow) -> None:
        if self._oldest_free is None:
            self._oldest_free = flow
        elif self._later_free is None:
            self._later_free = [flow]
        else:
            self._later_free.append(flow)
        self.free_count += 1
        self.enter(flow.rate)

    def remove_free(self, flow: FreeFlow) -> None:
        self.leave(flow.rate)
        self.free_count -= 1
        if self.free_count == 0:
            self._oldest_free = self._later_free = None
            self._withdrawn = 0
        elif self._later_free is not None:
            self._withdrawn += 1
            if 2 * self._withdrawn > len(self._later_free) + 16:
                self._later_free = [other for other in self._later_free if other.links]
                self._withdrawn = 0

    def free_flows(self) -> list[FreeFlow]:
        """Oldest first, with some that may no longer be free here."""
        return [] if self._oldest_free is None else [self._oldest_free, *(self._later_free or ())]

    def add_load(self, rate: float) -> None:
        """Keeps the rounding error of each addition (Knuth's two-sum), so the load never drifts."""
        before = self._sum
        total = self._sum = before + rate
        added = total - before
        self._residue += (before - (total - added)) + (rate - added)
        self.load = total + self._residue

    def enter(self, rate: float) -> None:
        self.users += 1
        self.add_load(rate)

    def leave(self, rate: float) -> None:
        self.users -= 1
        if self.users:
            self.add_load(-rate)
        else:
            self.load = self._sum = self._residue = 0.0

    def has_room(self) -> bool:
        """Whether it is the bottleneck of no flow and is not overloaded."""
        return self.group is None and self.load - self.bandwidth <= TOLERANCE * self.bandwidth


_NO_LINKS: Final[list[LinkState]] = []


@mypyc_attr(free_list_len=1)
class FreeFlow(Event):
    """A flow at the full bandwidth of its route. Its event is its end."""

    def __init__(
        self, transfer: Transfer, number: i64, start: float, size: float, rate: float, links: list[LinkState]
    ) -> None:
        super().__init__()
        self.transfer = transfer
        transfer.flow = self
        self.number = number
        self.start = start
        self.size = size
        self.rate = rate
        self.links = links
        """Those on which it is free. Never change the list, which flows share."""

    def withdraw(self, links: list[LinkState], still_free: list[LinkState]) -> None:
        self.links = still_free
        for link in links:
            link.remove_free(self)

    def end(self) -> None:
        self.withdraw(self.links, _NO_LINKS)

    def fire(self) -> None:
        self.end()
        self.transfer.flow = None
        self.transfer.delivered()


class Flow(Item):
    """A flow in a group. Its key is its finish tag."""

    def __init__(self, free: FreeFlow, group: FlowGroup) -> None:
        super().__init__()
        self.order = free.number
        self.free = free
        self.group = group
        self.hops: list[Hop] = []
        """Its crossings of the links on which it is no longer free."""
        free.transfer.flow = self

    def end(self) -> None:
        self.free.end()
        self.hops.clear()  # They point back at it.


class Hop:
    """One crossing of a link by a flow."""

    def __init__(self, flow: Flow, link: LinkState) -> None:
        self.flow = flow
        self.link = link
        self.index: i64 = 0
        """Its index in its reservation's `hops`."""


class FlowGroup(Event):
    """The flows that one link is the bottleneck of. Its event comes no later than the first of their ends."""

    def __init__(self, link: LinkState, level: float, now: float, on_due: Callable[[FlowGroup], None]) -> None:
        super().__init__()
        self.link = link
        self.level = level
        self.flows: list[Flow] = []
        """A heap."""
        self.weight = 0
        """The number of times that its flows cross the link, in all."""
        self.served = 0.0
        """The bytes served to each flow, counted up to the time `since`."""
        self.since = now
        self.reservations: dict[LinkState, Reservation] = {}
        self.tight: list[Reservation] = []
        self.loose: list[Reservation] = []
        """A heap, with the lowest first."""
        self.changed = False
        """Whether its event has yet to be set for a change made at this instant."""
        self._on_due = on_due
        self._updates = 0

    def fire(self) -> None:
        self._on_due(self)

    def next_end(self) -> float:
        if not self.flows:
            return math.inf
        return self.since + (self.flows[0].key - self.served) / self.level

    def catch_up(self, now: float) -> None:
        self.served += self.level * (now - self.since)
        self.since = now
        self._updates += 1
        if self._updates >= len(self.flows):
            self._restart_count()

    def add(self, flow: Flow, remaining: float) -> None:
        if self.served > COUNT_PER_BYTE * max(remaining, 1.0):
            self._restart_count()
        flow.group = self
        heap.put(self.flows, flow, self.served + remaining)

    def _restart_count(self) -> None:
        """A count that only grew would in the end round small messages away."""
        served = self.served
        for flow in self.flows:
            flow.key -= served
        self.served = 0.0
        self._updates = 0


class Reservation(Item):
    """The `rate` that a link sets aside for each crossing by the flows of another link's group.

    A tight one is in its link's heap and its group's list; a loose one is in its group's heap and its link's list.
    """

    def __init__(self, group: FlowGroup, link: LinkState) -> None:
        super().__init__()
        self.group = group
        self.link = link
        self.rate = group.level
        self.hops: list[Hop] = []
        self.is_tight = True
        self.index: i64 = 0
        self._append_to(group.tight)
        heap.put(link.tight, self, -self.rate)
        group.reservations[link] = self

    def add(self, hop: Hop) -> None:
        count = len(self.hops)
        hop.index = count
        self.hops.append(hop)
        if count:
            self.link.add_load(-self.rate * count)
        self.link.enter(self.rate * (count + 1))

    def remove(self, hop: Hop) -> None:
        last = heap.pop_last(self.hops)
        if last is not hop:
            self.hops[hop.index] = last
            last.index = hop.index
        count = len(self.hops)
        self.link.leave(self.rate * (count + 1))
        if count:
            self.link.add_load(self.rate * count)
        else:
            self._detach()
            del self.group.reservations[self.link]

    def tighten(self) -> None:
        """Reserves exactly the group's level."""
        if not self.is_tight:
            self._detach()
            self.is_tight = True
            self._append_to(self.group.tight)
        self._reserve(self.group.level)
        heap.put(self.link.tight, self, -self.rate)

    def loosen(self, rate: float) -> None:
        """Reserves a rate above the group's level."""
        if self.is_tight:
            self._detach()
            self.is_tight = False
            self._append_to(self.link.loose)
        self._reserve(rate)
        heap.put(self.group.loose, self, rate)

    def _reserve(self, rate: float) -> None:
        count = float(len(self.hops))
        self.link.add_load(-self.rate * count)
        self.link.add_load(rate * count)
        self.rate = rate

    def _append_to(self, reservations: list[Reservation]) -> None:
        self.index = len(reservations)
        reservations.append(self)

    def _detach(self) -> None:
        heap.remove(self.link.tight if self.is_tight else self.group.loose, self)
        reservations = self.group.tight if self.is_tight else self.link.loose
        last = heap.pop_last(reservations)
        if last is not self:
            reservations[self.index] = last
            last.index = self.index
