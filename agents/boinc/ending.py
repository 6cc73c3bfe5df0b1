"""BOINC stops with the last unit of a `[workload]`. Another system may go on, and that time is in no figure."""

from __future__ import annotations

import math
from collections.abc import Iterable

from msgspec.structs import replace

from gridloom.agents.boinc.batches import batch_rows
from gridloom.agents.boinc.holdings import TOLERANCE_S
from gridloom.agents.boinc.tally import Tally
from gridloom.protocol.figures.ground_truth import NOT_COMPUTING, outages, time_between
from gridloom.protocol.output import HostUse
from gridloom.protocol.system import SystemContext


def own_end(tallies: Iterable[Tally], run_end_s: float) -> float:
    ends = [batch.done_s for tally in tallies if tally.project.posted for batch in batch_rows(tally, math.inf)]
    end_s = max((math.inf if done_s is None else done_s for done_s in ends), default=math.inf)
    return end_s if end_s < run_end_s - TOLERANCE_S else run_end_s


def use_until(end_s: float, use: HostUse, context: SystemContext) -> HostUse:
    """The runtime measures the whole run, so the part is worked out from the scenario."""
    if end_s <= 0:
        return replace(use, on_s=0.0, capacity_flop=0.0)
    host = context.hosts[use.host]

    def area(time_s: float) -> float:
        return time_s if host.speed_profile is None else host.speed_profile.integral(min(time_s, end_s))

    on_s = time_between(outages(context, use.host, NOT_COMPUTING), 0.0, end_s)
    gaps = ((area(opens_s), area(closes_s)) for opens_s, closes_s in outages(context, use.host, NOT_COMPUTING))
    flop = host.speed * time_between(gaps, 0.0, area(end_s))
    # The scenario does not show the death of a live node.
    return replace(use, on_s=min(on_s, use.on_s), capacity_flop=min(flop, use.capacity_flop))
