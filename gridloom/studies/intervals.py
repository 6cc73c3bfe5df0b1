"""Means with their 95 % intervals."""

from __future__ import annotations

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from scipy.special import stdtrit

_ROUNDING = 1e-12


class Estimate(NamedTuple):
    runs: int
    mean: float | None = None
    low: float | None = None
    high: float | None = None


def estimate(values: Sequence[float], scale: float = 0.0) -> Estimate:
    """By Student's t. One value gives no interval, and values that differ only by rounding give one of no width.

    `scale` is the size of the numbers that the values were computed from, which sets how much of them is rounding.
    """
    if len(values) < 2:
        return Estimate(len(values), float(values[0]) if values else None)
    mean = statistics.fmean(values)
    if max(values) - min(values) <= _ROUNDING * max(scale, abs(mean)):
        return Estimate(len(values), mean, mean, mean)
    half = float(stdtrit(len(values) - 1, 0.975)) * statistics.stdev(values) / math.sqrt(len(values))
    return Estimate(len(values), mean, mean - half, mean + half)
