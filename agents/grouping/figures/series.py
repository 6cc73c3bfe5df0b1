"""The time series of a group-scheduling run, and its Prometheus series and dashboard charts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

from gridloom.agents.grouping.setup import SECTION, VOLUNTEERS
from gridloom.protocol.figures.prometheus import Chart, Metrics, Series, level, per_time
from gridloom.protocol.plan import Observer

METRICS = Metrics(
    "Group scheduling",
    series=(
        Series("tasks_accepted_total", "Tasks whose result the server has accepted.", "accepted"),
        Series("migrations_total", "Copies that another volunteer has continued.", "migrations"),
        Series("volunteers", "Volunteers that are available for work.", "present", labels=("class",)),
        Series("busy_volunteers", "Available volunteers that have a copy.", "busy", labels=("class",)),
    ),
    charts=(
        Chart("Tasks accepted a model hour", per_time("grouping_tasks_accepted_total", seconds=3600)),
        Chart("Migrations a model hour", per_time("grouping_migrations_total", seconds=3600)),
        Chart("Volunteers by class", level("grouping_volunteers", "class")),
        Chart("Busy volunteers by class", level("grouping_busy_volunteers", "class")),
    ),
)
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
