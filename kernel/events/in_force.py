# Compiled with mypyc.
"""Which of many faults are in force, at a cost that does not grow with those that are not."""

from __future__ import annotations

import heapq


class InForce:
    """Spans of time, numbered in the order of adding. Each holds from its start up to but not at its end."""

    def __init__(self) -> None:
        self._ends: list[float] = []
        self._numbers: list[int] = []
        self._edges: list[tuple[float, int]] = []
        """A heap of each span's next start or end, with its number."""

    def add(self, start_s: float, end_s: float) -> None:
        heapq.heappush(self._edges, (start_s, len(self._ends)))
        self._ends.append(end_s)

    def shorten(self, k: int, end_s: float) -> None:
        self._ends[k] = end_s
        heapq.heappush(self._edges, (end_s, k))

    def at(self, now: float) -> list[int]:
        """The numbers of those that hold, in order. `now` must not decrease from call to call."""
        if self._edges and self._edges[0][0] <= now:
            numbers = set(self._numbers)
            while self._edges and self._edges[0][0] <= now:
                k = heapq.heappop(self._edges)[1]
                if now < self._ends[k]:
                    numbers.add(k)
                    heapq.heappush(self._edges, (self._ends[k], k))
                else:
                    numbers.discard(k)
            self._numbers = sorted(numbers)
        return self._numbers
