"""The kernel's awaitables. They need no asyncio Future, yet asyncio takes them wherever it takes a coroutine."""

from __future__ import annotations

import asyncio
from collections.abc import Coroutine, Generator
from types import CoroutineType
from typing import Any

from gridloom.kernel.tasks.activity import Activity, Owner


class Wait(Activity):
    """Like a coroutine, it does nothing until it is awaited. Cancelling a task that awaits it cancels it too."""

    def __init__(self, owner: Owner) -> None:
        super().__init__(owner)
        self.opened = False
        self.done = False
        self.cancelled = False
        self._waiters: Activity | list[Activity] | None = None
        owner.unawaited += 1

    def __await__(self) -> Generator[Any, Any, Any]:
        self.open()
        steps: Any = self.owner.driver.suspend(self)
        return steps  # type: ignore[no-any-return]

    def open(self) -> None:
        if not self.opened:
            self.opened = True
            self.owner.unawaited -= 1
            self.hold()
            if self.held:
                self.begin()

    def begin(self) -> None:
        raise NotImplementedError

    def close(self) -> None:
        """As for a coroutine: says that it will not be awaited after all."""
        self.cancel()

    def cancel(self) -> None:
        if not self.opened:
            self.opened = True
            self.owner.unawaited -= 1
        if not self.done:
            self.cancelled = True
            self.finish()

    def attach(self, waiter: Activity) -> None:
        """Has `waiter` made ready when this is done."""
        waiters = self._waiters
        if self.done:
            self.owner.clock.soon(waiter)
        elif waiters is None:
            self._waiters = waiter
        elif isinstance(waiters, list):
            waiters.append(waiter)
        else:
            self._waiters = [waiters, waiter]

    def finish(self) -> None:
        self.done = True
        self.release()
        waiters = self._waiters
        self._waiters = None
        if isinstance(waiters, list):
            for waiter in waiters:
                self.owner.clock.soon(waiter)
        elif waiters is not None:
            self.owner.clock.soon(waiters)

    def value(self) -> object:
        """What awaiting it gives."""
        return None

    def failure(self) -> BaseException | None:
        """What awaiting it raises."""
        return asyncio.CancelledError() if self.cancelled else None

    def result(self) -> object:
        error = self.failure()
        if error is not None:
            raise error
        return self.value()


class Sleep(Wait):
    def __init__(self, owner: Owner, seconds: float) -> None:
        super().__init__(owner)
        self._seconds = seconds

    def begin(self) -> None:
        clock = self.owner.clock
        clock.schedule(self, clock.now + self._seconds)

    def act(self) -> None:
        self.finish()


class Promise(Activity):
    """Stands for a wait before a stock asyncio task, which takes it for a future. A real one would cost two steps."""

    def __init__(self, wait: Wait, loop: object) -> None:
        super().__init__(wait.owner)
        self._asyncio_future_blocking = True
        self._wait = wait
        self._loop = loop
        self._wake: Any = None
        self._context: Any = None
        self._cancellation: BaseException | None = None

    def get_loop(self) -> object:
        return self._loop

    def add_done_callback(self, wake: object, context: object = None) -> None:
        self._wake = wake
        self._context = context
        self.hold()
        self._wait.attach(self)

    def cancel(self, msg: object = None) -> bool:
        if not self.held:
            return False
        self._cancellation = asyncio.CancelledError() if msg is None else asyncio.CancelledError(msg)
        self._wait.cancel()
        return True

    def act(self) -> None:
        self.release()
        self._context.run(self._wake, self)

    def result(self) -> None:
        if self._cancellation is not None:
            raise self._cancellation


def promised(wait: Wait, loop: object) -> Generator[Any, None, object]:
    yield Promise(wait, loop)
    return wait.result()


def needs_a_task(result: object) -> bool:
    """Whether a handler or an action returned something that only runs if it is awaited."""
    return type(result) is CoroutineType or (isinstance(result, Wait) and not result.opened)


def as_coroutine(awaitable: Any) -> Any:
    """What a task can drive: a wait is wrapped, and counts as awaited from here on."""
    if isinstance(awaitable, Wait):
        awaitable.open()
        return _awaiting(awaitable)
    if not asyncio.iscoroutine(awaitable):
        raise TypeError(f"a coroutine was expected, got {awaitable!r}")
    return awaitable


async def _awaiting(awaitable: Any) -> Any:
    return await awaitable


Coroutine.register(Wait)
