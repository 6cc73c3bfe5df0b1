# Compiled with mypyc.
"""Arithmetic on times that the client and the server share."""

from __future__ import annotations

from bisect import bisect_left
from typing import Final

TOLERANCE_S: Final = 3.6e-6
"""Times this close count as equal: 1e-9 hours."""


class CoreSchedule:
    """Places tasks on a host's cores back to back, each on the cores that are free first."""

    def __init__(self, cores: int) -> None:
        self._free_at: list[float] = [0.0] * cores

    def next_start(self, threads: int) -> float:
        return self._free_at[threads - 1]

    def add(self, run_s: float, threads: int) -> float:
        """Returns when the task ends."""
        end = self.next_start(threads) + run_s
        del self._free_at[:threads]
        place = bisect_left(self._free_at, end)
        self._free_at[place:place] = [end] * threads
        return end
