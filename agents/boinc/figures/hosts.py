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
        self.clients = self.clients_left = 0
        self.accounts: defaultdict[ProjectFigures, Account] = defaultdict(Account)
        self.gpus = 0
        self.on_s = self.capacity_flop = self.core_s = self.idle_s = 0.0
        self.gpu_capacity_flop = self.gpu_on_s = self.gpu_idle_s = 0.0
        self.offered_s = self.unused_s = self.crashed_s = 0.0
        """The time on of cores and GPUs, and two parts of it. A GPU weighs as so many of its host's cores."""
        self.violation_s = self.monotony_s = self.metered_s = 0.0

    @staticmethod
    def of(
        client: ClientTotals, use: HostUse, warmup: HostUse, alone: bool, projects: Mapping[str, ProjectFigures]
    ) -> HostPool:
        """`warmup` is the warm-up's part of `use`. `projects` are by the names of their copies."""
        pool, cores = HostPool(), client.cores
        pool.clients, pool.on_s = 1, use.on_s - warmup.on_s
        pool.clients_left = int(bool(client.left))
        pool.capacity_flop = (use.capacity_flop - warmup.capacity_flop) * cores
        for account in client.accounts:
            pool.accounts[projects[account.project]].add(account)
        cpu_s = math.fsum(account.cpu_s for account in client.accounts)
        pool.core_s = pool.on_s * cores
        pool.crashed_s = min(client.crashed_s(use, warmup.on_s), max(0.0, pool.core_s - cpu_s)) if alone else 0.0
        pool.idle_s = _rest(pool.core_s, cpu_s, pool.crashed_s)
        pool.core_s = cpu_s + pool.crashed_s + pool.idle_s
        pool.offered_s, pool.unused_s = pool.core_s, pool.idle_s
        used_s = math.fsum(account.used_s for account in client.accounts)
        if client.gpus:
            pool._add_gpus(client, use, used_s - cpu_s, client.crashed_gpu_part(use, warmup.on_s) if alone else 0.0)
        pool.violation_s = _violation_s(client)
        if client.monotony is not None:
            pool.monotony_s, pool.metered_s = client.monotony * pool.on_s, pool.on_s
        return pool

    def _add_gpus(self, client: ClientTotals, use: HostUse, used_s: float, crashed_part: float) -> None:
        """`used_s` is the GPU time in the client's rows, weighed in cores."""
        self.gpus = sum(gpus.count for gpus in client.gpus)
        self.gpu_capacity_flop, self.gpu_on_s = self.on_s * client.gpu_speed, self.on_s * self.gpus
        gpu_s = math.fsum(account.gpu_s for account in client.accounts)
        busy_s = gpu_s + crashed_part * max(0.0, use.busy_gpu_s - client.charged_gpu_s)
        self.gpu_idle_s = _rest(self.gpu_on_s, busy_s)
        offered_s = client.core_seconds(self.gpu_capacity_flop)
        crashed_s = crashed_part * client.core_seconds(max(0.0, use.gpu_flop - client.charged_gpu_flop))
        crashed_s = min(crashed_s, _rest(offered_s, used_s))
        unused_s = _rest(offered_s, used_s, crashed_s)
        self.offered_s += used_s + crashed_s + unused_s
        self.unused_s += unused_s
        self.crashed_s += crashed_s

    def add(self, other: HostPool) -> None:
        for project, account in other.accounts.items():
            self.accounts[project].add(account)
        for name, value in vars(other).items():
            if name != "accounts":
                vars(self)[name] += value

    def figures(self, span_s: float, estimator: Estimator) -> dict[str, Any]:
        estimates = {project: estimator(project, account) for project, account in self.accounts.items()}
        used_s = 0.0
        for account in self.accounts.values():
            used_s += account.used_s
        return {
            "on_fraction": ratio(self.on_s, span_s * self.clients),
            "capacity": ratio(self.capacity_flop / REFERENCE_SPEED, span_s),
            **task_figures(self.accounts, estimates),
            "idle_s": self.idle_s,
            "idle_fraction": ratio(self.unused_s, self.offered_s),
            "wasted_fraction": self._wasted_fraction(estimates),
            "share_violation": ratio(self.violation_s, used_s),
            "monotony": ratio(self.monotony_s, self.metered_s) if self.metered_s or not self.core_s else _NO_METER,
            "cpu_idle_fraction": ratio(self.idle_s, self.core_s),
            "gpus": self.gpus,
            "gpu_capacity": ratio(self.gpu_capacity_flop / REFERENCE_SPEED, span_s),
            "gpu_idle_fraction": ratio(self.gpu_idle_s, self.gpu_on_s),
            "clients_left": self.clients_left,
        }

    def _wasted_fraction(self, estimates: Mapping[ProjectFigures, TaskEstimate]) -> float | Unknown | None:
        """Where tasks are still held, a project's time is wasted in the share that its known tasks show."""
        wasted_s = self.crashed_s
        for project, account in self.accounts.items():
            estimate = estimates[project]
            if account.undecided_s <= NEGLIGIBLE * account.used_s:
                wasted_s += account.wasted_s
            elif estimate.unknown <= NEGLIGIBLE and estimate.sums.used_s:
                wasted_s += account.used_s * estimate.sums.wasted_s / estimate.sums.used_s
            elif account.undecided_s <= NEGLIGIBLE * self.offered_s:
                wasted_s += account.wasted_s
            else:
                return project.tasks_unknown
        return ratio(wasted_s, self.offered_s)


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
    waste = unknown or ratio(sums.missed, sums.count)
    turnaround_s = unknown or ratio(sums.turnaround_s, sums.on_time)
    return {**counts_of(total), "waste": waste, "miss_rate": waste, "turnaround_mean_s": turnaround_s}


def counts_of(account: Account) -> dict[str, Any]:
    return {
        "tasks_sent": account.sent,
        "tasks_on_time": account.on_time,
        "tasks_timed_out": account.timed_out,
        "tasks_failed": account.failed,
        "results_invalid": account.invalid,
        "credit": account.credit,
        "cpu_s": account.cpu_s,
        "gpu_s": account.gpu_s,
    }


def _rest(whole: float, part: float, other_part: float = 0.0) -> float:
    """What is left, or 0 if that is only rounding."""
    rest = whole - part - other_part
    return rest if rest > 1e-9 * whole else 0.0


def _violation_s(client: ClientTotals) -> float:
    """How far each project's time is from its share, summed over those that the client has not left.

    Where all their shares are 0, they count as equal.
    """
    shares = {one.project.name: one.share for one in client.setup.projects if one.project.name not in client.left}
    had = {account.project: account.used_s for account in client.accounts if account.project in shares}
    used_s, total = math.fsum(had.values()), math.fsum(shares.values())
    due = {name: share / total if total else 1 / len(shares) for name, share in shares.items()}
    return math.fsum(abs(had.get(name, 0.0) - part * used_s) for name, part in due.items())
