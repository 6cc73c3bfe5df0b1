"""The hosts' true outages and clocks. They are for observers and figures: no agent may see them."""

from __future__ import annotations

import heapq
import math
from collections.abc import Container, Iterable, Iterator
from itertools import pairwise

from gridloom.model.hosts.availability import Span
from gridloom.protocol.sections import SystemContext

OFF = ("pause", "crash")
NOT_COMPUTING = (*OFF, "suspend")


def outages(context: SystemContext, place: int, kinds: Container[str]) -> Iterator[Span]:
    """A host's interruptions of some kinds, from its availability and faults, in order of start. They may overlap."""
    host = context.hosts[place]
    faults = sorted((f.start_s, f.end_s) for f in context.host_faults if f.kind in kinds and place in f.hosts)
    own = () if host.availability is None else host.availability.interruptions(context.seed, host.name, host.outage)
    return iter(heapq.merge(faults, *(spans for kind, spans in own if kind in kinds)))


def time_outside(gaps: Iterable[Span], start_s: float, end_s: float) -> float:
    """The seconds from start to end that lie in none of the gaps."""
    seconds = 0.0
    for opens_s, closes_s in gaps:
        if opens_s >= end_s:
            break
        seconds += max(0.0, opens_s - start_s)
        start_s = max(start_s, closes_s)
    return seconds + max(0.0, end_s - start_s)


class HostClock:
    """Converts the readings of one host's clock, which `skew` faults shift, to true time."""

    def __init__(self, context: SystemContext, place: int) -> None:
        faults = [fault for fault in context.clock_faults if fault.offsets.get(place)]
        changes = sorted({0.0, math.inf, *(time for fault in faults for time in (fault.start_s, fault.end_s))})
        self._skewed = bool(faults)
        self._periods = [
            (start, end, math.fsum(fault.offsets[place] for fault in faults if fault.start_s <= start < fault.end_s))
            for start, end in pairwise(changes)
        ]

    def true_time(self, reading_s: float) -> float:
        """When the clock first showed this time, or a later one."""
        if not self._skewed:
            return reading_s
        return next(max(start, reading_s - ahead) for start, end, ahead in self._periods if reading_s - ahead < end)

    def between(self, first_s: float, second_s: float) -> float:
        """The true seconds from one reading to a later one."""
        return max(0.0, self.true_time(second_s) - self.true_time(first_s)) if self._skewed else second_s - first_s
