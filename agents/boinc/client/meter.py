# Compiled with mypyc.
"""What a client measures of itself: its time on, its CPU time, its on fraction and its monotony."""

from __future__ import annotations

import math
from math import expm1
from typing import Any, Final

from gridloom.agents.boinc.client.holdings import Holdings, Project

MEMORY_S: Final = 10 * 86400.0
"""The time constant of the recent on fraction."""


class Meter:
    """Its clock runs only while the host can compute."""

    def __init__(self, holdings: Holdings, now: float) -> None:
        self.on_s = 0.0
        self.cpu_s = 0.0
        self._holdings = holdings
        self._first_on_at = now
        self._monotony_from_s = 0.0
        self._came_on_at = now
        self._came_on_s = 0.0
        """`on_s` at that time."""
        self._recently_off = 1 - holdings.on_fraction
        """The exponential average of being off, at that time."""

    def host_came_on(self, now: float) -> None:
        """The time before a host could first compute does not count against it."""
        if self.on_s == 0:
            self._first_on_at = now
        else:
            off_s = max(0.0, now - self._came_on_at - (self.on_s - self._came_on_s))
            self._recently_off = self._recently_off_at(now) - expm1(-off_s / MEMORY_S)
            self._holdings.off_s += off_s
        self._came_on_at, self._came_on_s = now, self.on_s

    def recent_on_fraction(self, now: float) -> float:
        """An exponential average, and at least 0.01."""
        return 1.0 if self._recently_off == 0 else max(0.01, 1 - self._recently_off_at(now))

    def on_fraction(self, now: float) -> float:
        return self.on_s / (now - self._first_on_at) if 0 < self.on_s < now - self._first_on_at else 1.0

    def advance(self, seconds: float) -> None:
        """The host has been on for `seconds` more, and each project that computed ran throughout.

        It clears the projects' usage, so the policy is charged first.
        """
        for project in self._holdings.projects:
            if project.used_s > 0 or project.used_gpu_flop > 0:
                self.cpu_s += project.used_s
                project._wait_cubes = self._wait_cubes(project)
                project._ran_until_s = self.on_s + seconds
            project.clear_usage()
        self.on_s += seconds

    def monotony(self) -> float | None:
        """From 0 to 1, as in BOINC's client emulator: it grows with the root mean square of each project's wait."""
        if self.on_s <= self._monotony_from_s:
            return None
        waits_s = 0.0
        kept = [project for project in self._holdings.projects if not project.left]
        count = max(1, len(kept))
        for project in kept:
            waits_s += math.sqrt(self._wait_cubes(project) / 3 / (self.on_s - self._monotony_from_s))
        return round(1 - 1 / (1 + waits_s / (count * count * self._holdings.slice_s)), 9)

    def restart_monotony(self) -> None:
        self._monotony_from_s = self.on_s
        for project in self._holdings.projects:
            project._wait_cubes = -self._gap_cubed(project)

    def save(self) -> tuple[float, ...]:
        values = [self.on_s, self.cpu_s, self._first_on_at, self._monotony_from_s]
        values += [self._came_on_at, self._came_on_s, self._recently_off]
        for project in self._holdings.projects:
            values.append(project._ran_until_s)
            values.append(project._wait_cubes)
        return tuple(values)

    def restore(self, saved: Any) -> None:
        self.on_s, self.cpu_s, self._first_on_at, self._monotony_from_s = saved[:4]
        self._came_on_at, self._came_on_s, self._recently_off = saved[4:7]
        for project in self._holdings.projects:
            project._ran_until_s = saved[7 + 2 * project.index]
            project._wait_cubes = saved[8 + 2 * project.index]

    def _recently_off_at(self, now: float) -> float:
        return self._recently_off * math.exp(min(0.0, self._came_on_at - now) / MEMORY_S)

    def _wait_cubes(self, project: Project) -> float:
        """The sum of the cubes of a project's waits. A third of it is the integral of the squared time since it ran."""
        return max(0.0, project._wait_cubes + self._gap_cubed(project))

    def _gap_cubed(self, project: Project) -> float:
        gap = self.on_s - project._ran_until_s
        return gap * gap * gap
