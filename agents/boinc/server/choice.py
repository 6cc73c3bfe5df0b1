# Compiled with mypyc.
"""What a request can be given: the processor types that ask, their versions, spares, and the order of applications."""

from __future__ import annotations

from typing import Final

from mypy_extensions import mypyc_attr

from gridloom.agents.boinc.send_policy import Offer
from gridloom.agents.boinc.server.apps import App, AppVersion
from gridloom.agents.boinc.server.hosts import Hosts, HostVersion
from gridloom.agents.boinc.server.units import LiveTask, Unit
from gridloom.agents.boinc.settings import NO_LIMIT

LATE_FACTOR: Final = 1.25
SLOW_FACTOR: Final = 1.5
OVERHEAD_S: Final = 15.0
"""About what a task's transfers and its report add to its run time."""


@mypyc_attr(free_list_len=1, acyclic=True)
class Processor:
    """A processor type that the host asks work for."""

    def __init__(self, offer: Offer, limit: int, live: list[LiveTask]) -> None:
        self.offer = offer
        self.room = limit
        """How many more live tasks it may have."""
        if limit != NO_LIMIT:
            self.room = limit * offer.cores - len([task for task in live if task.gpu == offer.gpu])
        self.wanted = False
        self.taken = 0.0
        self.queued_s = 0.0
        """How many cores or GPUs its live tasks need, and the time that they need on each. See `weigh`."""

    def weigh(self, hosts: Hosts, live: list[LiveTask]) -> None:
        """Only the rules that read `taken` or `queued_s` pay for them."""
        for task in live:
            if task.gpu == self.offer.gpu:
                version = task.unit.app.versions[task.version]
                threads = min(task.unit.spec.threads or version.threads, self.offer.cores)
                self.take(hosts.run_s(task), version.gpus if task.gpu else float(threads))

    def take(self, run_s: float, usage: float) -> None:
        self.taken += usage
        self.queued_s += run_s * usage / self.offer.cores

    def is_idle(self) -> bool:
        return self.taken < self.offer.cores - 1e-9


@mypyc_attr(free_list_len=1, acyclic=True)
class Choice:
    """A version on a processor type of the host."""

    def __init__(self, app: App, version: AppVersion, processor: Processor) -> None:
        offer = processor.offer
        self.app = app
        self.version = version
        self.processor = processor
        self.threads: int = min(version.threads, offer.cores)
        self.usage: float = version.gpus if offer.gpu else float(self.threads)
        self.rate: float = offer.speed * self.usage * version.efficiency
        self.scale = 1.0
        self.record: HostVersion | None = None
        self.reliable = False
        self.open = False
        """Whether the next task may be of it."""
        self._unit_threads = 0

    def set_threads(self, threads: int) -> None:
        """For a unit with threads of its own, or with 0 for one without."""
        offer = self.processor.offer
        if threads != self._unit_threads and not offer.gpu:
            self._unit_threads = threads
            self.threads = min(threads or self.version.threads, offer.cores)
            self.usage = float(self.threads)
            self.rate = offer.speed * self.usage * self.version.efficiency

    def offer(self) -> Offer:
        offer = self.processor.offer
        offer.threads = self.threads
        offer.usage = self.usage
        return offer


def needs_spare(unit: Unit, hosts: Hosts, now: float, spare_s: float) -> bool:
    """Whether too few of a unit's tasks are on schedule, and will end about as soon as a spare that takes `spare_s`."""
    patience = LATE_FACTOR * (1 << min(20, -unit.lacks() - unit.extra_replicas))
    hopeful = 0
    for task in unit.live:
        if not task.client:
            hopeful += 1
        elif not task.cancelled:
            expected_s = task.turns * hosts.run_s(task)
            late = now > task.sent + patience * expected_s + OVERHEAD_S
            slow = task.sent + expected_s > now + SLOW_FACTOR * spare_s + OVERHEAD_S
            hopeful += 0 if late or slow else 1
    return hopeful < int(unit.need)


def by_weight(apps: list[App], draw: float) -> list[App]:
    """Orders them so that each is ahead of the rest for its part of the draws from 0 to 1."""
    rest = sorted(apps, key=_index)
    ordered: list[App] = []
    while rest:
        total = 0.0
        for app in rest:
            total += app.weight
        draw, k = draw * total, 0
        while k < len(rest) - 1 and draw >= rest[k].weight:
            draw -= rest[k].weight
            k += 1
        draw /= rest[k].weight
        ordered.append(rest.pop(k))
    return ordered


def _index(app: App) -> int:
    return app.index
