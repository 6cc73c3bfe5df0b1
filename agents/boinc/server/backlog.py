# Compiled with mypyc.
"""A project's open work units, and the order in which the scheduler offers them to a host."""

from __future__ import annotations

import heapq
import math
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, Final

from gridloom.agents.boinc.numbered import Numbered
from gridloom.agents.boinc.project_settings import ProjectSetup
from gridloom.agents.boinc.server.apps import App
from gridloom.agents.boinc.server.refusals import UNRELIABLE
from gridloom.agents.boinc.server.search import Search
from gridloom.agents.boinc.server.units import ANY_PLATFORM, Batch, BatchPart, Unit
from gridloom.agents.boinc.server.work_generator import app_bags
from gridloom.model.workload import Bag, Workload

UNITS_TRIED: Final = 1000
"""How many waiting units one search looks at."""

SKIP_LIMIT: Final = 100
"""A unit that this many searches have skipped moves to the deferred queue, where it cannot block the others."""
DEFERRED_TRIED: Final = 16
"""How many deferred units of an application each search offers first."""

NEW_SIZES_TRIED: Final = 16
"""How many new units of differing sizes a continuous project offers if the host takes no waiting one."""


class AppQueues:
    """One application's queues. A search never looks at those of an application that its host cannot take."""

    def __init__(self) -> None:
        self.parts: dict[int, BatchPart] = {}
        """Its unfinished parts of batches, oldest first."""
        self.deferred: dict[str, OrderedDict[int, Unit]] = {}
        self.retries: dict[str, OrderedDict[int, Unit]] = {}
        """Both by platform."""


class Backlog:
    """Queues of the units that can take another task.

    Units that lack a task for their quorum go first: by batch, then by how many they lack, then by their wait. Extra
    and spare replicas follow: by how many the unit has out, then by batch, then by their wait.
    """

    def __init__(self, project: ProjectSetup, workload: Workload, lists_started: bool) -> None:
        self.apps: list[App] = [App(index, app) for index, app in enumerate(project.apps)]
        self.queues: list[AppQueues] = [AppQueues() for _ in self.apps]
        self.batches: dict[int, Batch] = {}
        """The unfinished batches, oldest first."""
        self.units: Numbered[Unit] = Numbered()
        """The units that are open or still have live tasks."""
        self.failures: dict[int, int] = {}
        """How many units have failed, by batch."""
        self.next_batch = 0
        self.next_unit = 0
        self.sequence = 0
        self.passed_over = 0
        """How many sizes of a continuous project were refused. No unit was created for them."""
        self.skips: dict[int, int] = {}
        """How many searches have skipped each unit, by its number."""
        self.skips_changed = False
        self.changed_units: list[Unit] = []
        self.changed_batches: list[Batch] = []
        self.next_arrival = 0.0
        self.feeder: Any = None
        """The `Feeder`, if the units come from a ready queue. It then opens the batches and creates the units."""
        self._endless: Batch | None = None
        self._workload = workload
        self._project = project
        self._lists_started = lists_started
        self._spare_replicas: int = project.server_rules.spare_replicas if project.burst else 0
        self._most_replicas = 0
        self._queued = 0
        """How many units are in a queue."""
        self._open = 0
        """The open units, apart from those that an endless batch has created."""

    def admit(self, now: float) -> Batch | None:
        """Takes in the next batch, if it has arrived."""
        if self.feeder is not None:
            fed: Batch | None = self.feeder.admit(now)
            return fed
        if self.next_arrival <= now:
            bag = self._workload.bag(self.next_batch)
            self.next_arrival = math.inf if bag is None else bag.arrival_s
        if self.next_arrival > now:
            return None
        batch = self.open_batch(self.next_batch)
        self.changed_batches.append(batch)
        self.next_batch += 1
        return batch

    def bag(self, number: int) -> Bag:
        bag = self._workload.bag(number)
        assert bag is not None
        return bag

    def open_batch(self, number: int) -> Batch:
        bag = self.bag(number)
        batch = self.batches[number] = Batch(number, bag.count, [])
        self._open += 0 if batch.endless else batch.count
        first_index = 0
        for app, source in zip(self.apps, app_bags(self._project, number, bag), strict=True):
            part = BatchPart(number, app, source, first_index)
            batch.parts.append(part)
            first_index += part.count
            if part.count or batch.endless:
                self.queues[app.index].parts[number] = part
        if batch.endless:
            self._endless = batch
        return batch

    def open_units(self) -> int:
        return self._open + (0 if self._endless is None else self.next_unit)

    def can_send(self) -> bool:
        """Whether any unit waits for a task, or has yet to be created."""
        if self._queued or self._endless is not None:
            return True
        if self.feeder is not None:
            return len(self.feeder.queue) > 0
        for batch in self.batches.values():
            for part in batch.parts:
                if part.created < part.count:
                    return True
        return False

    def apps_with_work(self) -> list[App]:
        """While a batch is open."""
        return self.apps if len(self.apps) == 1 else [app for app in self.apps if self.queues[app.index].parts]

    def find(self, search: Search) -> Unit | None:
        """The first unit that the search takes."""
        if self._endless is not None and not self._queued:
            return self._create_taken(search)
        skipped: list[Unit] = []
        found: Unit | None = None
        for unit in self.in_order(search):
            if search.takes(unit):
                found = unit
                break
            if search.exhausted:
                return None
            if search.wants(unit.app):
                skipped.append(unit)
            if len(skipped) == UNITS_TRIED:
                break
        if found is None:
            found = self._create_taken(search)
        self.note_skipped(skipped, found is not None or len(skipped) == UNITS_TRIED)
        return found

    def in_order(self, search: Search) -> Iterator[Unit]:
        """The waiting units of the applications that the search still wants."""
        platform = search.platform
        for app in search.apps:
            queues = self.queues[app.index]
            if queues.retries and search.is_reliable(app):
                yield from _while_wanted(search, app, _for_platform(platform, queues.retries))
            elif queues.retries and any(queues.retries.values()):
                search.causes |= UNRELIABLE
            if queues.deferred:
                yield from _while_wanted(search, app, islice(_for_platform(platform, queues.deferred), DEFERRED_TRIED))
        if self.feeder is not None:
            yield from self.feeder.in_order(search, self._queued > 0)
        else:
            for part in self._parts(search):
                if part.unsent:
                    yield from _while_wanted(search, part.app, part.unsent.values())
                while part.created < part.count and search.wants(part.app):
                    yield self.create(part)
                if part.waiting:
                    yield from _while_wanted(search, part.app, self.lacking(part, platform))
        for replicas in range(self._most_replicas):
            for part in self._parts(search):
                if -replicas in part.waiting:
                    yield from _while_wanted(search, part.app, _for_platform(platform, part.waiting[-replicas]))

    def lacking(self, part: BatchPart, platform: str) -> Iterator[Unit]:
        """The part's units that have been sent before, and lack a task for their quorum."""
        for lacks in range(part.app.quorum, 0, -1):
            if lacks in part.waiting:
                yield from _for_platform(platform, part.waiting[lacks])

    def note_skipped(self, skipped: list[Unit], counts: bool) -> None:
        """Moves skipped deferred units to the back of their queue. If `counts`, the others come closer to deferral."""
        for unit in skipped:
            if unit.deferred:
                self.requeue(unit, True)
            elif counts and not unit.tasks_live():
                times = self.skips[unit.number] = self.skips.get(unit.number, 0) + 1
                self.skips_changed = True
                if times == SKIP_LIMIT:
                    self.requeue(unit, True)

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
        """Moves a unit to its queue, or to none. One that is done and has no live task is forgotten."""
        if unit.queue is not None:
            del unit.queue[unit.number]
            unit.queue = None
            self._queued -= 1
        if self._lists_started and unit.tasks_sent() and not unit.done:
            self.batches[unit.batch].started[unit.number] = unit
        lacks = unit.lacks()
        if unit.done and not unit.tasks_live():
            self.units.pop(unit.number)
        elif not unit.done and lacks + unit.extra_replicas + self._spare_replicas > 0 and unit.may_have_task():
            own = self.queues[unit.app.index]
            part = own.parts[unit.batch]
            queue = part.unsent
            if unit.deferred or unit.tasks_sent():
                queues = own.deferred if unit.deferred else own.retries
                if not (unit.deferred or unit.details.retries):
                    queues = part.waiting.setdefault(lacks, {})
                    self._most_replicas = max(self._most_replicas, 1 - lacks)
                if unit.details.platform not in queues:
                    queues[unit.details.platform] = OrderedDict()
                queue = queues[unit.details.platform]
            unit.queue = queue
            self._queued += 1
            queue[unit.number] = unit

    def complete(self, unit: Unit) -> None:
        batch = self.batches[unit.batch]
        if batch.started:
            batch.started.pop(unit.number, None)
        if unit.details.failed:
            self.failures[batch.number] = self.failures.get(batch.number, 0) + 1
        self.changed_batches.append(batch)
        self.count_done(batch, batch.parts[unit.app.index], 1)

    def count_done(self, batch: Batch, part: BatchPart, units: int) -> None:
        self._open -= units
        batch.done += units
        part.done += units
        if units and not batch.endless and part.done == part.count:
            del self.queues[part.app.index].parts[batch.number]
            if batch.done == batch.count:
                del self.batches[batch.number]

    def create(self, part: BatchPart) -> Unit:
        return self.add(part.take(), self.next_unit)

    def add(self, unit: Unit, number: int) -> Unit:
        unit.number = number
        self.next_unit += 1
        self.units.put(number, unit)
        self.changed_batches.append(self.batches[unit.batch])
        self.requeue(unit)
        unit.added_order = unit.queue_order
        return unit

    def next_taken(self, search: Search, app: App) -> BatchPart | None:
        """In a continuous project: the application's part, if the search takes one of its next sizes, now its first."""
        if self._endless is None or not search.wants(app):
            return None
        part = self._endless.parts[app.index]
        for _ in range(NEW_SIZES_TRIED):
            if search.takes(part.peek()):
                return part
            if not search.wants(app):
                break
            self.pass_over(part)
        return None

    def pass_over(self, part: BatchPart) -> None:
        """Discards a continuous project's next size."""
        part.take()
        self.passed_over += 1
        self.changed_batches.append(self.batches[part.batch])

    def _parts(self, search: Search) -> Iterable[BatchPart]:
        if len(search.apps) == 1:
            return self.queues[search.apps[0].index].parts.values()
        if len(self.batches) == 1:
            return [part for app in search.apps for part in self.queues[app.index].parts.values()]
        return heapq.merge(*[self.queues[app.index].parts.values() for app in search.apps], key=_batch_number)

    def _create_taken(self, search: Search) -> Unit | None:
        for app in search.apps:
            part = self.next_taken(search, app)
            if part is not None:
                return self.create(part)
        return None


def _while_wanted(search: Search, app: App, units: Iterable[Unit]) -> Iterator[Unit]:
    for unit in units:
        if not search.wants(app):
            return
        yield unit


def _for_platform(platform: str, queues: dict[str, OrderedDict[int, Unit]]) -> Iterable[Unit]:
    """The units for any platform and those tied to this one, longest waiting first."""
    for_any = queues.get(ANY_PLATFORM)
    tied = queues.get(platform)
    if for_any and tied:
        return heapq.merge(for_any.values(), tied.values(), key=_queue_order)
    return for_any.values() if for_any else tied.values() if tied else ()


def _queue_order(unit: Unit) -> int:
    return unit.queue_order


def _batch_number(part: BatchPart) -> int:
    return part.batch
