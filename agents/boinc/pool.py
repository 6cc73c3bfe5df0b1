"""The figures of any set of volunteers, among them the four of BOINC's client emulator."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any

from gridloom.agents.boinc.cohorts import NEGLIGIBLE, TaskEstimate, TaskSums
from gridloom.agents.boinc.project_figures import ProjectFigures
from gridloom.agents.boinc.unknown import Unknown
from gridloom.agents.boinc.usage import Account, Usage
from gridloom.model.units import REFERENCE_SPEED
from gridloom.protocol.figures.means import ratio
from gridloom.protocol.output import HostUse

Estimator = Callable[[ProjectFigures, Account], TaskEstimate]
"""What a pool's tasks of one project will have come to."""

_SUMMED = (
    "clients",
    "on_s",
    "capacity_flop",
    "core_s",
    "idle_s",
    "crashed_s",
    "violation_s",
    "monotony_s",
    "metered_s",
)
_NO_METER = Unknown("Every client that computed was in a crash at the end. End the run while one is up.")


class Pool:
    """Some clients together, after the warm-up. Each counts by its time, so one that was never on does not count."""

    def __init__(self) -> None:
        self.clients = 0
        self.accounts: dict[ProjectFigures, Account] = {}
        self.on_s = self.capacity_flop = self.core_s = self.idle_s = self.crashed_s = 0.0
        self.violation_s = self.monotony_s = self.metered_s = 0.0

    @staticmethod
    def of(usage: Usage, use: HostUse, early: HostUse, alone: bool, projects: Mapping[str, ProjectFigures]) -> Pool:
        """`early` is the warm-up's part of `use`. `projects` are by the names of their copies."""
        pool, cores = Pool(), usage.host.cores
        pool.clients, pool.on_s = 1, use.on_s - early.on_s
        pool.capacity_flop = (use.capacity_flop - early.capacity_flop) * cores
        for name, account in usage.accounts.items():
            pool._take(projects[name], account)
        cpu_s = math.fsum(account.cpu_s for account in usage.accounts.values())
        pool.core_s = pool.on_s * cores
        pool.crashed_s = min(usage.crashed_s(use, early.on_s), max(0.0, pool.core_s - cpu_s)) if alone else 0.0
        pool.idle_s = max(0.0, pool.core_s - cpu_s - pool.crashed_s)
        pool.idle_s *= pool.idle_s > 1e-9 * pool.core_s
        pool.core_s = cpu_s + pool.crashed_s + pool.idle_s
        pool.violation_s = _violation_s(usage, cpu_s)
        if usage.monotony is not None:
            pool.monotony_s, pool.metered_s = usage.monotony * pool.on_s, pool.on_s
        return pool

    def add(self, other: Pool) -> None:
        for project, account in other.accounts.items():
            self._take(project, account)
        own, more = vars(self), vars(other)
        for name in _SUMMED:
            own[name] += more[name]

    def figures(self, span_s: float, estimator: Estimator) -> dict[str, Any]:
        estimates = {project: estimator(project, account) for project, account in self.accounts.items()}
        of_tasks = task_figures(self.accounts, estimates)
        return {
            "on_fraction": ratio(self.on_s, span_s * self.clients),
            "capacity": ratio(self.capacity_flop / REFERENCE_SPEED, span_s),
            **of_tasks,
            "idle_s": self.idle_s,
            "idle_fraction": ratio(self.idle_s, self.core_s),
            "wasted_fraction": self._wasted_fraction(estimates),
            "share_violation": ratio(self.violation_s, of_tasks["cpu_s"]),
            "monotony": ratio(self.monotony_s, self.metered_s) if self.metered_s or not self.core_s else _NO_METER,
        }

    def _take(self, project: ProjectFigures, account: Account) -> None:
        if project not in self.accounts:
            self.accounts[project] = Account()
        self.accounts[project].add(account)

    def _wasted_fraction(self, estimates: Mapping[ProjectFigures, TaskEstimate]) -> float | Unknown | None:
        """Where tasks are still held, a project's CPU time is wasted in the share that its known tasks show."""
        wasted_s = self.crashed_s
        for project, account in self.accounts.items():
            estimate = estimates[project]
            if account.undecided_s <= NEGLIGIBLE * account.cpu_s:
                wasted_s += account.wasted_s
            elif estimate.unknown <= NEGLIGIBLE and estimate.sums.cpu_s:
                wasted_s += account.cpu_s * estimate.sums.wasted_s / estimate.sums.cpu_s
            elif account.undecided_s <= NEGLIGIBLE * self.core_s:
                wasted_s += account.wasted_s
            else:
                return project.tasks_unknown
        return ratio(wasted_s, self.core_s)


def task_figures(
    accounts: Mapping[ProjectFigures, Account], estimates: Mapping[ProjectFigures, TaskEstimate]
) -> dict[str, Any]:
    total, sums = Account(), TaskSums()
    unknown = None
    for project, account in accounts.items():
        total.add(account)
        sums.add(estimates[project].sums, 1.0)
        if estimates[project].unknown > NEGLIGIBLE:
            unknown = unknown or project.tasks_unknown
    waste = unknown or ratio(sums.timed_out, sums.count)
    return {
        "tasks_sent": total.sent,
        "tasks_on_time": total.on_time,
        "tasks_timed_out": total.timed_out,
        "waste": waste,
        "miss_rate": waste,
        "turnaround_mean_s": unknown or ratio(sums.turnaround_s, sums.on_time),
        "results_invalid": total.invalid,
        "credit": total.credit,
        "cpu_s": total.cpu_s,
    }


def _violation_s(usage: Usage, cpu_s: float) -> float:
    """How far each project's CPU time is from its share, summed. Where all shares are 0, they count as equal."""
    projects = usage.setup.projects
    equal = 0.0 if any(known.share for known in projects) else 1 / len(projects)
    had = {name: account.cpu_s for name, account in usage.accounts.items()}
    return math.fsum(abs(had.get(known.name, 0.0) - (known.share or equal) * cpu_s) for known in projects)
