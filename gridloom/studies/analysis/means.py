"""A figure's mean at each point of a sweep and its paired difference from another point, with 95 % intervals."""

from __future__ import annotations

import math
import statistics
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from scipy.special import stdtrit

from gridloom.model.units import counted
from gridloom.runs.figures import RunFigures, bound_of

ERROR_RATE = 0.05
ROUNDING = 1e-12

Runs = Mapping[int, RunFigures | None]
"""A point's runs by their seeds. A run that failed is None."""


class Estimate(NamedTuple):
    runs: int
    mean: float | None = None
    low: float | None = None
    high: float | None = None


def estimate(values: Sequence[float], scale: float = 0.0, error_rate: float = ERROR_RATE) -> Estimate:
    """Uses Student's t. One value gives no interval, and values that differ only by rounding give one of no width.

    `scale` is the size of the numbers that the values were computed from, which sets how much of them is rounding.
    """
    if len(values) < 2:
        return Estimate(len(values), float(values[0]) if values else None)
    mean = statistics.fmean(values)
    if max(values) - min(values) <= ROUNDING * max(scale, abs(mean)):
        return Estimate(len(values), mean, mean, mean)
    half = float(stdtrit(len(values) - 1, 1 - error_rate / 2)) * statistics.stdev(values) / math.sqrt(len(values))
    return Estimate(len(values), mean, mean - half, mean + half)


class Mean(NamedTuple):
    values: Mapping[int, float]
    """The figure in each run that has it, by seed."""
    unknown: str | None
    """Why there is no mean although the figure applies: a run failed, or has it null with a reason."""
    only_a_bound: bool
    """Whether this figure is a bound on another, and that other one is null in some run."""
    note: str | None
    seeds: Collection[int]
    """The seeds that the point was run on."""
    error_rate: float
    """The chance that an interval misses."""

    @property
    def estimate(self) -> Estimate:
        values = list(self.values.values())
        return Estimate(len(values)) if self.unknown else estimate(values, error_rate=self.error_rate)


def mean_of(name: str, runs: Runs, error_rate: float = ERROR_RATE) -> Mean:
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
    return Mean(values, unknown, only_a_bound, unknown or note, frozenset(runs), error_rate)


def difference_of(baseline: Mean, other: Mean) -> tuple[Estimate, str | None]:
    """The paired difference from the baseline, or the reason why there is none."""
    if other.unknown or not other.values:
        return Estimate(0), "This point has no mean."
    if baseline.unknown or not baseline.values:
        return Estimate(0), "The baseline has no mean."
    if baseline.only_a_bound or other.only_a_bound:
        return Estimate(0), "A difference of bounds says nothing of the figure itself."
    if not (differences := paired_differences(baseline, other)):
        return Estimate(0), "The figure applies on other seeds than at the baseline."
    return estimate(differences, max(map(abs, baseline.values.values())), other.error_rate), None


def paired_differences(baseline: Mean, other: Mean) -> list[float]:
    """Over the seeds that both points were run on. There are none unless the figure applies on the same of them.

    A difference that is only rounding is 0.
    """
    seeds = [seed for seed in baseline.values if seed in other.seeds]
    if set(seeds) != {seed for seed in other.values if seed in baseline.seeds}:
        return []
    pairs = ((baseline.values[seed], other.values[seed]) for seed in seeds)
    return [0.0 if math.isclose(a, b, rel_tol=ROUNDING) else b - a for a, b in pairs]
