"""The figures of one host or a group of hosts, among them the four of BOINC's client emulator."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

from msgspec.structs import replace

from gridloom.agents.boinc.figures.projects import ProjectFigures
from gridloom.agents.boinc.figures.totals.client import Account, ClientTotals
from gridloom.agents.boinc.figures.totals.cohorts import NEGLIGIBLE, TaskEstimate, TaskSums
from gridloom.model.units import REFERENCE_SPEED
from gridloom.protocol.figures.ground_truth import NOT_COMPUTING, outages, time_outside
from gridloom.protocol.figures.means import ratio
from gridloom.protocol.figures.summary import Unknown
from gridloom.protocol.output import HostUse
from gridloom.protocol.sections import SystemContext

Estimator = Callable[[ProjectFigures, Account], TaskEstimate]
"""Estimates the final sums of a pool's tasks of one project."""

_NO_METER = Unknown("Every client that computed was in a crash at the end. End the run while one is up.")


class HostPool:
    """The summed times and accounts of some clients, after the warm-up. Each client weighs by its time on."""

    def __init__(self) -> None:
        self.clients = 0
        self.accounts: defaultdict[ProjectFigures, Account] = defaultdict(Account)
        self.on_s = self.capacity_flop = self.core_s = self.idle_s = self.crashed_s = 0.0
        self.violation_s = self.monotony_s = self.metered_s = 0.0

    @staticmethod
    def of(
        client: ClientTotals, use: HostUse, warmup: HostUse, alone: bool, projects: Mapping[str, ProjectFigures]
    ) -> HostPool:
        """`warmup` is the warm-up's part of `use`. `projects` are by the names of their copies."""
        pool, cores = HostPool(), client.host.cores
        pool.clients, pool.on_s = 1, use.on_s - warmup.on_s
        pool.capacity_flop = (use.capacity_flop - warmup.capacity_flop) * cores
        for name, account in client.accounts.items():
            pool.accounts[projects[name]].add(account)
        cpu_s = math.fsum(account.cpu_s for account in client.accounts.values())
        pool.core_s = pool.on_s * cores
        pool.crashed_s = min(client.crashed_s(use, warmup.on_s), max(0.0, pool.core_s - cpu_s)) if alone else 0.0
        pool.idle_s = max(0.0, pool.core_s - cpu_s - pool.crashed_s)
        pool.idle_s *= pool.idle_s > 1e-9 * pool.core_s
        pool.core_s = cpu_s + pool.crashed_s + pool.idle_s
        pool.violation_s = _violation_s(client, cpu_s)
        if client.monotony is not None:
            pool.monotony_s, pool.metered_s = client.monotony * pool.on_s, pool.on_s
        return pool

    def add(self, other: HostPool) -> None:
        for project, account in other.accounts.items():
            self.accounts[project].add(account)
        for name, value in vars(other).items():
            if name != "accounts":
                vars(self)[name] += value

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


def use_until(end_s: float, use: HostUse, context: SystemContext) -> HostUse:
    """A host's time on and capacity up to `end_s`. The runtime measures only whole runs, so this uses the scenario."""
    if end_s <= 0:
        return replace(use, on_s=0.0, capacity_flop=0.0)
    host = context.hosts[use.host]

    def area(time_s: float) -> float:
        return time_s if host.speed_profile is None else host.speed_profile.integral(min(time_s, end_s))

    on_s = time_outside(outages(context, use.host, NOT_COMPUTING), 0.0, end_s)
    gaps = ((area(opens_s), area(closes_s)) for opens_s, closes_s in outages(context, use.host, NOT_COMPUTING))
    flop = host.speed * time_outside(gaps, 0.0, area(end_s))
    # The scenario does not show the death of a live node.
    return replace(use, on_s=min(on_s, use.on_s), capacity_flop=min(flop, use.capacity_flop))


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


def _violation_s(client: ClientTotals, cpu_s: float) -> float:
    """How far each project's CPU time is from its share, summed. Where all shares are 0, they count as equal."""
    projects = client.setup.projects
    equal = 0.0 if any(one.share for one in projects) else 1 / len(projects)
    had = {name: account.cpu_s for name, account in client.accounts.items()}
    return math.fsum(abs(had.get(one.project.name, 0.0) - (one.share or equal) * cpu_s) for one in projects)
