"""What the scenario says of all hosts, and so what an observer on any node can know: who is off, and whose clock."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from gridloom.agents.discovery.directory import Array
from gridloom.agents.discovery.table import NO_RECORD
from gridloom.model.hosts.availability import Span, Stay
from gridloom.protocol.figures.ground_truth import OFF, outages
from gridloom.protocol.system import SystemContext


class Presence:
    """A paused or crashed host is off. A suspended one still answers."""

    def __init__(self, context: SystemContext, places: Sequence[int]) -> None:
        self._context = context
        self._places = places
        self._start = np.full(len(places), -math.inf)
        self._end = np.full(len(places), -math.inf)

    def at(self, now: float) -> Array:
        """Whether each peer is on. Times must not decrease."""
        for peer in np.flatnonzero(self._end <= now).tolist():
            spans = (span for span in self._outages[peer] if span[1] > now)
            self._start[peer], self._end[peer] = next(spans, (math.inf, math.inf))
        # An outage that would start as the run ends never does.
        return (self._start > now) | (self._start >= (self._context.duration_s or math.inf))

    def members(self, now: float) -> int:
        """The peers that have joined and have not left for good. Times must not decrease."""
        return int(np.count_nonzero((self._joins_s <= now) & (self.at(now) | (self._end < math.inf))))

    def member_s(self, now: float) -> Array:
        """For each peer, the time from its joining until it left for good, or until now. Times must not decrease."""
        self.at(now)
        leaves_s = np.where(self._end < math.inf, now, np.minimum(now, self._start))
        return np.asarray(np.maximum(0.0, leaves_s - self._joins_s))

    @cached_property
    def _joins_s(self) -> Array:
        habits = (self._context.hosts[place].availability for place in self._places)
        return np.array([habit.joins_s if isinstance(habit, Stay) else 0.0 for habit in habits])

    @cached_property
    def _outages(self) -> list[Iterator[Span]]:
        """Each peer's, in the order of their starts."""
        return [outages(self._context, place, OFF) for place in self._places]


class Clocks:
    """Turns stamps into the times at which they were really issued."""

    def __init__(self, context: SystemContext, places: Sequence[int], expiry_s: float) -> None:
        self._faults = [
            (f.start_s, f.end_s, np.array([f.offsets.get(p, 0.0) for p in places])) for f in context.clock_faults
        ]
        self._changes = sorted({0.0, math.inf, *(time for fault in self._faults for time in fault[:2])})
        self._reach_s = expiry_s + 2 * sum(float(abs(fault[2]).max()) for fault in self._faults)

    def true_times(self, stamps: Array, now: float) -> Array:
        """The last axis is the origin. A clock that was set back shows some times twice; the earlier one is taken."""
        if not self._faults:
            return stamps
        rounding_s = 2 * float(np.spacing(stamps.dtype.type(now + self._reach_s)))
        true = np.full(stamps.shape, NO_RECORD)
        for start, end in reversed(list(pairwise(self._changes))):
            if start <= now and end > now - self._reach_s:
                times = stamps - sum(offsets for since, until, offsets in self._faults if since <= start < until)
                np.copyto(true, times, where=(times >= start - rounding_s) & (times <= min(end, now) + rounding_s))
        return true
