# Compiled with mypyc.
"""The kernel's interface to a CPU model, which `simclock/cpu/` implements."""

from __future__ import annotations

from gridloom.kernel.tasks.activity import Incarnation, Waitable
from gridloom.model.hosts.host import Gpus
from gridloom.protocol.context import Job
from gridloom.protocol.output import HostUse


class CpuJob(Waitable, Job):
    def __init__(self, owner: Incarnation) -> None:
        super().__init__(owner)
        self.running = False
        """Whether it has started, and is neither suspended nor done."""


class Processor:
    """One host's cores and GPUs. It is switched off at first."""

    def job(self, owner: Incarnation, flop: float, cores: float, weight: float) -> CpuJob:
        """A job that starts when it is awaited, or by `ensure_started`."""
        raise NotImplementedError

    def gpu_job(self, owner: Incarnation, of: Gpus, flop: float, gpus: float) -> CpuJob:
        """Like `job`, on up to `gpus` of the host's GPUs of one kind."""
        raise NotImplementedError

    def switch(self, on: bool) -> None:
        raise NotImplementedError

    def end_job_if_due(self) -> bool:
        """If only rounding keeps a job from ending now, makes it due now and returns True."""
        raise NotImplementedError

    def use(self, host: int, crashes: int) -> HostUse:
        """The host's totals up to now."""
        raise NotImplementedError
