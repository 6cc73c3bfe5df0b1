# Compiled with mypyc.
"""The time that an agent reads from the standard library's clocks."""

from __future__ import annotations

from typing import Any, Final

from gridloom.kernel.events.clock import Clock
from gridloom.kernel.tasks.this_thread import refuse, thread

_MAX_READS: Final = 2_000_000
"""An agent that reads the time so often within one step is waiting for it to move."""


class _Reads:
    def __init__(self) -> None:
        self.step: object = None
        self.left = 1000


_reads: Final = _Reads()


def elapsed(agent: Any, real: object = None) -> float:
    clock: Clock = agent.clock
    _reads.left -= 1
    if _reads.left < 0:
        _check_progress(clock)
    slept_s = thread.slept_s
    return clock.now if slept_s is None else clock.now + float(slept_s)


def shown(agent: Any, real: object = None) -> float:
    """The time on the host's clock, which may be skewed."""
    skew: float = agent.now - agent.clock.now
    return elapsed(agent) + skew


def _check_progress(clock: Clock) -> None:
    earlier, _reads.step = _reads.step, (id(clock), clock.now, clock.steps_at_instant)
    _reads.left = _MAX_READS
    if earlier == _reads.step:
        _reads.step = None
        refuse("a loop that waits without await", "No time passes and no other task runs in it. Await asyncio.sleep().")
