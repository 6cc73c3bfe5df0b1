"""Judges whether a live run fell so far behind, or its messages came so late, that its figures are invalid."""

from __future__ import annotations

from collections.abc import Sequence

from gridloom.deploy.control import Usage
from gridloom.model.units import counted, format_time

LAG_LIMIT = 0.01
"""How far a run that is tied to real time may fall behind, as a part of its length, but within `LAG_LIMIT_WALL_S`."""
LAG_LIMIT_WALL_S = 0.25, 2.0
LATENESS_LIMIT = 0.01
"""The part of the agents' time that may go to waiting for late messages."""
TIMEOUT_LIMIT = 0.25
"""How late a message may be, as a part of a timeout that ran out."""


def combine(usages: Sequence[Usage]) -> Usage:
    """The figures of several processes as one, apart from their memory."""
    return Usage(
        max(usage.max_lag_s for usage in usages),
        max(usage.max_late_s for usage in usages),
        sum(usage.late_s for usage in usages),
        min(usage.shortest_timeout_s for usage in usages),
        sum(usage.refused for usage in usages),
        sum(usage.cpu_s for usage in usages),
    )


def lag_problem(usage: Usage, speedup: float, end_s: float) -> str:
    """Empty if the run kept up. It applies only to a run that is tied to real time."""
    least_s, most_s = (wall_s * speedup for wall_s in LAG_LIMIT_WALL_S)
    limit_s = min(max(LAG_LIMIT * end_s, least_s), most_s)
    if usage.max_lag_s <= limit_s:
        return ""
    return (
        f"a node fell {format_time(usage.max_lag_s)} of model time behind the clock, and the limit is "
        f"{format_time(limit_s)}. With real computing or an unshaped network the clock cannot wait. Lower --speedup, "
        "or add machines."
    )


def lateness_problem(usage: Usage, agent_s: float) -> str:
    """Empty if late messages were harmless. `agent_s` is the number of agents times the length of the run."""
    remedy = "Lower --speedup, or give the links more latency."
    if usage.late_s > LATENESS_LIMIT * agent_s > 0:
        return (
            f"messages between nodes came {format_time(usage.late_s)} late in all, which is "
            f"{usage.late_s / agent_s:.1%} of the agents' time. {remedy}"
        )
    if usage.max_late_s > TIMEOUT_LIMIT * usage.shortest_timeout_s:
        return (
            f"requests timed out after {format_time(usage.shortest_timeout_s)}, perhaps only because messages between "
            f"nodes came up to {format_time(usage.max_late_s)} late. {remedy}"
        )
    return ""


def wire_warnings(usage: Usage) -> list[str]:
    texts = []
    if usage.refused:
        refused = counted(usage.refused, "connection or frame", "connections or frames")
        texts.append(f"nodes refused {refused} that lacked the run's certificate or broke a limit.")
    return texts
