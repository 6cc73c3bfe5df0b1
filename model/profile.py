"""Values that change in steps over time, such as the speed of a host."""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence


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
        area = self.initial * self.times[0]
        self._areas: list[float] = [area]
        for k in range(1, len(self.times)):
            area += self.values[k - 1] * (self.times[k] - self.times[k - 1])
            self._areas.append(area)
        tail = self.values[-1] * (self.times[0] + self.period - self.times[-1])
        self._cycle_area = area + tail - self._areas[0]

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
        k: int = max(0, bisect_right(self.times, time) - 1)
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
        k: int = max(0, bisect_left(self._areas, area) - 1)
        if self.values[k] > 0:
            return whole + self.times[k] + (area - self._areas[k]) / self.values[k]
        # In a repeating profile only rounding leads into a step of no speed: the area was reached at its start.
        return whole + self.times[k] if self.period > 0 else math.inf
