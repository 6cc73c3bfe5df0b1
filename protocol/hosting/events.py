"""Events, and the queue that orders them by time and then by sequence number.

The queue is the one piece with two implementations: compiled, a heap over typed fields beats `heapq` on tuples;
uncompiled, it is several times slower. Both give the same order.
"""

from __future__ import annotations

import heapq
import math
from types import FunctionType
from typing import Final

from mypy_extensions import mypyc_attr


@mypyc_attr(allow_interpreted_subclasses=True, weakrefs=True)
class Event:
    """Something that happens at a model time. It is in the queue at most once, and may be queued again."""

    def __init__(self) -> None:
        self.time = 0.0
        self.sequence = 0
        self.position = -1
        """Negative while the event is not queued."""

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


class TypedHeap(EventQueue):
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
    return TypedHeap() if COMPILED else TupleHeap()


COMPILED: Final = not isinstance(globals()["new_queue"], FunctionType)
"""Whether the kernel runs as a C extension."""
