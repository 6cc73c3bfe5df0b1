# Compiled with mypyc.
"""Percentiles of any number of durations in bounded memory, with the Kaplan-Meier estimate for unfinished ones."""

from __future__ import annotations

import math
from typing import Final

BINS_PER_DOUBLING: Final = 256
PERCENTS: Final = (50, 90, 99)
MAX_WEIGHT: Final = 4.0
"""A greater weight means that under a quarter of the items began early enough to last so long within the run."""
MARGIN: Final = 3.0
"""In standard errors."""


def bin_of(seconds: float) -> int:
    """The bin of a duration. Bins are under 0.4 % wide."""
    fraction, exponent = math.frexp(max(seconds, 1e-9))
    return exponent * BINS_PER_DOUBLING + int((2 * fraction - 1) * BINS_PER_DOUBLING)


def censored_bin(age_s: float) -> int:
    """The bin of something that is still running. Rounding must not make it outlast others of its own length."""
    return bin_of(age_s * (1 - 1e-6))


def product_limit(ended: dict[int, float], censored: dict[int, int]) -> tuple[dict[int, float], float]:
    """Kaplan and Meier's estimate, from the counts in each bin.

    What is still running hands its weight, in equal parts, to all that lasted longer. Returns the weight of one item
    in each bin of `ended`, and the weight that is left over because too little that has ended lasted long enough.
    """
    at_risk = math.fsum(ended.values()) + math.fsum(censored.values())
    weight = 1.0
    weights: dict[int, float] = {}
    for bin_index in sorted({*ended, *censored}):
        longer = at_risk - censored.get(bin_index, 0)
        if weight * at_risk > MAX_WEIGHT * longer:
            return weights, at_risk * weight
        weight *= at_risk / longer
        at_risk = longer - ended.get(bin_index, 0.0)
        if bin_index in ended:
            weights[bin_index] = weight
    return weights, 0.0


def percentiles(name: str, times: list[tuple[float, float]], beyond: float = 0.0) -> dict[str, float | None]:
    """From the longest time and the weight of each bin, and the weight of times that are longer than all those."""
    ordered = sorted(times)
    total = math.fsum([weight for _, weight in ordered]) + beyond
    return {
        f"{name}_p{percent}_s": _at_rank(ordered, total * percent / 100)
        if _is_reliable(percent, total, beyond)
        else None
        for percent in PERCENTS
    }


def _is_reliable(percent: int, total: float, beyond: float) -> bool:
    """Without a margin, a percentile that is longer than the run would be given whenever chance makes it low."""
    above = 1 - percent / 100
    return not beyond or beyond <= total * above - MARGIN * math.sqrt(total * above * (1 - above))


def _at_rank(ordered: list[tuple[float, float]], rank: float) -> float | None:
    below = 0.0
    for seconds, weight in ordered:
        below += weight
        if weight > 0 and below >= rank * (1 - 1e-12):
            return seconds
    return None
