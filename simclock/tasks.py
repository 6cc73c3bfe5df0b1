"""The trampoline: tasks that drive their coroutines straight from the clock, and look like asyncio's own.

A kernel wait is yielded to the task as it is and needs no Future. Anything else must be an asyncio Future.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Generator, Iterator
from contextvars import Context, copy_context
from typing import Any, Final

from mypy_extensions import mypyc_attr

from gridloom.protocol.hosting.activity import Activity, Driver, Owner
from gridloom.protocol.hosting.events import parts
from gridloom.protocol.hosting.failures import Orphan, abandon, stray_cancellation
from gridloom.protocol.hosting.timers import call_soon
from gridloom.protocol.hosting.waits import Wait, as_coroutine

_enter_task: Final[Any] = asyncio._enter_task
_leave_task: Final[Any] = asyncio._leave_task
_CancelledError: Final = asyncio.CancelledError


class Trampoline(Driver):
    def __init__(self, loop: Any) -> None:
        self.loop = loop
        self.count = 0
        self.bare_context = Context()
        self.stepper: Any = parts.Stepper()
        self.resume: Any = self.stepper.resume
        self._offer: Any = self.stepper.offer

    def spawn(self, owner: Owner, awaitable: Any, then: Callable[[object], None] | None) -> None:
        task = Task(self, owner, awaitable, None, None)
        task.root = True
        task.then = then

    def suspend(self, wait: Any) -> Iterator[Any]:
        steps: Iterator[Any] = self._offer(wait)
        return steps


@mypyc_attr(weakrefs=True)
class Task(Activity):
    # On the class, since that is where `asyncio.isfuture` looks.
    _asyncio_future_blocking: bool = False

    def __init__(self, driver: Trampoline, owner: Owner, awaitable: Any, name: object, context: Context | None) -> None:
        coroutine = as_coroutine(awaitable)
        super().__init__(owner)
        driver.count += 1
        self.root = False
        """Nothing awaits it, so its exception stops the run."""
        self.then: Callable[[object], None] | None = None
        self._number = driver.count
        self._driver = driver
        self._name = name
        self._coroutine = coroutine
        self._context: Any = copy_context() if context is None else context
        self._wait: Wait | None = awaitable if isinstance(awaitable, Wait) else None
        self._future: Any = None
        self._result: object = None
        self._error: BaseException | None = None
        self._orphan: Orphan | None = None
        self._callbacks: list[tuple[Any, Context]] | None = None
        self._cancels = 0
        self._started = False
        self._done = False
        self._must_cancel = False
        # asyncio's own functions read and set these.
        self._log_destroy_pending = False
        self._cancel_message: object = None
        self.hold()
        if self.held:
            owner.clock.soon(self)
        else:
            abandon(coroutine)

    def __hash__(self) -> int:
        """Sets of tasks, as in `asyncio.wait` and `TaskGroup`, then have the same order in every run."""
        return self._number

    def __repr__(self) -> str:
        return f"<Task {self.get_name()} of {self.owner.address}>"

    def __await__(self) -> Generator[Any, None, Any]:
        if not self._done:
            self._asyncio_future_blocking = True
            yield self
        return self.result()

    def act(self) -> None:
        driver = self._driver
        value: object = None
        error: BaseException | None = None
        if self._wait is not None and self._started:
            value = self._wait.value
            error = self._wait.failure()
        self._wait = None
        self._started = True
        if self._must_cancel:
            self._must_cancel = False
            error = self._cancellation()
        _enter_task(driver.loop, self)
        try:
            if error is None:
                yielded = driver.resume(self._context, self._coroutine, value)
            else:
                yielded = self._context.run(self._coroutine.throw, error)
        except StopIteration as stop:
            _leave_task(driver.loop, self)
            self._return(stop.value)
            return
        except BaseException as raised:
            _leave_task(driver.loop, self)
            if isinstance(raised, (KeyboardInterrupt, SystemExit)):
                raise
            # Without this frame in the traceback, the task is in no cycle and is freed as soon as it is dropped.
            frames = raised.__traceback__
            self._end(None, raised.with_traceback(frames.tb_next if frames is not None else None))
            return
        _leave_task(driver.loop, self)
        if isinstance(yielded, Wait):
            wait = self._wait = yielded
            wait.attach(self)
            if self._must_cancel:
                wait.cancel()
        elif yielded is driver.stepper:
            self._return(driver.stepper.take_result())
        elif yielded is None:
            self.owner.clock.soon(self)
        else:
            self._await_future(yielded)

    def kill(self) -> None:
        self.release()
        self._done = True
        self._error = _CancelledError()
        _enter_task(self._driver.loop, self)
        abandon(self._coroutine)
        _leave_task(self._driver.loop, self)

    def _await_future(self, future: Any) -> None:
        if not getattr(future, "_asyncio_future_blocking", False) or future.get_loop() is not self._driver.loop:
            raise RuntimeError(f"it awaited {future!r}, which does not belong to this run's event loop")
        if future is self:
            raise RuntimeError("a task awaited itself")
        future._asyncio_future_blocking = False
        future.add_done_callback(self._wake, context=self._driver.bare_context)
        self._future = future
        if self._must_cancel and future.cancel(self._cancel_message):
            self._must_cancel = False

    def _wake(self, future: object) -> None:
        self._future = None
        self.act()

    def _return(self, result: object) -> None:
        self._end(result, self._cancellation() if self._must_cancel else None)

    def _end(self, result: object, error: BaseException | None) -> None:
        self.release()
        self._done = True
        self._result = result
        self._error = error
        if self.root:
            if isinstance(error, _CancelledError):
                if not self._cancels:
                    raise stray_cancellation(error)
            elif error is not None:
                raise error
            elif self.then is not None:
                self.then(result)
        elif error is not None and not isinstance(error, _CancelledError):
            self._orphan = Orphan(self.owner, error)
        if self._callbacks is not None:
            for callback, context in self._callbacks:
                call_soon(self.owner, callback, (self,), context)
            self._callbacks = None

    def _cancellation(self) -> BaseException:
        return _CancelledError() if self._cancel_message is None else _CancelledError(self._cancel_message)

    # The rest is the interface of asyncio.Task.

    def cancel(self, msg: object = None) -> bool:
        if self._orphan is not None and isinstance(self._error, TimeoutError):
            self._orphan.claim()
        if self._done:
            return False
        self._cancels += 1
        if self._future is not None and self._future.cancel(msg):
            return True
        self._must_cancel = True
        self._cancel_message = msg
        if self._wait is not None:
            self._wait.cancel()
        return True

    def cancelling(self) -> int:
        return self._cancels

    def uncancel(self) -> int:
        if self._cancels > 0:
            self._cancels -= 1
            if self._cancels == 0:
                self._must_cancel = False
        return self._cancels

    def done(self) -> bool:
        return self._done

    def cancelled(self) -> bool:
        return isinstance(self._error, _CancelledError)

    def result(self) -> object:
        error = self.exception()
        if error is not None:
            raise error
        return self._result

    def exception(self) -> BaseException | None:
        if not self._done:
            raise asyncio.InvalidStateError("the task is not done")
        if isinstance(self._error, _CancelledError):
            raise self._error
        if self._orphan is not None:
            self._orphan.claim()
        return self._error

    def add_done_callback(self, callback: Any, *, context: Context | None = None) -> None:
        context = copy_context() if context is None else context
        if self._done:
            call_soon(self.owner, callback, (self,), context)
        elif self._callbacks is None:
            self._callbacks = [(callback, context)]
        else:
            self._callbacks.append((callback, context))

    def remove_done_callback(self, callback: Any) -> int:
        before = self._callbacks or []
        self._callbacks = [entry for entry in before if entry[0] != callback]
        return len(before) - len(self._callbacks)

    def get_loop(self) -> Any:
        return self._driver.loop

    def get_coro(self) -> Any:
        return self._coroutine

    def get_context(self) -> Any:
        return self._context

    def get_name(self) -> str:
        return f"Task-{self._number}" if self._name is None else str(self._name)

    def set_name(self, name: object) -> None:
        self._name = name

    def _make_cancelled_error(self) -> BaseException:
        return self._error if isinstance(self._error, _CancelledError) else self._cancellation()
