# Compiled with mypyc.
"""Model time and the event loop."""

from __future__ import annotations

import math
from typing import Final

from mypy_extensions import i32, i64

from gridloom.kernel.events import primitives
from gridloom.kernel.events.event import Event
from gridloom.protocol.output import Failure

LAST: Final = 1 << 19
"""The rank of `schedule_last`. Only what such events cause at their own instant ranks higher."""
MAX_RANK: Final = (1 << 20) - 2


class Clock:
    """Fires events in order. It never waits: a runtime says how far it may advance.

    Timed events fire by time, at equal times by rank, and then in the order they were scheduled. The usual rank is 0.
    Whatever an event makes ready (a task that can go on, a callback) runs before the next timed event.

    With a `shuffle_seed`, a pseudo-random rank below `LAST` takes the place of 0. It is a hash of the event's times,
    not a draw from a stream, so that a change elsewhere in the run leaves it as it was.
    """

    def __init__(self, shuffle_seed: int | None = None) -> None:
        self.shuffles = shuffle_seed is not None
        self._shuffle_seed = shuffle_seed or 0
        self._shuffled_at = 0.0
        self._shuffled_count = 0
        """How many events have been shuffled at that instant."""
        self.now = 0.0
        self.current: object = None
        """The `Incarnation` whose code is running, if any."""
        self.pending: i64 = 0
        """The number of agents' tasks, jobs, timers, messages and starts that are still to come."""
        self.idle_until = math.inf
        """While nothing is pending, only events before this time fire."""
        self.steps_at_instant: i64 = 0
        self.failure: Failure | None = None
        """Once this is set, nothing more fires."""
        self._queue = primitives.new_queue()
        self._next_ready: Event | None = None
        """Usually only one event is ready, and the list is not needed."""
        self._ready: list[Event] = []
        self._ready_done = 0

    def schedule(self, event: Event, time: float) -> None:
        """Queues the event for `time`, or for now if that is past. If it was queued already, it moves."""
        self.schedule_ranked(event, time, self._next_shuffled_rank(time) if self.shuffles else 0)

    def schedule_shuffled(self, event: Event, time: float, source: int, target: int) -> None:
        """`schedule` for a message if `shuffles` is set. Those between the same two agents keep their order."""
        self.schedule_ranked(event, time, _rank_of((self._shuffle_seed, time, source, target)))

    def schedule_first(self, event: Event, time: float) -> None:
        """Like `schedule`, but ahead of all that `schedule` queues for that time."""
        self.schedule_ranked(event, time, -1)

    def schedule_last(self, event: Event, time: float) -> None:
        """Like `schedule`, but after all else that is queued for that time, now or later."""
        self.schedule_ranked(event, time, LAST)

    def schedule_ranked(self, event: Event, time: float, rank: i32) -> None:
        self.cancel(event)
        due = event.time = time if time > self.now else self.now
        event.ticket = primitives.push(self._queue, event, due, rank, event.working_set())

    def take_tied(self, rank: i32) -> Event | None:
        """Takes the next timed event out of the queue, if it is due now and has this rank."""
        if primitives.next_time(self._queue) > self.now or primitives.next_rank(self._queue) != rank:
            return None
        event: Event = primitives.pop(self._queue, self.now)
        event.ticket = -1
        return event

    def cancel(self, event: Event) -> None:
        if event.ticket >= 0:
            primitives.cancel(self._queue, event.ticket)
            event.ticket = -1

    def soon(self, event: Event) -> None:
        """Makes the event ready: it fires after the other ready ones, and before any timed event."""
        if self._next_ready is None:
            self._next_ready = event
        else:
            self._ready.append(event)

    def fail(self, failure: Failure) -> None:
        if self.failure is None:
            self.failure = failure

    def next_time(self) -> float:
        """When the next event is due; infinite if there is none."""
        return primitives.next_time(self._queue) if self._next_ready is None else self.now

    def next_rank(self) -> int:
        """The rank of the next event, but at least 0."""
        if self._next_ready is not None or not primitives.queued(self._queue):
            return 0
        return max(0, int(primitives.next_rank(self._queue)))

    def mid_step(self) -> bool:
        """Whether the last event made something ready that has not run yet."""
        return self._next_ready is not None

    def backlog(self) -> int:
        return primitives.queued(self._queue) + len(self._ready)

    def advance(self, until: float, budget: i64) -> bool:
        """Fires the events up to and at `until`. False if `budget` of them did not get that far.

        `now` stays at the last event's time.
        """
        while budget > 0 and self.failure is None:
            budget -= 1
            self.steps_at_instant += 1
            self.current = None
            event = self._next_ready
            if event is not None:
                self._next_ready = self._take_ready() if self._ready else None
            else:
                event = self._take_due(until)
                if event is None:
                    self.steps_at_instant -= 1
                    return True
            event.fire()
        return False

    def _next_shuffled_rank(self, time: float) -> i32:
        self._shuffled_count = self._shuffled_count + 1 if self._shuffled_at == self.now else 1
        self._shuffled_at = self.now
        return _rank_of((self._shuffle_seed, time, self.now, self._shuffled_count, 0))

    def _take_due(self, until: float) -> Event | None:
        if self.pending == 0 and self.next_time() >= self.idle_until:
            return None
        taken = primitives.pop(self._queue, until)
        if taken is None:
            return None
        event: Event = taken
        event.ticket = -1
        if event.time > self.now:
            self.now = event.time
            self.steps_at_instant = 0
        return event

    def _take_ready(self) -> Event:
        event = self._ready[self._ready_done]
        self._ready_done += 1
        if 2 * self._ready_done >= len(self._ready):
            del self._ready[: self._ready_done]
            self._ready_done = 0
        return event


def _rank_of(numbers: object) -> i32:
    """From 1 to `LAST` - 1. Unlike that of a string, the hash of a tuple of numbers is the same in every process."""
    return i32(1 + hash(numbers) % (LAST - 1))
