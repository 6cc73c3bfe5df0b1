# Compiled with mypyc.
"""Sums each client's rows, in all and for each of its projects."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Final

from mypy_extensions import mypyc_attr

from gridloom.agents.boinc.client.debt.policy import DebtPolicy
from gridloom.agents.boinc.client.setup import ClientSetup
from gridloom.agents.boinc.figures.totals.cohorts import DueSampleRule, TaskEstimate, TaskSums
from gridloom.model.hosts.host import Host
from gridloom.protocol.output import HostUse

GPU_EFFICIENCY: Final = 0.2
"""BOINC's client weighs a GPU at this part of its peak speed."""


@mypyc_attr(acyclic=True)
class Account:
    """The totals of one client with one project, or a sum of such accounts, after the warm-up."""

    def __init__(self, project: str = "") -> None:
        self.project = project
        self.sent = self.ended = self.on_time = self.timed_out = self.missed = self.failed = self.invalid = 0
        self.turnaround_s = self.credit = self.cpu_s = self.gpu_s = 0.0
        self.used_s = 0.0
        """The time on cores and GPUs, with the GPUs weighed in cores. The next two are parts of it."""
        self.wasted_s = 0.0
        self.undecided_s = 0.0
        """That of the tasks that were still out at the end, and may yet be wasted."""
        self.due = self.due_on_time = self.due_missed = 0
        """These and the next three are of the tasks that were due within the run."""
        self.due_turnaround_s = self.due_used_s = self.due_wasted_s = 0.0

    def add_ended(self, outcome: str, took_s: float, due: bool) -> None:
        self.ended += 1
        self.due += due
        if outcome == "on_time":
            self.on_time += 1
            self.turnaround_s += took_s
            self.due_on_time += due
            self.due_turnaround_s += took_s if due else 0.0
        elif outcome == "failed":
            self.failed += 1
        elif outcome != "cancelled":
            self.timed_out += outcome == "timed_out"
            self.missed += 1
            self.due_missed += due

    def add_result(self, valid: bool, credit: float) -> None:
        self.credit += credit
        self.invalid += not valid

    def add(self, other: Account) -> None:
        self.sent += other.sent
        self.ended += other.ended
        self.on_time += other.on_time
        self.timed_out += other.timed_out
        self.missed += other.missed
        self.failed += other.failed
        self.invalid += other.invalid
        self.turnaround_s += other.turnaround_s
        self.credit += other.credit
        self.cpu_s += other.cpu_s
        self.gpu_s += other.gpu_s
        self.used_s += other.used_s
        self.wasted_s += other.wasted_s
        self.undecided_s += other.undecided_s
        self.due += other.due
        self.due_on_time += other.due_on_time
        self.due_missed += other.due_missed
        self.due_turnaround_s += other.due_turnaround_s
        self.due_used_s += other.due_used_s
        self.due_wasted_s += other.due_wasted_s

    def estimate(self, rule: DueSampleRule) -> TaskEstimate:
        """Uses all its tasks if none is live, and else those that were due. It keeps no times for Kaplan-Meier."""
        sums = TaskSums()
        if self.ended == self.sent:
            sums.count, sums.on_time, sums.missed = float(self.sent), float(self.on_time), float(self.missed)
            sums.turnaround_s = self.turnaround_s
        elif rule.allows(float(self.due), float(self.sent)):
            sums.count, sums.on_time, sums.missed = float(self.due), float(self.due_on_time), float(self.due_missed)
            sums.turnaround_s, sums.used_s, sums.wasted_s = self.due_turnaround_s, self.due_used_s, self.due_wasted_s
        else:
            return TaskEstimate(float(self.sent), sums, 1.0)
        return TaskEstimate(float(self.sent), sums, 0.0)


@mypyc_attr(acyclic=True)
class ClientTotals:
    """It keeps only what it needs of its `Host`, since a run may have a million."""

    def __init__(self, address: str, host_index: int, host: Host, setup: ClientSetup, groups: tuple[str, ...]) -> None:
        self.address = address
        self.host_index = host_index
        self.speed = host.speed
        self.speed_varies = bool(host.speed_profile)
        self.cores = host.cores
        self.gpus = host.gpus
        self.user = host.user
        self.setup = setup
        self.groups = groups
        self.gpu_speed = math.fsum([gpus.count * gpus.speed for gpus in host.gpus])
        """The peak flop/s of all its GPUs."""
        self.gathers_reports = not issubclass(setup.policy, DebtPolicy)
        self.accounts: list[Account] = []
        self.left: tuple[str, ...] = ()
        """The projects that it has left."""
        self.charged_s = 0.0
        """The CPU time of all its rows, warm-up included."""
        self.warmup_charged_s = 0.0
        """The warm-up's part of that."""
        self.charged_gpu_s = 0.0
        self.charged_gpu_flop = 0.0
        """What its GPUs could have computed in that time, at their peak speed."""
        self.warmup_reading: tuple[float, float] | None = None if setup.warmup_s else (0.0, 0.0)
        """The time on and the CPU time by its own meter, at the end of the warm-up. None if it never saw that."""
        self.monotony: float | None = None
        self.debts_s = 0.0
        self.ended_s = 0.0
        """When it was stopped, if it was not crashed then."""

    @property
    def host_name(self) -> str:
        return self.address.partition("@")[2]

    def find_account(self, project: str) -> Account | None:
        for account in self.accounts:
            if account.project == project:
                return account
        return None

    def account(self, project: str) -> Account:
        account = self.find_account(project)
        if account is None:
            account = Account(project)
            self.accounts.append(account)
        return account

    def gpu_weight(self, kind: str) -> float:
        """How many of this host's cores one GPU of that kind counts as."""
        return self.core_seconds(self._gpu_peak(kind))

    def core_seconds(self, peak_gpu_flop: float) -> float:
        return GPU_EFFICIENCY * peak_gpu_flop / self.speed

    def charge_gpu(self, kind: str, gpu_s: float) -> None:
        self.charged_gpu_s += gpu_s
        self.charged_gpu_flop += gpu_s * self._gpu_peak(kind)

    def add_meter_reading(
        self, event: str, time_s: float, on_s: float, cpu_s: float, monotony: float | None, debts_s: float | None
    ) -> None:
        if event == "warmup":
            self.warmup_reading = on_s, cpu_s
        else:
            self.ended_s, self.monotony, self.debts_s = time_s, monotony, debts_s or 0.0

    def crashed_s(self, use: HostUse, warmup_on_s: float) -> float:
        """The core-seconds after the warm-up that are in no row, because a crash took them."""
        if not use.crashes or not use.on_s or self.warmup_reading is None:
            return 0.0
        on_s, cpu_s = self.warmup_reading
        # A crash also takes the meter back to its last save. In the time between, the host was as busy as on average.
        warmup_busy_s = cpu_s + max(0.0, warmup_on_s - on_s) * use.busy_core_s / use.on_s
        return float(max(0.0, use.busy_core_s - self.charged_s - max(0.0, warmup_busy_s - self.warmup_charged_s)))

    def crashed_gpu_part(self, use: HostUse, warmup_on_s: float) -> float:
        """Of the GPU time that crashes took, the part after the warm-up. Crashes take CPU time along with it."""
        if not use.crashes or not use.on_s:
            return 0.0
        lost_s = use.busy_core_s - self.charged_s
        return min(1.0, self.crashed_s(use, warmup_on_s) / lost_s) if lost_s > 1e-3 else 1 - warmup_on_s / use.on_s

    def violations(self, use: HostUse, alone: bool) -> Iterator[str]:
        """The runtime measures a host's busy and idle time apart from the client, which must agree with it."""
        name, cpu_s, on_s = self.host_name, self.charged_s, use.on_s * self.cores
        idle_s = max(0.0, on_s - use.busy_core_s)
        # A crash takes the record of its running tasks with it, and other systems use the processors too.
        all_seen = alone and not use.crashes
        if abs(cpu_s + idle_s - on_s) > 1e-3 + 1e-7 * on_s and (all_seen or cpu_s + idle_s > on_s):
            yield f"{name} charged {cpu_s:.9g} core-seconds and idled {idle_s:.9g}, but was on for {on_s:.9g}"
        excess_s = self.charged_gpu_s - use.busy_gpu_s
        if (abs(excess_s) if all_seen else excess_s) > 1e-3 + 1e-7 * use.busy_gpu_s:
            yield f"{name} charged {self.charged_gpu_s:.9g} GPU-seconds, but its GPUs ran for {use.busy_gpu_s:.9g}"
        if self.setup.policy is DebtPolicy and abs(self.debts_s) > 1e-3 + 1e-7 * use.on_s:
            yield f"the long-term debts of {name} sum to {self.debts_s:.6g} s, not 0"

    def _gpu_peak(self, kind: str) -> float:
        for gpus in self.gpus:
            if gpus.kind == kind:
                return gpus.speed
        raise KeyError(kind)
