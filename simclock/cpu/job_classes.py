"""Jobs of equal cores and weight advance alike, so they form one lane with one counter of work.

A job ends when its lane's counter reaches its tag, and a change costs one pass over a host's lanes, however many jobs
they hold.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gridloom.simclock.cpu.processor import SharedJob


class Lane:
    def __init__(self, cores: float, weight: float) -> None:
        self.cores = cores
        self.weight = weight
        self.jobs: list[SharedJob] = []
        """The next to end is the last."""
        self.share = 0.0
        """The cores that each job has."""
        self.work = 0.0
        self.cpu_s = 0.0

    def size(self) -> float:
        return float(len(self.jobs))

    def add(self, job: SharedJob) -> None:
        job.lane = self
        job.tag += self.work
        job.used_s -= self.cpu_s
        self.jobs.insert(self._place_of(job.tag), job)

    def remove(self, job: SharedJob) -> None:
        place = len(self.jobs) - 1
        if self.jobs[place] is not job:
            place = self.jobs.index(job, self._place_of(job.tag))
        del self.jobs[place]
        job.lane = None
        job.tag -= self.work
        job.used_s += self.cpu_s

    def _place_of(self, tag: float) -> int:
        """The first place whose job ends no later than `tag`."""
        low = 0
        high = len(self.jobs)
        while low < high:
            middle = (low + high) >> 1
            if self.jobs[middle].tag > tag:
                low = middle + 1
            else:
                high = middle
        return low
