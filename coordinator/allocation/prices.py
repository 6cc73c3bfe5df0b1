"""The three prices of a worker: initial, load and market."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

TOLERANCE = 1e-9
"""The published set-up lands exactly on several thresholds, which rounding must not decide."""
MICRO = 1_000_000


def to_micro(credits: float) -> int:
    return round(credits * MICRO)


def cpu_score(scores: Sequence[float]) -> float:
    return math.fsum(scores[:3]) / 3


def initial_price(scores: Sequence[float]) -> float:
    """From the three processor scores and the link's, each relative to the reference machine."""
    return math.hypot(cpu_score(scores), scores[3])


def task_cap(price: float) -> int:
    """The most tasks that a worker holds under `host_cap`."""
    return math.floor(price + TOLERANCE)


class Row:
    """A worker in its coordinator's table. An allocator may change `exponent`, `wins` and `losses`."""

    __slots__ = ("booked", "earned", "exponent", "initial_price", "losses", "wins", "worker")

    def __init__(self, worker: int, initial_price: float) -> None:
        self.worker = worker
        self.initial_price = initial_price
        self.booked: dict[Any, Any] = {}
        self.exponent = 0
        self.wins = 0
        self.losses = 0
        self.earned = 0.0
        """Credits, for the tasks that this coordinator has settled."""

    @property
    def tasks(self) -> int:
        return len(self.booked)

    @property
    def load_price(self) -> float:
        """The share of the machine that its next task would get."""
        return self.initial_price / (len(self.booked) + 1)

    @property
    def eligible(self) -> bool:
        """Whether it is not overloaded."""
        return self.initial_price / (len(self.booked) + 1) >= 1 - TOLERANCE
