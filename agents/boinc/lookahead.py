"""A host's tasks played forward on paper, as if it stayed on and nothing new arrived."""

from __future__ import annotations

import math
from bisect import bisect_left

from gridloom.agents.boinc.holdings import TOLERANCE_S, HeldTask, Holdings, Project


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
    """One project's unfinished tasks. Meanwhile, their `ends_in_s` holds the seconds that they still need."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.tasks: list[HeldTask] = list(project.tasks)
        self.cores = 0.0
        self.full = False
        for task in self.tasks:
            task.ends_in_s = task.remaining_s

    def demand(self) -> float:
        return float(min(self.project.width, len(self.tasks) * self.project.threads))

    def next_end_s(self) -> float:
        soonest = math.inf
        places = self.cores / self.project.threads
        for task in self.tasks:
            if places <= 0:
                break
            soonest = min(soonest, task.ends_in_s / min(1.0, places))
            places -= 1.0
        return soonest

    def advance(self, seconds: float, until: float) -> None:
        places = self.cores / self.project.threads
        k = 0
        while places > 0 and k < len(self.tasks):
            task = self.tasks[k]
            pace = min(1.0, places)
            places -= 1.0
            if task.ends_in_s / pace <= seconds + TOLERANCE_S:
                task.ends_in_s = until
                self.tasks.pop(k)
            else:
                task.ends_in_s -= seconds * pace
                k += 1


def on_any_cores(holdings: Holdings) -> None:
    """Steps from the end of one task to the next."""
    horizon = holdings.buffer_s + holdings.extra_buffer_s
    queues = [_Queue(project) for project in holdings.projects if project.tasks]
    now = 0.0
    holdings.saturated_s = 0.0
    holdings.shortfall_s = 0.0
    while queues:
        idle = _share_out(queues, float(holdings.cores))
        step = math.inf
        for queue in queues:
            step = min(step, queue.next_end_s())
        if idle == 0:
            holdings.saturated_s = now + step
        holdings.shortfall_s += idle * max(0.0, min(step, horizon - now))
        now += step
        emptied = False
        for queue in queues:
            queue.advance(step, now)
            emptied = emptied or not queue.tasks
        if emptied:
            queues = [queue for queue in queues if queue.tasks]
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
