"""The distribution of any number of times, in bounded memory, also if some of them are still running."""

from __future__ import annotations

import math
from typing import Final

STEPS_PER_DOUBLING: Final = 256
PERCENTS: Final = (50, 90, 99)
MAX_WEIGHT: Final = 4.0
"""A greater one means that under a quarter of the items began early enough to last so long within the run."""
MARGIN: Final = 3.0
"""In standard errors."""


def step_of(seconds: float) -> int:
    """Times fall in steps under 0.4 % wide."""
    fraction, exponent = math.frexp(max(seconds, 1e-9))
    return exponent * STEPS_PER_DOUBLING + int((2 * fraction - 1) * STEPS_PER_DOUBLING)


def censored_step(age_s: float) -> int:
    """The step of something that is still running. Rounding must not make it outlast others of its own length."""
    return step_of(age_s * (1 - 1e-6))


def product_limit(ended: dict[int, float], censored: dict[int, int]) -> tuple[dict[int, float], float]:
    """Kaplan and Meier's estimate, from the counts in each step.

    What is still running hands its weight, in equal parts, to all that lasted longer. Returns the weight of one item
    in each step of `ended`, and the weight that is left over because too little that has ended lasted long enough.
    """
    at_risk = math.fsum(ended.values()) + math.fsum(censored.values())
    weight = 1.0
    weights: dict[int, float] = {}
    for step in sorted({*ended, *censored}):
        longer = at_risk - censored.get(step, 0)
        if weight * at_risk > MAX_WEIGHT * longer:
            return weights, at_risk * weight
        weight *= at_risk / longer
        at_risk = longer - ended.get(step, 0.0)
        if step in ended:
            weights[step] = weight
    return weights, 0.0


def percentiles(name: str, times: list[tuple[float, float]], beyond: float = 0.0) -> dict[str, float | None]:
    """From the longest time and the weight of each step, and the weight of times that are longer than all those."""
    ordered = sorted(times)
    total = math.fsum([weight for _, weight in ordered]) + beyond
    return {
        f"{name}_p{percent}_s": _at_rank(ordered, total * percent / 100) if _passed(percent, total, beyond) else None
        for percent in PERCENTS
    }


def _passed(percent: int, total: float, beyond: float) -> bool:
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
