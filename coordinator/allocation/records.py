"""What an allocator is given besides the rows, and what it returns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from gridloom.coordinator.allocation.prices import Row


@dataclass(frozen=True)
class Rules:
    """The `[raap]` keys that an allocator needs. The defaults are those of the `live` profile."""

    market_step: float = 0.1
    streak_down: int = 3
    streak_up: int = 3
    performance_factor: float = 0.2
    host_cap: bool = True
    trim: bool = True
    k_min: int | None = -13
    k_max: int | None = 65
    reserve_price: float = 0.0


class Demand(NamedTuple):
    """The tasks that are still to be placed, with their application's bid and priority."""

    tasks: int
    bid: float
    priority: str = "time"


class Rival(NamedTuple):
    """The unplaced tasks of another application whose request waits at this coordinator, with its current bid."""

    tasks: int
    threads: int
    bid: float
    earlier: bool
    """Whether it arrived before the application of the current attempt."""
    memory_bytes: float = 0.0


class Award(NamedTuple):
    """Some tasks for one worker, at `price` for each core that one takes."""

    row: Row
    tasks: int
    price: float
