"""The default observer: statistics of the numbers that agents' `snapshot()` returns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

from gridloom.model.errors import InputError
from gridloom.protocol.plan import Observer


class Snapshots(Observer):
    """The count, sum, mean, minimum and maximum, over the agents of a name, of each number in their snapshots."""

    def __init__(self, system: str, name: str, period_s: float | None = None) -> None:
        self.system = system
        self.agents = (name,)
        self.period_s = period_s

    def reduce(self, now: float, snapshots: Sequence[tuple[str, Any]]) -> dict[str, list[float]]:
        values: dict[str, list[float]] = {}
        for address, snapshot in snapshots:
            figures = snapshot if isinstance(snapshot, Mapping) else {} if snapshot is None else {"value": snapshot}
            for key, value in figures.items():
                if not isinstance(value, Real) and getattr(value, "ndim", 1) != 0:
                    raise InputError(
                        f"snapshot() of {address} gave {value!r:.60} for '{key}'", "Return a number or a dict of them."
                    )
                values.setdefault(str(key), []).append(float(value))
        return {key: [len(numbers), sum(numbers), min(numbers), max(numbers)] for key, numbers in values.items()}

    def combine(self, parts: Sequence[dict[str, list[float]]]) -> list[tuple[str, str, float]]:
        figures = []
        for key in dict.fromkeys(key for part in parts for key in part):
            statistics = pooled([part[key] for part in parts if key in part])
            figures += [(f"{key}.{name}", f"agents={self.agents[0]}", value) for name, value in statistics.items()]
        return figures


def pooled(parts: Sequence[Sequence[float]]) -> dict[str, float]:
    """The statistics of a whole, from the (count, sum, minimum, maximum) of each part."""
    counts, sums, lows, highs = zip(*parts, strict=True)
    count, total = sum(counts), sum(sums)
    return {"count": count, "sum": total, "mean": total / count, "min": min(lows), "max": max(highs)}
