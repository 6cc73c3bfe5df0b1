"""The defaults of `[discovery]` when the peers schedule a workload: the thesis's times, scaled to that workload."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import msgspec

from gridloom.agents.discovery.peer.keys import Keys
from gridloom.model.settings import fold, read_table
from gridloom.model.units import REFERENCE_SPEED
from gridloom.protocol.sections import SystemContext, with_defaults
from gridloom.protocol.submission import Submission

SCALED_KEYS = ("period", "refresh", "epoch", "exchange")
BEATS_PER_CHECK = 5
MAX_ROUNDS = 300
LONGEST_S = 1e9
"""No default period or check is longer, however slow the hosts: some 30 years."""


def time_scale(context: SystemContext, submission: Submission) -> float:
    """The factor on the thesis's times: a round every two beats, but at most `MAX_ROUNDS` in the workload."""
    workload = submission.workload.own
    cores = sum(context.hosts[host].cores for host in context.hosts_of(submission.workers))
    path_flop = workload.critical_path_s() * REFERENCE_SPEED if workload.edges else workload.longest_flop
    busy_s = max(path_flop, workload.flop / cores) * submission.task_s / submission.task_flop
    last_s = workload.bags[-1].arrival_s if workload.bags else 0.0
    period_s = max(12.0, 2 * submission.beat_s, (last_s + busy_s) / MAX_ROUNDS)
    return math.ceil(min(period_s, LONGEST_S) / 6) / 10  # Whole seconds for every built-in period.


def section_defaults(submission: Submission, scale: float) -> dict[str, Any]:
    check_s = min(BEATS_PER_CHECK * submission.beat_s, LONGEST_S)
    return {"peers": submission.workers, "expiry": 240 * scale, "warmup": 1000 * scale, "check": check_s}


def scaled_keys(policy_keys: type[Keys], given: Mapping[str, Any], scale: float) -> tuple[Keys, float]:
    """Returns the policy's keys and the scale. If the scenario gives the main period, that sets the scale instead."""
    fields = {field.name: field.default for field in msgspec.structs.fields(policy_keys)}
    unscaled = {
        name: default for name in SCALED_KEYS if isinstance(default := fields.get(name), int | float) and default
    }
    main = next(iter(unscaled), None)
    if main is not None and main in map(fold, given):
        scale = getattr(read_table(policy_keys, given), main) / unscaled[main]
    times = {name: round(default * scale, 9) for name, default in unscaled.items()}
    return read_table(policy_keys, with_defaults(times, given)), scale
