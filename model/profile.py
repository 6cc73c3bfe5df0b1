"""Values that change in steps over time, such as the speed of a host."""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from typing import Final

_NEAR_STEPS: Final = 8


class Profile:
    """A step function: `initial` until the first point, then each point's value until the next.

    With a `period`, every point recurs that many seconds later, for ever. Times must not decrease, values must
    not be negative, and a period must be at least the time from the first point to the last.
    """

    def __init__(self, points: Sequence[tuple[float, float]], period: float = 0.0, initial: float = 1.0) -> None:
        self.times: list[float] = [float(point[0]) for point in points]
        self.values: list[float] = [float(point[1]) for point in points]
        self.period = float(period)
        self.initial = float(initial)
        self._areas: list[float] = []
        self._cycle_area = 0.0
        self._step = 0
        """The one last looked up, near which the next search starts."""
        if points:
            self._integrate()

    @staticmethod
    def of_columns(times: list[float], values: list[float], period: float = 0.0, initial: float = 1.0) -> Profile:
        """It keeps the two lists."""
        profile = Profile((), period, initial)
        profile.times = times
        profile.values = values
        profile._integrate()
        return profile

    def steps(self) -> Iterator[tuple[float, float]]:
        """Every (time, value) in order; endless if the profile has a period."""
        cycle = 0
        while cycle == 0 or self.period > 0:
            for k in range(len(self.times)):
                yield self.times[k] + cycle * self.period, self.values[k]
            cycle += 1

    def integral(self, time: float) -> float:
        """The area under the profile from 0 to `time`."""
        first = self.times[0]
        if time <= first:
            return self.initial * time
        whole = 0.0
        if self.period > 0:
            cycles = float(math.floor((time - first) / self.period))
            time -= cycles * self.period
            whole = cycles * self._cycle_area
        k = self._last_up_to(self.times, time, True)
        return whole + self._areas[k] + self.values[k] * (time - self.times[k])

    def time_of(self, area: float) -> float:
        """The first time at which the integral reaches `area`; infinite if it never does."""
        lead = self._areas[0]
        if area <= lead:
            return area / self.initial if area > 0 else 0.0
        whole = 0.0
        if self.period > 0:
            if self._cycle_area <= 0:
                return math.inf
            cycles = float(math.ceil((area - lead) / self._cycle_area) - 1)
            area -= cycles * self._cycle_area
            whole = cycles * self.period
        k = self._last_up_to(self._areas, area, False)
        if self.values[k] > 0:
            return whole + self.times[k] + (area - self._areas[k]) / self.values[k]
        # In a repeating profile only rounding leads into a step of no speed: the area was reached at its start.
        return whole + self.times[k] if self.period > 0 else math.inf

    def _integrate(self) -> None:
        times, values = self.times, self.values
        area = self.initial * times[0]
        self._areas.append(area)
        for k in range(1, len(times)):
            area += values[k - 1] * (times[k] - times[k - 1])
            self._areas.append(area)
        tail = values[-1] * (times[0] + self.period - times[-1])
        self._cycle_area = area + tail - self._areas[0]

    def _last_up_to(self, rising: list[float], limit: float, or_equal: bool) -> int:
        """The last place below the limit, or else 0. Time mostly moves on a little, and bisection misses the cache."""
        k = self._step
        if rising[k] < limit:
            last = min(k + _NEAR_STEPS, len(rising) - 1)
            while k < last and rising[k + 1] < limit:
                k += 1
            if k < last and rising[k + 1] > limit:
                self._step = k
                return k
        self._step = max(0, (bisect_right if or_equal else bisect_left)(rising, limit) - 1)
        return self._step
