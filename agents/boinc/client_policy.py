"""What a client runs and whom it asks for work: the debt client of BOINC 5 and 6 (Donassolo 2011, 2.2.1)."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Final

from mypy_extensions import mypyc_attr

from gridloom.agents.boinc.holdings import TOLERANCE_S, HeldTask, Holdings, Project

SHORT_DEBT_LIMIT_S: Final = 24 * 3600.0
URGENCY_MARGIN: Final = 0.9


@mypyc_attr(allow_interpreted_subclasses=True)
class ClientPolicy:
    """One client's decisions, with no I/O. Every method has the debt client's rule, so each can be replaced alone.

    A debt is the seconds that the host owes a project. The short-term one decides what runs, and the long-term one
    decides whom to ask.
    """

    def __init__(self, holdings: Holdings, params: Mapping[str, Any]) -> None:
        self.holdings = holdings
        self.params = params
        self.short_debts: list[float] = [0.0] * len(holdings.projects)
        self.long_debts: list[float] = [0.0] * len(holdings.projects)

    def charge(self, ran: Project, seconds: float) -> None:
        """A project has had the CPU for so long. One with no work to give still earns long-term debt."""
        runnable = 0.0
        for project in self.holdings.projects:
            if project.tasks:
                runnable += project.share
        for project in self.holdings.projects:
            self.long_debts[project.index] += seconds * project.share
            if project.tasks:
                self.short_debts[project.index] += seconds * project.share / runnable
        self.long_debts[ran.index] -= seconds
        self.short_debts[ran.index] -= seconds

    def review(self, now: float) -> None:
        """Runs before every decision, once finished tasks are gone: levels the debts and marks urgent tasks."""
        holdings = self.holdings
        debts = self.short_debts
        total = 0.0
        runnable = 0
        for project in holdings.projects:
            if project.tasks:
                total += debts[project.index]
                runnable += 1
        for project in holdings.projects:
            if not project.tasks:
                debts[project.index] = 0.0
                continue
            debt = debts[project.index] - total / runnable
            debts[project.index] = max(-SHORT_DEBT_LIMIT_S, min(SHORT_DEBT_LIMIT_S, debt))
            ends = holdings.round_robin_ends(project)
            for k, task in enumerate(project.tasks):
                task.urgent = ends[k] > URGENCY_MARGIN * (task.deadline - now - holdings.slice_s) + TOLERANCE_S

    def choose(self, now: float) -> HeldTask | None:
        """The ready task to run: the urgent one due first, else the oldest of the project owed most."""
        best: HeldTask | None = None
        for task in self.holdings.tasks:
            if task.ready and (best is None or self._beats(task, best)):
                best = task
        return best

    def fetch(self, now: float, askable: list[Project]) -> tuple[Project, float] | None:
        """One of the askable projects and the seconds of work to ask it for, or None to ask nobody.

        `askable` starts at a different project on each host, so keeping the first of equals favours none.
        """
        holdings = self.holdings
        best: Project | None = None
        best_score = 0.0
        best_shortfall = 0.0
        for project in askable:
            debt = self.long_debts[project.index]
            shortfall = holdings.buffer_s * project.share - project.queued_s()
            overworked = debt < -holdings.slice_s - TOLERANCE_S
            if shortfall <= TOLERANCE_S or (overworked and holdings.tasks) or _has_urgent(project):
                continue
            if best is None or debt + shortfall > best_score + TOLERANCE_S:
                best = project
                best_score = debt + shortfall
                best_shortfall = shortfall
        return None if best is None else (best, best_shortfall)

    def back_off(self, project: Project, reconnect_s: float) -> float:
        """The seconds to leave a project alone after a reply without tasks, or none."""
        return reconnect_s

    def save(self) -> Any:
        """An immutable value that survives a crash. It is taken at each wake."""
        return tuple(self.short_debts), tuple(self.long_debts)

    def restore(self, saved: Any) -> None:
        self.short_debts = list(saved[0])
        self.long_debts = list(saved[1])

    def _beats(self, task: HeldTask, older: HeldTask) -> bool:
        if task.urgent != older.urgent:
            return task.urgent
        if task.urgent:
            return task.deadline < older.deadline - TOLERANCE_S
        return self.short_debts[task.project.index] > self.short_debts[older.project.index] + TOLERANCE_S


def _has_urgent(project: Project) -> bool:
    return any(task.urgent for task in project.tasks)
