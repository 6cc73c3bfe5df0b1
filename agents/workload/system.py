"""The workload as a system. It places no agents: it hands its bags to a scheduler, and watches what becomes of them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from gridloom.agents.workload.figures import METRICS, SECTION, Figures
from gridloom.agents.workload.settings import WorkloadSettings, make_posting, read_bags
from gridloom.model.errors import InputError, located
from gridloom.model.settings import read_table
from gridloom.model.units import REFERENCE_SPEED, format_time
from gridloom.protocol.charts import Chart, Exhibit, Series, level
from gridloom.protocol.plan import Placement
from gridloom.protocol.posting import TASKS_TABLE
from gridloom.protocol.results import Rows
from gridloom.protocol.system import Findings, Grid, Outcome, Panel, System


class SharedWorkload(System):
    section = SECTION
    endless = False
    watches = (TASKS_TABLE,)
    exhibit = Exhibit(
        "Workload",
        series=(Series("tasks_done_total", "Tasks of the workload that are done.", "tasks_done"),),
        charts=(Chart("Tasks done", level("workload_tasks_done_total")),),
    )

    def __init__(self, table: Mapping[str, Any], grid: Grid) -> None:
        if grid.duration_s is None:
            problem = "[workload] ends with its last task, but needs a limit in case one is never done"
            raise InputError(problem, 'Add duration = "30d" at the top.', place="duration")
        self._grid = grid
        with located(place=SECTION):
            settings = read_table(WorkloadSettings, table)
            grid.host_of(settings.server, "server")
            workers = [grid.hosts[host] for host in grid.hosts_of(settings.workers, "workers")]
            if settings.at >= grid.duration_s:
                raise InputError("the first job would arrive after the run", "Give an earlier time.", place="at")
            workload, self._skipped = read_bags(settings, grid)
        self.posting = make_posting(settings, workload, workers)

    def placements(self) -> Sequence[Placement]:
        return ()

    def facts(self) -> Mapping[str, str]:
        posting, workload = self.posting, self.posting.workload
        times = (workload.flop / workload.tasks, workload.longest_flop)
        mean, longest = (format_time(flop / REFERENCE_SPEED) for flop in times)
        return {
            "scheduler": posting.scheduler,
            "jobs": f"{len(workload.bags):,}, the last at {format_time(workload.bags[-1].arrival_s)}",
            "tasks": f"{workload.tasks:,}; on the reference machine {mean} on average and {longest} at most",
            "default beat": format_time(posting.beat_s),
        }

    def see(self, rows: Rows) -> None:
        self._figures.see(rows)

    def readings(self) -> Sequence[tuple[str, str, float]]:
        return [("tasks_done", "", self._figures.tasks_done)]

    def progress(self) -> tuple[int, int]:
        return self._figures.tasks_ended, self.posting.workload.tasks

    def conclude(self, outcome: Outcome) -> Findings:
        return self._figures.conclude(
            outcome,
            {"scheduler": self.posting.scheduler, "beat_s": self.posting.beat_s, "records_skipped": self._skipped},
        )

    @staticmethod
    def panels(summary: Mapping[str, Any]) -> Sequence[Panel]:
        figures = summary.get(SECTION)
        return [] if figures is None else [Panel("Workload", METRICS, {figures["scheduler"]: figures})]

    @cached_property
    def _figures(self) -> Figures:
        """Only the launcher needs them."""
        return Figures(self.posting.workload, self._grid.hosts)
