"""The mean of a figure at each point of a sweep, and its paired difference from the first point."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from gridloom.model.units import counted
from gridloom.runs.figures import RunFigures, bound_of
from gridloom.studies.intervals import Estimate, estimate

Runs = Mapping[int, RunFigures | None]
"""A point's runs by their seeds. None for one that failed."""


class Mean(NamedTuple):
    values: Mapping[int, float]
    """By seed, of the runs that have a value."""
    unknown: str | None
    """Why there is no mean although the figure applies: a run failed, or cannot tell it."""
    only_a_bound: bool
    """Whether it is a bound that some run cannot confirm as the value of the figure itself."""
    note: str | None

    @property
    def estimate(self) -> Estimate:
        return Estimate(len(self.values)) if self.unknown else estimate(list(self.values.values()))


def mean_of(name: str, runs: Runs) -> Mean:
    """Runs in which the figure does not apply are left out of it, and the note says so."""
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
    """With the reason if there is none. It is given only where it equals the difference of the two means."""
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
