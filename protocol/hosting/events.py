"""Events, and the queue that orders them by time and then by sequence number.

The queue is the one piece with two implementations: compiled, a calendar in front of a heap over typed fields beats
`heapq` on tuples; uncompiled, it is several times slower. Both give the same order.
"""

from __future__ import annotations

import heapq
import math
from types import FunctionType
from typing import Final

from mypy_extensions import mypyc_attr

_EVENTS_A_DAY: Final = 16
_REVIEW_PUSHES: Final = 4096
_LAST_DATE: Final = 1e18


@mypyc_attr(allow_interpreted_subclasses=True, weakrefs=True)
class Event:
    """Something that happens at a model time. It is in the queue at most once, and may be queued again."""

    def __init__(self) -> None:
        self.time = 0.0
        self.sequence = 0
        self.position = -1
        """Negative while the event is not queued."""
        self.day: list[Event] | None = None

    def fire(self) -> None:
        raise NotImplementedError


class EventQueue:
    def push(self, event: Event) -> None:
        raise NotImplementedError

    def remove(self, event: Event) -> None:
        raise NotImplementedError

    def pop(self) -> Event:
        raise NotImplementedError

    def next_time(self) -> float:
        """The time of the first event; infinite if there is none."""
        raise NotImplementedError

    def size(self) -> int:
        raise NotImplementedError


class TypedHeap:
    """A binary heap whose events know their positions, so that a cancelled one leaves at once."""

    def __init__(self) -> None:
        self._heap: list[Event] = []

    def push(self, event: Event) -> None:
        self._heap.append(event)
        self._rise(event, len(self._heap) - 1)

    def remove(self, event: Event) -> None:
        heap = self._heap
        hole = event.position
        event.position = -1
        last = heap.pop()
        if last is event:
            return
        # The last event usually belongs near the bottom: sink the hole all the way, then let it rise from there.
        size = len(heap)
        child = 2 * hole + 1
        while child < size:
            first = heap[child]
            if child + 1 < size:
                other = heap[child + 1]
                if other.time < first.time or (other.time == first.time and other.sequence < first.sequence):
                    first = other
                    child += 1
            heap[hole] = first
            first.position = hole
            hole = child
            child = 2 * hole + 1
        self._rise(last, hole)

    def pop(self) -> Event:
        event = self._heap[0]
        self.remove(event)
        return event

    def next_time(self) -> float:
        return self._heap[0].time if self._heap else math.inf

    def size(self) -> int:
        return len(self._heap)

    def take_all(self) -> list[Event]:
        events = self._heap
        self._heap = []
        return events

    def _rise(self, event: Event, hole: int) -> None:
        heap = self._heap
        time = event.time
        while hole > 0:
            above = (hole - 1) >> 1
            parent = heap[above]
            if parent.time < time or (parent.time == time and parent.sequence < event.sequence):
                break
            heap[hole] = parent
            parent.position = hole
            hole = above
        heap[hole] = event
        event.position = hole


class Calendar(EventQueue):
    """Only the events of the current day are kept in order. Later ones lie unsorted, a list for each day.

    One heap of all events would miss the cache at every level. The length of a day adapts to hold a dozen or two
    events, and has no bearing on their order.
    """

    def __init__(self) -> None:
        self._today = TypedHeap()
        self._date = 0
        self._days: dict[int, list[Event]] = {}
        self._dates: list[int] = []
        """A heap of the keys of `_days`."""
        self._days_per_second = 1.0
        self._size = 0
        self._pushes = 0
        self._days_opened = 0
        self._events_opened = 0

    def push(self, event: Event) -> None:
        self._size += 1
        self._pushes += 1
        if self._pushes > 2 * self._size + _REVIEW_PUSHES:
            self._review()
        self._file(event)

    def remove(self, event: Event) -> None:
        self._size -= 1
        day = event.day
        if day is None:
            self._today.remove(event)
            return
        last = day.pop()
        if last is not event:
            day[event.position] = last
            last.position = event.position
        event.day = None
        event.position = -1

    def pop(self) -> Event:
        self._open_next_day()
        self._size -= 1
        return self._today.pop()

    def next_time(self) -> float:
        self._open_next_day()
        return self._today.next_time()

    def size(self) -> int:
        return self._size

    def _file(self, event: Event) -> None:
        date = int(min(event.time * self._days_per_second, _LAST_DATE))
        if date <= self._date:
            self._today.push(event)
            return
        day = self._days.get(date)
        if day is None:
            day = self._days[date] = []
            heapq.heappush(self._dates, date)
        event.day = day
        event.position = len(day)
        day.append(event)

    def _open_next_day(self) -> None:
        while self._today.size() == 0 and self._dates:
            self._date = heapq.heappop(self._dates)
            day = self._days.pop(self._date)
            self._days_opened += 1
            self._events_opened += len(day)
            for event in day:
                event.day = None
                self._today.push(event)

    def _review(self) -> None:
        """Refiles everything if the days are far too full or too empty, or cancelled events left many behind."""
        filled = (self._events_opened + self._today.size() + 1) / (self._days_opened + 1) / _EVENTS_A_DAY
        self._pushes = self._days_opened = self._events_opened = 0
        if 0.5 < filled < 2 and len(self._days) <= self._size + _REVIEW_PUSHES:
            return
        self._days_per_second = max(1e-9, min(1e6, self._days_per_second * filled))
        events = self._today.take_all()
        for day in self._days.values():
            events += day
        self._days = {}
        self._dates = []
        self._date = -1
        for event in events:
            event.day = None
            self._file(event)


class TupleHeap(EventQueue):
    """`heapq` on tuples. Cancelled entries stay behind until they are half of the heap."""

    def __init__(self) -> None:
        self._heap: list[tuple[float, int, Event]] = []
        self._stale = 0

    def push(self, event: Event) -> None:
        event.position = 0
        heapq.heappush(self._heap, (event.time, event.sequence, event))

    def remove(self, event: Event) -> None:
        event.position = -1
        event.sequence = 0
        self._stale += 1
        if self._stale > 64 and 2 * self._stale > len(self._heap):
            self._heap = [entry for entry in self._heap if entry[1] == entry[2].sequence]
            heapq.heapify(self._heap)
            self._stale = 0

    def pop(self) -> Event:
        if self._stale:
            self.next_time()
        event = heapq.heappop(self._heap)[2]
        event.position = -1
        return event

    def next_time(self) -> float:
        heap = self._heap
        while heap:
            time, sequence, event = heap[0]
            if sequence == event.sequence:
                return time
            heapq.heappop(heap)
            self._stale -= 1
        return math.inf

    def size(self) -> int:
        return len(self._heap) - self._stale


def new_queue() -> EventQueue:
    return Calendar() if COMPILED else TupleHeap()


COMPILED: Final = not isinstance(globals()["new_queue"], FunctionType)
"""Whether the kernel runs as a C extension."""
