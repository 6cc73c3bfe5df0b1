"""`Window`: for schedulers whose waiting tasks cost messages, it keeps most of a workflow in the `ReadyQueue`."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence

from gridloom.protocol.scheduling.ready_queue import ReadyQueue

MAX_LEVELS = 16


class Window:
    """Takes ready tasks, best first, while the hosts have places for them. A task has a place until `release`.

    A task that needs much memory counts against the hosts that have it, so such tasks cannot fill the window and keep
    the other hosts idle. `memories` has the hosts' sizes, in rising order.
    """

    def __init__(self, queue: ReadyQueue, memories: Sequence[float], fewest_cores: int, held: Iterable[int]) -> None:
        self._queue = queue
        self._fewest_cores = fewest_cores
        self._sizes = memories[: -1 : math.ceil(len(memories) / MAX_LEVELS)]
        """The level of a task or a host is the number of these that are below its memory."""
        self._free = [0] * (len(self._sizes) + 1)
        """For each level, the places less the tasks, of that level or above."""
        for number in held:
            self._count(number, -1)

    def add_places(self, places: int, memory_bytes: float) -> None:
        """Adds room for this many one-thread tasks on a host of that memory, or with a negative number removes it."""
        for level in range(bisect_left(self._sizes, memory_bytes) + 1):
            self._free[level] += places

    def can_take(self) -> bool:
        return self._free[0] > 0 and self._queue.peek(self._most_memory()) is not None

    def take(self) -> Iterator[int]:
        while self.can_take():
            number = self._queue.take(self._most_memory())
            self._count(number, -1)
            yield number

    def release(self, number: int) -> None:
        self._count(number, 1)

    def _most_memory(self) -> float:
        return next((size for size, free in zip(self._sizes, self._free[1:], strict=True) if free <= 0), math.inf)

    def _count(self, number: int, sign: int) -> None:
        """A task takes a place for each core that it is sure to get."""
        task = self._queue.task(number)
        self.add_places(sign * min(task.threads, self._fewest_cores), task.memory_bytes)
