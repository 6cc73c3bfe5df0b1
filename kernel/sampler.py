"""When a node samples its records and agents, and what its observers see."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from gridloom.kernel.events.clock import Clock
from gridloom.kernel.hosts.placement import AgentTable
from gridloom.protocol.figures.prometheus import next_chart_time
from gridloom.protocol.plan import Plan


class Sampler:
    """Its samplers are numbered: first the plan's observers, then that of the records, and perhaps the charts'."""

    def __init__(self, plan: Plan, clock: Clock, agents: AgentTable, charted: bool) -> None:
        self._observers = plan.observers
        self._clock = clock
        self._agents = agents
        periods = [*(observer.period_s or plan.sample_s for observer in plan.observers), plan.sample_s]
        self._times = [_sample_times(period, plan.horizon_s) for period in periods]
        if charted:
            self._times.append(_chart_times(plan))
        self._due = [next(times) for times in self._times]
        self._observed_s = [-1.0] * len(plan.observers)

    def next_time(self) -> float:
        return min(self._due)

    def take_due(self, time: float, finished: Mapping[str, float]) -> Iterator[int]:
        """The samplers that are due at this time. An observer whose system has finished is then due no more."""
        for k, due in enumerate(self._due):
            if due == time:
                over = k < len(self._observers) and finished.get(self._observers[k].system, math.inf) <= time
                self._due[k] = math.inf if over else next(self._times[k])
                yield k

    def skip_until(self, time: float) -> None:
        for k, times in enumerate(self._times):
            while self._due[k] <= time:
                self._due[k] = next(times)

    def behind(self, time: float) -> list[int]:
        """The observers that have not sampled this time."""
        return [k for k, observed_s in enumerate(self._observed_s) if observed_s < time]

    def observe(self, k: int, time: float) -> Any:
        self._observed_s[k] = time
        return self._observers[k].reduce(time, self._snapshots(self._observers[k].agents))

    def _snapshots(self, names: Sequence[str]) -> list[tuple[str, Any]]:
        snapshots = []
        for name in names:
            for slot in self._agents.slots(name):
                if slot.context is not None:
                    self._clock.current = slot.context
                    snapshots.append((slot.address, slot.context.agent.snapshot()))
        self._clock.current = None
        return snapshots


def _sample_times(period: float | None, horizon: float) -> Iterator[float]:
    """The end of the run is sampled anyway, so a time within rounding of it is left out."""
    time = 0.0
    for k in itertools.count(1):
        yield time if time < horizon * (1 - 1e-12) else math.inf
        time = time + max(1.0, time // 20) if period is None else k * period


def _chart_times(plan: Plan) -> Iterator[float]:
    time = 0.0
    while True:
        time = next_chart_time(time, plan.duration_s, plan.endless)
        yield time if time < plan.horizon_s * (1 - 1e-12) else math.inf
