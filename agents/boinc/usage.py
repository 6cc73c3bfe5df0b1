"""What each volunteer did, by its rows."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from gridloom.agents.boinc.debt_policy import DebtPolicy
from gridloom.agents.boinc.volunteers import ClientSetup
from gridloom.model.hosts import Host
from gridloom.protocol.figures import ratio
from gridloom.protocol.results import HostUse

_USEFUL = ("finished", "held")


class Account:
    """Of one client with one project, or a sum of such, after the warm-up."""

    def __init__(self) -> None:
        self.sent = self.on_time = self.timed_out = self.due = self.invalid = 0
        self.turnaround_s = self.credit = self.cpu_s = self.wasted_s = 0.0

    def task(self, outcome: str, due: bool, took_s: float) -> None:
        self.sent += 1
        self.due += due
        if outcome == "on_time":
            self.on_time += 1
            self.turnaround_s += took_s
        elif outcome == "timed_out":
            self.timed_out += 1

    def add(self, other: Account) -> None:
        for name in ("sent", "on_time", "timed_out", "due", "invalid", "turnaround_s", "credit", "cpu_s", "wasted_s"):
            setattr(self, name, getattr(self, name) + getattr(other, name))

    def figures(self, complete: bool) -> dict[str, Any]:
        return {
            "tasks_sent": self.sent,
            "tasks_on_time": self.on_time,
            "tasks_timed_out": self.timed_out,
            "waste": ratio(self.timed_out, self.sent),
            "miss_rate": ratio(self.timed_out, self.due) if complete else None,
            "turnaround_mean_s": ratio(self.turnaround_s, self.on_time),
            "results_invalid": self.invalid,
            "credit": self.credit,
            "cpu_s": self.cpu_s,
        }


class Usage:
    """One client's rows, boiled down."""

    def __init__(self, place: int, host: Host, setup: ClientSetup) -> None:
        self.place = place
        self.host = host
        self.setup = setup
        self.accounts: dict[str, Account] = {}
        self.charged_s = 0.0
        """The CPU time of all its rows, warm-up included."""
        self.warm: tuple[float, int] | None = None if setup.warmup_s else (0.0, 0)
        """Its idle core-seconds and its crashes in the warm-up. None until it has seen the end of that."""
        self.monotony: float | None = None
        self.debts_s = 0.0

    def account(self, project: str) -> Account:
        account = self.accounts.get(project)
        if account is None:
            account = self.accounts[project] = Account()
        return account

    def run(self, project: str, outcome: str, cpu_s: float, rolled_back_s: float, warmup: bool) -> None:
        self.charged_s += cpu_s
        if not warmup:
            account = self.account(project)
            account.cpu_s += cpu_s
            account.wasted_s += rolled_back_s if outcome in _USEFUL else cpu_s

    def meter(
        self, event: str, on_s: float, cpu_s: float, monotony: float | None, debts_s: float | None, crashes: int
    ) -> None:
        if event == "warmup":
            self.warm = on_s * self.host.cores - cpu_s, crashes
        else:
            self.monotony, self.debts_s = monotony, debts_s or 0.0

    def breaches(self, use: HostUse, alone: bool) -> Iterator[str]:
        """The runtime measures a host's busy and idle time apart from the client, which must agree with it."""
        name, cpu_s, on_s = self.host.name, self.charged_s, use.on_s * self.host.cores
        idle_s = max(0.0, on_s - use.busy_core_s)
        # A crash takes the record of its running tasks with it, and other systems use the processors too.
        all_seen = alone and not use.crashes
        if abs(cpu_s + idle_s - on_s) > 1e-3 + 1e-7 * on_s and (all_seen or cpu_s + idle_s > on_s):
            yield f"{name} charged {cpu_s:.9g} core-seconds and idled {idle_s:.9g}, but was on for {on_s:.9g}"
        if self.setup.policy is DebtPolicy and abs(self.debts_s) > 1e-3 + 1e-7 * use.on_s:
            yield f"the long-term debts of {name} sum to {self.debts_s:.6g} s, not 0"
