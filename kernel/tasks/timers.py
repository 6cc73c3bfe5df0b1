"""Calls at later times: an agent's `at` and `every`, and the callbacks of an asyncio loop."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextvars import Context
from typing import Any

from gridloom.kernel.tasks.activity import Activity, Owner
from gridloom.kernel.tasks.awaitables import Wait, needs_a_task


class Timer(Activity):
    """A pending call. It also serves as asyncio's `Handle` and `TimerHandle`.

    Without a context, `arguments` may be None.
    """

    def __init__(self, owner: Owner, action: Callable[..., object], arguments: Any, context: Context | None) -> None:
        super().__init__(owner)
        self._action = action
        self._arguments = arguments
        self._context = context
        self._cancelled = False
        self.hold()

    def cancel(self) -> None:
        self._cancelled = True
        self.release()

    def cancelled(self) -> bool:
        return self._cancelled

    def when(self) -> float:
        return self.time

    def act(self) -> None:
        self.release()
        self.call()

    def call(self) -> None:
        if self._context is None:
            result = self._action() if self._arguments is None else self._action(*self._arguments)
            if result is not None and needs_a_task(result):
                self.owner.driver.spawn(self.owner, result, None)
        else:
            self._context.run(self._action, *self._arguments)


class Sequel(Timer):
    """A call that follows a wait, unless that is cancelled. It costs far less than a task that awaits it."""

    def __init__(self, wait: Wait, action: Callable[[], object]) -> None:
        super().__init__(wait.owner, action, None, None)
        self._wait = wait
        wait.attach(self)

    def call(self) -> None:
        if not self._wait.cancelled:
            super().call()


class Ticker(Timer):
    """Repeats on a grid counted from its first time. The ticks missed in a pause fire once, on return."""

    def __init__(self, owner: Owner, action: Callable[..., object], first: float, period: float) -> None:
        super().__init__(owner, action, None, None)
        self._first = first
        self._period = period
        self._tick = 0

    def act(self) -> None:
        clock = self.owner.clock
        self._tick = next_tick(self._first, self._period, self._tick, clock.now)
        clock.schedule(self, self._first + self._tick * self._period)
        self.call()


class Step(Activity):
    """Something that the compiled part of an agent does later. It costs half of a timer that calls a method."""

    def soon(self) -> None:
        self.hold()
        self.owner.clock.soon(self)

    def after(self, wait: Wait) -> None:
        """Whether the wait ends or is cancelled."""
        wait.open()
        self.hold()
        wait.attach(self)

    def at(self, time: float) -> None:
        """By the host's clock. If it was waiting for another time, it moves."""
        if not self.held:
            self.hold()
        _set(self, self.owner.true_time(time))

    def act(self) -> None:
        self.release()
        self.take()

    def take(self) -> None:
        raise NotImplementedError


def next_tick(first: float, period: float, tick: int, now: float) -> int:
    """The number of the tick to wait for after `tick`, passing over those that are already due."""
    tick += 1
    if first + tick * period <= now:
        tick = max(tick, math.floor((now - first) / period))
        if first + tick * period <= now:
            tick += 1
    return tick


def call_soon(owner: Owner, action: Callable[..., object], arguments: Any, context: Context | None) -> Timer:
    timer = Timer(owner, action, arguments, context)
    owner.clock.soon(timer)
    return timer


def call_at(owner: Owner, time: float, action: Callable[..., object], arguments: Any, context: Context | None) -> Timer:
    timer = Timer(owner, action, arguments, context)
    _set(timer, time)
    return timer


def _set(activity: Activity, time: float) -> None:
    if math.isnan(time):
        activity.release()
        raise ValueError("the time of a timer is not a number")
    if activity.held:
        activity.owner.clock.schedule(activity, time)
