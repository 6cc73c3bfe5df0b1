"""For figures: the jobs of a run, with the numbers that the scheduler's queue gave them."""

from __future__ import annotations

import msgspec

from gridloom.model.workload import FiniteWorkload
from gridloom.protocol.output import Rows
from gridloom.protocol.scheduling.messages import SubmitJob
from gridloom.protocol.submission import SUBMISSIONS_TABLE, ScenarioWorkload


class KnownJobs:
    """`workload` begins with the scenario's jobs, and grows with the rows of `workload_submissions`."""

    def __init__(self, given: ScenarioWorkload) -> None:
        self.workload: FiniteWorkload = given.copy()
        self._given = given
        self._taken: set[int] = set()

    def on_rows(self, rows: Rows) -> None:
        """A live server that restarts may repeat a row."""
        if rows.table == SUBMISSIONS_TABLE:
            for job, arrival_s, later, text in rows.pick("job", "arrival_s", "later", "submitted"):
                if job == len(self.workload.bags) and later is None:
                    self.workload.extend([msgspec.json.decode(text, type=SubmitJob).bag(arrival_s)])
                elif job == len(self.workload.bags):
                    self._add_later(later)

    def add_remaining(self) -> None:
        """At the end of the run: adds the scenario's later jobs that never reached the scheduler."""
        for later in range(len(self._given.later)):
            if later not in self._taken:
                self._add_later(later)

    def _add_later(self, later: int) -> None:
        self._taken.add(later)
        self.workload.extend(FiniteWorkload(self._given.later[later].bags).bags)
