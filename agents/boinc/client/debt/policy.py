# Compiled with mypyc.
"""The `debt` policy of BOINC 5 and 6 (Donassolo 2011, 2.2.1)."""

from __future__ import annotations

from typing import Any, Final

from mypy_extensions import i64, mypyc_attr

from gridloom.agents.boinc.client.debt.rr_sim import simulate
from gridloom.agents.boinc.client.holdings import HeldTask, Holdings, Project
from gridloom.agents.boinc.client.policy import ClientPolicy
from gridloom.agents.boinc.timing import TOLERANCE_S

SHORT_DEBT_LIMIT_S: Final = 24 * 3600.0
URGENCY_MARGIN: Final = 0.9
LOWEST_PRIORITY: Final = -1e15
"""Ranks a project of share 0 below any debt."""


@mypyc_attr(allow_interpreted_subclasses=True)
class DebtPolicy(ClientPolicy):
    """A debt is the time that the host owes a project, in seconds of all its cores.

    Short-term debt decides what runs, and long-term debt which project to ask. A project of share 0 has neither.
    """

    def charge(self, on_s: float) -> None:
        """A project with no work to give still earns long-term debt."""
        runnable = 0.0
        seconds = 0.0
        for project in self.holdings.projects:
            if project.tasks and project.share > 0:
                runnable += project.share
                seconds += project.used_s
        if seconds > 0:
            cores = float(self.holdings.cores)
            for project in self.holdings.projects:
                if project.share > 0:
                    project.long_debt_s += (seconds * project.share - project.used_s) / cores
                    if project.tasks:
                        project.short_debt_s += (seconds * project.share / runnable - project.used_s) / cores

    def review(self, now: float) -> None:
        holdings = self.holdings
        total = 0.0
        runnable = 0
        for project in holdings.projects:
            if project.tasks and project.share > 0:
                total += project.short_debt_s
                runnable += 1
        for project in holdings.projects:
            debt = project.short_debt_s - total / runnable if project.tasks and project.share > 0 else 0.0
            project.short_debt_s = max(-SHORT_DEBT_LIMIT_S, min(SHORT_DEBT_LIMIT_S, debt))
        simulate(holdings)
        for task in holdings.tasks:
            task.urgent = task.ends_in_s > URGENCY_MARGIN * (task.deadline - now - holdings.slice_s) + TOLERANCE_S

    def priority(self, project: Project) -> float:
        """Its short-term debt, less what the tasks picked so far will pay in a slice."""
        paid_s = float(project.picked) * float(project.threads) * self.holdings.slice_s / self.holdings.cores
        return (project.short_debt_s if project.share > 0 else LOWEST_PRIORITY) - paid_s

    def choose(self, now: float) -> list[HeldTask]:
        """The ready tasks to run: urgent ones by deadline, then each time the oldest of the project with priority."""
        run_list = _RunList(self.holdings)
        urgent = [task for task in self.holdings.tasks if task.urgent and task.ready]
        if len(urgent) > 1:
            urgent.sort(key=_deadline)
        for task in urgent:
            if run_list.free_cores > 0 and run_list.has_room(task):
                run_list.add(task)
        run_list.may_overcommit = not run_list.tasks
        while run_list.free_cores > 0:
            best: HeldTask | None = None
            highest = 0.0
            for project in self.holdings.projects:
                oldest = run_list.next_of(project)
                if oldest is not None:
                    priority: float = self.priority(project)
                    margin = 0.0 if best is None else -TOLERANCE_S if oldest.order < best.order else TOLERANCE_S
                    if best is None or priority > highest + margin:
                        best = oldest
                        highest = priority
            if best is None:
                break
            run_list.add(best)
            best.project._cursor += 1
        return run_list.tasks

    def fetch(self, now: float, askable: list[Project]) -> tuple[Project, float] | None:
        """`askable` starts at a different project on each host, so keeping the first of equals favours none."""
        holdings = self.holdings
        idle = holdings.idle_cores() > 0
        best: Project | None = None
        best_score = 0.0
        best_shortfall = 0.0
        for project in askable:
            debt = project.long_debt_s
            fills_idle_cores = idle and project.fillable_cores() < project.width
            if debt < -holdings.slice_s - TOLERANCE_S and not fills_idle_cores:  # It is overworked.
                continue
            cores = min(project.share * holdings.cores, float(project.width))
            shortfall = max(0.0, holdings.buffer_s * cores - project.queued_s(holdings.buffer_s))
            if not fills_idle_cores and (shortfall <= TOLERANCE_S or any(task.urgent for task in project.tasks)):
                continue
            score = debt + shortfall / holdings.cores if project.share > 0 else LOWEST_PRIORITY
            if best is None or score > best_score + TOLERANCE_S:
                best = project
                best_score = score
                best_shortfall = shortfall
        return None if best is None else (best, best_shortfall)

    def back_off(self, project: Project, reconnect_s: float) -> float:
        return reconnect_s

    def save(self) -> Any:
        return tuple([(project.short_debt_s, project.long_debt_s) for project in self.holdings.projects])

    def restore(self, saved: Any) -> None:
        for project in self.holdings.projects:
            project.short_debt_s, project.long_debt_s = saved[project.index]


@mypyc_attr(free_list_len=1, acyclic=True)
class _RunList:
    """The tasks chosen so far. More are added while a core is free: the last may overcommit cores, never memory."""

    def __init__(self, holdings: Holdings) -> None:
        self.tasks: list[HeldTask] = []
        self.free_cores: i64 = holdings.cores
        self.may_overcommit = True
        """False once the urgent tasks are in, which no other may slow down."""
        self._free_bytes: float = holdings.memory_bytes * (1 + 1e-9)
        for project in holdings.projects:
            project.picked = 0
            project._cursor = 0

    def has_room(self, task: HeldTask) -> bool:
        if task.threads > self.free_cores and not self.may_overcommit:
            return False
        return task.project.can_pick() and task.memory_bytes <= self._free_bytes

    def add(self, task: HeldTask) -> None:
        self.tasks.append(task)
        task.project.picked += 1
        self.free_cores -= task.threads
        self._free_bytes -= task.memory_bytes

    def next_of(self, project: Project) -> HeldTask | None:
        """The project's oldest task, if it can be added. Urgent tasks were considered earlier."""
        while i64(project._cursor) < len(project.tasks):
            task = project.tasks[i64(project._cursor)]
            if task.ready and not task.urgent:
                return task if self.has_room(task) else None
            project._cursor += 1
        return None


def _deadline(task: HeldTask) -> float:
    return task.deadline
