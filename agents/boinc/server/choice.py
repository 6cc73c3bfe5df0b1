"""What a request can be given: the processor types that its host asks work for, and the versions that run on them."""

from __future__ import annotations

from mypy_extensions import mypyc_attr

from gridloom.agents.boinc.server.hosts import HostVersion
from gridloom.agents.boinc.server.send_policy import Offer
from gridloom.agents.boinc.server.units import App, AppVersion, LiveTask
from gridloom.agents.boinc.settings import NO_LIMIT


@mypyc_attr(acyclic=True)
class Processor:
    """A processor type that the host asks work for."""

    def __init__(self, offer: Offer, limit: int, live: list[LiveTask]) -> None:
        self.offer = offer
        self.room = limit
        """How many more live tasks it may have."""
        if limit != NO_LIMIT:
            self.room = limit * offer.cores - len([task for task in live if task.gpu == offer.gpu])
        self.wanted = False


@mypyc_attr(acyclic=True)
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
