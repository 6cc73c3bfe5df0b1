"""A project's open work units, and the order in which the scheduler offers them to a host."""

from __future__ import annotations

import heapq
import math
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Final

from gridloom.agents.boinc.server.units import ANY_PLATFORM, Batch, Unit
from gridloom.model.workload import Workload

UNITS_TRIED: Final = 1000
"""How many waiting units one search looks at."""

SKIP_LIMIT: Final = 100
"""A unit that this many searches have skipped moves to the deferred queue, where it cannot block the others."""
DEFERRED_TRIED: Final = 16
"""How many deferred units each search offers first."""

NEW_SIZES_TRIED: Final = 16
"""How many new units of differing sizes a continuous project offers if the host takes no waiting one."""


class UnitFilter:
    """Says whether the host that asks should get a unit of some size. The scheduler's asks the send policy."""

    def accepts(self, flop: float) -> bool:
        raise NotImplementedError


class Backlog:
    """Queues of the units that can take another task.

    A unit's level counts the tasks that it has towards its quorum: its live tasks, plus the quorum, less the answers
    that it still needs. A unit that was never sent has level 0. Units below the quorum go first: by batch, then by
    level, then by their wait. Extra replicas follow: by level, then by batch, then by their wait.
    """

    def __init__(self, workload: Workload, quorum: int, extra_replicas: int) -> None:
        self.batches: dict[int, Batch] = {}
        """The unfinished batches, oldest first."""
        self.units: dict[int, Unit] = {}
        """The units that are open or still have live tasks."""
        self.next_batch = 0
        self.next_unit = 0
        self.sequence = 0
        self.passed_over = 0
        """How many sizes of a continuous project the policy refused. No unit was created for them."""
        self.skips: dict[int, int] = {}
        """How many searches have skipped each unit, by its number."""
        self.skips_changed = False
        self.changed_units: list[Unit] = []
        self.changed_batches: list[Batch] = []
        self.next_arrival = 0.0
        self._workload = workload
        self._uniform: bool = workload.uniform()
        self._quorum = quorum
        self._levels = quorum + extra_replicas
        self._endless: Batch | None = None
        self._deferred: dict[str, OrderedDict[int, Unit]] = {}

    def admit(self, now: float) -> None:
        """Takes in the batches that have arrived."""
        while self.next_arrival <= now:
            bag = self._workload.bag(self.next_batch)
            self.next_arrival = math.inf if bag is None else bag.arrival_s
            if self.next_arrival <= now:
                self.changed_batches.append(self.open_batch(self.next_batch))
                self.next_batch += 1

    def open_batch(self, number: int) -> Batch:
        bag = self._workload.bag(number)
        assert bag is not None
        batch = self.batches[number] = Batch(number, bag)
        if batch.endless:
            self._endless = batch
        return batch

    def open_units(self) -> int:
        count = 0
        for batch in self.batches.values():
            count += (self.next_unit if batch.endless else batch.count) - batch.done
        return count

    def find(self, client: str, platform: str, unit_filter: UnitFilter) -> Unit | None:
        """The first unit for this host that the filter accepts. If all have one size, one refusal ends the search."""
        skipped: list[Unit] = []
        found: Unit | None = None
        for unit in self._in_order(platform):
            if client not in unit.clients:
                if unit_filter.accepts(unit.flop):
                    found = unit
                    break
                if self._uniform:
                    return None
            skipped.append(unit)
            if len(skipped) == UNITS_TRIED:
                break
        if found is None:
            found = self._create_accepted(unit_filter)
        self._note_skipped(skipped, found is not None or len(skipped) == UNITS_TRIED)
        return found

    def requeue(self, unit: Unit, deferred: bool = False) -> None:
        """Puts a unit at the back of the queue that it now belongs in."""
        self.sequence += 1
        unit.queue_order = self.sequence
        unit.deferred = deferred
        if self.skips and unit.number in self.skips:
            del self.skips[unit.number]
            self.skips_changed = True
        self.changed_units.append(unit)
        self.enqueue(unit)

    def enqueue(self, unit: Unit) -> None:
        """Moves a unit to the queue for its level, or to none. One that is done and has no live task is forgotten."""
        if unit.queue is not None:
            del unit.queue[unit.number]
            unit.queue = None
        level = len(unit.live) - unit.need + self._quorum
        if unit.done and not unit.live:
            del self.units[unit.number]
        elif not unit.done and level < self._levels:
            batch = self.batches[unit.batch]
            queue = batch.unsent
            if unit.deferred or unit.clients:
                queues = self._deferred if unit.deferred else batch.waiting.setdefault(level, {})
                if unit.platform not in queues:
                    queues[unit.platform] = OrderedDict()
                queue = queues[unit.platform]
            unit.queue = queue
            queue[unit.number] = unit

    def complete(self, unit: Unit) -> None:
        batch = self.batches[unit.batch]
        batch.done += 1
        self.changed_batches.append(batch)
        if not batch.endless and batch.done == batch.count:
            del self.batches[batch.number]

    def create_all(self, batch: Batch) -> None:
        """Creates the units of a batch that no search has reached yet."""
        while batch.created < batch.count:
            self._create(batch)

    def _in_order(self, platform: str) -> Iterator[Unit]:
        if self._deferred:
            yield from islice(_for_platform(platform, self._deferred), DEFERRED_TRIED)
        for batch in self.batches.values():
            if batch.unsent:
                yield from batch.unsent.values()
            while batch.created < batch.count:
                yield self._create(batch)
            for level in range(self._quorum):
                if level in batch.waiting:
                    yield from _for_platform(platform, batch.waiting[level])
        for level in range(self._quorum, self._levels):
            for batch in self.batches.values():
                if level in batch.waiting:
                    yield from _for_platform(platform, batch.waiting[level])

    def _note_skipped(self, skipped: list[Unit], counts: bool) -> None:
        """Moves skipped deferred units to the back of their queue. If `counts`, the others come closer to deferral."""
        for unit in skipped:
            if unit.deferred:
                self.requeue(unit, True)
            elif counts and not unit.live:
                times = self.skips[unit.number] = self.skips.get(unit.number, 0) + 1
                self.skips_changed = True
                if times == SKIP_LIMIT:
                    self.requeue(unit, True)

    def _create_accepted(self, unit_filter: UnitFilter) -> Unit | None:
        """Creates a unit of a continuous project, if the filter accepts one of the next sizes."""
        batch = self._endless
        if batch is None:
            return None
        for _ in range(NEW_SIZES_TRIED):
            if unit_filter.accepts(batch.peek().flop):
                return self._create(batch)
            if self._uniform:
                return None
            batch.take()
            self.passed_over += 1
        self.changed_batches.append(batch)
        return None

    def _create(self, batch: Batch) -> Unit:
        task = batch.take()
        files = round(task.input_bytes), round(task.output_bytes)
        unit = Unit(self.next_unit, batch.number, task.flop, files[0], files[1], self._quorum)
        unit.index = batch.created - 1
        self.next_unit += 1
        self.units[unit.number] = unit
        self.changed_batches.append(batch)
        self.requeue(unit)
        return unit


def _for_platform(platform: str, queues: dict[str, OrderedDict[int, Unit]]) -> Iterable[Unit]:
    """The units for any platform and those tied to this one, longest waiting first."""
    for_any = queues.get(ANY_PLATFORM)
    tied = queues.get(platform)
    if for_any and tied:
        return heapq.merge(for_any.values(), tied.values(), key=_queue_order)
    return for_any.values() if for_any else tied.values() if tied else ()


def _queue_order(unit: Unit) -> int:
    return unit.queue_order
