"""Means and ratios that are None when there is nothing to divide by, and a capped list of violations."""

from __future__ import annotations

import math
from collections.abc import Iterable

MAX_VIOLATIONS = 10


def ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def mean(values: Iterable[float | None]) -> float | None:
    """The mean of the values that are not None."""
    known = [value for value in values if value is not None]
    return math.fsum(known) / len(known) if known else None


class RunningMean:
    def __init__(self) -> None:
        self._sum = 0.0
        self._count = 0

    def add(self, value: float) -> None:
        self._sum += value
        self._count += 1

    @property
    def value(self) -> float | None:
        return ratio(self._sum, self._count)


class Violations(list[str]):
    """Keeps only the first few broken invariants, since one fault may break one in every row."""

    def add(self, text: str) -> None:
        if len(self) < MAX_VIOLATIONS:
            self.append(text)
