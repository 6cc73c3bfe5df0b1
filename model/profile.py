# Compiled with mypyc.
"""Values that change in steps over time, such as the speed of a host."""

from __future__ import annotations

import math
from array import array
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
        self.period = float(period)
        self.initial = float(initial)
        self.times: array[float] = array("d")
        self.values: array[float] = self.times
        self._areas: array[float] = self.times
        self._first_s = 0.0
        self._lead_area = 0.0
        self._cycle_area = 0.0
        # The step last looked up. The next look-up usually wants it too, and then the arrays cost no cache miss.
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

    def steps(self) -> Iterator[tuple[float, float]]:
        """Every (time, value) in order; endless if the profile has a period."""
        cycle = 0
        while cycle == 0 or self.period > 0:
            for k in range(len(self.times)):
                yield self.times[k] + cycle * self.period, self.values[k]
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
            self._enter(max(0, bisect_right(self.times, time) - 1))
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
        step = self._step_reaching(area)
        if step != self._step:
            self._enter(step)
        if self._value > 0:
            return whole + self._from_s + (area - self._from_area) / self._value
        # In a repeating profile only rounding leads into a step of no speed: the area was reached at its start.
        return whole + self._from_s if self.period > 0 else math.inf

    def _fill(self, times: list[float], values: list[float]) -> None:
        area = self._lead_area = self.initial * times[0]
        areas = [area]
        for k in range(1, len(times)):
            area += values[k - 1] * (times[k] - times[k - 1])
            areas.append(area)
        tail = values[-1] * (times[0] + self.period - times[-1])
        self._cycle_area = area + tail - self._lead_area
        self._first_s = times[0]
        self.times = array("d", times)
        self.values = array("d", values)
        self._areas = array("d", areas)
        self._enter(0)

    def _step_reaching(self, area: float) -> int:
        """The last step that starts below this area, or else the first."""
        if self._from_area < area:
            for k in range(self._step, min(self._step + _NEAR_STEPS, len(self._areas) - 1)):
                following: float = self._areas[k + 1]
                if following >= area:
                    return k
        return max(0, bisect_left(self._areas, area) - 1)

    def _enter(self, step: int) -> None:
        self._step = step
        self._from_s = self.times[step]
        self._until_s = self.times[step + 1] if step + 1 < len(self.times) else math.inf
        self._from_area = self._areas[step]
        self._value = self.values[step]
