"""The time series of a group-scheduling run: the volunteers of each class that are there, and those that are busy."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

from gridloom.agents.grouping.setup import SECTION, VOLUNTEERS
from gridloom.protocol.plan import Observer

SAMPLE_BEATS = 20
"""The run's own period follows its duration, which may be a limit far beyond its end."""


class Classes(Observer):
    system = SECTION
    agents = (VOLUNTEERS,)

    def __init__(self, beat_s: float) -> None:
        self.period_s = SAMPLE_BEATS * beat_s

    def reduce(self, now: float, snapshots: Sequence[tuple[str, Any]]) -> list[tuple[int, int]]:
        counts = Counter(snapshot for _, snapshot in snapshots)
        return [(counts[grade, False] + counts[grade, True], counts[grade, True]) for grade in "ABCD"]

    def combine(self, parts: Sequence[Any]) -> list[tuple[str, str, float]]:
        return [
            (name, f"class={grade}", sum(part[k][column] for part in parts))
            for k, grade in enumerate("ABCD")
            for column, name in enumerate(("present", "busy"))
        ]
