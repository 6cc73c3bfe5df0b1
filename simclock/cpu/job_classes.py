# Compiled with mypyc.
"""Jobs of equal cores and weight advance at the same rate, so they form one class with one counter of work done.

As in fair queueing, a job ends when its class's counter reaches its finish tag. A change then costs one pass over a
host's classes, however many jobs they hold.
"""

from __future__ import annotations

from gridloom.kernel.tasks.activity import Incarnation
from gridloom.kernel.tasks.jobs import CpuJob


class TaggedJob(CpuJob):
    def __init__(self, owner: Incarnation, flop: float, cores: float, weight: float) -> None:
        super().__init__(owner)
        self.cores = cores
        self.weight = weight
        self.job_class: JobClass | None = None
        self.finish_tag = flop
        """The flop that remain. In a class, it counts from the class's `work`, and `used_s` from its `cpu_s`."""
        self.used_s = 0.0


class JobClass:
    def __init__(self, cores: float, weight: float) -> None:
        self.cores = cores
        self.weight = weight
        self.jobs: list[TaggedJob] = []
        """The next to end is the last."""
        self.share = 0.0
        """The cores that each job has."""
        self.work = 0.0
        self.cpu_s = 0.0
        """The flop and the core-seconds that a job would have had, had it been in the class from the start."""

    def size(self) -> float:
        return float(len(self.jobs))

    def add(self, job: TaggedJob) -> None:
        job.job_class = self
        job.finish_tag += self.work
        job.used_s -= self.cpu_s
        self.jobs.insert(self._index_of(job.finish_tag), job)

    def remove(self, job: TaggedJob) -> None:
        index = len(self.jobs) - 1
        if self.jobs[index] is not job:
            index = self.jobs.index(job, self._index_of(job.finish_tag))
        del self.jobs[index]
        job.job_class = None
        job.finish_tag -= self.work
        job.used_s += self.cpu_s

    def _index_of(self, finish_tag: float) -> int:
        """The first index whose job ends no later than `finish_tag`."""
        low = 0
        high = len(self.jobs)
        while low < high:
            middle = (low + high) >> 1
            if self.jobs[middle].finish_tag > finish_tag:
                low = middle + 1
            else:
                high = middle
        return low
