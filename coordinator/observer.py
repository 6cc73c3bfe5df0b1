"""The time series of a RAAP run: each group's prices and load, and how evenly the workers are loaded."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from gridloom.coordinator.setup import GATEWAY, SECTION, WORKERS
from gridloom.protocol.figures.means import RunningMean
from gridloom.protocol.plan import Observer


class Market(Observer):
    system = SECTION
    agents = (GATEWAY, WORKERS)

    def __init__(self, period_s: float) -> None:
        self.period_s = period_s
        self.fairness = RunningMean()
        """Of Jain's index, over the samples in which any task was running."""

    def reduce(self, now: float, snapshots: Sequence[tuple[str, Any]]) -> Any:
        figures: list[tuple[str, str, float]] = []
        loads = []
        for _, snapshot in snapshots:
            if isinstance(snapshot, dict):
                figures += [(name, "", value) for name, value in snapshot.items()]
                continue
            load, group = snapshot
            if load is not None:
                loads.append(load)
            if group is not None:
                figures += [(name, f"group={group[0]}", float(value)) for name, value in group[1].items()]
        return figures, len(loads), math.fsum(loads), math.fsum(load * load for load in loads), now

    def combine(self, parts: Sequence[Any]) -> list[tuple[str, str, float]]:
        figures = [(name, labels, value) for part in parts for name, labels, value in part[0]]
        count, total, squares = (math.fsum(part[k] for part in parts) for k in (1, 2, 3))
        if squares:
            figures.append(("fairness", "", total * total / (count * squares)))
            now = parts[0][4]
            # The sample at the end of a run is off the grid, and would weigh a whole period.
            if math.isclose(now, round(now / self.period_s) * self.period_s):
                self.fairness.add(figures[-1][2])
        return figures
