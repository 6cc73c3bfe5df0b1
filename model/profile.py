# Compiled with mypyc.
"""Values that change in steps over time, such as the speed of a host."""

from __future__ import annotations

import math
import struct
from array import array
from collections.abc import Iterator, Sequence
from typing import Final

_NEAR_STEPS: Final = 8
_TIME: Final = 0
_AREA: Final = 1
_VALUE: Final = 2
_COLUMNS: Final = 3


class Profile:
    """A step function: `initial` until the first point, then each point's value until the next.

    With a `period`, every point recurs that many seconds later, for ever. Times must not decrease, values must
    not be negative, and a period must be at least the time from the first point to the last.
    """

    def __init__(self, points: Sequence[tuple[float, float]], period: float = 0.0, initial: float = 1.0) -> None:
        self.period = float(period)
        self.initial = float(initial)
        self.table: array[float] = array("d")
        """Each step's time, the area up to that time, and its value. Side by side, they cost one cache miss."""
        self._size = 0
        self._times: array[float] | None = None
        self._values: array[float] | None = None
        self._first_s = 0.0
        self._lead_area = 0.0
        self._cycle_area = 0.0
        # The step last looked up. The next look-up usually wants it too, and then the table costs no cache miss.
        self._step = 0
        self._from_s = 0.0
        self._until_s = 0.0
        self._from_area = 0.0
        self._value = 0.0
        if points:
            self._fill([float(point[0]) for point in points], [float(point[1]) for point in points])

    @staticmethod
    def of_columns(times: list[float], values: list[float], period: float = 0.0, initial: float = 1.0) -> Profile:
        profile = Profile((), period, initial)
        profile._fill(times, values)
        return profile

    @property
    def times(self) -> array[float]:
        if self._times is None:
            self._times = self.table[_TIME::_COLUMNS]
        return self._times

    @property
    def values(self) -> array[float]:
        if self._values is None:
            self._values = self.table[_VALUE::_COLUMNS]
        return self._values

    def next_cell(self) -> int:
        """Where in `table` the next look-up will probably start to read."""
        return (self._step + 1) * _COLUMNS

    def steps(self) -> Iterator[tuple[float, float]]:
        """Every (time, value) in order; endless if the profile has a period."""
        cycle = 0
        while cycle == 0 or self.period > 0:
            for k in range(self._size):
                yield self._cell(k, _TIME) + cycle * self.period, self._cell(k, _VALUE)
            cycle += 1

    def integral(self, time: float) -> float:
        """The area under the profile from 0 to `time`."""
        first = self._first_s
        if time <= first:
            return self.initial * time
        whole = 0.0
        if self.period > 0:
            cycles = float(math.floor((time - first) / self.period))
            time -= cycles * self.period
            whole = cycles * self._cycle_area
        if not self._from_s <= time < self._until_s:
            self._enter(self._last_below(_TIME, math.nextafter(time, math.inf), self._from_s))
        return whole + self._from_area + self._value * (time - self._from_s)

    def time_of(self, area: float) -> float:
        """The first time at which the integral reaches `area`; infinite if it never does."""
        lead = self._lead_area
        if area <= lead:
            return area / self.initial if area > 0 else 0.0
        whole = 0.0
        if self.period > 0:
            if self._cycle_area <= 0:
                return math.inf
            cycles = float(math.ceil((area - lead) / self._cycle_area) - 1)
            area -= cycles * self._cycle_area
            whole = cycles * self.period
        step = self._last_below(_AREA, area, self._from_area)
        if step != self._step:
            self._enter(step)
        if self._value > 0:
            return whole + self._from_s + (area - self._from_area) / self._value
        # In a repeating profile only rounding leads into a step of no speed: the area was reached at its start.
        return whole + self._from_s if self.period > 0 else math.inf

    def _fill(self, times: list[float], values: list[float]) -> None:
        area = self._lead_area = self.initial * times[0]
        table = [0.0] * (_COLUMNS * len(times))
        table[_TIME::_COLUMNS], table[_VALUE::_COLUMNS], table[_AREA] = times, values, area
        for k in range(1, len(times)):
            area += values[k - 1] * (times[k] - times[k - 1])
            table[k * _COLUMNS + _AREA] = area
        tail = values[-1] * (times[0] + self.period - times[-1])
        self._cycle_area = area + tail - self._lead_area
        self._first_s = times[0]
        self._size = len(times)
        self.table = array("d", struct.pack(f"{len(table)}d", *table))  # Three times as fast as from the list.
        self._enter(0)

    def _cell(self, step: int, column: int) -> float:
        return self.table[step * _COLUMNS + column]

    def _last_below(self, column: int, limit: float, current: float) -> int:
        """The last step whose time or area is below the limit, or else the first. `current` is the present step's."""
        low = 0
        high = self._size - 1
        if current < limit:
            low = self._step
            for _ in range(_NEAR_STEPS):
                if low == high or self._cell(low + 1, column) >= limit:
                    return low
                low += 1
        while low < high:
            middle = (low + high + 1) >> 1
            if self._cell(middle, column) < limit:
                low = middle
            else:
                high = middle - 1
        return low

    def _enter(self, step: int) -> None:
        self._step = step
        self._from_s = self._cell(step, _TIME)
        self._until_s = self._cell(step + 1, _TIME) if step + 1 < self._size else math.inf
        self._from_area = self._cell(step, _AREA)
        self._value = self._cell(step, _VALUE)
