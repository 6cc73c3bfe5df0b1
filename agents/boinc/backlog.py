"""A project's open work units, in the order in which they are handed out."""

from __future__ import annotations

import math
from collections import OrderedDict
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Final

from gridloom.model.workload import Bag, Task, Workload

UNITS_TRIED: Final = 1000
"""How many waiting units one search looks at."""

OVERTAKEN_LIMIT: Final = 100
SHELVED_TRIED: Final = 16

DRAWS_TRIED: Final = 16
"""How many new units of differing sizes it then offers from an endless supply."""


class Batch:
    def __init__(self, number: int, bag: Bag, levels: int) -> None:
        self.number = number
        self.bag = bag
        self.endless: bool = bag.count is None
        self.count: int = bag.count or 0
        self.made = 0
        """Units are made when they are first looked at, so a long backlog costs no memory."""
        self.done = 0
        self.upcoming: Task | None = None
        self.unsent: OrderedDict[int, Unit] = OrderedDict()
        self.waiting: list[OrderedDict[int, Unit]] = [OrderedDict() for _ in range(levels)]
        """The units that have been sent before, by their number of live tasks, longest waiting first."""

    def peek(self) -> Task:
        if self.upcoming is None:
            self.upcoming = self.bag.task(self.made)
        return self.upcoming

    def take(self) -> Task:
        task = self.peek()
        self.made += 1
        self.upcoming = None
        return task


class Unit:
    def __init__(self, number: int, batch: int, flop: float, input_bytes: int, output_bytes: int) -> None:
        self.number = number
        self.batch = batch
        self.flop = flop
        self.input_bytes = input_bytes
        self.output_bytes = output_bytes
        self.done = False
        self.live: list[int] = []
        self.clients: list[str] = []
        """All that ever had it. None gets it twice."""
        self.since = 0
        """A sequence number: when it was last made, sent or timed out."""
        self.overtaken = 0
        self.queue: OrderedDict[int, Unit] | None = None


class Backlog:
    """Units with fewer live tasks go first, then those of older batches, then those that have waited longest."""

    def __init__(self, workload: Workload, extra_replicas: int) -> None:
        self.batches: dict[int, Batch] = {}
        """The unfinished ones, oldest first."""
        self.units: dict[int, Unit] = {}
        """Those that are open or still have live tasks."""
        self.next_batch = 0
        self.next_unit = 0
        self.sequence = 0
        self.passed_over = 0
        """Sizes of an endless supply that the policy refused, and that were never made."""
        self.changed_units: list[Unit] = []
        self.changed_batches: list[Batch] = []
        self.next_arrival = 0.0
        self._workload = workload
        self._uniform: bool = workload.uniform()
        self._levels = 1 + extra_replicas
        self._endless: Batch | None = None
        self._shelf: OrderedDict[int, Unit] = OrderedDict()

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
        batch = self.batches[number] = Batch(number, bag, self._levels)
        if batch.endless:
            self._endless = batch
        return batch

    def open_units(self) -> int:
        count = 0
        for batch in self.batches.values():
            count += (self.next_unit if batch.endless else batch.count) - batch.done
        return count

    def find(self, client: str, accepts: Callable[[float], bool]) -> Unit | None:
        """The first eligible unit whose flop `accepts` takes. If all are of one size, one refusal settles it."""
        passed: list[Unit] = []
        found: Unit | None = None
        for unit in self._in_order():
            if client not in unit.clients:
                if accepts(unit.flop):
                    found = unit
                    break
                if self._uniform:
                    return None
            passed.append(unit)
            if len(passed) == UNITS_TRIED:
                break
        if found is None:
            found = self._draw(accepts)
        self._overtake(passed, found is not None or len(passed) == UNITS_TRIED)
        return found

    def requeue(self, unit: Unit) -> None:
        """Puts a unit where it belongs now that it was made, sent, timed out or done."""
        self.sequence += 1
        unit.since = self.sequence
        unit.overtaken = 0
        self.changed_units.append(unit)
        self.place(unit)

    def place(self, unit: Unit) -> None:
        if unit.queue is not None:
            del unit.queue[unit.number]
            unit.queue = None
        if unit.done and not unit.live:
            del self.units[unit.number]
        elif not unit.done and len(unit.live) < self._levels:
            batch = self.batches[unit.batch]
            queue = batch.waiting[len(unit.live)] if unit.clients else batch.unsent
            queue = unit.queue = self._shelf if unit.overtaken >= OVERTAKEN_LIMIT else queue
            queue[unit.number] = unit

    def complete(self, unit: Unit) -> None:
        unit.done = True
        batch = self.batches[unit.batch]
        batch.done += 1
        self.changed_batches.append(batch)
        if not batch.endless and batch.done == batch.count:
            del self.batches[batch.number]

    def _in_order(self) -> Iterator[Unit]:
        yield from islice(self._shelf.values(), SHELVED_TRIED)
        for level in range(self._levels):
            for batch in self.batches.values():
                if level == 0:
                    if batch.unsent:
                        yield from batch.unsent.values()
                    while batch.made < batch.count:
                        yield self._make(batch)
                if batch.waiting[level]:
                    yield from batch.waiting[level].values()

    def _overtake(self, passed: list[Unit], counts: bool) -> None:
        """Units that hosts keep passing by go on a shelf that is offered in turns, or they would clog every search."""
        for unit in passed:
            if unit.queue is self._shelf:
                self._shelf.move_to_end(unit.number)
            elif counts and not unit.live:
                unit.overtaken += 1
                if unit.overtaken == OVERTAKEN_LIMIT:
                    self.place(unit)

    def _draw(self, accepts: Callable[[float], bool]) -> Unit | None:
        """A new unit from an endless supply."""
        batch = self._endless
        if batch is None:
            return None
        for _ in range(DRAWS_TRIED):
            if accepts(batch.peek().flop):
                return self._make(batch)
            if self._uniform:
                return None
            batch.take()
            self.passed_over += 1
        self.changed_batches.append(batch)
        return None

    def _make(self, batch: Batch) -> Unit:
        task = batch.take()
        unit = Unit(self.next_unit, batch.number, task.flop, round(task.input_bytes), round(task.output_bytes))
        self.next_unit += 1
        self.units[unit.number] = unit
        self.changed_batches.append(batch)
        self.requeue(unit)
        return unit
