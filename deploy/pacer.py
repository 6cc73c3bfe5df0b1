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
from gridloom.protocol.hosting.engine import Engine
from gridloom.protocol.hosting.post import Parcel

_STEPS = 128
_SLICE_S = 0.002
"""How long agents may run before sockets get their turn."""
_TICK_S = 0.001
"""uvloop's timers come in whole milliseconds, and a shorter one would spin."""


class Pacer:
    def __init__(
        self, loop: LiveLoop, engine: Engine, speedup: float, horizon_s: float, after_slice: Callable[[], None]
    ) -> None:
        self.reached_s = 0.0
        self._loop = loop
        self._engine = engine
        self._speedup = speedup
        self._horizon_s = horizon_s
        self._after_slice = after_slice
        self._origin = math.inf
        self._busy_since_s = 0.0
        self._lag_s = 0.0
        self._alarm: Any = None
        self._awake = False
        self._outside = Context()
        loop.wall_now = self.wall_now
        loop.wake = self.wake

    def start(self, origin: float) -> None:
        """`origin` is what `perf_counter` reads at model time 0."""
        self._origin = origin
        self.wake()

    def correct(self, origin: float) -> None:
        """Follows the launcher's clock, from which this machine's drifts."""
        if self._origin < math.inf:
            self.start(origin)

    def excuse(self, until_s: float) -> None:
        """The node's hosts are down until then, so catching up to there is no lag."""
        self._busy_since_s = until_s

    def stop(self) -> None:
        self._origin = math.inf

    def wall_now(self) -> float:
        return (time.perf_counter() - self._origin) * self._speedup

    def receive(self, parcels: list[Parcel]) -> None:
        was_idle = self._engine.idle
        due = self._engine.post.accept(parcels)
        if was_idle and due < math.inf:
            self._busy_since_s = due  # An idle clock trails the others, and catching up to here is no lag.
        self.wake()

    def take_lag(self) -> float:
        """The worst lag since the last call, in model seconds."""
        lag_s, self._lag_s = self._lag_s, 0.0
        return lag_s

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
                self._lag_s = max(self._lag_s, self.wall_now() - max(due, self._busy_since_s))
            if time.perf_counter() > deadline:
                break
        while engine.clock.mid_step() and engine.clock.failure is None:
            engine.advance(engine.clock.now, 1)  # A node that dies then dies where a crash could: between two events.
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
