"""Work units, and the batches that they come in."""

from __future__ import annotations

from collections import OrderedDict
from typing import Final

from gridloom.model.workload import Bag, Task

ANY_PLATFORM: Final = ""
"""The platform of a unit that homogeneous redundancy has not tied to one."""


class Answer:
    def __init__(self, task: int, client: str, value: str, on_time: bool) -> None:
        self.task = task
        self.client = client
        self.value = value
        self.on_time = on_time


class Unit:
    """A work unit. There may be millions, so it holds tuples, which are half the size of lists."""

    def __init__(self, number: int, batch: int, flop: float, input_bytes: int, output_bytes: int, need: int) -> None:
        self.number = number
        self.batch = batch
        self.index = 0
        """Its position in its batch."""
        self.flop = flop
        self.input_bytes = input_bytes
        self.output_bytes = output_bytes
        self.need = need
        """How many more agreeing answers would finish it."""
        self.done = False
        self.answers: tuple[Answer, ...] = ()
        """The answers that wait for a verdict."""
        self.canonical = ""
        """The accepted answer, once the unit is done."""
        self.trusted = ""
        """The client whose answer alone finishes it, if there is one."""
        self.platform = ANY_PLATFORM
        self.first_sent = 0.0
        self.live: tuple[int, ...] = ()
        self.clients: tuple[str, ...] = ()
        """Every client that has had a task of it. None gets a second."""
        self.queue_order = 0
        """A sequence number: when it last went to the back of a queue."""
        self.deferred = False
        """Whether it is in the deferred queue, for units that hosts keep skipping."""
        self.queue: OrderedDict[int, Unit] | None = None


class Batch:
    def __init__(self, number: int, bag: Bag) -> None:
        self.number = number
        self.bag = bag
        self.endless: bool = bag.count is None
        self.count: int = bag.count or 0
        self.created = 0
        """Units are created only when a search reaches them, so a long backlog costs no memory."""
        self.done = 0
        self.upcoming: Task | None = None
        self.unsent: OrderedDict[int, Unit] = OrderedDict()
        self.waiting: dict[int, dict[str, OrderedDict[int, Unit]]] = {}
        """The units that have been sent before, by their level and their platform, longest waiting first."""

    def peek(self) -> Task:
        if self.upcoming is None:
            self.upcoming = self.bag.task(self.created)
        return self.upcoming

    def take(self) -> Task:
        task = self.peek()
        self.created += 1
        self.upcoming = None
        return task
