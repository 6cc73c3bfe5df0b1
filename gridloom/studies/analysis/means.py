"""A figure's mean at each point of a sweep and its paired difference from the first point, with 95 % intervals."""

from __future__ import annotations

import math
import statistics
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from scipy.special import stdtrit

from gridloom.model.units import counted
from gridloom.runs.figures import RunFigures, bound_of

_ROUNDING = 1e-12

Runs = Mapping[int, RunFigures | None]
"""A point's runs by their seeds. A run that failed is None."""


class Estimate(NamedTuple):
    runs: int
    mean: float | None = None
    low: float | None = None
    high: float | None = None


def estimate(values: Sequence[float], scale: float = 0.0) -> Estimate:
    """Uses Student's t. One value gives no interval, and values that differ only by rounding give one of no width.

    `scale` is the size of the numbers that the values were computed from, which sets how much of them is rounding.
    """
    if len(values) < 2:
        return Estimate(len(values), float(values[0]) if values else None)
    mean = statistics.fmean(values)
    if max(values) - min(values) <= _ROUNDING * max(scale, abs(mean)):
        return Estimate(len(values), mean, mean, mean)
    half = float(stdtrit(len(values) - 1, 0.975)) * statistics.stdev(values) / math.sqrt(len(values))
    return Estimate(len(values), mean, mean - half, mean + half)


class Mean(NamedTuple):
    values: Mapping[int, float]
    """The figure in each run that has it, by seed."""
    unknown: str | None
    """Why there is no mean although the figure applies: a run failed, or has it null with a reason."""
    only_a_bound: bool
    """Whether this figure is a bound on another, and that other one is null in some run."""
    note: str | None

    @property
    def estimate(self) -> Estimate:
        return Estimate(len(self.values)) if self.unknown else estimate(list(self.values.values()))


def mean_of(name: str, runs: Runs) -> Mean:
    """Leaves out the runs in which the figure does not apply, and says so in the note."""
    ended = {seed: run for seed, run in runs.items() if run is not None}
    values = {seed: value for seed, run in ended.items() if (value := run.value(name)) is not None}
    reasons = {seed: reason for seed, run in ended.items() if seed not in values and (reason := run.reason(name))}
    total = counted(len(runs), "run")
    unknown = note = None
    if len(ended) < len(runs):
        unknown = f"{len(runs) - len(ended):,} of {total} failed."
    elif reasons:
        seed, reason = next(iter(reasons.items()))
        unknown = f"It is unknown in {len(reasons):,} of {total}. Seed {seed}: {reason}"
    elif len(values) < len(runs):
        note = f"It applies in {len(values):,} of {total}."
    bound = bound_of(name)
    only_a_bound = bound is not None and any(ended[seed].value(bound.figure) is None for seed in values)
    return Mean(values, unknown, only_a_bound, unknown or note)


def difference_of(first: Mean, other: Mean) -> tuple[Estimate, str | None]:
    """The paired difference, or the reason why there is none. It must equal the difference of the two means."""
    if other.unknown or not other.values:
        return Estimate(0), "This point has no mean."
    if first.unknown or not first.values:
        return Estimate(0), "The first point has no mean."
    if first.only_a_bound or other.only_a_bound:
        return Estimate(0), "A difference of bounds says nothing of the figure itself."
    if first.values.keys() != other.values.keys():
        return Estimate(0), "The figure applies on other seeds than at the first point."
    differences = [other.values[seed] - value for seed, value in first.values.items()]
    return estimate(differences, scale=max(map(abs, first.values.values()))), None
