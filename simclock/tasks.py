# Compiled with mypyc.
"""Tasks on the virtual clock: a trampoline runs their coroutines from the clock's events, behind asyncio.Task's API.

A `Waitable` is yielded to the task as it is and needs no Future. Anything else must be an asyncio Future.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Generator, Iterator
from contextvars import Context, copy_context
from typing import Any, Final, cast

from mypy_extensions import i64, mypyc_attr

from gridloom.kernel.events import primitives
from gridloom.kernel.tasks.activity import Incarnation, TaskActivity, TaskRunner, Waitable
from gridloom.kernel.tasks.awaitables import as_coroutine
from gridloom.kernel.tasks.failures import UnretrievedException, close_coroutine, uncaught_cancellation
from gridloom.kernel.tasks.timers import call_soon

_CancelledError: Final = asyncio.CancelledError


class Trampoline(TaskRunner):
    def __init__(self, loop: Any) -> None:
        super().__init__()
        self.loop = loop
        self.count: i64 = 0
        """Numbers the tasks and futures."""
        self.stepper = primitives.new_stepper(loop)
        self.offered: Waitable | None = None
        """What the running coroutine is about to yield, so that its task needs no type check."""
        self.bare_context = Context()
        self.spare_context: Any = Context()
        """Tasks without context variables all run in this one. The first to set one keeps it."""

    def spawn(self, owner: Incarnation, awaitable: Any, then: Callable[[object], None] | None) -> None:
        task = Task(self, owner, awaitable, None, None)
        task.root = True
        if then is not None:
            task.state().then = then

    def suspend(self, waitable: Waitable) -> Iterator[Any]:
        self.offered = waitable
        return primitives.offer(self.stepper, waitable)


class _TaskState:
    """The parts of a task that are created on first use. A task that only awaits `Waitable`s needs none."""

    def __init__(self) -> None:
        self.context: Any = None
        self.then: Callable[[object], None] | None = None
        self.name: object = None
        self.future: Any = None
        self.result: object = None
        self.error: BaseException | None = None
        self.unretrieved: UnretrievedException | None = None
        self.callbacks: list[tuple[Any, Context]] | None = None
        self.cancels = 0
        self.cancel_message: object = None


@mypyc_attr(weakrefs=True)
class Task(TaskActivity):
    """Stands in for `asyncio.Task`."""

    # On the class, since that is where `asyncio.isfuture` looks.
    _asyncio_future_blocking: bool = False

    def __init__(
        self, runner: Trampoline, owner: Incarnation, awaitable: Any, name: object, context: Context | None
    ) -> None:
        coroutine = as_coroutine(awaitable)
        super().__init__(owner)
        runner.count += 1
        self.root = False
        """Nothing awaits it, so its exception stops the run."""
        self._started = False
        self._done = False
        self._must_cancel = False
        self._log_destroy_pending = False  # asyncio's own functions set this.
        self._number = runner.count
        self._coroutine = coroutine
        self._waitable: Waitable | None = awaitable if isinstance(awaitable, Waitable) else None
        self._optional_state: _TaskState | None = None
        own_context = (copy_context() or None) if context is None else context
        if own_context is not None:
            self.state().context = own_context
        if name is not None:
            self.set_name(name)
        self.begin_task()
        if self.active:
            owner.clock.soon(self)
        else:
            close_coroutine(coroutine)

    @property
    def _runner(self) -> Trampoline:
        return cast(Trampoline, self.owner.runner)

    def state(self) -> _TaskState:
        if self._optional_state is None:
            self._optional_state = _TaskState()
        return self._optional_state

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

    def run(self) -> None:
        runner = self._runner
        value: object = None
        error: BaseException | None = None
        waitable = self._waitable
        if waitable is not None and self._started:
            value = waitable.value()
            error = waitable.failure()
        waitable = self._waitable = None
        self._started = True
        if self._must_cancel:
            self._must_cancel = False
            error = self._cancellation()
        state = self._optional_state
        context = runner.spare_context if state is None or state.context is None else state.context
        primitives.enter_task(runner.stepper, self)
        try:
            if error is None:
                yielded = primitives.resume(runner.stepper, context, self._coroutine, value)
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
        waitable = runner.offered
        if waitable is not None and yielded is waitable:
            runner.offered = None
            self._waitable = waitable
            waitable.attach(self)
            if self._must_cancel:
                waitable.cancel()
        elif yielded is runner.stepper:
            self._return(primitives.take_result(runner.stepper))
        elif yielded is None:
            self.owner.clock.soon(self)
        else:
            self._await_future(yielded)

    def kill(self) -> None:
        self.end_task()
        self._done = True
        self.state().error = _CancelledError()
        primitives.enter_task(self._runner.stepper, self)
        close_coroutine(self._coroutine)
        primitives.leave_task(self._runner.stepper, self)

    def _leave(self) -> None:
        primitives.leave_task(self._runner.stepper, self)
        if len(self._runner.spare_context) > 0:
            self._keep_spare_context()

    def _keep_spare_context(self) -> None:
        self.state().context = self._runner.spare_context
        self._runner.spare_context = Context()

    def _await_future(self, future: Any) -> None:
        if not getattr(future, "_asyncio_future_blocking", False) or future.get_loop() is not self._runner.loop:
            raise RuntimeError(f"it awaited {future!r}, which does not belong to this run's event loop")
        if future is self:
            raise RuntimeError("a task awaited itself")
        future._asyncio_future_blocking = False
        future.add_done_callback(self._wake, context=self._runner.bare_context)
        self.state().future = future
        if self._must_cancel and future.cancel(self._cancel_message):
            self._must_cancel = False

    def _wake(self, future: object) -> None:
        self.state().future = None
        self.run()

    def _return(self, result: object) -> None:
        self._end(result, self._cancellation() if self._must_cancel else None)

    def _end(self, result: object, error: BaseException | None) -> None:
        self.end_task()
        self._done = True
        state = self.state()
        state.result = result
        state.error = error
        if self.root:
            if isinstance(error, _CancelledError):
                if not state.cancels:
                    raise uncaught_cancellation(error)
            elif error is not None:
                raise error
            elif state.then is not None:
                state.then(result)
        elif error is not None and not isinstance(error, _CancelledError):
            state.unretrieved = UnretrievedException(self.owner, error)
        if state.callbacks is not None:
            for callback, context in state.callbacks:
                call_soon(self.owner, callback, (self,), context)
            state.callbacks = None

    def _cancellation(self) -> BaseException:
        return _CancelledError() if self._cancel_message is None else _CancelledError(self._cancel_message)

    # The rest is the interface of asyncio.Task.

    @property
    def _cancel_message(self) -> object:
        return self.state().cancel_message

    @property
    def _fut_waiter(self) -> object:
        """anyio reads this before it cancels a task."""
        return self.state().future

    def cancel(self, msg: object = None) -> bool:
        state = self.state()
        if state.unretrieved is not None and isinstance(state.error, TimeoutError):
            state.unretrieved.mark_retrieved()
        if self._done:
            return False
        state.cancels += 1
        if state.future is not None and state.future.cancel(msg):
            return True
        self._must_cancel = True
        state.cancel_message = msg
        if self._waitable is not None:
            self._waitable.cancel()
        return True

    def cancelling(self) -> int:
        return self.state().cancels

    def uncancel(self) -> int:
        state = self.state()
        if state.cancels > 0:
            state.cancels -= 1
            if state.cancels == 0:
                self._must_cancel = False
        return state.cancels

    def done(self) -> bool:
        return self._done

    def cancelled(self) -> bool:
        return isinstance(self.state().error, _CancelledError)

    def result(self) -> object:
        error = self.exception()
        if error is not None:
            raise error
        return self.state().result

    def exception(self) -> BaseException | None:
        if not self._done:
            raise asyncio.InvalidStateError("the task is not done")
        state = self.state()
        if isinstance(state.error, _CancelledError):
            raise state.error
        if state.unretrieved is not None:
            state.unretrieved.mark_retrieved()
        return state.error

    def add_done_callback(self, callback: Any, *, context: Context | None = None) -> None:
        context = copy_context() if context is None else context
        state = self.state()
        if self._done:
            call_soon(self.owner, callback, (self,), context)
        elif state.callbacks is None:
            state.callbacks = [(callback, context)]
        else:
            state.callbacks.append((callback, context))

    def remove_done_callback(self, callback: Any) -> int:
        state = self.state()
        before = state.callbacks or []
        state.callbacks = [entry for entry in before if entry[0] != callback]
        return len(before) - len(state.callbacks)

    def get_loop(self) -> Any:
        return self._runner.loop

    def get_coro(self) -> Any:
        return self._coroutine

    def get_context(self) -> Any:
        state = self.state()
        if state.context is None:
            running: object = asyncio.current_task(self._runner.loop)
            if running is self:
                self._keep_spare_context()
            else:
                state.context = Context()
        return state.context

    def get_name(self) -> str:
        name = self.state().name
        return f"Task-{self._number}" if name is None else str(name)

    def set_name(self, name: object) -> None:
        self.state().name = name

    def _make_cancelled_error(self) -> BaseException:
        error = self.state().error
        return error if isinstance(error, _CancelledError) else self._cancellation()
