"""The feeder: makes work units of the ready tasks of a `[workload]` that is more than plain bags."""

from __future__ import annotations

import math
from collections.abc import Iterator
from heapq import heappop, heappush
from itertools import islice

from gridloom.agents.boinc.server.backlog import UNITS_TRIED, Backlog
from gridloom.agents.boinc.server.search import Search
from gridloom.agents.boinc.server.units import Batch, BatchPart, Unit
from gridloom.protocol.scheduling.ready_queue import ReadyQueue


class Feeder:
    """Each job is a batch, and a unit has the number of its task. A task leaves the queue when a search reaches it."""

    def __init__(self, queue: ReadyQueue, backlog: Backlog, is_plain: bool) -> None:
        """`backlog` has been restored."""
        self.queue = queue
        self._renumbers = is_plain
        """Jobs that are added to a plain workload go among those that have yet to arrive."""
        self._backlog = backlog
        self._arrivals: list[tuple[float, int]] = []
        self._jobs_seen = 0
        self._parts = {job: batch.parts[0] for job, batch in backlog.batches.items()}
        """Those that may have open units. Thousands of other jobs may be waiting for their parents."""

    def admit(self, now: float) -> Batch | None:
        """Opens the batch of the next job, if that has arrived."""
        backlog, workload = self._backlog, self.queue.workload
        if 0 < self._jobs_seen < len(workload.bags) and self._renumbers:
            self._arrivals, self._jobs_seen = [], 0
        for job in range(self._jobs_seen, len(workload.bags)):
            if job not in backlog.batches and not self.queue.has_ended(workload.tasks_before[job]):
                heappush(self._arrivals, (workload.bags[job].arrival_s, job))
        self._jobs_seen = len(workload.bags)
        backlog.next_arrival = self._arrivals[0][0] if self._arrivals else math.inf
        if backlog.next_arrival > now:
            return None
        batch = backlog.open_batch(heappop(self._arrivals)[1])
        backlog.changed_batches.append(batch)
        return batch

    def in_order(self, search: Search, any_waiting: bool) -> Iterator[Unit]:
        """The units that lack a task for their quorum, and new ones, together in the order of the queue."""
        queue, app = self.queue, self._backlog.apps[0]
        units = islice(self._waiting(search), UNITS_TRIED if any_waiting else 0)
        waiting = sorted(((queue.rank(unit.number), unit.number, unit) for unit in units), reverse=True)
        while search.wants(app):
            number = queue.peek(search.memory_bytes)
            if waiting and (number is None or waiting[-1][:2] < (queue.rank(number), number)):
                yield waiting.pop()[2]
            elif number is None:
                return
            else:
                yield self._create(queue.take(search.memory_bytes))

    def _waiting(self, search: Search) -> Iterator[Unit]:
        self._parts = {job: part for job, part in self._parts.items() if part.created > part.done}
        for part in self._parts.values():
            yield from part.unsent.values()
            yield from self._backlog.lacking(part, search.platform)

    def _create(self, number: int) -> Unit:
        job, index = self.queue.workload.locate(number)
        part: BatchPart = self._backlog.batches[job].parts[0]
        self._parts[job] = part
        part.created += 1
        return self._backlog.add(part.unit_at(index), number)
