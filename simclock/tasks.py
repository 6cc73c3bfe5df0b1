"""The trampoline: tasks that drive their coroutines straight from the clock, and look like asyncio's own.

A kernel wait is yielded to the task as it is and needs no Future. Anything else must be an asyncio Future.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Generator, Iterator
from contextvars import Context, copy_context
from typing import Any, Final, cast

from mypy_extensions import i64, mypyc_attr

from gridloom.kernel.events import primitives
from gridloom.kernel.tasks.activity import Activity, Driver, Owner
from gridloom.kernel.tasks.awaitables import Wait, as_coroutine
from gridloom.kernel.tasks.failures import Orphan, abandon, stray_cancellation
from gridloom.kernel.tasks.timers import call_soon

_CancelledError: Final = asyncio.CancelledError


class Trampoline(Driver):
    def __init__(self, loop: Any) -> None:
        self.loop = loop
        self.count: i64 = 0
        self.stepper = primitives.new_stepper(loop)
        self.offered: Wait | None = None
        self.bare_context = Context()
        self.spare_context: Any = Context()
        """Tasks without context variables all run in this one. The first to set one keeps it."""

    def spawn(self, owner: Owner, awaitable: Any, then: Callable[[object], None] | None) -> None:
        task = Task(self, owner, awaitable, None, None)
        task.root = True
        if then is not None:
            task.details().then = then

    def suspend(self, wait: Wait) -> Iterator[Any]:
        self.offered = wait
        return primitives.offer(self.stepper, wait)


class Details:
    """What a task needs only if it deals with more than the kernel's waits. A run may have millions that do not."""

    def __init__(self) -> None:
        self.context: Any = None
        self.then: Callable[[object], None] | None = None
        self.name: object = None
        self.future: Any = None
        self.result: object = None
        self.error: BaseException | None = None
        self.orphan: Orphan | None = None
        self.callbacks: list[tuple[Any, Context]] | None = None
        self.cancels = 0
        self.cancel_message: object = None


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
        self._started = False
        self._done = False
        self._must_cancel = False
        self._log_destroy_pending = False  # asyncio's own functions set this.
        self._number = driver.count
        self._coroutine = coroutine
        self._wait: Wait | None = awaitable if isinstance(awaitable, Wait) else None
        self._details: Details | None = None
        own_context = (copy_context() or None) if context is None else context
        if own_context is not None:
            self.details().context = own_context
        if name is not None:
            self.set_name(name)
        self.hold()
        if self.held:
            owner.clock.soon(self)
        else:
            abandon(coroutine)

    @property
    def _driver(self) -> Trampoline:
        return cast(Trampoline, self.owner.driver)

    def details(self) -> Details:
        if self._details is None:
            self._details = Details()
        return self._details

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
        wait = self._wait
        if wait is not None and self._started:
            value = wait.value()
            error = wait.failure()
        wait = self._wait = None
        self._started = True
        if self._must_cancel:
            self._must_cancel = False
            error = self._cancellation()
        details = self._details
        context = driver.spare_context if details is None or details.context is None else details.context
        primitives.enter_task(driver.stepper, self)
        try:
            if error is None:
                yielded = primitives.resume(driver.stepper, context, self._coroutine, value)
            else:
                yielded = context.run(self._coroutine.throw, error)
        except StopIteration as stop:
            self._leave()
            self._return(stop.value)
            return
        except BaseException as raised:
            self._leave()
            if isinstance(raised, (KeyboardInterrupt, SystemExit)):
                raise
            # Without this frame in the traceback, the task is in no cycle and is freed as soon as it is dropped.
            frames = raised.__traceback__
            self._end(None, raised.with_traceback(frames.tb_next if frames is not None else None))
            return
        self._leave()
        wait = driver.offered
        if wait is not None and yielded is wait:
            driver.offered = None
            self._wait = wait
            wait.attach(self)
            if self._must_cancel:
                wait.cancel()
        elif yielded is driver.stepper:
            self._return(primitives.take_result(driver.stepper))
        elif yielded is None:
            self.owner.clock.soon(self)
        else:
            self._await_future(yielded)

    def kill(self) -> None:
        self.release()
        self._done = True
        self.details().error = _CancelledError()
        primitives.enter_task(self._driver.stepper, self)
        abandon(self._coroutine)
        primitives.leave_task(self._driver.stepper, self)

    def _leave(self) -> None:
        primitives.leave_task(self._driver.stepper, self)
        if len(self._driver.spare_context) > 0:
            self._keep_spare_context()

    def _keep_spare_context(self) -> None:
        self.details().context = self._driver.spare_context
        self._driver.spare_context = Context()

    def _await_future(self, future: Any) -> None:
        if not getattr(future, "_asyncio_future_blocking", False) or future.get_loop() is not self._driver.loop:
            raise RuntimeError(f"it awaited {future!r}, which does not belong to this run's event loop")
        if future is self:
            raise RuntimeError("a task awaited itself")
        future._asyncio_future_blocking = False
        future.add_done_callback(self._wake, context=self._driver.bare_context)
        self.details().future = future
        if self._must_cancel and future.cancel(self._cancel_message):
            self._must_cancel = False

    def _wake(self, future: object) -> None:
        self.details().future = None
        self.act()

    def _return(self, result: object) -> None:
        self._end(result, self._cancellation() if self._must_cancel else None)

    def _end(self, result: object, error: BaseException | None) -> None:
        self.release()
        self._done = True
        details = self.details()
        details.result = result
        details.error = error
        if self.root:
            if isinstance(error, _CancelledError):
                if not details.cancels:
                    raise stray_cancellation(error)
            elif error is not None:
                raise error
            elif details.then is not None:
                details.then(result)
        elif error is not None and not isinstance(error, _CancelledError):
            details.orphan = Orphan(self.owner, error)
        if details.callbacks is not None:
            for callback, context in details.callbacks:
                call_soon(self.owner, callback, (self,), context)
            details.callbacks = None

    def _cancellation(self) -> BaseException:
        return _CancelledError() if self._cancel_message is None else _CancelledError(self._cancel_message)

    # The rest is the interface of asyncio.Task.

    @property
    def _cancel_message(self) -> object:
        return self.details().cancel_message

    def cancel(self, msg: object = None) -> bool:
        details = self.details()
        if details.orphan is not None and isinstance(details.error, TimeoutError):
            details.orphan.claim()
        if self._done:
            return False
        details.cancels += 1
        if details.future is not None and details.future.cancel(msg):
            return True
        self._must_cancel = True
        details.cancel_message = msg
        if self._wait is not None:
            self._wait.cancel()
        return True

    def cancelling(self) -> int:
        return self.details().cancels

    def uncancel(self) -> int:
        details = self.details()
        if details.cancels > 0:
            details.cancels -= 1
            if details.cancels == 0:
                self._must_cancel = False
        return details.cancels

    def done(self) -> bool:
        return self._done

    def cancelled(self) -> bool:
        return isinstance(self.details().error, _CancelledError)

    def result(self) -> object:
        error = self.exception()
        if error is not None:
            raise error
        return self.details().result

    def exception(self) -> BaseException | None:
        if not self._done:
            raise asyncio.InvalidStateError("the task is not done")
        details = self.details()
        if isinstance(details.error, _CancelledError):
            raise details.error
        if details.orphan is not None:
            details.orphan.claim()
        return details.error

    def add_done_callback(self, callback: Any, *, context: Context | None = None) -> None:
        context = copy_context() if context is None else context
        details = self.details()
        if self._done:
            call_soon(self.owner, callback, (self,), context)
        elif details.callbacks is None:
            details.callbacks = [(callback, context)]
        else:
            details.callbacks.append((callback, context))

    def remove_done_callback(self, callback: Any) -> int:
        details = self.details()
        before = details.callbacks or []
        details.callbacks = [entry for entry in before if entry[0] != callback]
        return len(before) - len(details.callbacks)

    def get_loop(self) -> Any:
        return self._driver.loop

    def get_coro(self) -> Any:
        return self._coroutine

    def get_context(self) -> Any:
        details = self.details()
        if details.context is None:
            running: object = asyncio.current_task(self._driver.loop)
            if running is self:
                self._keep_spare_context()
            else:
                details.context = Context()
        return details.context

    def get_name(self) -> str:
        name = self.details().name
        return f"Task-{self._number}" if name is None else str(name)

    def set_name(self, name: object) -> None:
        self.details().name = name

    def _make_cancelled_error(self) -> BaseException:
        error = self.details().error
        return error if isinstance(error, _CancelledError) else self._cancellation()
