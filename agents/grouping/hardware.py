"""The volunteers' cores and memory, which the server and the deputies know beforehand."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence

from gridloom.model.workload import FiniteWorkload
from gridloom.protocol.packing import Needs, Room


class Hardware:
    def __init__(self, rooms: Sequence[Room], workload: FiniteWorkload | None) -> None:
        self.rooms = rooms
        """By volunteer."""
        self._by_memory = sorted(rooms, key=lambda room: room.memory_bytes)
        self.memory_varies = self._by_memory[0].memory_bytes < self._by_memory[-1].memory_bytes
        self._speedups = {} if workload is None else _speedups(workload, {room.cores for room in rooms})

    def speedup(self, volunteer: int) -> float:
        """How much sooner it runs the workload's mean task than one of its cores would."""
        return self._speedups.get(self.rooms[volunteer].cores, 1.0)

    def hosts_for(self, task: Needs) -> int:
        """How many volunteers can hold the task."""
        return len(self.rooms) - self._too_small(task)

    def least_memory(self, task: Needs) -> float:
        """The memory of the smallest volunteer that can hold the task, or 0 if all can."""
        return self._by_memory[place].memory_bytes if (place := self._too_small(task)) else 0.0

    def _too_small(self, task: Needs) -> int:
        if not task.memory_bytes:
            return 0
        return bisect_left(self._by_memory, True, key=lambda room: room.fits_when_idle(task))


def _speedups(workload: FiniteWorkload, core_counts: set[int]) -> dict[int, float]:
    if workload.most_threads == 1 or not workload.flop:
        return {}
    flop: defaultdict[int, float] = defaultdict(float)
    for bag in workload.bags:
        tasks = list(bag.distinct_tasks())
        for task in tasks:
            flop[task.threads] += task.flop * (bag.count or 0) / len(tasks)
    return {
        cores: workload.flop / math.fsum(part / min(threads, cores) for threads, part in flop.items())
        for cores in core_counts
    }
