"""The time series of a RAAP run: each group's prices and load, and how evenly the workers are loaded."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from gridloom.coordinator.settings.keys import SECTION
from gridloom.coordinator.setup import GATEWAY, WORKERS, Sample
from gridloom.protocol.figures.means import RunningMean
from gridloom.protocol.plan import Observer


class MarketObserver(Observer):
    system = SECTION
    agents = (GATEWAY, WORKERS)

    def __init__(self, period_s: float) -> None:
        self.period_s = period_s
        self.fairness = RunningMean()
        """The mean of Jain's index, over the samples in which any task was running."""

    def reduce(self, now: float, snapshots: Sequence[tuple[str, Any]]) -> Any:
        """Each snapshot is the agent's load, or None if it is not working, and its samples."""
        loads = [load for _, (load, _) in snapshots if load is not None]
        samples = [sample for _, (_, own) in snapshots for sample in own]
        return samples, len(loads), math.fsum(loads), math.fsum(load * load for load in loads), now

    def combine(self, parts: Sequence[Any]) -> list[Sample]:
        samples = [(name, labels, value) for part in parts for name, labels, value in part[0]]
        count, total, squares = (math.fsum(part[k] for part in parts) for k in (1, 2, 3))
        if squares:
            samples.append(("fairness", "", total * total / (count * squares)))
            now = parts[0][4]
            # The sample at the end of a run falls between two periods, and would weigh a whole period.
            if math.isclose(now, round(now / self.period_s) * self.period_s):
                self.fairness.add(samples[-1][2])
        return samples
