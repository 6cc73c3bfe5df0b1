"""Bands: the range or the order that the measured values of a figure must have for its claim's verdict to hold."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

_ROUNDING = 1e-9


@dataclass(frozen=True)
class Band:
    text: str
    limits: Sequence[tuple[float, float]] = ((-math.inf, math.inf),)
    """The lowest and the highest value: one pair for all values, or one for each."""
    strict: bool = False
    order: Callable[[float, float], bool] | None = None

    def limits_for(self, count: int) -> list[tuple[float, float]]:
        return list(self.limits) * (count if len(self.limits) == 1 else 1)

    def holds(self, values: Sequence[float]) -> bool:
        inside = (
            low < value < high if self.strict else low - _ROUNDING <= value <= high + _ROUNDING
            for value, (low, high) in zip(values, self.limits_for(len(values)), strict=True)
        )
        return all(inside) and (self.order is None or all(self.order(*pair) for pair in pairwise(values)))


RISING = Band("rising", order=operator.lt)
FALLING = Band("falling", order=operator.gt)


def between(low: float, high: float) -> Band:
    return Band(f"{low:g} to {high:g}", [(low, high)])


def at_least(low: float) -> Band:
    return Band(f"{low:g} or more", [(low, math.inf)])


def at_most(high: float) -> Band:
    return Band(f"up to {high:g}", [(-math.inf, high)])


def above(low: float) -> Band:
    return Band(f"above {low:g}", [(low, math.inf)], strict=True)


def below(high: float) -> Band:
    return Band(f"below {high:g}", [(-math.inf, high)], strict=True)


def exactly(*values: float) -> Band:
    return Band("exactly " + ", ".join(f"{value:g}" for value in values), [(value, value) for value in values])


def near(centres: Sequence[float], margins: float | Sequence[float]) -> Band:
    if isinstance(margins, Sequence):
        text = ", ".join(f"{centre:g} ± {margin:g}" for centre, margin in zip(centres, margins, strict=True))
    else:
        text = f"within {margins:g} of " + ", ".join(f"{centre:g}" for centre in centres)
        margins = [margins] * len(centres)
    return Band(text, [(centre - margin, centre + margin) for centre, margin in zip(centres, margins, strict=True)])
