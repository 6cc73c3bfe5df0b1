"""Tide, the discovery policy of our own, against its targets."""

from __future__ import annotations

from functools import partial
from typing import Any

from gridloom.published.bands import at_least, at_most, near
from gridloom.published.claims import Case, Claims, Figure, Figures, change
from gridloom.published.discovery import gir, mean

CLAIMS = Claims("discovery")
PEERS = 300
COSTS = ("gir_mean", "messages_per_host_minute", "model_bytes_per_host_minute", "peak_load")
SKEWS_S = (0.25, 1, 5)
STEADY = 1 - (50 / 2 + 2) / 240


def _costs(policy: str, up_s: int) -> list[Case]:
    availability = {"on": {"exponential": up_s}, "off": {"exponential": up_s / 3}}
    churn = [("hosts.peers.availability", availability), ("hosts.peers.outage", "crash")] if up_s else []
    return [mean(figure, policy, PEERS, more=churn) for figure in COSTS]


def _against_xbn(least: float, tide: list[float], xbn: list[float]) -> Figures:
    yield Figure("GIR", tide[0], at_least(least), digits=3)
    yield Figure("its lead over xBN", tide[0] - xbn[0], at_least(0.1), digits=3)
    yield Figure(f"messages against xBN's {xbn[1]:.2f} a host and minute, %", change(tide[1], xbn[1]), at_most(2))
    yield Figure(f"bytes against xBN's {xbn[2]:,.0f}, %", change(tide[2], xbn[2]), at_most(0))
    yield Figure(f"peak load, where xBN has {xbn[3]:.0f}", tide[3], at_most(6))


for _row, _churn, _up_s, _least in (("T1", "no", 0, 0.82), ("T2", "mild", 3600, 0.78), ("T3", "heavy", 600, 0.67)):
    _words = f"With {_churn} churn, Tide beats xBN at no more cost"
    CLAIMS.add(_row, _words, "own figure", _costs("tide", _up_s), _costs("xbn", _up_s))(partial(_against_xbn, _least))


@CLAIMS.add(
    "T4", "Tide's steady GIR is 1 - (epoch / 2 + 2 s) / expiry", "own figure", mean("gir_steady", "tide", PEERS)
)
def _steady(found: float) -> Figures:
    yield Figure("steady GIR", found, near([STEADY], 0.015), digits=3)


def _under(*faults: dict[str, Any], slot: float = 0.5) -> Case:
    return gir("tide", PEERS, seeds=[1], more=[("faults", list(faults))] if faults else [], slot=slot)


@CLAIMS.add(
    "T5",
    "Tide under faults",
    "own figure",
    _under({"delay": 0.1}, {"loss": 0.05}),
    [_under(), *(_under({"skew": skew}) for skew in SKEWS_S)],
    [_under(slot=2), _under({"skew": 1}, slot=2)],
)
def _faults(lossy: float, skewed: list[float], slow: list[float]) -> Figures:
    yield Figure("GIR with a delay of 0.1 s and 5 % loss", lossy, digits=2)
    yield Figure("by the clocks' skew in s", skewed, at=(0, *SKEWS_S), digits=2)
    yield Figure("with a slot of 2 s, by skew", slow, at=(0, 1), digits=2)
