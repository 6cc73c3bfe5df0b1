"""Turning what went wrong in an agent's code into the failure of the run."""

from __future__ import annotations

import asyncio
import os
import traceback
import warnings
import weakref
from contextlib import suppress
from pathlib import Path
from typing import Any

from gridloom.kernel.events.clock import Clock
from gridloom.kernel.tasks.activity import Owner
from gridloom.model.errors import OUT_OF_MEMORY, InputError, describe_os_error, is_out_of_room, shortened
from gridloom.protocol.output import Failure

_PACKAGE = Path(__file__).parents[2]
_KERNEL = tuple(
    f"{root}{os.sep}{part}{os.sep}"
    for root in (_PACKAGE, _PACKAGE.name)  # Compiled frames name their files from the package down.
    for part in ("protocol", "kernel", "simclock", "deploy")
)


def failure_of(error: BaseException, culprit: object, time: float) -> Failure:
    """The traceback of an agent's error is cut down to the agent's own frames."""
    if isinstance(error, MemoryError):
        return Failure(OUT_OF_MEMORY, time, culprit.address if isinstance(culprit, Owner) else "")
    if isinstance(error, OSError) and is_out_of_room(error):
        return Failure(describe_os_error(error), time)
    with warnings.catch_warnings():
        # mypyc gives the modules of a library within a package a wrong `__loader__`, of which Python 3.15 warns.
        warnings.filterwarnings("ignore", "Module globals; __loader__", DeprecationWarning)
        report = traceback.TracebackException.from_exception(error)
    if not isinstance(culprit, Owner):
        text = str(error) if isinstance(error, InputError) else _text_of(report)
        return Failure(text, time)
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(_KERNEL)]
    return Failure(_text_of(report), time, culprit.address)


def _text_of(report: traceback.TracebackException) -> str:
    return "\n".join(map(shortened, "".join(report.format()).rstrip().split("\n")))


def stray_cancellation(cause: BaseException) -> RuntimeError:
    error = RuntimeError("it awaited a job or task that was cancelled, and did not catch asyncio.CancelledError")
    error.__suppress_context__ = True
    return error.with_traceback(cause.__traceback__)


class Orphan:
    """The exception of a task that nothing has looked at yet.

    The agent may still await the task and catch it. It stops the run once the task is dropped, or at the latest
    when the agent or the run ends.
    """

    def __init__(self, owner: Owner, error: BaseException) -> None:
        self._owner = owner
        self._time = owner.clock.now
        self._error: BaseException | None = error
        own = owner.belongings()
        if own.orphans is None:
            own.orphans = []
        elif len(own.orphans) % 64 == 0:
            own.orphans = [ref for ref in own.orphans if (orphan := ref()) and orphan._error]
        own.orphans.append(weakref.ref(self))

    def claim(self) -> None:
        self._error = None

    def __del__(self) -> None:
        if self._error is not None:
            self._owner.clock.fail(failure_of(self._error, self._owner, self._time))
            self._error = None


def settle_orphans(orphans: list[Any]) -> None:
    """For an agent that ends now. A time-out is let go: it is no bug, and the agent had no chance to look."""
    for ref in orphans:
        orphan = ref()
        if orphan is not None:
            if isinstance(orphan._error, TimeoutError):
                orphan.claim()
            orphan.__del__()


def on_loop_error(clock: Clock, context: dict[str, Any]) -> None:
    """asyncio's exception handler: it hears of futures, such as those of `gather`, whose exception nobody took."""
    error = context.get("exception")
    dead = isinstance(clock.current, Owner) and clock.current.dead
    if error is not None and not dead and not isinstance(error, asyncio.CancelledError | GeneratorExit):
        clock.fail(failure_of(error, clock.current, clock.now))


def abandon(coroutine: Any) -> None:
    """Unwinds the coroutine of a killed task now, so that the garbage collector does not at some later time."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "coroutine .* was never awaited", RuntimeWarning)
        for _ in range(100):  # Each `await` in a `finally` block takes one more try.
            with suppress(Exception, BaseExceptionGroup, asyncio.CancelledError):
                coroutine.close()
                return


def abandon_generator(generator: Any) -> None:
    """The same for an async generator, whether it stopped at a `yield` or at an `await`."""
    for _ in range(100):
        if generator.ag_frame is None:
            return
        with suppress(Exception, BaseExceptionGroup, asyncio.CancelledError, GeneratorExit):
            generator.asend(None).throw(GeneratorExit())
