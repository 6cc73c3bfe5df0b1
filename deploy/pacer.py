"""Holds a node's clock to the wall clock, and measures how well that goes.

An event never fires early. Agents see the time for which it was due, not the moment at which the process got to it,
so jitter does not add up. Only a message from another node can come late; that and the lag are both measured.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from contextvars import Context
from typing import Any

from gridloom.deploy.loop import LiveLoop
from gridloom.deploy.skew import Skew
from gridloom.protocol.hosting.engine import Engine

_STEPS = 128
_SLICE_S = 0.002
"""How long agents may run before sockets get their turn."""
_TICK_S = 0.001
"""uvloop's timers come in whole milliseconds, and a shorter one would spin."""


class Pacer:
    def __init__(
        self, loop: LiveLoop, engine: Engine, speedup: float, horizon_s: float, after_slice: Callable[[], None]
    ) -> None:
        self.skew = Skew()
        self.reached_s = 0.0
        self._loop = loop
        self._engine = engine
        self._speedup = speedup
        self._horizon_s = horizon_s
        self._after_slice = after_slice
        self._origin = math.inf
        self._busy_since_s = 0.0
        self._alarm: Any = None
        self._awake = False
        self._outside = Context()
        loop.wall_now = self.wall_now
        loop.wake = self.wake

    def start(self, unix_time: float) -> None:
        self._origin = time.perf_counter() + unix_time - time.time()
        self.wake()

    def stop(self) -> None:
        self._origin = math.inf

    def wall_now(self) -> float:
        return (time.perf_counter() - self._origin) * self._speedup

    def receive(self, messages: list[Any]) -> None:
        engine, clock, skew = self._engine, self._engine.clock, self.skew
        for message in messages:
            was_idle = engine.idle
            due = engine.post.accept(message)
            if was_idle:
                self._busy_since_s = due  # An idle clock trails the others, and catching up to here is no lag.
            if due < clock.now:
                skew.late_s += clock.now - due
                skew.max_late_s = max(skew.max_late_s, clock.now - due)
                skew.max_lag_s = max(skew.max_lag_s, skew.max_late_s)
        self.wake()

    def wake(self) -> None:
        if not self._awake:
            self._awake = True
            self._loop.call_soon(self._run, context=self._outside)

    def _run(self) -> None:
        self._awake = False
        if self._alarm is not None:
            self._alarm.cancel()
        if self._origin == math.inf:
            return
        engine = self._engine
        target = min(self.wall_now(), self._horizon_s)
        deadline = time.perf_counter() + _SLICE_S
        while (due := engine.next_time()) <= target and engine.clock.failure is None:
            was_idle = engine.idle
            engine.advance(target, _STEPS)
            if not was_idle:
                self.skew.max_lag_s = max(self.skew.max_lag_s, self.wall_now() - max(due, self._busy_since_s))
            if time.perf_counter() > deadline:
                break
        due = engine.next_time()
        self.reached_s = max(0.0, min(target, due))
        self._after_slice()
        if due <= target:
            self.wake()
        elif target < self._horizon_s and not engine.idle:
            delay = (min(due, self._horizon_s) - self.wall_now()) / self._speedup
            if delay <= 0:
                self.wake()
            else:
                self._alarm = self._loop.call_later(min(max(delay, _TICK_S), 1.0), self._run, context=self._outside)
