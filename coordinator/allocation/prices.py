"""A worker's initial price and load price, and the unit of money. `Allocator.market_price` gives the third price."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

TOLERANCE = 1e-9
"""The published set-up lands exactly on several thresholds, which rounding must not decide."""
MICRO = 1_000_000


def to_micro(credits: float) -> int:
    return round(credits * MICRO)


def cpu_score(scores: Sequence[float]) -> float:
    return math.fsum(scores[:3]) / 3


def initial_price(scores: Sequence[float]) -> float:
    """The price for three processor scores and one link score, each relative to the reference machine."""
    return math.hypot(cpu_score(scores), scores[3])


def task_cap(price: float) -> int:
    """The most tasks that a worker holds under `host_cap`."""
    return math.floor(price + TOLERANCE)


@dataclass(slots=True, eq=False)
class Row:
    """A worker's row in its coordinator's price table. An allocator may change `exponent`, `wins` and `losses`."""

    worker: int
    initial_price: float
    booked: dict[Any, Any] = field(default_factory=dict, repr=False)
    """The grants that it holds, by id."""
    exponent: int = 0
    """The market price is the load price times (1 - `market_step`) to this power."""
    wins: int = 0
    losses: int = 0
    earned: float = 0.0
    """The credits paid for its tasks that this coordinator has settled."""

    @property
    def tasks(self) -> int:
        return len(self.booked)

    @property
    def load_price(self) -> float:
        """The share of the machine that its next task would get."""
        return self.initial_price / (len(self.booked) + 1)

    @property
    def eligible(self) -> bool:
        """Whether the worker is not overloaded: its load price is at least 1."""
        return self.initial_price / (len(self.booked) + 1) >= 1 - TOLERANCE
