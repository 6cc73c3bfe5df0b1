"""The scenario's outages and clock skew, as arrays over all peers. The observer on any node can compute them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from gridloom.agents.discovery.peer.directory import Array
from gridloom.agents.discovery.peer.table import NO_RECORD
from gridloom.model.hosts.availability import Stay
from gridloom.protocol.figures.ground_truth import OFF, OutageCursor
from gridloom.protocol.sections import SystemContext


class Membership:
    """Which peers are up, and which have joined and not left. Successive calls must not go back in time."""

    def __init__(self, context: SystemContext, hosts: Sequence[int]) -> None:
        self._context = context
        self._hosts = hosts
        self._faults_known = 0
        self._outage_start = np.full(len(hosts), -math.inf)
        self._outage_end = np.full(len(hosts), -math.inf)

    def up(self, now: float) -> Array:
        """Whether each peer is up. A paused or crashed one is down, but a suspended one still answers, so it is up."""
        if self._faults_known < self._context.host_faults.version:  # They may change during the run.
            self._faults_known = self._context.host_faults.version
            self._outage_end.fill(-math.inf)
        for peer in np.flatnonzero(self._outage_end <= now).tolist():
            self._outage_start[peer], self._outage_end[peer] = self._outages[peer].first_after(now)
        # An outage that would start as the run ends never does.
        return (self._outage_start > now) | (self._outage_start >= (self._context.duration_s or math.inf))

    def members(self, now: float) -> int:
        """The number of peers that have joined and have not left for good."""
        return int(np.count_nonzero((self._joins_s <= now) & (self.up(now) | (self._outage_end < math.inf))))

    def member_s(self, now: float) -> Array:
        """For each peer, the time from its joining until it left for good, or until now."""
        self.up(now)
        leaves_s = np.where(self._outage_end < math.inf, now, np.minimum(now, self._outage_start))
        return np.asarray(np.maximum(0.0, leaves_s - self._joins_s))

    @cached_property
    def _joins_s(self) -> Array:
        models = (self._context.hosts[host].availability for host in self._hosts)
        return np.array([model.joins_s if isinstance(model, Stay) else 0.0 for model in models])

    @cached_property
    def _outages(self) -> list[OutageCursor]:
        return [OutageCursor(self._context, host, OFF) for host in self._hosts]


class SkewCorrection:
    """Turns stamps into true times. Unlike the shared `Clock`, it takes whole tables, and allows for their rounding."""

    def __init__(self, context: SystemContext, hosts: Sequence[int], expiry_s: float) -> None:
        self._context, self._hosts, self._expiry_s = context, hosts, expiry_s
        self._faults: list[tuple[float, float, Array]] = []
        self._known: list[object] = []

    def _read_faults(self) -> None:
        self._known = list(self._context.clock_faults)
        self._faults = [
            (f.start_s, f.end_s, np.array([f.offsets.get(h, 0.0) for h in self._hosts]))
            for f in self._context.clock_faults
        ]
        self._changes = sorted({0.0, math.inf, *(time for fault in self._faults for time in fault[:2])})
        self._lookback_s = self._expiry_s + 2 * sum(float(abs(fault[2]).max()) for fault in self._faults)

    def true_times(self, stamps: Array, now: float) -> Array:
        """The last axis is the origin. A clock that was set back shows some times twice; the earlier one is taken."""
        if self._known != list(self._context.clock_faults):
            self._read_faults()
        if not self._faults:
            return stamps
        rounding_s = 2 * float(np.spacing(stamps.dtype.type(now + self._lookback_s)))
        true = np.full(stamps.shape, NO_RECORD)
        for start, end in reversed(list(pairwise(self._changes))):
            if start <= now and end > now - self._lookback_s:
                times = stamps - sum(offsets for since, until, offsets in self._faults if since <= start < until)
                np.copyto(true, times, where=(times >= start - rounding_s) & (times <= min(end, now) + rounding_s))
        return true
