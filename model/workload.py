"""Work as every scheduler receives it: bags of tasks, each task with its own size and files."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from gridloom.model.errors import InputError
from gridloom.model.streams import stream
from gridloom.model.units import parse_number
from gridloom.model.values import Varying

MAX_BAG_TASKS = 100_000
"""Of an application that bids for its tasks: its requests list them."""
PRIORITIES = ("time", "economy")


def parse_credits(value: object) -> float:
    credits = parse_number(value)
    if credits > 1e6 or 0 < credits < 1e-6:
        raise InputError(f"{value!r} is out of range", "Prices and bids go from a millionth to a million credits.")
    return credits


class Order(NamedTuple):
    """What an application asks of a market."""

    tasks: int
    bid: float
    priority: str


class Task(NamedTuple):
    flop: float
    input_bytes: float = 0.0
    output_bytes: float = 0.0


@dataclass(frozen=True)
class Bag:
    """Tasks that arrive together. They are made on demand, and the same place always gives the same task."""

    arrival_s: float
    count: int | None
    """None for an endless supply."""
    task: Callable[[int], Task]


class Workload(ABC):
    @abstractmethod
    def bag(self, number: int) -> Bag | None:
        """The bags are numbered from 0 in order of arrival. None past the last."""

    def uniform(self) -> bool:
        """Whether all tasks are known to take the same flop."""
        return False

    def flop_of(self, bag: Bag) -> float:
        assert bag.count is not None
        if self.uniform():
            return bag.count * bag.task(0).flop
        return math.fsum(bag.task(k).flop for k in range(bag.count))


@dataclass(frozen=True)
class Generated(Workload):
    """A batch of `count` tasks every so often, or with no count one endless bag. Lists of sizes are taken in turn."""

    seed: int
    name: str
    flop: Varying
    input_bytes: Varying = (0.0,)
    output_bytes: Varying = (0.0,)
    count: int | None = None
    first_s: float = 0.0
    every_s: float = math.inf
    before_s: float = math.inf

    def bag(self, number: int) -> Bag | None:
        arrival = self.first_s + number * self.every_s if number else self.first_s
        if arrival >= self.before_s:
            return None
        first = number * (self.count or 0)
        return Bag(arrival, self.count, lambda place: self._task(first + place))

    def uniform(self) -> bool:
        return isinstance(self.flop, tuple) and len(self.flop) == 1

    def _task(self, number: int) -> Task:
        return Task(
            self._size(self.flop, "flop", number),
            self._size(self.input_bytes, "input", number),
            self._size(self.output_bytes, "output", number),
        )

    def _size(self, sizes: Varying, purpose: str, number: int) -> float:
        if isinstance(sizes, tuple):
            return sizes[number % len(sizes)]
        return sizes.draw(stream(self.seed, "task", self.name, purpose, number))
