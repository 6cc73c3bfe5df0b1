# Compiled with mypyc.
"""`Sleep`, and the adapters that let asyncio take a `Waitable` wherever it takes a coroutine."""

from __future__ import annotations

import asyncio
from collections.abc import Coroutine, Generator
from typing import Any

from mypy_extensions import mypyc_attr

from gridloom.kernel.tasks.activity import Activity, Incarnation, TaskActivity, Waitable


@mypyc_attr(free_list_len=1)
class Sleep(Waitable):
    def __init__(self, owner: Incarnation, seconds: float) -> None:
        super().__init__(owner)
        self._seconds = seconds

    def begin(self) -> None:
        clock = self.owner.clock
        clock.schedule(self, clock.now + self._seconds)

    def run(self) -> None:
        self.finish()


class FutureAdapter(Activity):
    """Looks like a Future to a stock asyncio task that awaits a `Waitable`. A real Future would cost one more step."""

    def __init__(self, waitable: Waitable, loop: object) -> None:
        super().__init__(waitable.owner)
        self._asyncio_future_blocking = True
        self._waitable = waitable
        self._loop = loop
        self._wake: Any = None
        self._context: Any = None
        self._cancellation: BaseException | None = None

    def get_loop(self) -> object:
        return self._loop

    def add_done_callback(self, wake: object, context: object = None) -> None:
        self._wake = wake
        self._context = context
        self.activate()
        self._waitable.attach(self)

    def cancel(self, msg: object = None) -> bool:
        if not self.active:
            return False
        self._cancellation = asyncio.CancelledError() if msg is None else asyncio.CancelledError(msg)
        self._waitable.cancel()
        return True

    def run(self) -> None:
        self.deactivate()
        self._context.run(self._wake, self)

    def result(self) -> None:
        if self._cancellation is not None:
            raise self._cancellation


class ExternalTask(TaskActivity):
    """Represents a stock asyncio task among an incarnation's activities, so that a crash kills it."""

    def __init__(self, owner: Incarnation, task: Any) -> None:
        super().__init__(owner)
        self._task = task
        self.begin_task()

    def task(self) -> Any:
        return self._task

    def kill(self) -> None:
        self.end_task()
        self._task.close()


def await_as_future(waitable: Waitable, loop: object) -> Generator[Any, None, object]:
    yield FutureAdapter(waitable, loop)
    return waitable.result()


def as_coroutine(awaitable: Any) -> Any:
    """A coroutine for a task to run. A `Waitable` is wrapped in one, and counts as awaited from here on."""
    if isinstance(awaitable, Waitable):
        awaitable.ensure_started()
        return _awaiting(awaitable)
    if not asyncio.iscoroutine(awaitable):
        raise TypeError(f"a coroutine was expected, got {awaitable!r}")
    return awaitable


async def _awaiting(awaitable: Any) -> Any:
    return await awaitable


Coroutine.register(Waitable)
