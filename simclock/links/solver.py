"""Restores max-min sharing after the starts and ends of one instant, looking only at the links they disturb.

Rates are max-min fair exactly when no link is overloaded and each flow crosses a full link on which no flow is faster.
So a pipe is *balanced* if it has no group and is not overloaded, or if its group uses all that the other flows leave
and none of those is faster. The solver repairs disturbed pipes, lowest level first, until all are balanced. A repair
takes into the pipe's group the flows that are too fast, divides what the others leave, and disturbs the pipes where
that changes a booking.

Repairs come to an end in any order. Of the pipes that would be repaired for ever, take the one with the lowest even
share of its bandwidth. No repair sets a level below that share, so this pipe's flows come to rest at it, and never
move again. Leave them out, and the same holds for the next pipe. Rounding is kept out of this by `SLACK`; should that
ever not be enough, the solver raises an error rather than spin or guess.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Final

from gridloom.kernel.events.clock import Clock
from gridloom.kernel.events.event import Event
from gridloom.simclock.links.heap import Heap
from gridloom.simclock.links.state import SLACK, Booking, Flow, FreeFlow, Group, Pipe

REPAIRS_PER_FLOW: Final = 10_000
"""Far more than one instant ever needs."""


class Solver(Event):
    """Its event comes after those already due at the instant of a change, so that it sees their changes together."""

    def __init__(self, clock: Clock) -> None:
        super().__init__()
        self._clock = clock
        self._crowded: list[Pipe] = []
        self._disturbed: Heap[Pipe] = Heap()
        self._changed: list[Group] = []
        self._flows = 0
        self._on_time: Callable[[Group], None] = self._finish

    def crowded(self, pipe: Pipe) -> None:
        """Notes that a free flow has started on a pipe without room for it."""
        self._crowded.append(pipe)
        self._wake()

    def resize(self, pipe: Pipe, bandwidth: float) -> None:
        pipe.bandwidth = bandwidth
        if not pipe.has_room():
            self._disturb(pipe, 0.0)
            self._wake()

    def fire(self) -> None:
        for pipe in self._crowded:
            self._make_exact(pipe)
        self._crowded.clear()
        repairs = 0
        while self._disturbed.items:
            pipe = _worth_repairing_first(self._disturbed.items[0])
            self._disturbed.remove(pipe)
            self._repair(pipe)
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

    def _finish(self, group: Group) -> None:
        """Ends the flows that are due, by the very sum that set the event; if none is, their ends have been put off."""
        now = self._clock.now
        ended: list[Flow] = []
        while group.next_end() <= now:
            flow = group.flows.items[0]
            self._leave(flow, group)
            ended.append(flow)
        if not ended:
            self._clock.schedule(group, group.next_end())
            return
        self._flows -= len(ended)
        if group.weight:
            self._change(group)
        if self._disturbed.items:
            self._wake()
        for flow in ended:
            flow.hops.clear()  # They point back at it.
            flow.transfer.delivered()

    def _repair(self, pipe: Pipe) -> None:
        if self._make_exact(pipe):
            # The groups that the free flows have joined should have their new levels first.
            self._disturb(pipe, math.inf)
            return
        slack = SLACK * pipe.bandwidth
        while pipe.tight.items:
            fastest = pipe.tight.items[0]
            weight = 0 if pipe.group is None else pipe.group.weight
            if fastest.rate * weight + pipe.load - pipe.bandwidth <= slack:
                break
            self._take(fastest)
        group = pipe.group
        if group is not None:
            left = pipe.bandwidth - pipe.load
            if abs(group.level * group.weight - left) > slack:
                self._set_level(group, left / group.weight)
        if pipe.place >= 0:
            self._disturbed.remove(pipe)

    def _make_exact(self, pipe: Pipe) -> bool:
        """Leaves a pipe without room only tight bookings. True if free flows had to be put into groups for that."""
        if pipe.has_room():
            return False
        while pipe.loose:
            pipe.loose[-1].tighten()
        if pipe.free_count == 0 or pipe.has_room():
            return False
        for flow in pipe.free_flows():
            if not flow.over:
                self._admit(flow)
        return True

    def _admit(self, free: FreeFlow) -> None:
        """Puts a free flow into the group of its likely bottleneck. Repairs put a wrong guess right."""
        self._clock.cancel(free)
        free.withdraw()
        pipes = free.pipes
        if all(pipe.bandwidth > free.rate for pipe in pipes):
            pipes = [*pipes, Pipe(free.rate)]  # The cap set by an unshared link.
        bottleneck = pipes[0]
        lowest = math.inf
        for pipe in pipes:
            level = pipe.bandwidth if pipe.group is None else pipe.group.level
            if level < lowest:
                bottleneck = pipe
                lowest = level
        self._flows += 1
        remaining = free.size - free.rate * (self._clock.now - free.start)
        self._join(Flow(free.transfer, free.number, pipes), self._group(bottleneck, lowest), remaining)

    def _take(self, booking: Booking) -> None:
        """Moves the flows of a booking into the group of the pipe that it is on."""
        old = booking.group
        new = self._group(booking.pipe, booking.rate)
        self._change(old)
        while booking.hops:
            flow = booking.hops[-1].flow
            self._leave(flow, old)
            self._join(flow, new, flow.key - old.served)

    def _group(self, pipe: Pipe, level: float) -> Group:
        """The pipe's group, ready for a change. If it had none, one is made at this level."""
        group = pipe.group
        if group is None:
            group = pipe.group = Group(pipe, level, self._clock.now, self._on_time)
        self._change(group)
        return group

    def _change(self, group: Group) -> None:
        if not group.changed:
            group.changed = True
            group.catch_up(self._clock.now)
            self._changed.append(group)

    def _join(self, flow: Flow, group: Group, remaining: float) -> None:
        group.add(flow, remaining)
        for hop in flow.hops:
            pipe = hop.pipe
            if pipe is group.pipe:
                group.weight += 1
            else:
                booking = group.bookings.get(pipe)
                if booking is None:
                    booking = Booking(group, pipe)
                booking.add(hop)
            if not pipe.has_room():
                self._disturb(pipe, group.level if pipe.group is None else pipe.group.level)

    def _leave(self, flow: Flow, group: Group) -> None:
        group.flows.remove(flow)
        if not group.flows.items:
            group.pipe.group = None
            self._clock.cancel(group)
        for hop in flow.hops:
            pipe = hop.pipe
            if pipe is group.pipe:
                group.weight -= 1
            else:
                group.bookings[pipe].remove(hop)
            if pipe.group is not None:
                self._disturb(pipe, pipe.group.level)

    def _set_level(self, group: Group, level: float) -> None:
        self._change(group)
        group.level = level
        # Backwards, because a booking that comes loose is replaced by the last.
        for index in range(len(group.tight) - 1, -1, -1):
            self._rebook(group.tight[index])
        while group.loose.items and group.loose.items[0].rate < level:
            self._rebook(group.loose.items[0])

    def _rebook(self, booking: Booking) -> None:
        pipe = booking.pipe
        level = booking.group.level
        before = booking.rate
        other = pipe.group
        if other is not None:
            booking.tighten()
            self._disturb(pipe, min(other.level, (pipe.bandwidth - pipe.load) / other.weight))
            return
        room = pipe.bandwidth - pipe.load - (level - before) * float(len(booking.hops))
        if room > SLACK * pipe.bandwidth:
            booking.loosen(level + room / pipe.guests)
        else:
            booking.tighten()
        if not pipe.has_room():
            self._disturb(pipe, min(before, level))

    def _disturb(self, pipe: Pipe, level: float) -> None:
        """Queues a repair. The order only saves work: a pipe should not take flows that are about to slow down."""
        if pipe.place < 0 or level < pipe.key:
            pipe.order = 1 if pipe.group is None else 0
            self._disturbed.put(pipe, level)


def _worth_repairing_first(pipe: Pipe) -> Pipe:
    """The pipe, or a disturbed one whose large group it might otherwise take over, only to give it back."""
    while pipe.tight.items:
        fastest = pipe.tight.items[0]
        other = fastest.group
        larger = pipe.group is None or other.weight > pipe.group.weight
        if other.pipe.place < 0 or not larger or len(fastest.hops) <= len(other.tight):
            break
        pipe = other.pipe
    return pipe
