# Compiled with mypyc.
"""A worker's initial price and load price, and the unit of money. `Allocator.market_price` gives the third price."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Final

from mypy_extensions import mypyc_attr

from gridloom.coordinator.messages.common import Grant, GrantId
from gridloom.protocol.packing import Room

TOLERANCE: Final = 1e-9
"""The published set-up lands exactly on several thresholds, which rounding must not decide."""
MICRO: Final = 1_000_000
_ONE_CORE: Final = Room()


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


def cores_taken(grant: Grant, cores: int) -> int:
    """How many of a worker's cores the task takes."""
    return 1 if cores == 1 else min(grant.shape.threads, cores)


@mypyc_attr(serializable=True)
class Row:
    """A worker's row in its coordinator's price table. An allocator may change `exponent`, `wins` and `losses`.

    Prices are those of one core. The tasks' threads count as spread evenly over the cores.
    """

    def __init__(self, worker: int, initial_price: float, host: Room = _ONE_CORE) -> None:
        self.worker = worker
        self.initial_price = float(initial_price)
        self.host = host
        """Its cores and memory."""
        self.cores = host.cores
        self.booked: dict[GrantId, Grant] = {}
        """The grants that it holds, by id."""
        self.threads = 0
        """The cores that its tasks take."""
        # The next three are untyped, since a user's allocator may set them to any kind of number.
        self.exponent: Any = 0
        """The market price is the load price times (1 - `market_step`) to this power."""
        self.wins: Any = 0
        self.losses: Any = 0
        self.earned = 0.0
        """The credits paid for its tasks that this coordinator has settled."""

    def __repr__(self) -> str:
        return (
            f"Row(worker={self.worker}, initial_price={self.initial_price}, tasks={self.tasks}, "
            f"exponent={self.exponent}, wins={self.wins}, losses={self.losses}, earned={self.earned})"
        )

    @property
    def tasks(self) -> int:
        return len(self.booked)

    @property
    def per_core(self) -> float:
        """The mean number of threads on a core."""
        return self.threads / self.cores

    @property
    def load_price(self) -> float:
        """The share of a core that its next task would get."""
        return self.initial_price / (self.threads // self.cores + 1)

    @property
    def open_cores(self) -> int:
        """Its least loaded cores, which are on offer at the load price."""
        return self.cores - self.threads % self.cores

    @property
    def eligible(self) -> bool:
        """Whether the worker is not overloaded: its load price is at least 1."""
        return self.load_price >= 1 - TOLERANCE

    def offer(self, threads: Any) -> float:
        """Its load price, times the number of tasks with so many threads that its least loaded cores can take."""
        return self.load_price * max(1, self.open_cores // min(int(threads), self.cores))
