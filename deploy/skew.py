"""How far a live run strayed from model time, and the warnings that this calls for."""

from __future__ import annotations

import math
from collections.abc import Sequence

import msgspec

from gridloom.model.units import format_amount, format_time

LAG_WARNING_WALL_S = 0.25
LATENESS_WARNING = 0.01
"""The part of the agents' time that may go to waiting for late messages without a warning."""
TIMEOUT_WARNING = 0.25
"""How late a message may be, as a part of a timeout that ran out."""
UNSENT_WARNING_BYTES = 1e6


class Skew(msgspec.Struct):
    """Times are model seconds. Lateness is that of messages from other nodes."""

    max_lag_s: float = 0.0
    max_late_s: float = 0.0
    late_s: float = 0.0
    shortest_timeout_s: float = math.inf
    lost: int = 0
    dropped: int = 0
    refused: int = 0
    """Connections, frames and messages that broke the rules of the wire."""
    unsent_bytes: float = 0.0


def pooled(nodes: Sequence[Skew]) -> Skew:
    return Skew(
        max((node.max_lag_s for node in nodes), default=0.0),
        max((node.max_late_s for node in nodes), default=0.0),
        sum(node.late_s for node in nodes),
        min((node.shortest_timeout_s for node in nodes), default=math.inf),
        sum(node.lost for node in nodes),
        sum(node.dropped for node in nodes),
        sum(node.refused for node in nodes),
        sum(node.unsent_bytes for node in nodes),
    )


def skew_warnings(skew: Skew, speedup: float, agent_s: float) -> list[str]:
    """`agent_s` is the number of agents times the length of the run."""
    texts = []
    if skew.max_lag_s > LAG_WARNING_WALL_S * speedup:
        texts.append(f"a node fell up to {format_time(skew.max_lag_s)} of model time behind the clock.")
    if skew.late_s > LATENESS_WARNING * agent_s > 0:
        texts.append(
            f"messages between nodes came {format_time(skew.late_s)} late in all, which is "
            f"{skew.late_s / agent_s:.1%} of the agents' time, so the figures are skewed."
        )
    if skew.max_late_s > TIMEOUT_WARNING * skew.shortest_timeout_s:
        texts.append(
            f"requests timed out after {format_time(skew.shortest_timeout_s)}, perhaps only because messages between "
            f"nodes came up to {format_time(skew.max_late_s)} late."
        )
    if skew.lost:
        texts.append(f"messages between nodes came just too late for a host that went off: {skew.lost:,} lost.")
    if skew.dropped:
        texts.append(f"a node could not keep up with its messages: {skew.dropped:,} dropped.")
    return [f"{text} Lower --speedup, or give the links more latency." for text in texts]


def wire_warnings(skew: Skew, shaping: bool) -> list[str]:
    texts = []
    if skew.refused:
        texts.append(f"nodes refused {skew.refused:,} connections or frames that lacked the secret or broke a limit.")
    if not shaping and skew.unsent_bytes > UNSENT_WARNING_BYTES:
        texts.append(
            f"messages between nodes stood for {format_amount(skew.unsent_bytes, 'B')} more than they held. With "
            "shaping off, only what a message holds takes time on the network, not its wire_size()."
        )
    return texts
