"""Decides which of a workload's tasks are ready, and in which order they go. It does no I/O."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from heapq import heappop, heappush, heapreplace
from typing import NamedTuple

from gridloom.model.dependencies import children_of
from gridloom.model.workload import After, Bag, FiniteWorkload, IdenticalTasks, reference_seconds
from gridloom.protocol.submission import ScenarioWorkload

WAITING, READY, TAKEN, DONE, FAILED = range(5)

_Heap = list[tuple[float, int, int]]


class _Graph(NamedTuple):
    """The dependencies within one job that has been released, by task index."""

    children: list[list[int]]
    parents_left: list[int]
    paths_s: list[float]


class Release:
    """The state of each task, by its number. A job is released once it has arrived and the jobs before it are done."""

    def __init__(self, workload: ScenarioWorkload) -> None:
        self.workload: FiniteWorkload = workload.copy()
        self.states = bytearray(workload.tasks)
        self.ready = 0
        self.left = workload.tasks
        """The tasks that have not ended."""
        self.tasks_left: list[int] = []
        """The same for each job."""
        self.dependants: dict[int, list[After]] = {}
        """The jobs that wait for a job, each with its delay."""
        self._order = workload.order
        self._memories = workload.worker_memories
        self._by_path = self._wants_paths()
        self._paths_after_s: list[float] = []
        self._parents_left: dict[int, int] = {}
        self._not_before_s: dict[int, float] = {}
        self._due: list[tuple[float, int]] = []
        """A heap of the jobs that wait only for their time."""
        self._graphs: dict[int, _Graph] = {}
        self._heaps: dict[float, _Heap] = {}
        """By the smallest worker's memory that holds the tasks. An entry is a rank and a range of tasks, so that a bag
        needs only one. Tasks that are no longer ready are skipped."""
        self._register(workload, 0)

    def add(self, bags: Sequence[Bag]) -> None:
        """Takes in more jobs, whose `after` counts within `bags`."""
        more, first = FiniteWorkload(bags), len(self.workload.bags)
        self.workload.extend(more.bags)
        self.states += bytes(more.tasks)
        self.left += more.tasks
        self._register(more, first)
        if self._by_path != self._wants_paths():
            self._by_path, self._heaps = True, {}
            for number, state in enumerate(self.states):
                if state == READY:
                    self._push(number, number + 1)

    def replace_future(self, workload: ScenarioWorkload) -> None:
        """Takes the jobs of a plain workload that differs only in those that have yet to arrive."""
        first, more = len(self.workload.bags) - len(self._due), workload.tasks - self.workload.tasks
        vars(self.workload).update(vars(workload.copy()))
        self.states += bytes(more)
        self.left += more
        del self.tasks_left[first:], self._paths_after_s[first:], self._due[:]
        self._register(FiniteWorkload(workload.bags[first:]), first)

    def restore(self, states: Iterable[tuple[int, int]], job_ends_s: Iterable[tuple[int, float]]) -> None:
        """Sets the states of tasks, and when each job with dependants was done. No job may have been released yet."""
        for number, state in states:
            if self.states[number] == WAITING:
                self._set(number, state)
        for job, end_s in job_ends_s:
            self._pass_on(job, end_s)

    def next_due_s(self) -> float:
        return self._due[0][0] if self._due else math.inf

    def advance(self, now: float) -> None:
        """Releases the jobs whose time has come."""
        while self._due and self._due[0][0] <= now:
            self._release_job(heappop(self._due)[1])

    def rank(self, number: int) -> float:
        """Minus the longest remaining path, or else the job's arrival. The lowest goes first."""
        job, index = self.workload.locate(number)
        bag = self.workload.bags[job]
        if not self._by_path:
            return bag.arrival_s
        graph = self._graphs.get(job)
        return -self._paths_after_s[job] - (graph.paths_s[index] if graph else reference_seconds(bag.task(index)))

    def peek(self, memory_bytes: float) -> int | None:
        heads = [self._head(level) for level in list(self._heaps) if level <= memory_bytes]
        best = min(filter(None, heads), default=None)
        return None if best is None else best[1]

    def take(self, memory_bytes: float) -> int:
        number = self.peek(memory_bytes)
        if number is None:
            raise IndexError("no task is ready")
        self._set(number, TAKEN)
        return number

    def make_ready(self, number: int) -> None:
        self._set(number, READY)
        self._push(number, number + 1)

    def complete(self, number: int, now: float) -> None:
        job, index = self.workload.locate(number)
        graph = self._graphs.get(job)
        self._set(number, DONE)
        for child in graph.children[index] if graph else ():
            assert graph is not None
            graph.parents_left[child] -= 1
            if not graph.parents_left[child] and self.states[number - index + child] == WAITING:
                self.make_ready(number - index + child)
        if not self.tasks_left[job] and self.is_done(job):
            self._pass_on(job, now)
            self.advance(now)

    def fail(self, number: int) -> Iterator[int]:
        """Fails a task, and yields each one that fails because it depends on it."""
        job, index = self.workload.locate(number)
        graph, first, indexes = self._graphs.get(job), number - index, [index]
        self._set(number, FAILED)
        while graph and indexes:
            for child in graph.children[indexes.pop()]:
                if self.states[first + child] == WAITING:
                    self._set(first + child, FAILED)
                    indexes.append(child)
                    yield first + child
        jobs = [job]
        while jobs:
            for later, _ in self.dependants.pop(jobs.pop(), ()):
                jobs.append(later)
                for other in self.workload.numbers(later) if self.tasks_left[later] else ():
                    self._set(other, FAILED)
                    yield other

    def is_done(self, job: int) -> bool:
        numbers = self.workload.numbers(job)
        return self.states.count(DONE, numbers.start, numbers.stop) == len(numbers)

    def _head(self, level: float) -> tuple[float, int, int] | None:
        heap = self._heaps[level]
        while heap:
            rank, first, end = heap[0]
            number = self.states.find(READY, first, end)
            if number == first:
                return heap[0]
            if number < 0:
                heappop(heap)
            else:
                heapreplace(heap, (rank, number, end))
        del self._heaps[level]
        return None

    def _push(self, first: int, end: int) -> None:
        level = 0.0
        if self._memory_matters() and (larger := bisect_left(self._memories, self.workload.task(first).memory_bytes)):
            level = self._memories[min(larger, len(self._memories) - 1)]
        heappush(self._heaps.setdefault(level, []), (self.rank(first), first, end))

    def _memory_matters(self) -> bool:
        return self.workload.most_memory_bytes > self._memories[0]

    def _wants_paths(self) -> bool:
        return self._order == "longest_path" or (self._order is None and self.workload.edges > 0)

    def _register(self, jobs: FiniteWorkload, first: int) -> None:
        linked = any(bag.after for bag in jobs.bags)
        spans = [bag.longest_path(reference_seconds) if bag.after else 0.0 for bag in jobs.bags]
        self._paths_after_s += jobs.paths_after(spans) if linked else spans
        for job, bag in enumerate(jobs.bags, first):
            self.tasks_left.append(bag.count or 0)
            for parent, delay_s in bag.after:
                self.dependants.setdefault(first + parent, []).append(After(job, delay_s))
            if bag.after:
                self._parents_left[job], self._not_before_s[job] = len(bag.after), bag.arrival_s
            else:
                heappush(self._due, (bag.arrival_s, job))

    def _set(self, number: int, state: int) -> None:
        self.ready += (state == READY) - (self.states[number] == READY)
        self.states[number] = state
        if state >= DONE:
            job = self.workload.locate(number)[0]
            self.left -= 1
            self.tasks_left[job] -= 1
            if not self.tasks_left[job]:
                self._graphs.pop(job, None)

    def _pass_on(self, job: int, end_s: float) -> None:
        for later, delay_s in self.dependants.get(job, ()):
            self._not_before_s[later] = max(self._not_before_s[later], end_s + delay_s)
            self._parents_left[later] -= 1
            if not self._parents_left[later]:
                heappush(self._due, (self._not_before_s[later], later))

    def _release_job(self, job: int) -> None:
        if not self.tasks_left[job]:
            return
        bag, numbers, states = self.workload.bags[job], self.workload.numbers(job), self.states
        first, end = numbers.start, numbers.stop
        if not bag.parents and (isinstance(bag.task, IdenticalTasks) or not (self._by_path or self._memory_matters())):
            self.ready += states.count(WAITING, first, end)
            states[first:end] = states[first:end].replace(bytes([WAITING]), bytes([READY]))
            self._push(first, end)
            return
        left = [sum(states[first + parent] != DONE for parent in parents) for parents in bag.parents]
        if left:
            self._graphs[job] = _Graph(children_of(bag.parents), left, bag.remaining_paths(reference_seconds))
        for number in numbers:
            if states[number] == WAITING and not (left and left[number - first]):
                self.make_ready(number)
