"""A worker's initial price and load price, and the unit of money. `Allocator.market_price` gives the third price."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from gridloom.protocol.packing import Room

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


def task_cap(price: float, cores: int) -> int:
    """The most one-thread tasks that a worker holds under `host_cap`."""
    return cores * math.floor(price + TOLERANCE)


@dataclass(slots=True, eq=False)
class Row:
    """A worker's row in its coordinator's price table. An allocator may change `exponent`, `wins` and `losses`.

    Prices are those of one core. The tasks' threads count as spread evenly over the cores.
    """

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
    host: Room = field(default_factory=Room)
    """Its cores and memory."""
    extra_threads: int = 0
    """The cores that its tasks take, beyond one for each."""

    @property
    def tasks(self) -> int:
        return len(self.booked)

    @property
    def threads(self) -> int:
        """The cores that its tasks take."""
        return len(self.booked) + self.extra_threads

    @property
    def per_core(self) -> float:
        """The mean number of threads on a core."""
        return self.threads / self.host.cores

    @property
    def load_price(self) -> float:
        """The share of a core that its next task would get."""
        return self.initial_price / ((len(self.booked) + self.extra_threads) // self.host.cores + 1)

    @property
    def open_cores(self) -> int:
        """Its least loaded cores, which are on offer at the load price."""
        return self.host.cores - self.threads % self.host.cores

    @property
    def eligible(self) -> bool:
        """Whether the worker is not overloaded: its load price is at least 1."""
        return self.load_price >= 1 - TOLERANCE
