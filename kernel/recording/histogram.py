# Compiled with mypyc.
"""A histogram of a record's values, for percentiles of any number of them in bounded memory."""

from __future__ import annotations

import math
from typing import Final

_BINS_PER_E: Final = 128
"""A bin is under 0.8 % wide."""
_BIN_OF_ONE: Final = 100_000
"""Leaves room for the smallest float above 0, so that a bin's number has the sign of its values."""


class _Bin:
    def __init__(self, value: float) -> None:
        self.low = value
        self.high = value
        self.count = 0


class LogHistogram:
    def __init__(self) -> None:
        self._last = _Bin(0.0)
        """The bin of the latest value. Counters record the same one every time."""
        self._bins: dict[int, _Bin] = {0: self._last}

    def add(self, value: float) -> None:
        found = self._last
        if not found.low <= value <= found.high:
            found = self._last = self._bin_of(value)
        found.count += 1

    def bins(self) -> list[tuple[int, int, float, float]]:
        """Each bin's number and count, and its least and greatest value."""
        return [(number, own.count, own.low, own.high) for number, own in self._bins.items() if own.count]

    def _bin_of(self, value: float) -> _Bin:
        number = 0 if value == 0 else _BIN_OF_ONE + math.floor(math.log(abs(value)) * _BINS_PER_E)
        if value < 0:
            number = -number
        found = self._bins.get(number)
        if found is None:
            found = self._bins[number] = _Bin(value)
        elif value < found.low:
            found.low = value
        elif value > found.high:
            found.high = value
        return found
