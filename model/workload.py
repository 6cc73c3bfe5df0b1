"""Work as every scheduler receives it: jobs of tasks, their sizes and files, and the dependencies between them."""

from __future__ import annotations

import copy
import math
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from operator import add
from typing import NamedTuple, Self

import msgspec

from gridloom.model.dependencies import Parents, remaining_paths, topological_order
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
    """Files pass through the server: a task downloads all its inputs from it, and uploads all its outputs to it."""

    flop: float
    """The work of all its threads together."""
    input_bytes: float = 0.0
    """All that it reads, including what its parents wrote. Workers keep no files, so each reader downloads its own."""
    output_bytes: float = 0.0
    """All that it writes. A file counts once, however many tasks read it."""
    threads: int = 1
    memory_bytes: float = 0.0
    name: str = ""


def reference_seconds(task: Task) -> float:
    """Its run time on the reference machine, with a core for each thread."""
    return task.flop / task.threads / REFERENCE_SPEED


class After(NamedTuple):
    """No task of a job may start until `delay_s` after all tasks of another job are done."""

    job: int
    """The other job's position in the list that holds both."""
    delay_s: float = 0.0


@dataclass(frozen=True)
class Bag:
    """A job: tasks that arrive together. They are made on demand, and the same index always gives the same task."""

    arrival_s: float
    count: int | None
    """None for an endless supply."""
    task: Callable[[int], Task]
    _: KW_ONLY
    name: str = ""
    after: tuple[After, ...] = ()
    parents: Parents = ()
    """For each task, the indexes of the tasks of this job that must be done before it. Empty if none has any."""

    @classmethod
    def of(cls, tasks: Sequence[Task], parents: Parents = (), arrival_s: float = 0.0, name: str = "") -> Bag:
        """A job of listed tasks, such as a workflow. `parents` has no repeats and no cycle."""
        return cls(arrival_s, len(tasks), tasks.__getitem__, name=name, parents=parents if any(parents) else ())

    def distinct_tasks(self) -> Iterable[Task]:
        """All its tasks, or only one if they are known to be alike."""
        return map(self.task, range(1 if isinstance(self.task, IdenticalTasks) else self.count or 0))

    def remaining_paths(self, seconds: Callable[[Task], float]) -> list[float]:
        """For each task, the time from its start to the end of the last task of this job that depends on it."""
        lengths = [seconds(self.task(index)) for index in range(self.count or 0)]
        return remaining_paths(self.parents, lengths) if self.parents else lengths

    def longest_path(self, seconds: Callable[[Task], float]) -> float:
        return max(self.remaining_paths(seconds) if self.parents else map(seconds, self.distinct_tasks()))


class IdenticalTasks(msgspec.Struct, frozen=True):
    """The `task` of a bag whose tasks are all alike."""

    task: Task

    def __call__(self, index: int) -> Task:
        return self.task


def generate_bag(
    seed: int, name: str, sizes: Sequence[Varying], arrival_s: float, count: int | None, first_task: int = 0
) -> Bag:
    """`sizes` gives the first three or five fields of a `Task`. Lists are taken in turn, from `first_task` on."""

    def task(index: int) -> Task:
        key = seed, name, first_task + index
        own = _size(sizes[0], "flop", *key), _size(sizes[1], "input", *key), _size(sizes[2], "output", *key)
        if len(sizes) == 3:
            return Task(*own)
        return Task(*own, max(1, round(_size(sizes[3], "threads", *key))), _size(sizes[4], "memory", *key))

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
    """Jobs of known sizes, sorted by arrival. Their tasks are also numbered from 0, job after job."""

    def __init__(self, bags: Iterable[Bag]) -> None:
        listed = list(bags)
        order = sorted(range(len(listed)), key=lambda job: listed[job].arrival_s)
        self.bags: list[Bag] = []
        self.tasks_before = [0]
        """The number of tasks before each bag, and last the number of all."""
        self.tasks = self.edges = 0
        """A dependency between two jobs is one edge."""
        self.longest_flop = self.most_memory_bytes = 0.0
        self.most_threads = 1
        self.job_flop: list[float] = []
        self.job_longest_flop: list[float] = []
        for bag in _select(listed, order):
            self._add(bag)
        self.flop = math.fsum(self.job_flop)

    def bag(self, number: int) -> Bag | None:
        return self.bags[number] if number < len(self.bags) else None

    def extend(self, bags: Iterable[Bag]) -> None:
        """Adds jobs during the run. They get the next numbers whatever their arrival. `after` counts within them."""
        first = len(self.bags)
        for bag in bags:
            self._add(replace(bag, after=tuple(After(first + job, delay) for job, delay in bag.after)))
            self.flop += self.job_flop[-1]

    def copy(self) -> Self:
        """One to which jobs can be added without changing this one."""
        twin = copy.copy(self)
        twin.bags, twin.tasks_before = [*self.bags], [*self.tasks_before]
        twin.job_flop, twin.job_longest_flop = [*self.job_flop], [*self.job_longest_flop]
        return twin

    def locate(self, number: int) -> tuple[int, int]:
        """A task's job, and its index in that."""
        job = bisect_right(self.tasks_before, number) - 1
        return job, number - self.tasks_before[job]

    def numbers(self, job: int) -> range:
        return range(self.tasks_before[job], self.tasks_before[job + 1])

    def task(self, number: int) -> Task:
        job, index = self.locate(number)
        return self.bags[job].task(index)

    def name_of(self, job: int, index: int) -> str:
        """A task as messages name it, such as `task mAdd of job 0`. A job's only task goes by the job's name."""
        bag = self.bags[job]
        task = bag.task(index).name or (index if bag.count != 1 else "")
        return f"job {bag.name or job}" if task == "" else f"task {task} of job {bag.name or job}"

    def job_order(self) -> list[int]:
        """The jobs, each after those that it depends on."""
        return topological_order([[after.job for after in bag.after] for bag in self.bags])

    def paths_after(self, spans: Sequence[float]) -> list[float]:
        """For each job, the longest path of delays and jobs that follows it, if each job takes its `spans`."""
        paths = [0.0] * len(self.bags)
        for job in reversed(self.job_order()):
            for parent, delay_s in self.bags[job].after:
                paths[parent] = max(paths[parent], delay_s + spans[job] + paths[job])
        return paths

    def critical_path_s(self, seconds: Callable[[Task], float] = reference_seconds) -> float:
        """The longest chain of dependent tasks, with the delays between jobs. Arrivals and files take no time."""
        spans = [bag.longest_path(seconds) for bag in self.bags]
        return max(map(add, spans, self.paths_after(spans)), default=0.0)

    def _add(self, bag: Bag) -> None:
        assert bag.count is not None
        self.bags.append(bag)
        self.tasks += bag.count
        self.tasks_before.append(self.tasks)
        self.edges += len(bag.after) + sum(map(len, bag.parents))
        sizes = []
        for task in bag.distinct_tasks():
            sizes.append(task.flop)
            self.most_threads = max(self.most_threads, task.threads)
            self.most_memory_bytes = max(self.most_memory_bytes, task.memory_bytes)
        self.job_flop.append(bag.count * sizes[0] if len(sizes) == 1 else math.fsum(sizes))
        self.job_longest_flop.append(max(sizes))
        self.longest_flop = max(self.longest_flop, self.job_longest_flop[-1])


def _select(records: Sequence[Bag] | Mapping[int, Bag], chosen: Sequence[int]) -> list[Bag]:
    """The chosen jobs, whose `after` is renumbered to match. Dependencies on the others are dropped."""
    bags = [records[job] for job in chosen]
    if not any(bag.after for bag in bags):
        return bags
    new = {job: place for place, job in enumerate(chosen)}
    return [
        replace(bag, after=tuple(After(new[job], delay_s) for job, delay_s in bag.after if job in new)) for bag in bags
    ]


class JobLog(msgspec.Struct, frozen=True):
    """The records of a file of jobs, in its order: each a job, or the reason why it was skipped.

    A job's `after` has positions in `records`, and forms no cycle.
    """

    records: Sequence[Bag | str]
    warnings: list[str]

    def jobs(self, first: int | None = None) -> list[Bag]:
        """The jobs among the first records, without their dependencies on any other record."""
        bags = {place: record for place, record in enumerate(self.records[:first]) if isinstance(record, Bag)}
        return _select(bags, list(bags))

    def skipped(self, first: int | None = None) -> dict[str, int]:
        return dict(Counter(record for record in self.records[:first] if isinstance(record, str)))

    @property
    def facts(self) -> dict[str, object]:
        """Times are those of the reference machine. `work_s` and `mean_task_s` are on one of its cores."""
        bags = FiniteWorkload(self.jobs())
        facts: dict[str, object] = {"records": len(self.records), "jobs": len(bags.bags), "tasks": bags.tasks}
        if bags.bags:
            facts["span_s"] = bags.bags[-1].arrival_s - bags.bags[0].arrival_s
            facts["mean_task_s"] = bags.flop / bags.tasks / REFERENCE_SPEED
        if bags.edges:
            facts.update(edges=bags.edges, work_s=bags.flop / REFERENCE_SPEED, critical_path_s=bags.critical_path_s())
        return facts | ({"skipped": self.skipped()} if self.skipped() else {})
