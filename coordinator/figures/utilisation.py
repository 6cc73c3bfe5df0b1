# Compiled with mypyc.
"""Utilisation: the core time that went to tasks, from the workers' rows and their hosts' true outages."""

from __future__ import annotations

import math
from collections.abc import Sequence

from gridloom.protocol.figures.ground_truth import NOT_COMPUTING, OutageCursor, outages, time_outside
from gridloom.protocol.figures.means import ratio
from gridloom.protocol.sections import SystemContext


class BusyTime:
    """Busy core time. A worker cannot count it: a crash loses the count, and it cannot tell the last payment's time."""

    def __init__(self, context: SystemContext, hosts: Sequence[int]) -> None:
        self.settled_s = 0.0
        """The time of the latest payment. The measured period reaches that far, so earlier changes need not be kept."""
        self._context = context
        self._hosts = hosts
        self._workers: dict[int, _WorkerTime] = {}
        self._faults_version = context.host_faults.version

    def read_faults(self) -> None:
        """Takes note of the faults that were injected since the last call. Call it before each batch of changes."""
        if self._faults_version != self._context.host_faults.version:
            self._faults_version = self._context.host_faults.version
            for worker in self._workers.values():
                worker.next_outage_s = -math.inf

    def add_change(self, worker: int, time_s: float, incarnation: int, tasks: int) -> None:
        """Notes that from `time_s` on, the worker computes this many tasks."""
        own = self._workers.get(worker)
        if own is None:
            own = self._workers[worker] = _WorkerTime(self._context, self._hosts[worker])
        own.changes.append(_Change(time_s, incarnation, tasks))
        own.apply_changes(self.settled_s)

    def utilisation(self, start_s: float, end_s: float) -> float | None:
        """Busy core time over core time on offer. No task may have run before `start_s`."""
        context = self._context
        self.read_faults()
        for worker in self._workers.values():
            worker.apply_changes(end_s)
            worker.count_until(end_s)
        offered = math.fsum(
            context.hosts[host].cores * time_outside(outages(context, host, NOT_COMPUTING), start_s, end_s)
            for host in self._hosts
        )
        return ratio(math.fsum(worker.busy_core_s for worker in self._workers.values()), offered)


class _Change:
    def __init__(self, time_s: float, incarnation: int, tasks: int) -> None:
        self.time_s = time_s
        self.incarnation = incarnation
        self.tasks = tasks


class _WorkerTime:
    """Integrates one worker's busy cores over time, leaving out its host's outages."""

    def __init__(self, context: SystemContext, host: int) -> None:
        self.busy_core_s = 0.0
        self.changes: list[_Change] = []
        self.next_outage_s = -math.inf
        """The host is known to have no outage from the time counted so far until then."""
        self._context = context
        self._host = host
        self._incarnation = 0
        self._cores = context.hosts[host].cores
        self._crashes: OutageCursor | None = None
        self._outages = OutageCursor(context, host, NOT_COMPUTING)
        self._busy_cores = 0
        self._counted_s = 0.0

    def apply_changes(self, until_s: float) -> None:
        applied = 0
        for change in self.changes:
            if change.time_s > until_s:
                break
            if change.incarnation != self._incarnation and self._next_crash_s() > change.time_s:
                self._busy_cores = 0  # Its live node died. That is no scheduled fault, so its time is unknown.
            self.count_until(change.time_s)
            self._incarnation, self._busy_cores = change.incarnation, min(change.tasks, self._cores)
            applied += 1
        if applied:
            self.changes = self.changes[applied:]

    def count_until(self, time_s: float) -> None:
        if self._busy_cores and time_s >= self.next_outage_s:
            self.next_outage_s = self._outages.first_after(self._counted_s)[0]
        if time_s < self.next_outage_s:
            self.busy_core_s += self._busy_cores * max(0.0, time_s - self._counted_s)
        elif self._busy_cores:
            crash_s = self._next_crash_s()
            self.busy_core_s += self._busy_cores * _time_outside(self._outages, self._counted_s, min(time_s, crash_s))
            if crash_s <= time_s:
                self._busy_cores = 0
        self._counted_s = max(self._counted_s, time_s)

    def _next_crash_s(self) -> float:
        if self._crashes is None:
            self._crashes = OutageCursor(self._context, self._host, ("crash",))
        return self._crashes.first_after(self._counted_s)[0]


def _time_outside(cursor: OutageCursor, start_s: float, end_s: float) -> float:
    seconds = 0.0
    while start_s < end_s:
        opens_s, closes_s = cursor.first_after(start_s)
        seconds += max(0.0, min(opens_s, end_s) - start_s)
        if opens_s >= end_s:
            break
        start_s = closes_s
    return seconds
