"""Plays a plan on the virtual clock, as fast as it can."""

from __future__ import annotations

import math

from gridloom.model.units import format_time
from gridloom.protocol.hosting.clock import Clock
from gridloom.protocol.hosting.engine import Engine, Machinery
from gridloom.protocol.hosting.memory import patient_collector
from gridloom.protocol.plan import Options, Plan
from gridloom.protocol.results import Ending, Watcher
from gridloom.simclock.cpu import Cpu
from gridloom.simclock.links import LinkSharing
from gridloom.simclock.loop import VirtualLoop

_STEPS_BETWEEN_LOOKS = 1024


def play(plan: Plan, options: Options, watcher: Watcher) -> Ending:
    clock = Clock()
    loop = VirtualLoop(clock)
    interrupted = False
    with patient_collector(), loop.running():
        engine = Engine(plan, options, Machinery(clock, loop.driver, LinkSharing(clock), Cpu, watcher.take))
        try:
            while not engine.advance(plan.horizon_s, _STEPS_BETWEEN_LOOKS) and clock.failure is None:
                if plan.duration_s is None and not engine.idle and clock.next_time() == math.inf:
                    engine.fail_as_stuck()
                elif not watcher.carry_on(clock.now):
                    interrupted = True
                    break
        except KeyboardInterrupt:
            interrupted = True
        reached_horizon = not (interrupted or engine.idle or clock.failure is not None)
        report = engine.finish(plan.horizon_s if reached_horizon else clock.now)
    if reached_horizon and plan.duration_s is None:
        report.warnings.append(f"the agents had not finished after {format_time(plan.horizon_s)}: set a duration.")
    return Ending([report], interrupted)
