"""The critical path of a workload on its workers, and a lower bound on the makespan under any scheduler."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from functools import cache

from gridloom.model.dependencies import children_of
from gridloom.model.hosts.host import Host
from gridloom.model.workload import FiniteWorkload, Task


class Bounds:
    """Each task takes its time on the worker that is fastest for its threads. Workers are always on, at their peak
    speed, and files and messages take no time."""

    def __init__(self, workload: FiniteWorkload, workers: Iterable[Host]) -> None:
        self._workload = workload
        self._capacity = 0.0
        fastest: dict[int, float] = {}
        for host in workers:
            profile = host.speed_profile
            speed = host.speed * (1.0 if profile is None else max([profile.initial, *profile.values])) or host.speed
            fastest[host.cores] = max(fastest.get(host.cores, 0.0), speed)
            self._capacity += speed * host.cores
        self._rate = cache(lambda threads: max(speed * min(threads, cores) for cores, speed in fastest.items()))
        self._spans = [
            bag.longest_path(self._seconds) if bag.parents or workload.most_threads > 1 else flop / self._rate(1)
            for bag, flop in zip(workload.bags, workload.job_longest_flop, strict=True)
        ]
        after = workload.paths_after(self._spans)
        self._paths = [span + rest for span, rest in zip(self._spans, after, strict=True)]
        self.critical_path_s = max(self._paths)

    def makespan_s(self) -> float:
        """After each arrival there is still that job's longest path, and the work of all jobs from then on."""
        workload, flop, end_s = self._workload, 0.0, 0.0
        jobs = sorted(zip((bag.arrival_s for bag in workload.bags), self._paths, workload.job_flop, strict=True))
        for arrival_s, path_s, own_flop in reversed(jobs):
            flop += own_flop
            end_s = max(end_s, arrival_s + max(path_s, flop / self._capacity))
        return end_s - jobs[0][0]

    def critical_tasks(self) -> Iterator[tuple[int, int, float]]:
        """The job, the index and the seconds of each task on one critical path, in order."""
        following: dict[int, tuple[float, int]] = {}
        for later, bag in enumerate(self._workload.bags):
            for earlier, delay_s in bag.after:
                following[earlier] = max(following.get(earlier, (-math.inf, 0)), (delay_s + self._paths[later], later))
        job: int | None = self._paths.index(self.critical_path_s)
        while job is not None:
            bag = self._workload.bags[job]
            paths, children = bag.remaining_paths(self._seconds), children_of(bag.parents)
            candidates: Iterable[int] = range(len(paths))
            while candidates:
                index = max(candidates, key=paths.__getitem__)
                yield job, index, self._seconds(bag.task(index))
                candidates = children[index] if children else ()
            job = following[job][1] if job in following else None

    def _seconds(self, task: Task) -> float:
        return task.flop / self._rate(task.threads)
