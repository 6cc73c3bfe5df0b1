"""Runs a plan on the virtual clock, as fast as it can."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from gridloom.kernel.engine import Backend, Engine
from gridloom.kernel.events.clock import Clock
from gridloom.kernel.hosts.store import StoreBackend
from gridloom.kernel.memory import huge_pages, infrequent_gc
from gridloom.protocol.output import Failure, Output, RunEnd, RunListener
from gridloom.protocol.plan import Options, Plan
from gridloom.simclock.cpu.processor import Cpu
from gridloom.simclock.links.sharing import LinkSharing
from gridloom.simclock.loop import VirtualLoop

STEPS_BETWEEN_CHECKS = 1024
_PROGRESS_WALL_S = 1.0


def run_virtual(plan: Plan, options: Options, listener: RunListener) -> RunEnd:
    run = VirtualRun(plan, charted=True)
    with run.running():
        run.start(options, listener.take)
        return run.finish(interrupted=not run.advance(plan.horizon_s, listener.should_continue))


class VirtualRun:
    """A run that can be left and taken up again. Call its other methods within `running`."""

    engine: Engine

    def __init__(self, plan: Plan, charted: bool = False) -> None:
        self.plan = plan
        self._charted = charted
        self.clock = Clock(plan.seed if plan.shuffle else None)
        self._loop = VirtualLoop(self.clock)
        self._next_check_s = 0.0 if plan.duration_s is None else plan.horizon_s

    @contextmanager
    def running(self) -> Iterator[None]:
        with infrequent_gc(len(self.plan.hosts)), huge_pages(), self._loop.running():
            yield

    def start(self, options: Options, emit: Callable[[Output], None], stores: StoreBackend | None = None) -> None:
        """Builds the engine. No agent runs yet."""
        clock = self.clock
        self._emit = emit
        backend = Backend(
            clock, self._loop.runner, LinkSharing(clock), Cpu, emit, stores, runs_checks=True, charted=self._charted
        )
        self.engine = Engine(self.plan, options, backend)

    def advance(self, until_s: float, should_continue: Callable[[float], bool], last_sample: bool = True) -> bool:
        """Goes on to that time, a failure or the agents' end. False if it was interrupted before."""
        engine, clock, reported = self.engine, self.clock, time.monotonic()
        try:
            while not engine.advance(until_s, STEPS_BETWEEN_CHECKS, last_sample) and clock.failure is None:
                self.fail_if_stuck()
                if time.monotonic() - reported > _PROGRESS_WALL_S:
                    self._emit(engine.progress_without_rows(clock.now))
                    reported = time.monotonic()
                if not should_continue(clock.now):
                    return False
        except KeyboardInterrupt:
            return False
        return True

    def fail_if_stuck(self) -> None:
        if self._next_check_s <= self.clock.now < self.plan.horizon_s:
            self._next_check_s = 2 * self.clock.now + 1  # A check may cost a pass over all agents.
            if self.engine.is_stuck():
                self.engine.fail_as_stuck()

    def finish(self, interrupted: bool) -> RunEnd:
        plan, clock = self.plan, self.clock
        reached_horizon = not (interrupted or self.engine.idle or clock.failure is not None)
        if reached_horizon and plan.duration_s is None:
            clock.fail(Failure("the agents have not finished in the longest run allowed. Set a duration.", clock.now))
        report = self.engine.finish(plan.horizon_s if reached_horizon else clock.now, not interrupted)
        return RunEnd([report], interrupted, warnings=self._loop.warnings)
