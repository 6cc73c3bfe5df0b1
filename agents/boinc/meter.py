"""What a client measures of its own time."""

from __future__ import annotations

import math
from typing import Any

from gridloom.agents.boinc.holdings import Holdings, Project


class Meter:
    """Its clock runs only while the host can compute."""

    def __init__(self, holdings: Holdings, now: float) -> None:
        self.on_s = 0.0
        self.cpu_s = 0.0
        self._holdings = holdings
        self._born = now
        self._from_s = 0.0

    def come_on(self, now: float) -> None:
        """The time before a host could first compute does not count against it."""
        if self.on_s == 0:
            self._born = now

    def on_fraction(self, now: float) -> float:
        return self.on_s / (now - self._born) if 0 < self.on_s < now - self._born else 1.0

    def advance(self, seconds: float) -> None:
        """The host has been on for so long, and each project with a `used_s` ran throughout."""
        for project in self._holdings.projects:
            if project.used_s > 0:
                self.cpu_s += project.used_s
                project._wait_cubes = self._wait_cubes(project)
                project._ran_until_s = self.on_s + seconds
        self.on_s += seconds

    def monotony(self) -> float | None:
        """From 0 to 1, as BOINC's client emulator has it: by the root mean square of the time since a project ran."""
        if self.on_s <= self._from_s:
            return None
        waits_s = 0.0
        count = len(self._holdings.projects)
        for project in self._holdings.projects:
            waits_s += math.sqrt(self._wait_cubes(project) / 3 / (self.on_s - self._from_s))
        return round(1 - 1 / (1 + waits_s / (count * count * self._holdings.slice_s)), 9)

    def restart_monotony(self) -> None:
        self._from_s = self.on_s
        for project in self._holdings.projects:
            project._wait_cubes = -self._gap_cubed(project)

    def save(self) -> tuple[float, ...]:
        values = [self.on_s, self.cpu_s, self._born, self._from_s]
        for project in self._holdings.projects:
            values.append(project._ran_until_s)
            values.append(project._wait_cubes)
        return tuple(values)

    def restore(self, saved: Any) -> None:
        self.on_s, self.cpu_s, self._born, self._from_s = saved[:4]
        for project in self._holdings.projects:
            project._ran_until_s = saved[4 + 2 * project.index]
            project._wait_cubes = saved[5 + 2 * project.index]

    def _wait_cubes(self, project: Project) -> float:
        """A wait of t seconds adds t cubed over 3 to the integral of its square."""
        return max(0.0, project._wait_cubes + self._gap_cubed(project))

    def _gap_cubed(self, project: Project) -> float:
        gap = self.on_s - project._ran_until_s
        return gap * gap * gap
