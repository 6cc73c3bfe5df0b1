"""Discovery's times, scaled to a workload."""

from __future__ import annotations

import math
from typing import Any

import msgspec

from gridloom.agents.discovery.keys import Keys
from gridloom.protocol.posting import Posting
from gridloom.protocol.system import Grid

SCALED_KEYS = ("period", "refresh", "exchange", "epoch")
BEATS_PER_CHECK = 5
MOST_ROUNDS = 300


def time_scale(grid: Grid) -> float:
    """The factor on the thesis's times: a round every two beats, but no more than so many in the whole workload."""
    posting = grid.posting
    if posting is None:
        return 1.0
    workload = posting.workload
    cores = sum(grid.hosts[host].cores for host in grid.hosts_of(posting.workers))
    busy_s = max(workload.longest_flop, workload.flop / cores) * posting.task_s / posting.task_flop
    period_s = max(12.0, 2 * posting.beat_s, (workload.bags[-1].arrival_s + busy_s) / MOST_ROUNDS)
    return math.ceil(period_s / 6) / 10  # Whole seconds for every built-in period.


def section(posting: Posting, scale: float) -> dict[str, Any]:
    times = {"expiry": 240 * scale, "warm_up": 1000 * scale, "check": BEATS_PER_CHECK * posting.beat_s}
    return {"peers": posting.workers, "policy": "pbn", **times}


def keys(policy_keys: type[Keys], scale: float) -> dict[str, float]:
    return {
        field.name: round(field.default * scale, 6)
        for field in msgspec.structs.fields(policy_keys)
        if field.name in SCALED_KEYS and isinstance(field.default, int | float)
    }
