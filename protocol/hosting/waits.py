"""The kernel's awaitables. They need no asyncio Future, yet asyncio takes them wherever it takes a coroutine."""

from __future__ import annotations

import asyncio
from collections.abc import Coroutine, Generator
from types import CoroutineType
from typing import Any

from gridloom.protocol.hosting.activity import Activity, Owner


class Wait(Activity):
    """Like a coroutine, it does nothing until it is awaited. Cancelling a task that awaits it cancels it too."""

    def __init__(self, owner: Owner) -> None:
        super().__init__(owner)
        self.opened = False
        self.done = False
        self.value: object = None
        self.error: BaseException | None = None
        self._waiter: Activity | None = None
        self._more_waiters: list[Activity] | None = None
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
            self.error = asyncio.CancelledError()
            self.finish()

    def attach(self, waiter: Activity) -> None:
        """Has `waiter` made ready when this is done."""
        if self.done:
            self.owner.clock.soon(waiter)
        elif self._waiter is None:
            self._waiter = waiter
        elif self._more_waiters is None:
            self._more_waiters = [waiter]
        else:
            self._more_waiters.append(waiter)

    def finish(self) -> None:
        self.done = True
        self.release()
        waiter = self._waiter
        if waiter is not None:
            self._waiter = None
            self.owner.clock.soon(waiter)
            if self._more_waiters is not None:
                for waiter in self._more_waiters:
                    self.owner.clock.soon(waiter)
                self._more_waiters = None

    def result(self) -> object:
        if self.error is not None:
            raise self.error
        return self.value


class Sleep(Wait):
    def __init__(self, owner: Owner, seconds: float) -> None:
        super().__init__(owner)
        self._seconds = seconds

    def begin(self) -> None:
        clock = self.owner.clock
        clock.schedule(self, clock.now + self._seconds)

    def act(self) -> None:
        self.finish()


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
