"""In Python, what `native/` has in C: the only parts with two implementations. Both give the same results."""

from __future__ import annotations

import heapq
import math
from collections.abc import Generator
from contextvars import Context
from typing import Any

_RANK = 1 << 60


class Queue:
    """Orders events by time, then by rank (-1, 0 or 1), then as they were pushed."""

    def __init__(self) -> None:
        self._heap: list[tuple[float, int]] = []
        """Cancelled entries stay behind until they are half of it."""
        self._events: dict[int, Any] = {}
        self._pushes = 0

    def push(self, event: Any, time: float, rank: int, working_set: bytes | None, /) -> int:
        """Returns a ticket, which is not negative. In C, the working set is prefetched before the event is due."""
        self._pushes += 1
        ticket = (rank + 1) * _RANK + self._pushes
        self._events[ticket] = event
        heapq.heappush(self._heap, (time, ticket))
        return ticket

    def cancel(self, ticket: int, /) -> None:
        del self._events[ticket]
        if len(self._heap) > 2 * len(self._events) + 64:
            self._heap = [entry for entry in self._heap if entry[1] in self._events]
            heapq.heapify(self._heap)

    def pop(self, until: float, /) -> Any:
        """The first event, or None unless one is due by then."""
        while self._heap and self._heap[0][0] <= until:
            event = self._events.pop(heapq.heappop(self._heap)[1], None)
            if event is not None:
                return event
        return None

    def next_time(self) -> float:
        while self._heap and self._heap[0][1] not in self._events:
            heapq.heappop(self._heap)
        return self._heap[0][0] if self._heap else math.inf

    def size(self) -> int:
        return len(self._events)


class Stepper:
    """Runs coroutines from one wait to the next."""

    def __init__(self) -> None:
        self._result: object = None

    def offer(self, wait: object, /) -> Generator[Any, Any, Any]:
        """The iterator behind `await wait`. It yields the wait, and returns what the coroutine is resumed with."""
        return (yield wait)

    def resume(self, context: Context, coroutine: Any, value: object, /) -> object:
        """What the coroutine yields next; or if it returns, this stepper, which then has its result."""
        try:
            return context.run(coroutine.send, value)
        except StopIteration as stop:
            self._result = stop.value
            return self

    def take_result(self) -> object:
        result, self._result = self._result, None
        return result


def survey(root: object, /) -> bytes | None:
    """In C, a working set: where in memory the objects lie that `root` leads to, and that few others refer to."""
    return None


def use_huge_pages(on: bool, /) -> None:
    """In C and on Linux, whether Python's new objects go on huge pages."""
