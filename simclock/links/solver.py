# Compiled with mypyc.
"""Restores max-min sharing after the starts and ends of one instant, looking only at the links they affect.

Rates are max-min fair exactly when no link is overloaded and each flow crosses a full link on which no flow is faster.
So a link is *balanced* if it has no group and is not overloaded, or if its group uses all that the other flows leave
and none of those is faster. The solver repairs unbalanced links, lowest level first, until all are balanced. A repair
takes into the link's group the flows that are too fast, divides what the others leave, and queues a repair of each
link where that changes a reservation.

Repairs come to an end in any order. Of the links that would be repaired for ever, take the one with the lowest even
share of its bandwidth. No repair sets a level below that share, so this link's flows come to rest at it, and never
move again. Leave them out, and the same holds for the next link. `TOLERANCE` keeps rounding out of this; should that
ever not be enough, the solver raises an error rather than spin or guess.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Final

from mypy_extensions import i64

from gridloom.kernel.events.clock import Clock
from gridloom.kernel.events.event import Event
from gridloom.simclock.links import heap
from gridloom.simclock.links.state import TOLERANCE, Flow, FlowGroup, FreeFlow, Hop, LinkState, Reservation

REPAIRS_PER_FLOW: Final = 10_000
"""Far more than one instant ever needs."""


class Solver(Event):
    """Sets the flows' rates. It fires after the events already due at the instant of a change, to see them all."""

    def __init__(self, clock: Clock) -> None:
        super().__init__()
        self._clock = clock
        self._overloaded: list[LinkState] = []
        self._unbalanced: list[LinkState] = []
        """A heap."""
        self._changed: list[FlowGroup] = []
        self._flows = 0
        self._on_due: Callable[[FlowGroup], None] = self._end_due_flows

    def overloaded(self, link: LinkState) -> None:
        """Notes that a free flow has started on a link without room for it."""
        self._overloaded.append(link)
        self._wake()

    def resize(self, link: LinkState, bandwidth: float) -> None:
        link.bandwidth = bandwidth
        if not link.has_room():
            self._queue_repair(link, 0.0)
            self._wake()

    def cancel(self, flow: Flow) -> None:
        if flow.position >= 0:  # Otherwise it has ended at this instant.
            self._mark_changed(flow.group)
            self._leave(flow, flow.group)
        flow.end()
        self._flows -= 1
        self._wake()

    def fire(self) -> None:
        for link in self._overloaded:
            self._tighten_all(link)
        self._overloaded.clear()
        repairs = 0
        while self._unbalanced:
            link = _worth_repairing_first(self._unbalanced[0])
            heap.remove(self._unbalanced, link)
            self._repair(link)
            repairs += 1
            if repairs > REPAIRS_PER_FLOW * (self._flows + 100):
                raise ArithmeticError(f"the shares of the links did not settle at {self._clock.now} s")
        for group in self._changed:
            group.changed = False
            if group.weight:
                end = group.next_end()
                if group.ticket < 0 or end < group.time:
                    self._clock.schedule(group, end)
        self._changed.clear()

    def _wake(self) -> None:
        if self.ticket < 0:
            self._clock.schedule(self, self._clock.now)

    def _end_due_flows(self, group: FlowGroup) -> None:
        """Ends the flows that are due, by the same sum that set the event. If none is, their ends were postponed."""
        now = self._clock.now
        ended: list[Flow] = []
        while group.next_end() <= now:
            flow = group.flows[0]
            self._leave(flow, group)
            flow.end()
            ended.append(flow)
        if not ended:
            self._clock.schedule(group, group.next_end())
            return
        self._flows -= len(ended)
        if group.weight:
            self._mark_changed(group)
        if self._unbalanced:
            self._wake()
        for flow in ended:
            transfer = flow.free.transfer
            transfer.flow = None
            transfer.delivered()

    def _repair(self, link: LinkState) -> None:
        if self._tighten_all(link):
            # The groups that the free flows have joined should have their new levels first.
            self._queue_repair(link, math.inf)
            return
        tolerance = TOLERANCE * link.bandwidth
        while link.tight:
            fastest = link.tight[0]
            weight = 0 if link.group is None else link.group.weight
            if fastest.rate * weight + link.load - link.bandwidth <= tolerance:
                break
            self._take_over(fastest)
        group = link.group
        if group is not None:
            left = link.bandwidth - link.load
            if abs(group.level * group.weight - left) > tolerance:
                self._set_level(group, left / group.weight)
        if link.position >= 0:
            heap.remove(self._unbalanced, link)

    def _tighten_all(self, link: LinkState) -> bool:
        """Leaves a link without room only tight reservations. True if free flows had to be put into groups for that."""
        if link.has_room():
            return False
        while link.loose:
            link.loose[-1].tighten()
        if link.free_count == 0 or link.has_room():
            return False
        for free in link.free_flows():
            if free.links:
                flow = free.transfer.flow
                if isinstance(flow, Flow):  # On all its links at once, or a long route would cost its square.
                    self._add_hops(flow, free.links, [])
                else:
                    self._put_in_group(free, link)
        return True

    def _put_in_group(self, free: FreeFlow, full: LinkState) -> None:
        """Puts a free flow into the group of its likely bottleneck. Repairs put a wrong guess right.

        It stays free on the links that have room, other than one that keeps it from passing its full rate.
        """
        self._clock.cancel(free)
        cap: LinkState | None = None
        bottleneck = free.links[0]
        lowest = math.inf
        for link in free.links:
            level = link.bandwidth if link.group is None else link.group.level
            if level < lowest:
                bottleneck = link
                lowest = level
            if link.bandwidth <= free.rate and not link.varies and (cap is None or link is bottleneck):
                cap = link
        if cap is None:  # An unshared or varying link sets it.
            cap = LinkState(free.rate)
            cap.add_free(free)
            free.links = [*free.links, cap]
            if free.rate < lowest:
                bottleneck, lowest = cap, free.rate
        self._flows += 1
        flow = Flow(free, self._group_of(bottleneck, lowest))
        flow.group.add(flow, free.size - free.rate * (self._clock.now - free.start))
        crossed: list[LinkState] = []
        still_free: list[LinkState] = []
        for link in free.links:
            needs_hop = link is full or link is cap or not link.has_room()
            (crossed if needs_hop else still_free).append(link)
        self._add_hops(flow, crossed, still_free)

    def _add_hops(self, flow: Flow, links: list[LinkState], still_free: list[LinkState]) -> None:
        flow.free.withdraw(links, still_free)
        for link in links:
            flow.hops.append(Hop(flow, link))
            self._cross(flow.hops[-1], flow.group)

    def _take_over(self, reservation: Reservation) -> None:
        """Moves the flows of a reservation into the group of the link that it is on."""
        old = reservation.group
        new = self._group_of(reservation.link, reservation.rate)
        self._mark_changed(old)
        while reservation.hops:
            flow = reservation.hops[-1].flow
            self._leave(flow, old)
            new.add(flow, flow.key - old.served)
            for hop in flow.hops:
                self._cross(hop, new)

    def _group_of(self, link: LinkState, level: float) -> FlowGroup:
        """The link's group, ready for a change. If it had none, one is made at this level."""
        group = link.group
        if group is None:
            group = link.group = FlowGroup(link, level, self._clock.now, self._on_due)
        self._mark_changed(group)
        return group

    def _mark_changed(self, group: FlowGroup) -> None:
        if not group.changed:
            group.changed = True
            group.catch_up(self._clock.now)
            self._changed.append(group)

    def _cross(self, hop: Hop, group: FlowGroup) -> None:
        link = hop.link
        if link is group.link:
            group.weight += 1
        else:
            reservation = group.reservations.get(link)
            if reservation is None:
                reservation = Reservation(group, link)
            reservation.add(hop)
        if not link.has_room():
            self._queue_repair(link, group.level if link.group is None else link.group.level)

    def _leave(self, flow: Flow, group: FlowGroup) -> None:
        heap.remove(group.flows, flow)
        if not group.flows:
            group.link.group = None
            self._clock.cancel(group)
        for hop in flow.hops:
            link = hop.link
            if link is group.link:
                group.weight -= 1
            else:
                group.reservations[link].remove(hop)
            if link.group is not None:
                self._queue_repair(link, link.group.level)

    def _set_level(self, group: FlowGroup, level: float) -> None:
        self._mark_changed(group)
        group.level = level
        # Backwards, because a reservation that comes loose is replaced by the last.
        for index in range(i64(len(group.tight)) - 1, -1, -1):
            self._update_reservation(group.tight[index])
        while group.loose and group.loose[0].rate < level:
            self._update_reservation(group.loose[0])

    def _update_reservation(self, reservation: Reservation) -> None:
        link = reservation.link
        level = reservation.group.level
        before = reservation.rate
        other = link.group
        if other is not None:
            reservation.tighten()
            self._queue_repair(link, min(other.level, (link.bandwidth - link.load) / other.weight))
            return
        room = link.bandwidth - link.load - (level - before) * float(len(reservation.hops))
        if room > TOLERANCE * link.bandwidth:
            reservation.loosen(level + room / link.users)
        else:
            reservation.tighten()
        if not link.has_room():
            self._queue_repair(link, min(before, level))

    def _queue_repair(self, link: LinkState, level: float) -> None:
        """Queues a repair. The order only saves work: a link should not take flows that are about to slow down."""
        if link.position < 0 or level < link.key:
            link.order = 1 if link.group is None else 0
            heap.put(self._unbalanced, link, level)


def _worth_repairing_first(link: LinkState) -> LinkState:
    """The link, or an unbalanced one whose large group it might otherwise take over, only to give it back."""
    while link.tight:
        fastest = link.tight[0]
        other = fastest.group
        larger = link.group is None or other.weight > link.group.weight
        if other.link.position < 0 or not larger or len(fastest.hops) <= len(other.tight):
            break
        link = other.link
    return link
