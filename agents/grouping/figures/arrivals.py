"""How many tasks a run has and when they arrive, which a workload's submissions change while it runs."""

from __future__ import annotations

import math

import msgspec

from gridloom.agents.grouping.setup import Setup
from gridloom.protocol.output import Rows
from gridloom.protocol.scheduling.messages import SubmitJob
from gridloom.protocol.submission import SUBMISSIONS_TABLE, TASKS_TABLE


class Arrivals:
    def __init__(self, setup: Setup) -> None:
        self.never_released = 0
        """The tasks that failed because a task on which they depend did."""
        self._setup = setup
        self._submitted: list[tuple[float, float]] = []

    def on_rows(self, rows: Rows) -> None:
        if rows.table == TASKS_TABLE:
            self.never_released += sum(bool(cause) for cause, _ in rows.pick("cause", "task"))
        elif rows.table == SUBMISSIONS_TABLE:
            for time_s, text in rows.pick("time_s", "submitted"):
                if text:
                    self._submitted.append((time_s, len(msgspec.json.decode(text, type=SubmitJob).tasks)))

    def jobs(self) -> list[tuple[float, float]]:
        """Each job's arrival and its number of tasks, which may be infinite."""
        workload = self._setup.workload
        if workload is None:
            bags = [self._setup.own_tasks]
        else:
            bags = [*workload.bags, *(bag for later in workload.later for bag in later.bags)]
        return [(bag.arrival_s, math.inf if bag.count is None else bag.count) for bag in bags] + self._submitted

    def tasks(self) -> float:
        return sum(count for _, count in self.jobs())
