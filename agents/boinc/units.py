"""Work units, and the batches that they come in."""

from __future__ import annotations

from collections import OrderedDict
from typing import Final

from gridloom.model.workload import Bag, Task

UNTIED: Final = ""
"""The platform of a unit that any host may have."""


class Answer:
    def __init__(self, task: int, client: str, value: str, on_time: bool) -> None:
        self.task = task
        self.client = client
        self.value = value
        self.on_time = on_time


class Unit:
    """There may be millions, so it has tuples, which are half the size of lists."""

    def __init__(self, number: int, batch: int, flop: float, input_bytes: int, output_bytes: int, need: int) -> None:
        self.number = number
        self.batch = batch
        self.place = 0
        """In its batch."""
        self.flop = flop
        self.input_bytes = input_bytes
        self.output_bytes = output_bytes
        self.need = need
        """How many more agreeing answers would finish it."""
        self.done = False
        self.answers: tuple[Answer, ...] = ()
        """Those that wait for a verdict."""
        self.canonical = ""
        """The answer that it was done with."""
        self.trusted = ""
        """The client whose answer alone finishes it, if there is one."""
        self.platform = UNTIED
        self.first_sent = 0.0
        self.live: tuple[int, ...] = ()
        self.clients: tuple[str, ...] = ()
        """All that ever had it. None gets it twice."""
        self.since = 0
        """A sequence number: when it last went to the back of a queue."""
        self.shelved = False
        self.queue: OrderedDict[int, Unit] | None = None


class Batch:
    def __init__(self, number: int, bag: Bag) -> None:
        self.number = number
        self.bag = bag
        self.endless: bool = bag.count is None
        self.count: int = bag.count or 0
        self.made = 0
        """Units are made when they are first looked at, so a long backlog costs no memory."""
        self.done = 0
        self.upcoming: Task | None = None
        self.unsent: OrderedDict[int, Unit] = OrderedDict()
        self.waiting: dict[int, dict[str, OrderedDict[int, Unit]]] = {}
        """The units that have been sent before, by their level and their platform, longest waiting first."""

    def peek(self) -> Task:
        if self.upcoming is None:
            self.upcoming = self.bag.task(self.made)
        return self.upcoming

    def take(self) -> Task:
        task = self.peek()
        self.made += 1
        self.upcoming = None
        return task
