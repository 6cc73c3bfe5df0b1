"""Moves a node's clock: never ahead of the wall clock, nor past a time at which another node's message could be due.

Agents see the time for which an event was due, not the moment at which the process got to it, so jitter does not add
up. A node that cannot keep up delays the wall clock's origin. A run that is tied to real time has no synchroniser: its
nodes follow the wall clock alone, and their lag is measured.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from contextvars import Context
from typing import Any

from gridloom.deploy.node.loop import LiveLoop, perf_counter
from gridloom.deploy.node.sync import NEVER, Moment, Synchroniser
from gridloom.kernel.engine import Engine
from gridloom.kernel.events.clock import MAX_RANK

_STEPS = 128
_SLICE_S = 0.002
"""How long agents may run before sockets get their turn."""
_TICK_S = 0.001
"""uvloop's timers come in whole milliseconds, and a shorter one would spin."""
_CATCH_UP_S = 0.05
"""A lag of up to so many wall seconds is made up for. The rest of a longer one delays the run."""


class Pacer:
    def __init__(
        self,
        loop: LiveLoop,
        engine: Engine,
        speedup: float,
        horizon_s: float,
        after_slice: Callable[[], None],
        sync: Synchroniser | None = None,
    ) -> None:
        self.reached_s = 0.0
        self.delay_s = 0.0
        """The wall seconds that the run has lost so far to nodes that could not keep up."""
        self._loop = loop
        self._engine = engine
        self._speedup = speedup
        self._horizon_s = horizon_s
        self._after_slice = after_slice
        self._sync = sync
        self._origin = math.inf
        self._limit_s = math.inf
        """While the clock is held, the last time at which an event may fire."""
        self._safe_s = math.inf if sync is None else 0.0
        """No message from another node can be due before this time."""
        self._earliest_s = 0.0
        """No agent of this node runs before this time, whatever is in its queue."""
        self._busy_since_s = 0.0
        self._lag_s = 0.0
        self._timer: Any = None
        self._scheduled = False
        self._node_context = Context()
        loop.wall_now = lambda: min(self.wall_now(), self._safe_s)
        loop.wake = self.wake

    @property
    def running(self) -> bool:
        return self._origin < math.inf

    def start(self, origin: float, delay_s: float = 0.0) -> None:
        """`origin` is what `perf_counter` reads at model time 0, in a run without delay."""
        self._origin, self.delay_s = origin, max(self.delay_s, delay_s)
        self.wake()

    def correct(self, origin: float, delay_s: float) -> None:
        """Follows the launcher's clock, from which this machine's drifts, and the delay of the slowest node."""
        if self.running:
            self.start(origin, delay_s)

    def steer(self, origin: float, speedup: float, hold_s: float) -> None:
        self._speedup, self._limit_s = speedup, math.nextafter(hold_s, 0)
        self.correct(origin, self.delay_s)

    def end_at(self, horizon_s: float) -> None:
        self._horizon_s = horizon_s

    def skip_until(self, until_s: float) -> None:
        """The node's hosts are down until then, so catching up to there does not count as lag."""
        self._busy_since_s = self._earliest_s = until_s

    def stop(self) -> None:
        self._origin = math.inf

    def wall_now(self) -> float:
        return min((perf_counter() - self._origin - self.delay_s) * self._speedup, self._limit_s)

    def next_event(self) -> Moment:
        """The earliest moment at which this node could send a message, unless one reaches it."""
        clock = self._engine.clock
        return max((self._earliest_s, 0), (clock.next_time(), clock.next_rank()))

    def woken_at(self, due_s: float) -> None:
        """A message or a revision has come. The node's clock may trail the others, and catching up is no lag."""
        self._busy_since_s = max(self._earliest_s, due_s)

    def take_lag(self) -> float:
        """The worst lag since the last call, in model seconds."""
        lag_s, self._lag_s = self._lag_s, 0.0
        return lag_s

    def wake(self) -> None:
        if not self._scheduled:
            self._scheduled = True
            self._loop.call_soon(self._run, context=self._node_context)

    def _run(self) -> None:
        self._scheduled = False
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None
        if not self.running:
            return
        engine, clock = self._engine, self._engine.clock
        was_idle = engine.idle
        if not was_idle:
            self._note_lag(engine.next_time())
        target = min(self.wall_now(), self._horizon_s)
        deadline = perf_counter() + _SLICE_S
        others, others_busy = (NEVER, False) if self._sync is None else self._sync.others()
        fired = moved = self._step(target, others, others_busy)
        while moved and perf_counter() < deadline:
            moved = self._step(target, others, others_busy)
        while clock.mid_step() and clock.failure is None:
            engine.advance(clock.now, 1)  # A node that dies then dies where a crash could: between two events.
        if fired and not was_idle:
            self._note_lag(clock.now)
        self.reached_s = max(self.reached_s, min(target, engine.next_time(), self._safe_s))
        self._after_slice()
        if moved:
            self.wake()
        elif target < min(self._horizon_s, self._limit_s) and (others_busy or not engine.idle):
            due = min(engine.next_time(), clock.next_time(), self._horizon_s, self._limit_s)
            if due > target:  # Otherwise it waits for another node, whose null message wakes it.
                self._sleep_until(due)

    def _step(self, target: float, others: Moment, others_busy: bool) -> bool:
        """Fires some events, and returns whether any could fire."""
        engine, clock = self._engine, self._engine.clock
        lookahead_s = math.inf if self._sync is None else self._sync.lookahead_s
        others_s, others_rank = min(others, engine.router.forwarder.first_due)
        safe_s = self._safe_s = others_s + lookahead_s
        if others_busy and engine.idle and clock.next_time() <= min(target, others_s):
            # Another node keeps the run going beyond this event, so it must fire although nothing is pending here.
            clock.idle_until = max(clock.idle_until, math.nextafter(clock.next_time(), math.inf))
        due = engine.next_time()
        if due > min(target, safe_s) or clock.failure is not None:
            return False
        answered_s = min(safe_s, due + 2 * lookahead_s)  # What it sends now can be answered by then.
        if due < answered_s:
            engine.advance(min(target, math.nextafter(answered_s, 0)), _STEPS)
            return True
        rank = clock.next_rank() if clock.next_time() == due else MAX_RANK  # Otherwise it is a sample.
        if due == safe_s and rank > (others_rank if safe_s == others_s else 0):
            return False
        engine.advance(due, 1)
        return True

    def _note_lag(self, due_s: float) -> None:
        if due_s > self._horizon_s:
            return
        lag_s = self.wall_now() - max(due_s, self._busy_since_s)
        if self._sync is not None and lag_s > _CATCH_UP_S * self._speedup:
            self.delay_s += lag_s / self._speedup - _CATCH_UP_S
            lag_s = _CATCH_UP_S * self._speedup
        self._lag_s = max(self._lag_s, lag_s)

    def _sleep_until(self, due_s: float) -> None:
        delay = (due_s - self.wall_now()) / self._speedup
        if delay <= 0:
            self.wake()
        else:
            self._timer = self._loop.call_later(min(max(delay, _TICK_S), 1.0), self._run, context=self._node_context)
