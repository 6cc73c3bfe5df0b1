"""A host's tasks played forward on paper, as if it stayed on and nothing new arrived."""

from __future__ import annotations

import math
from bisect import bisect_left
from heapq import heappop, heappush

from gridloom.agents.boinc.holdings import Holdings, Project


def look_ahead(holdings: Holdings) -> None:
    """Sets each task's `ends_in_s`, and the host's `saturated_s` and `shortfall_s`.

    The projects share the cores by their shares, each up to what its tasks can fill. Within a project, the oldest
    tasks advance first.
    """
    if holdings.cores == 1:
        on_one_core(holdings)
    else:
        on_any_cores(holdings)


def on_one_core(holdings: Holdings) -> None:
    """By the time a project has had some seconds, each other has had its part in proportion, or all that it holds."""
    for project in holdings.projects:
        work = 0.0
        for task in project.tasks:
            work += task.remaining_s
            task.ends_in_s = work
    total = 0.0
    for other in holdings.projects:
        if other.tasks:
            queued = other.queued_s()
            total += queued
            for project in holdings.projects:
                if project is not other and project.tasks:
                    ratio = other.weight / project.weight
                    work = 0.0
                    for task in project.tasks:
                        work += task.remaining_s
                        task.ends_in_s += min(queued, work * ratio)
    holdings.saturated_s = total
    holdings.shortfall_s = max(0.0, holdings.buffer_s + holdings.extra_buffer_s - total)


class _Queue:
    """One project's unfinished tasks. Its cores only grow as others empty, so a task at full pace stays there."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.left: int = len(project.tasks)
        self.cores = 0.0
        self.full = False
        self._ends: list[float] = []
        """A heap, of the tasks at full pace."""
        self._next = 0
        """The place of the oldest other task, which has what remains of the cores."""
        self._next_s: float = project.tasks[0].remaining_s
        self._pace = 0.0

    def demand(self) -> float:
        return float(min(self.project.width, self.left * self.project.threads))

    def next_end(self, now: float) -> float:
        """Gives its cores to its tasks, and returns when the first of them ends."""
        self._pace = self.cores / self.project.threads - len(self._ends)
        while self._pace >= 1 - 1e-9 and self.left > len(self._ends):
            heappush(self._ends, now + self._next_s)
            self._settle_next(now + self._next_s)
            self._pace -= 1
        if self.left == len(self._ends):
            self._pace = 0.0
        soonest = now + self._next_s / self._pace if self._pace > 0 else math.inf
        return min(soonest, self._ends[0]) if self._ends else soonest

    def advance(self, now: float, until: float) -> None:
        while self._ends and self._ends[0] <= until:
            heappop(self._ends)
            self.left -= 1
        if self._pace > 0:
            if now + self._next_s / self._pace <= until:
                self._settle_next(until)
                self.left -= 1
            else:
                self._next_s = max(0.0, self._next_s - (until - now) * self._pace)

    def _settle_next(self, end: float) -> None:
        tasks = self.project.tasks
        tasks[self._next].ends_in_s = end
        self._next += 1
        self._next_s = tasks[self._next].remaining_s if self._next < len(tasks) else 0.0


def on_any_cores(holdings: Holdings) -> None:
    """Steps from the end of one task to the next."""
    horizon = holdings.buffer_s + holdings.extra_buffer_s
    queues = [_Queue(project) for project in holdings.projects if project.tasks]
    now = 0.0
    holdings.saturated_s = 0.0
    holdings.shortfall_s = 0.0
    while queues:
        idle = _share_out(queues, float(holdings.cores))
        until = math.inf
        for queue in queues:
            until = min(until, queue.next_end(now))
        if idle == 0:
            holdings.saturated_s = until
        holdings.shortfall_s += idle * max(0.0, min(until, horizon) - now)
        emptied = False
        for queue in queues:
            queue.advance(now, until)
            emptied = emptied or queue.left == 0
        if emptied:
            queues = [queue for queue in queues if queue.left > 0]
        now = until
    holdings.shortfall_s += holdings.cores * max(0.0, horizon - now)


def _share_out(queues: list[_Queue], cores: float) -> float:
    """Water-fills the cores, and returns those left idle."""
    for queue in queues:
        queue.full = False
    while True:
        weights = 0.0
        for queue in queues:
            if not queue.full:
                weights += queue.project.weight
        if weights == 0:
            return cores
        filled = 0.0
        for queue in queues:
            if not queue.full:
                queue.cores = cores * (queue.project.weight / weights)
                if queue.cores >= queue.demand():
                    queue.cores = queue.demand()
                    queue.full = True
                    filled += queue.cores
        if filled == 0:
            return 0.0
        cores = max(0.0, cores - filled)


class Lanes:
    """When each core is free, as tasks are laid on them back to back."""

    def __init__(self, cores: int) -> None:
        self._free: list[float] = [0.0] * cores

    def start_of(self, threads: int) -> float:
        return self._free[threads - 1]

    def add(self, run_s: float, threads: int) -> float:
        """Returns when the task ends."""
        end = self.start_of(threads) + run_s
        del self._free[:threads]
        place = bisect_left(self._free, end)
        self._free[place:place] = [end] * threads
        return end
