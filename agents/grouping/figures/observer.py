"""The time series of a group-scheduling run."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

from gridloom.agents.grouping.setup import SECTION, VOLUNTEERS
from gridloom.protocol.plan import Observer

SAMPLE_BEATS = 20
"""The run's own sampling period follows `duration`, which may be a limit far beyond the run's end."""


class ClassObserver(Observer):
    """Counts the volunteers of each class that are available, and those that are busy."""

    system = SECTION
    agents = (VOLUNTEERS,)

    def __init__(self, beat_s: float) -> None:
        self.period_s = SAMPLE_BEATS * beat_s

    def reduce(self, now: float, snapshots: Sequence[tuple[str, Any]]) -> list[tuple[int, int]]:
        counts = Counter(snapshot for _, snapshot in snapshots)
        return [(counts[class_, False] + counts[class_, True], counts[class_, True]) for class_ in "ABCD"]

    def combine(self, parts: Sequence[Any]) -> list[tuple[str, str, float]]:
        return [
            (name, f"class={class_}", sum(part[k][column] for part in parts))
            for k, class_ in enumerate("ABCD")
            for column, name in enumerate(("present", "busy"))
        ]
