# Compiled with mypyc.
"""A host's cores, or its GPUs of one kind."""

from __future__ import annotations

from typing import Final

GPU_EFFICIENCY: Final = 0.2
"""The part of its peak speed at which BOINC's accounts count a GPU."""


class Resource:
    """A type of processor: a host's cores, or its GPUs of one kind. Each has its own queue, shortfall and back-off."""

    def __init__(self, index: int, kind: str, count: int, speed: float) -> None:
        self.index = index
        """0 for the cores."""
        self.kind = kind
        """Of GPU. Empty for the cores."""
        self.count = count
        self.speed = speed
        """The peak flop/s of one."""
        self.saturated_s = 0.0
        """How long all stay busy if nothing arrives. The built-in `review` sets this and the next two."""
        self.shortfall_s = 0.0
        """The seconds of computing, summed over all, that are missing to fill both buffers."""
        self.idle = 0.0
        """How many have no task now."""
        self._used = 0.0
        self._limited_until_s: dict[int, float] | None = None

    @property
    def credit_speed(self) -> float:
        """What a project's `rec` gains from one. BOINC multiplies a GPU's by their number."""
        return self.speed * GPU_EFFICIENCY * self.count if self.index else self.speed

    def at_limit_s(self, project_index: int) -> float:
        """Until when `max_running` or memory lets a project start no task here, in the round-robin simulation."""
        return 0.0 if self._limited_until_s is None else self._limited_until_s.get(project_index, 0.0)

    def set_at_limit_s(self, project_index: int, until_s: float) -> None:
        if self._limited_until_s is None:
            self._limited_until_s = {}
        self._limited_until_s[project_index] = until_s

    def begin_simulation(self) -> None:
        self._used = self.saturated_s = self.shortfall_s = 0.0
        self._limited_until_s = None
