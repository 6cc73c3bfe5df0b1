"""How far a live run strayed from model time, and whether that spoils its figures."""

from __future__ import annotations

import math
from collections.abc import Sequence

import msgspec

from gridloom.model.units import counted, format_amount, format_time

LAG_LIMIT = 0.01
"""How far a run that is tied to real time may fall behind, as a part of its length, but within `LAG_LIMIT_WALL_S`."""
LAG_LIMIT_WALL_S = 0.25, 2.0
LATENESS_LIMIT = 0.01
"""The part of the agents' time that may go to waiting for late messages."""
TIMEOUT_LIMIT = 0.25
"""How late a message may be, as a part of a timeout that ran out."""
UNSENT_WARNING_BYTES = 1e6


class Skew(msgspec.Struct):
    """Times are model seconds. Lateness is that of messages from other nodes."""

    max_lag_s: float = 0.0
    max_late_s: float = 0.0
    late_s: float = 0.0
    shortest_timeout_s: float = math.inf
    refused: int = 0
    """Connections, frames and messages that broke the rules of the wire."""
    unsent_bytes: float = 0.0


def pooled(nodes: Sequence[Skew]) -> Skew:
    return Skew(
        max((node.max_lag_s for node in nodes), default=0.0),
        max((node.max_late_s for node in nodes), default=0.0),
        sum(node.late_s for node in nodes),
        min((node.shortest_timeout_s for node in nodes), default=math.inf),
        sum(node.refused for node in nodes),
        sum(node.unsent_bytes for node in nodes),
    )


def fell_behind(skew: Skew, speedup: float, end_s: float) -> str:
    """For a run that is tied to real time. It is empty if the run kept up."""
    least_s, most_s = (wall_s * speedup for wall_s in LAG_LIMIT_WALL_S)
    limit_s = min(max(LAG_LIMIT * end_s, least_s), most_s)
    if skew.max_lag_s <= limit_s:
        return ""
    return (
        f"a node fell {format_time(skew.max_lag_s)} of model time behind the clock, and the limit is "
        f"{format_time(limit_s)}. With real computing or an unshaped network the clock cannot wait. Lower --speedup, "
        "or add machines."
    )


def came_late(skew: Skew, agent_s: float) -> str:
    """Empty if late messages were harmless. `agent_s` is the number of agents times the length of the run."""
    remedy = "Lower --speedup, or give the links more latency."
    if skew.late_s > LATENESS_LIMIT * agent_s > 0:
        return (
            f"messages between nodes came {format_time(skew.late_s)} late in all, which is "
            f"{skew.late_s / agent_s:.1%} of the agents' time. {remedy}"
        )
    if skew.max_late_s > TIMEOUT_LIMIT * skew.shortest_timeout_s:
        return (
            f"requests timed out after {format_time(skew.shortest_timeout_s)}, perhaps only because messages between "
            f"nodes came up to {format_time(skew.max_late_s)} late. {remedy}"
        )
    return ""


def wire_warnings(skew: Skew, shaping: bool) -> list[str]:
    texts = []
    if skew.refused:
        refused = counted(skew.refused, "connection or frame", "connections or frames")
        texts.append(f"nodes refused {refused} that lacked the run's certificate or broke a limit.")
    if not shaping and skew.unsent_bytes > UNSENT_WARNING_BYTES:
        texts.append(
            f"messages between nodes stood for {format_amount(skew.unsent_bytes, 'B')} more than they held. With "
            "shaping off, only what a message holds takes time on the network, not its wire_size()."
        )
    return texts
