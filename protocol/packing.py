"""Which tasks a host runs side by side, by their threads and memory. RAAP, grouping and discovery share these rules.

- A task takes a core for each of its threads. On a host with fewer cores it takes them all, and so runs longer, as
  under BOINC. Its flop are those of all its threads together: `agent.start(flop, cores=room.cores_for(task))`.
- A task runs only where its memory is free. Neither cores nor memory are overcommitted.
- A task that waits for room reserves one host, which starts no later task meanwhile. So narrow tasks cannot starve it.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NamedTuple, Protocol

_ROUNDING = 1e-9


class Needs(Protocol):
    @property
    def threads(self) -> int: ...

    @property
    def memory_bytes(self) -> float: ...


class Shape(NamedTuple):
    """A task's threads and memory, without its work and files."""

    threads: int = 1
    memory_bytes: float = 0.0


SERIAL = Shape()
"""The shape of a task that takes one core and no memory to speak of."""


def shape_of(task: Needs) -> Shape:
    return Shape(task.threads, float(task.memory_bytes))


class Room(NamedTuple):
    """A host's cores and memory, and how much of each its tasks take. `Room(host.cores, host.memory)` is idle."""

    cores: int = 1
    memory_bytes: float = math.inf
    used_cores: int = 0
    used_bytes: float = 0.0

    @property
    def free_cores(self) -> int:
        return self.cores - self.used_cores

    def cores_for(self, task: Needs) -> int:
        return min(task.threads, self.cores)

    def fits_when_idle(self, task: Needs) -> bool:
        return task.memory_bytes <= self.memory_bytes * (1 + _ROUNDING)

    def fits_now(self, task: Needs) -> bool:
        has_memory = self.used_bytes + task.memory_bytes <= self.memory_bytes * (1 + _ROUNDING)
        return has_memory and self.cores_for(task) <= self.free_cores

    def holding(self, tasks: Iterable[Needs]) -> Room:
        """The same host with exactly these tasks on it."""
        return Room(self.cores, self.memory_bytes).adding(tasks)

    def adding(self, tasks: Iterable[Needs]) -> Room:
        cores, used_bytes = self.used_cores, self.used_bytes
        for task in tasks:
            cores += self.cores_for(task)
            used_bytes += task.memory_bytes
        return Room(self.cores, self.memory_bytes, cores, used_bytes)
