"""The four figures of BOINC's client emulator, for any set of volunteers."""

from __future__ import annotations

import math
from typing import Any

from gridloom.agents.boinc.usage import Account, Usage
from gridloom.model.units import REFERENCE_SPEED
from gridloom.protocol.figures import ratio
from gridloom.protocol.results import HostUse


class Pool:
    """The figures of some clients together. Each counts by its time, so one that was never on does not count."""

    def __init__(self) -> None:
        self.clients = 0
        self.total = Account()
        self.on_s = self.capacity_flop = self.core_s = self.idle_s = 0.0
        self.violation_s = self.monotony_s = self.metered_s = 0.0

    @staticmethod
    def of(usage: Usage, use: HostUse, alone: bool) -> Pool:
        pool = Pool()
        pool.clients, pool.on_s, pool.capacity_flop = 1, use.on_s, use.capacity_flop * usage.host.cores
        total = pool.total
        for account in usage.accounts.values():
            total.add(account)
        if usage.warm is None:
            return pool
        early_idle_s, early_crashes = usage.warm
        # No client sees what its crashes take, so that is known only for the whole run, and is dealt out among them.
        unseen_s = max(0.0, use.busy_core_s - usage.charged_s) if alone and use.crashes else 0.0
        lost_s = unseen_s * max(0, use.crashes - early_crashes) / max(1, use.crashes)
        total.wasted_s += lost_s
        pool.idle_s = max(0.0, use.on_s * usage.host.cores - usage.charged_s - unseen_s - early_idle_s)
        pool.core_s = total.cpu_s + lost_s + pool.idle_s
        on_s = pool.core_s / usage.host.cores
        pool.idle_s *= pool.idle_s > 1e-9 * pool.core_s
        pool.violation_s = _violation_s(usage, total.cpu_s)
        if usage.monotony is not None:
            pool.monotony_s, pool.metered_s = usage.monotony * on_s, on_s
        return pool

    def add(self, other: Pool) -> None:
        self.total.add(other.total)
        for name, value in vars(other).items():
            if name != "total":
                vars(self)[name] += value

    def figures(self, end_s: float, complete: bool) -> dict[str, Any]:
        return {
            "on_fraction": ratio(self.on_s, end_s * self.clients),
            "capacity": ratio(self.capacity_flop / REFERENCE_SPEED, end_s),
            **self.total.figures(complete),
            "idle_s": self.idle_s,
            "idle_fraction": ratio(self.idle_s, self.core_s),
            "wasted_fraction": ratio(self.total.wasted_s, self.core_s),
            "share_violation": ratio(self.violation_s, self.total.cpu_s),
            "monotony": ratio(self.monotony_s, self.metered_s),
        }


def _violation_s(usage: Usage, cpu_s: float) -> float:
    """How far each project's CPU time is from its share, summed. Where all shares are 0, they count as equal."""
    projects = usage.setup.projects
    equal = 0.0 if any(known.share for known in projects) else 1 / len(projects)
    had = {name: account.cpu_s for name, account in usage.accounts.items()}
    return math.fsum(abs(had.get(known.name, 0.0) - (known.share or equal) * cpu_s) for known in projects)
