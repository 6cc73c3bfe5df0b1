"""Percentiles of any number of times, in bounded memory."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Final

STEPS_PER_DOUBLING: Final = 256
PERCENTS: Final = (50, 90, 99)


class Percentiles:
    """Times fall in steps under 0.4 % wide. A percentile is the longest time seen in the step of its rank."""

    def __init__(self) -> None:
        self.counts: dict[int, int] = {}
        self.longest: dict[int, float] = {}

    def add(self, seconds: float, count: int = 1) -> None:
        fraction, exponent = math.frexp(max(seconds, 1e-9))
        step = exponent * STEPS_PER_DOUBLING + int((2 * fraction - 1) * STEPS_PER_DOUBLING)
        self.counts[step] = self.counts.get(step, 0) + count
        self.longest[step] = max(self.longest.get(step, 0.0), seconds)

    @staticmethod
    def merged(parts: Iterable[Percentiles]) -> Percentiles:
        whole = Percentiles()
        for part in parts:
            for step, count in part.counts.items():
                whole.add(part.longest[step], count)
        return whole

    def at(self, percent: int) -> float | None:
        rank = (sum(self.counts.values()) * percent + 99) // 100
        for step in sorted(self.counts):
            rank -= self.counts[step]
            if rank <= 0:
                return self.longest[step]
        return None

    def named(self, name: str) -> dict[str, float | None]:
        return {f"{name}_p{percent}_s": self.at(percent) for percent in PERCENTS}
