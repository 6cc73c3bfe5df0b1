"""The kernel's interface to a CPU model, which `simclock/cpu/` implements."""

from __future__ import annotations

from gridloom.kernel.tasks.activity import Incarnation, Waitable
from gridloom.protocol.context import Job


class CpuJob(Waitable, Job):
    def __init__(self, owner: Incarnation) -> None:
        super().__init__(owner)
        self.running = False
        """Whether it has started, and is neither suspended nor done."""


class Processor:
    """One host's cores. It is switched off at first."""

    def job(self, owner: Incarnation, flop: float, cores: float, weight: float) -> CpuJob:
        """A job that starts when it is opened."""
        raise NotImplementedError

    def switch(self, on: bool) -> None:
        raise NotImplementedError

    def end_job_if_due(self) -> bool:
        """If only rounding keeps a job from ending now, makes it due now and returns True."""
        raise NotImplementedError

    def use(self) -> tuple[float, float, float]:
        """Up to now: the seconds on, the core-seconds busy, and the flop that one core could have done."""
        raise NotImplementedError

    def flop_done(self) -> float:
        """Up to now, by all jobs, those that were cancelled or lost included."""
        raise NotImplementedError
