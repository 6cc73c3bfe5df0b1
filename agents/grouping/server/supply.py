"""Where the server's new tasks come from: a workload's `ReadyQueue`, or the keys of `[grouping]`."""

from __future__ import annotations

import math

from gridloom.agents.grouping.server.task_table import TaskTable
from gridloom.model.workload import Bag, Task
from gridloom.protocol.agent import Agent
from gridloom.protocol.scheduling.ready_queue import ReadyQueue


class OwnTasks:
    """The section's own tasks, which may be endless, with the methods of a `ReadyQueue`. They need no memory."""

    def __init__(self, bag: Bag, table: TaskTable, server: Agent) -> None:
        self._bag = bag
        self._count = bag.count or math.inf
        self._table = table
        self._server = server
        server.at(server.now, self._finish_if_done)  # A restart may have come between the last task and the finish.

    @property
    def left(self) -> float:
        return self._count - self._table.created

    def peek(self, memory_bytes: float) -> int | None:
        return self._table.created if self.left else None

    def take(self, memory_bytes: float) -> int:
        """The task is taken once the table has it."""
        return self._table.created

    def task(self, number: int) -> Task:
        return self._bag.task(number)

    def end(self, number: int, done: bool, wrong: bool) -> None:
        self._finish_if_done()

    def _finish_if_done(self) -> None:
        if self._table.accepted + self._table.undecided == self._count:
            self._server.finish()


Supply = ReadyQueue | OwnTasks


def count_ready(supply: Supply) -> float:
    return supply.left if isinstance(supply, OwnTasks) else len(supply)
