"""How many tasks a run has and when they arrive, which submissions to a workload change while it runs."""

from __future__ import annotations

import math

from gridloom.agents.grouping.setup import Setup
from gridloom.protocol.output import Rows
from gridloom.protocol.scheduling.known_jobs import KnownJobs
from gridloom.protocol.submission import TASKS_TABLE


class Arrivals:
    def __init__(self, setup: Setup) -> None:
        self.never_released: set[tuple[int, int]] = set()
        """The job and index of each task that failed because one on which it depends did."""
        self._own_tasks = setup.settings.tasks or math.inf
        self._known = None if setup.workload is None else KnownJobs(setup.workload)

    @property
    def tasks(self) -> float:
        return self._own_tasks if self._known is None else self._known.workload.tasks

    def times_s(self) -> list[float]:
        return [0.0] if self._known is None else [bag.arrival_s for bag in self._known.workload.bags]

    def on_rows(self, rows: Rows) -> None:
        if rows.table == TASKS_TABLE:
            self.never_released.update((job, task) for job, task, cause in rows.pick("job", "task", "cause") if cause)
        elif self._known is not None:
            self._known.on_rows(rows)

    def close(self) -> None:
        """Adds the jobs that had not come by the end of the run."""
        if self._known is not None:
            self._known.add_remaining()
