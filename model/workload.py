"""Work as every scheduler receives it: bags of tasks, each task with its own size and files."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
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
"""The most tasks in one job or application, since a single message may have to list them all."""
PRIORITIES = ("time", "economy")


def parse_credits(value: object) -> float:
    credits = parse_number(value)
    if credits > 1e6 or 0 < credits < 1e-6:
        raise InputError(f"{value!r} is out of range", "Prices and bids go from a millionth to a million credits.")
    return credits


class MarketOrder(NamedTuple):
    """A RAAP application's number of tasks, its bid for each, and its priority."""

    tasks: int
    bid: float
    priority: str


class Task(NamedTuple):
    flop: float
    input_bytes: float = 0.0
    output_bytes: float = 0.0


@dataclass(frozen=True)
class Bag:
    """Tasks that arrive together. They are made on demand, and the same index always gives the same task."""

    arrival_s: float
    count: int | None
    """None for an endless supply."""
    task: Callable[[int], Task]


@dataclass(frozen=True, slots=True)
class IdenticalTasks:
    """The `task` of a bag whose tasks are all alike."""

    task: Task

    def __call__(self, index: int) -> Task:
        return self.task


def generate_bag(
    seed: int, name: str, sizes: Sequence[Varying], arrival_s: float, count: int | None, first_task: int = 0
) -> Bag:
    """`sizes` gives a task's flop, input bytes and output bytes. Lists are taken in turn, from `first_task` on."""

    def task(index: int) -> Task:
        (flop, inputs, outputs), key = sizes, (seed, name, first_task + index)
        return Task(_size(flop, "flop", *key), _size(inputs, "input", *key), _size(outputs, "output", *key))

    alike = all(isinstance(values, tuple) and len(values) == 1 for values in sizes)
    return Bag(arrival_s, count, IdenticalTasks(task(0)) if alike else task)


def _size(values: Varying, purpose: str, seed: int, name: str, number: int) -> float:
    if isinstance(values, tuple):
        return values[number % len(values)]
    return values.draw(stream(seed, "task", name, purpose, number))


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
    """A bag of `count` tasks once in `every_s`, or with no count one endless bag."""

    seed: int
    name: str
    flop: Varying
    input_bytes: Varying
    output_bytes: Varying
    count: int | None
    first_s: float
    every_s: float
    before_s: float

    def bag(self, number: int) -> Bag | None:
        arrival_s = self.first_s + number * self.every_s if number else self.first_s
        if arrival_s >= self.before_s:
            return None
        sizes = self.flop, self.input_bytes, self.output_bytes
        return generate_bag(self.seed, self.name, sizes, arrival_s, self.count, number * (self.count or 0))

    def uniform(self) -> bool:
        return isinstance(self.flop, tuple) and len(self.flop) == 1


class FiniteWorkload(Workload):
    """Bags of known sizes, sorted by arrival. Their tasks are also numbered from 0, bag after bag."""

    def __init__(self, bags: Iterable[Bag]) -> None:
        self.bags = sorted(bags, key=lambda bag: bag.arrival_s)
        self.tasks_before = [0, *accumulate(bag.count or 0 for bag in self.bags)]
        """The number of tasks before each bag, and last the number of all."""
        self.tasks = self.tasks_before[-1]
        sums, self.longest_flop = [], 0.0
        for bag in self.bags:
            assert bag.count is not None
            alike = isinstance(bag.task, IdenticalTasks)
            sizes = [bag.task(index).flop for index in range(1 if alike else bag.count)]
            sums.append(bag.count * sizes[0] if alike else math.fsum(sizes))
            self.longest_flop = max(self.longest_flop, *sizes)
        self.flop = math.fsum(sums)

    def bag(self, number: int) -> Bag | None:
        return self.bags[number] if number < len(self.bags) else None


@dataclass(frozen=True)
class JobLog:
    """The records of a file of jobs, in its order: each a bag, or the reason why it was skipped."""

    records: Sequence[Bag | str]
    warnings: list[str]

    def skipped(self, first: int | None = None) -> dict[str, int]:
        return dict(Counter(record for record in self.records[:first] if isinstance(record, str)))

    @property
    def facts(self) -> dict[str, object]:
        bags = FiniteWorkload(record for record in self.records if isinstance(record, Bag))
        facts: dict[str, object] = {"records": len(self.records), "jobs": len(bags.bags), "tasks": bags.tasks}
        if bags.bags:
            facts["span_s"] = bags.bags[-1].arrival_s - bags.bags[0].arrival_s
            facts["mean_task_s"] = bags.flop / bags.tasks / REFERENCE_SPEED
        return facts | ({"skipped": self.skipped()} if self.skipped() else {})
