"""Work as every scheduler receives it: bags of tasks, each task with its own size and files."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from gridloom.model.errors import InputError
from gridloom.model.random_streams import stream
from gridloom.model.units import REFERENCE_SPEED, parse_number
from gridloom.model.values import Varying

MAX_BAG_TASKS = 100_000
"""Of a job or an application, which a single message may have to list."""
PRIORITIES = ("time", "economy")


def parse_credits(value: object) -> float:
    credits = parse_number(value)
    if credits > 1e6 or 0 < credits < 1e-6:
        raise InputError(f"{value!r} is out of range", "Prices and bids go from a millionth to a million credits.")
    return credits


class MarketOrder(NamedTuple):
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
class GeneratedWorkload(Workload):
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
    first_task: int = 0

    def bag(self, number: int) -> Bag | None:
        arrival = self.first_s + number * self.every_s if number else self.first_s
        if arrival >= self.before_s:
            return None
        first = self.first_task + number * (self.count or 0)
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


class FiniteWorkload(Workload):
    """A finite workload. Its tasks are also numbered from 0, bag after bag."""

    def __init__(self, bags: Sequence[Bag], flop: float, longest_flop: float) -> None:
        self.bags = bags
        self.flop = flop
        self.longest_flop = longest_flop
        self.firsts = [0, *accumulate(bag.count or 0 for bag in bags)]
        """The number of each bag's first task, and then the number of all."""

    @property
    def tasks(self) -> int:
        return self.firsts[-1]

    def bag(self, number: int) -> Bag | None:
        return self.bags[number] if number < len(self.bags) else None

    def locate(self, task: int) -> tuple[int, int]:
        """A task's bag, and its place there."""
        bag = bisect_right(self.firsts, task) - 1
        return bag, task - self.firsts[bag]


@dataclass(frozen=True, slots=True)
class IdenticalTasks:
    """The `task` of a bag whose tasks are all alike."""

    task: Task

    def __call__(self, place: int) -> Task:
        return self.task


def listed(bags: Iterable[Bag]) -> FiniteWorkload:
    """Sorts the bags by their arrival, and measures them."""
    ordered = sorted(bags, key=lambda bag: bag.arrival_s)
    sums, longest = [], 0.0
    for bag in ordered:
        assert bag.count is not None
        alike = isinstance(bag.task, IdenticalTasks)
        sizes = [bag.task(place).flop for place in range(1 if alike else bag.count)]
        sums.append(bag.count * sizes[0] if alike else math.fsum(sizes))
        longest = max(longest, *sizes)
    return FiniteWorkload(ordered, math.fsum(sums), longest)


@dataclass(frozen=True)
class JobLog:
    """The records of a file of jobs, in its order: each a bag, or the reason why it is none."""

    records: Sequence[Bag | str]
    warnings: list[str]

    def skipped(self, first: int | None = None) -> dict[str, int]:
        return dict(Counter(record for record in self.records[:first] if isinstance(record, str)))

    @property
    def facts(self) -> dict[str, object]:
        bags = listed(record for record in self.records if isinstance(record, Bag))
        facts: dict[str, object] = {"records": len(self.records), "jobs": len(bags.bags), "tasks": bags.tasks}
        if bags.bags:
            facts["span_s"] = bags.bags[-1].arrival_s - bags.bags[0].arrival_s
            facts["mean_task_s"] = bags.flop / bags.tasks / REFERENCE_SPEED
        return facts | ({"skipped": self.skipped()} if self.skipped() else {})
