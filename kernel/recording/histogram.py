# Compiled with mypyc.
"""A histogram of a record's values, for percentiles of any number of them in bounded memory."""

from __future__ import annotations

import math
from typing import Final

from mypy_extensions import i64

_BINS_PER_E: Final = 128
"""A bin is under 0.8 % wide."""
_BIN_OF_ONE: Final = 100_000
"""Leaves room for the smallest float above 0, so that a bin's number has the sign of its values."""
_SURE_RATIO: Final = math.exp(0.999 / _BINS_PER_E)
"""Just under a bin's width, by far more than any rounding."""
_LEAST_EXACT: Final = 1e-300
"""Much smaller floats have fewer digits."""


class _Bin:
    def __init__(self, value: float) -> None:
        self.low = value
        self.high = value
        self.count: i64 = 0
        self.sure_until = value
        """Values from `low` up to this one are in the bin. A rising series then needs few logarithms."""


class LogHistogram:
    def __init__(self) -> None:
        self._last = _Bin(0.0)
        """The bin of the latest value. Counters record the same one every time."""
        self._bins: dict[int, _Bin] = {0: self._last}

    def add(self, value: float) -> None:
        found = self._last
        if not found.low <= value <= found.sure_until:
            found = self._last = self._bin_of(value)
        found.count += 1
        if value > found.high:
            found.high = value

    def bins(self) -> list[tuple[int, int, float, float]]:
        """Each bin's number and count, and its least and greatest value."""
        return [(number, int(own.count), own.low, own.high) for number, own in self._bins.items() if own.count]

    def _bin_of(self, value: float) -> _Bin:
        step = 0 if value == 0 else math.floor(math.log(abs(value)) * _BINS_PER_E)
        number = 0 if value == 0 else _BIN_OF_ONE + step if value > 0 else -_BIN_OF_ONE - step
        found = self._bins.get(number)
        if found is None:
            found = self._bins[number] = _Bin(value)
            if value > _LEAST_EXACT:
                found.sure_until = math.exp(step / _BINS_PER_E) * _SURE_RATIO
        if value < found.low:
            found.low = value
        if value > found.sure_until:
            found.sure_until = value
        return found
