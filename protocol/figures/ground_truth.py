"""The hosts' true outages and clocks. They are for observers and figures: no agent may see them."""

from __future__ import annotations

import heapq
import math
from bisect import bisect_left
from collections.abc import Container, Iterable, Iterator
from itertools import pairwise

from gridloom.model.faults import HostFaults
from gridloom.model.hosts.availability import Span
from gridloom.protocol.sections import SystemContext

OFF = ("pause", "crash")
NOT_COMPUTING = (*OFF, "suspend")
_NEVER = (math.inf, math.inf)


def outages(context: SystemContext, place: int, kinds: Container[str]) -> Iterator[Span]:
    """A host's interruptions of some kinds, from its availability and faults, in order of start. They may overlap."""
    faults = _fault_spans(context.host_faults, place, kinds)
    return iter(heapq.merge(faults, *_own_spans(context, place, kinds)))


class OutageCursor:
    """Reads a host's `outages` as time goes on, and so also finds the faults that are injected during the run."""

    __slots__ = ("_faults", "_kinds", "_known", "_own", "_own_next", "_place", "_spans")

    def __init__(self, context: SystemContext, place: int, kinds: Container[str]) -> None:
        self._faults, self._place, self._kinds = context.host_faults, place, kinds
        self._known = 0
        self._spans: list[Span] = []
        self._own = iter(heapq.merge(*_own_spans(context, place, kinds)))
        self._own_next = next(self._own, _NEVER)

    def first_after(self, time_s: float) -> Span:
        """The first outage that has not ended by `time_s`, which must not decrease from call to call."""
        if self._known < self._faults.version:
            self._spans = _fault_spans(self._faults, self._place, self._kinds)[::-1]
            self._known = self._faults.version
        while self._spans and self._spans[-1][1] <= time_s:
            self._spans.pop()
        while self._own_next[1] <= time_s:
            self._own_next = next(self._own, _NEVER)
        return min(self._spans[-1], self._own_next) if self._spans else self._own_next


def _fault_spans(faults: HostFaults, place: int, kinds: Container[str]) -> list[Span]:
    return sorted((fault.start_s, fault.end_s) for fault in faults.on(place) if fault.kind in kinds)


def _own_spans(context: SystemContext, place: int, kinds: Container[str]) -> list[Iterator[Span]]:
    host = context.hosts[place]
    own = () if host.availability is None else host.availability.interruptions(context.seed, host.name, host.outage)
    return [spans for kind, spans in own if kind in kinds]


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
        self._faults, self._place = context.clock_faults, place
        self._known = 0
        self._periods: list[tuple[float, float, float]] = []
        """The start and end of each, and by how much the clock is ahead in it. There are none without skew."""
        self._most_ahead = 0.0

    def true_time(self, reading_s: float) -> float:
        """When the clock first showed this time, or a later one."""
        if not (self._faults and self._is_skewed()):
            return reading_s
        first = bisect_left(self._periods, reading_s - self._most_ahead, key=lambda period: period[1])
        periods = map(self._periods.__getitem__, range(first, len(self._periods)))
        return next(max(start, reading_s - ahead) for start, end, ahead in periods if reading_s - ahead < end)

    def between(self, first_s: float, second_s: float) -> float:
        """The true seconds from one reading to a later one."""
        if not (self._faults and self._is_skewed()):
            return second_s - first_s
        return max(0.0, self.true_time(second_s) - self.true_time(first_s))

    def _is_skewed(self) -> bool:
        """It first reads the faults again, if one has been injected."""
        if self._known < len(self._faults):
            self._known = len(self._faults)
            spans = [(f.start_s, f.end_s, f.offsets[self._place]) for f in self._faults if f.offsets.get(self._place)]
            self._periods = list(_periods(sorted(spans, reverse=True))) if spans else []
            self._most_ahead = max((ahead for _, _, ahead in self._periods), default=0.0)
        return bool(self._periods)


def _periods(spans: list[tuple[float, float, float]]) -> Iterator[tuple[float, float, float]]:
    """From spans with offsets, the latest first, the periods in which the sum of the offsets is constant."""
    in_force: list[tuple[float, float, float]] = []
    for start, end in pairwise(sorted({0.0, math.inf, *(time for span in spans for time in span[:2])})):
        while spans and spans[-1][0] <= start:
            in_force.append(spans.pop())
        in_force = [span for span in in_force if span[1] > start]
        yield start, end, math.fsum(span[2] for span in in_force)
