"""A project's open work units, in the order in which they are handed out."""

from __future__ import annotations

import heapq
import math
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Final

from gridloom.agents.boinc.units import UNTIED, Batch, Unit
from gridloom.model.workload import Workload

UNITS_TRIED: Final = 1000
"""How many waiting units one search looks at."""

OVERTAKEN_LIMIT: Final = 100
SHELVED_TRIED: Final = 16

DRAWS_TRIED: Final = 16
"""How many new units of differing sizes it then offers from an endless supply."""


class Taker:
    def accepts(self, flop: float) -> bool:
        raise NotImplementedError


class Backlog:
    """A unit's level is its live tasks, less the answers that it needs, plus the quorum: 0 for one never sent.

    Below the quorum it lacks a necessary task. Such units go first: by batch, then by level, then by their wait.
    Extra replicas follow: by level, then by batch, then by their wait.
    """

    def __init__(self, workload: Workload, quorum: int, extra_replicas: int) -> None:
        self.batches: dict[int, Batch] = {}
        """The unfinished ones, oldest first."""
        self.units: dict[int, Unit] = {}
        """Those that are open or still have live tasks."""
        self.next_batch = 0
        self.next_unit = 0
        self.sequence = 0
        self.passed_over = 0
        """Sizes of an endless supply that the policy refused, and that were never made."""
        self.overtaken: dict[int, int] = {}
        """For the units on their way to the shelf, how many searches have passed them by."""
        self.overtaken_changed = False
        self.changed_units: list[Unit] = []
        self.changed_batches: list[Batch] = []
        self.next_arrival = 0.0
        self._workload = workload
        self._uniform: bool = workload.uniform()
        self._quorum = quorum
        self._levels = quorum + extra_replicas
        self._endless: Batch | None = None
        self._shelves: dict[str, OrderedDict[int, Unit]] = {}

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

    def find(self, client: str, platform: str, taker: Taker) -> Unit | None:
        """The first eligible unit that the taker accepts. If all are of one size, one refusal settles it."""
        passed: list[Unit] = []
        found: Unit | None = None
        for unit in self._in_order(platform):
            if client not in unit.clients:
                if taker.accepts(unit.flop):
                    found = unit
                    break
                if self._uniform:
                    return None
            passed.append(unit)
            if len(passed) == UNITS_TRIED:
                break
        if found is None:
            found = self._draw(taker)
        self._overtake(passed, found is not None or len(passed) == UNITS_TRIED)
        return found

    def requeue(self, unit: Unit, shelved: bool = False) -> None:
        """Puts a unit at the back of the queue that it now belongs in."""
        self.sequence += 1
        unit.since = self.sequence
        unit.shelved = shelved
        if self.overtaken and unit.number in self.overtaken:
            del self.overtaken[unit.number]
            self.overtaken_changed = True
        self.changed_units.append(unit)
        self.place(unit)

    def place(self, unit: Unit) -> None:
        if unit.queue is not None:
            del unit.queue[unit.number]
            unit.queue = None
        level = len(unit.live) - unit.need + self._quorum
        if unit.done and not unit.live:
            del self.units[unit.number]
        elif not unit.done and level < self._levels:
            batch = self.batches[unit.batch]
            queue = batch.unsent
            if unit.shelved or unit.clients:
                queues = self._shelves if unit.shelved else batch.waiting.setdefault(level, {})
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

    def make_all(self, batch: Batch) -> None:
        """Makes the units of a batch that no search has reached yet."""
        while batch.made < batch.count:
            self._make(batch)

    def _in_order(self, platform: str) -> Iterator[Unit]:
        if self._shelves:
            yield from islice(_open_to(platform, self._shelves), SHELVED_TRIED)
        for batch in self.batches.values():
            if batch.unsent:
                yield from batch.unsent.values()
            while batch.made < batch.count:
                yield self._make(batch)
            for level in range(self._quorum):
                if level in batch.waiting:
                    yield from _open_to(platform, batch.waiting[level])
        for level in range(self._quorum, self._levels):
            for batch in self.batches.values():
                if level in batch.waiting:
                    yield from _open_to(platform, batch.waiting[level])

    def _overtake(self, passed: list[Unit], counts: bool) -> None:
        """Units that hosts keep passing by go on a shelf that is offered in turns, or they would clog every search."""
        for unit in passed:
            if unit.shelved:
                self.requeue(unit, True)
            elif counts and not unit.live:
                times = self.overtaken[unit.number] = self.overtaken.get(unit.number, 0) + 1
                self.overtaken_changed = True
                if times == OVERTAKEN_LIMIT:
                    self.requeue(unit, True)

    def _draw(self, taker: Taker) -> Unit | None:
        """A new unit from an endless supply."""
        batch = self._endless
        if batch is None:
            return None
        for _ in range(DRAWS_TRIED):
            if taker.accepts(batch.peek().flop):
                return self._make(batch)
            if self._uniform:
                return None
            batch.take()
            self.passed_over += 1
        self.changed_batches.append(batch)
        return None

    def _make(self, batch: Batch) -> Unit:
        task = batch.take()
        files = round(task.input_bytes), round(task.output_bytes)
        unit = Unit(self.next_unit, batch.number, task.flop, files[0], files[1], self._quorum)
        unit.place = batch.made - 1
        self.next_unit += 1
        self.units[unit.number] = unit
        self.changed_batches.append(batch)
        self.requeue(unit)
        return unit


def _open_to(platform: str, queues: dict[str, OrderedDict[int, Unit]]) -> Iterable[Unit]:
    """The untied units and those tied to this platform, longest waiting first."""
    untied = queues.get(UNTIED)
    tied = queues.get(platform)
    if untied and tied:
        return heapq.merge(untied.values(), tied.values(), key=_since)
    return untied.values() if untied else tied.values() if tied else ()


def _since(unit: Unit) -> int:
    return unit.since
