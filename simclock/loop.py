"""The asyncio loop that agents see on the virtual clock."""

from __future__ import annotations

import asyncio
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import Context
from types import FrameType
from typing import Any

from gridloom.kernel.events.clock import Clock
from gridloom.kernel.stdlib.loops import with_modelled_io
from gridloom.kernel.stdlib.model import StandardLibrary
from gridloom.kernel.stdlib.tasks import pass_for_stock_task
from gridloom.kernel.stdlib.threads import NO_THREADS
from gridloom.kernel.tasks.failures import on_loop_error
from gridloom.kernel.tasks.finalizers import Finalizers
from gridloom.protocol.output import Failure
from gridloom.simclock.loop_core import LoopCore, owner_in
from gridloom.simclock.tasks import Task

_AbstractLoop: Any = asyncio.AbstractEventLoop
pass_for_stock_task(Task)


class _Future(asyncio.Future[Any]):
    __slots__ = ("number",)
    number: int

    def __hash__(self) -> int:
        """Sets of futures then have the same order in every run."""
        return self.number


def _called_by_as_completed(frame: FrameType | None) -> bool:
    if frame is None or not frame.f_code.co_name.endswith("ensure_future"):
        return False
    while frame is not None and frame.f_globals is vars(asyncio.tasks):
        if "ascompleted" in frame.f_code.co_qualname.lower().replace("_", ""):
            return True
        frame = frame.f_back
    return False


@with_modelled_io
class VirtualLoop(LoopCore, _AbstractLoop):  # type: ignore[misc]
    """Hands each callback and task to the clock, on behalf of the agent that is running."""

    def __init__(self, clock: Clock) -> None:
        super().__init__(clock, _Future)
        self._closed = False
        self._finalizers = Finalizers(clock)
        self.runner.stdlib = StandardLibrary(self, clock)
        self.warnings = self.runner.warnings

    @contextmanager
    def running(self) -> Iterator[None]:
        """Makes this the thread's running loop, setting aside any other, such as a notebook's. It can be reused."""
        loop: Any = self
        outer: Any = asyncio._get_running_loop()
        outer_task = asyncio.current_task() if outer is not None else None
        if outer_task is not None:
            asyncio._leave_task(outer, outer_task)
        asyncio._set_running_loop(loop)
        self._closed = False
        try:
            with self._finalizers.installed(), self.runner.stdlib.installed():
                yield
        finally:
            self._closed = True
            if (task := asyncio.current_task(loop)) is not None:
                asyncio._leave_task(loop, task)
            asyncio._set_running_loop(outer)
            if outer_task is not None:
                asyncio._enter_task(outer, outer_task)

    def call_soon_threadsafe(self, *arguments: object, **options: object) -> None:
        self.clock.fail(Failure(f"another thread called loop.call_soon_threadsafe(). {NO_THREADS}", self.clock.now))

    def create_task(self, coro: Any, *, name: object = None, context: Context | None = None, **hints: object) -> Task:
        if _called_by_as_completed(sys._getframe(1)):
            self.runner.warn(
                "as_completed",
                f"{owner_in(self).address} gave asyncio.as_completed coroutines, which it starts in no fixed order, "
                "so equal seeds may give different runs. Give it tasks made with asyncio.create_task.",
            )
        return Task(self.runner, owner_in(self), coro, name, context)

    def call_exception_handler(self, context: dict[str, Any]) -> None:
        on_loop_error(self.clock, context)

    def get_task_factory(self) -> None:
        return None

    def is_running(self) -> bool:
        return not self._closed

    def is_closed(self) -> bool:
        return self._closed
