# Compiled with mypyc.
"""Calls at later times: an agent's timers, and the callbacks of an asyncio loop."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextvars import Context
from typing import Any

from mypy_extensions import mypyc_attr

from gridloom.kernel.tasks.activity import Activity, Incarnation, check_action
from gridloom.protocol.context import Timer


@mypyc_attr(free_list_len=1)
class AgentTimer(Activity, Timer):
    """Calls an action that takes no arguments. If it returns a coroutine, that runs as a task."""

    def __init__(self, owner: Incarnation, action: Callable[[], object]) -> None:
        check_action(action)
        super().__init__(owner)
        self.action = action

    def set(self, time: float) -> None:
        self.schedule(self.owner.true_time(_checked_time(time)))

    def cancel(self) -> None:
        self.deactivate()

    def run(self) -> None:
        self.deactivate()
        self.owner.call(self.action)


class PeriodicTimer(AgentTimer):
    """Fires at its first time plus whole periods. The ticks missed in a pause fire once, when the pause ends."""

    def __init__(self, owner: Incarnation, action: Callable[[], object], period: float) -> None:
        super().__init__(owner, action)
        self._first = 0.0
        self._period = period
        self._tick = 0

    def schedule(self, time: float) -> None:
        self._first = max(time, self.owner.clock.now)
        self._tick = 0
        super().schedule(time)

    def run(self) -> None:
        clock = self.owner.clock
        self._tick = next_tick(self._first, self._period, self._tick, clock.now)
        clock.schedule(self, self._first + self._tick * self._period)
        self.owner.call(self.action)


class Handle(Activity):
    """asyncio's `Handle` and `TimerHandle`."""

    def __init__(self, owner: Incarnation, action: Callable[..., object], arguments: Any, context: Context) -> None:
        super().__init__(owner)
        self._action = action
        self._arguments = arguments
        self._context = context
        self._cancelled = False

    def cancel(self) -> None:
        self._cancelled = True
        self.deactivate()

    def cancelled(self) -> bool:
        return self._cancelled

    def when(self) -> float:
        return self.time

    def run(self) -> None:
        self.deactivate()
        self._context.run(self._action, *self._arguments)


def next_tick(first: float, period: float, tick: int, now: float) -> int:
    """The number of the next tick after `tick`, skipping those that are already due."""
    tick += 1
    if first + tick * period <= now:
        tick = max(tick, math.floor((now - first) / period))
        if first + tick * period <= now:
            tick += 1
    return tick


def call_soon(owner: Incarnation, action: Callable[..., object], arguments: Any, context: Context) -> Handle:
    handle = Handle(owner, action, arguments, context)
    handle.activate()
    owner.clock.soon(handle)
    return handle


def call_at(owner: Incarnation, time: float, action: Callable[..., object], arguments: Any, context: Context) -> Handle:
    handle = Handle(owner, action, arguments, context)
    handle.schedule(_checked_time(time))
    return handle


def later(now: float, delay: float) -> float:
    """Any delay above 0 moves the clock, or code that sleeps for what rounding has left of a wait would never end."""
    time = now + delay
    return math.nextafter(now, math.inf) if time == now and delay > 0 else time


def _checked_time(time: float) -> float:
    if math.isnan(time):
        raise ValueError("the time of a timer is not a number")
    return float(time)
