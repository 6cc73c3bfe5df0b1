"""What a runtime needs from a model of a host's processor."""

from __future__ import annotations

from collections.abc import Callable

from gridloom.kernel.tasks.activity import Owner
from gridloom.kernel.tasks.awaitables import Wait
from gridloom.kernel.tasks.timers import Sequel


class Job(Wait):
    """A computation. Await it for its end. After `cancel()`, awaiting it raises `CancelledError`."""

    def __init__(self, owner: Owner) -> None:
        super().__init__(owner)
        self.running = False
        """Whether it has started, and is neither suspended nor done."""

    @property
    def remaining(self) -> float:
        """Flop still to do."""
        raise NotImplementedError

    @property
    def cpu_s(self) -> float:
        """Core-seconds used so far."""
        raise NotImplementedError

    def suspend(self) -> None:
        """Gives up the processor, keeping the progress made."""
        raise NotImplementedError

    def resume(self) -> None:
        raise NotImplementedError

    def on_done(self, action: Callable[[], object]) -> None:
        """Calls `action` when the job has finished, but not if it is cancelled."""
        Sequel(self, action)


class Processor:
    """It starts out switched off."""

    def job(self, owner: Owner, flop: float, cores: float, weight: float) -> Job:
        """A job that starts when it is opened."""
        raise NotImplementedError

    def switch(self, on: bool) -> None:
        raise NotImplementedError

    def round_off(self) -> bool:
        """If only rounding keeps a job from ending now, makes it due now and returns True."""
        raise NotImplementedError

    def use(self) -> tuple[float, float, float]:
        """Up to now: the seconds on, the core-seconds busy, and the flop that one core could have done."""
        raise NotImplementedError

    def flop_done(self) -> float:
        """Up to now, by all jobs, those that were cancelled or lost included."""
        raise NotImplementedError
