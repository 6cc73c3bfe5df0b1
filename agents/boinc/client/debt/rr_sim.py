# Compiled with mypyc.
"""The round-robin simulation of `debt`: predicts when each held task ends, if the host stays on and gets no other."""

from __future__ import annotations

import math
from heapq import heappop, heappush

from gridloom.agents.boinc.client.holdings import Holdings, Project


def simulate(holdings: Holdings) -> None:
    """Sets each task's `ends_in_s`, and the host's `saturated_s` and `shortfall_s`.

    The projects share the cores by their shares, each up to what its tasks can fill. Within a project, the oldest
    tasks advance first.
    """
    if holdings.cores == 1:
        simulate_one_core(holdings)
    else:
        simulate_any_cores(holdings)


def simulate_one_core(holdings: Holdings) -> None:
    """A closed form. While a project works off its tasks, each other one gets time by its share, until it has none."""
    for project in holdings.projects:
        project._queued_s = 0.0
    for task in holdings.tasks:
        task.project._queued_s += task.remaining_s
        task.ends_in_s = task.project._queued_s
    for task in holdings.tasks:
        project = task.project
        work = ends_in_s = task.ends_in_s
        for other in holdings.projects:
            if other is not project and other._queued_s > 0:
                ends_in_s += min(other._queued_s, work * (other.weight / project.weight))
        task.ends_in_s = ends_in_s
    total = 0.0
    for project in holdings.projects:
        total += project._queued_s
    holdings.cpu.saturated_s = total
    holdings.cpu.shortfall_s = max(0.0, holdings.buffer_s + holdings.extra_buffer_s - total)


class _Queue:
    """One project's unfinished tasks. It only gains cores as other queues empty, so a task at full pace stays so."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.left: int = len(project.tasks)
        self.cores = 0.0
        self.full = False
        self._ends: list[float] = []
        """A heap of the end times of the tasks at full pace."""
        self._next = 0
        """The index of the oldest other task, which gets what remains of the project's cores."""
        self._next_s: float = project.tasks[0].remaining_s
        self._pace = 0.0

    def demand(self) -> float:
        return float(min(self.project.width, self.left * self.project.threads))

    def next_end(self, now: float) -> float:
        """Gives its cores to its tasks, and returns when the first of them ends."""
        self._pace = self.cores / float(self.project.threads) - len(self._ends)
        while self._pace >= 1 - 1e-9 and self.left > len(self._ends):
            heappush(self._ends, now + self._next_s)
            self._set_next_end(now + self._next_s)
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
                self._set_next_end(until)
                self.left -= 1
            else:
                self._next_s = max(0.0, self._next_s - (until - now) * self._pace)

    def _set_next_end(self, end: float) -> None:
        tasks = self.project.tasks
        tasks[self._next].ends_in_s = end
        self._next += 1
        self._next_s = tasks[self._next].remaining_s if self._next < len(tasks) else 0.0


def simulate_any_cores(holdings: Holdings) -> None:
    """Steps from the end of one task to the next."""
    horizon = holdings.buffer_s + holdings.extra_buffer_s
    queues = [_Queue(project) for project in holdings.projects if project.tasks]
    now = 0.0
    holdings.cpu.saturated_s = 0.0
    holdings.cpu.shortfall_s = 0.0
    while queues:
        idle = _divide_cores(queues, float(holdings.cores))
        until = math.inf
        for queue in queues:
            until = min(until, queue.next_end(now))
        if idle == 0:
            holdings.cpu.saturated_s = until
        holdings.cpu.shortfall_s += idle * max(0.0, min(until, horizon) - now)
        emptied = False
        for queue in queues:
            queue.advance(now, until)
            emptied = emptied or queue.left == 0
        if emptied:
            queues = [queue for queue in queues if queue.left > 0]
        now = until
    holdings.cpu.shortfall_s += holdings.cores * max(0.0, horizon - now)


def _divide_cores(queues: list[_Queue], cores: float) -> float:
    """Divides the cores by weighted max-min fairness, and returns those left idle."""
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
