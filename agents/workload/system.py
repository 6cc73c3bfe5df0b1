"""The workload as a system. It has no agents: it submits its jobs to a scheduler, and measures the outcome."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from statistics import fmean
from typing import Any

from gridloom.agents.workload.plots import plots
from gridloom.agents.workload.settings import WorkloadSettings, read_jobs
from gridloom.agents.workload.summary import FIGURES, SECTION, SummaryBuilder
from gridloom.model.errors import InputError, located
from gridloom.model.settings import read_table
from gridloom.model.units import REFERENCE_SPEED, format_time
from gridloom.protocol.figures.prometheus import Chart, Metrics, Series, level
from gridloom.protocol.figures.summary import Findings, Outcome, SummaryTable
from gridloom.protocol.output import Rows
from gridloom.protocol.plan import Placement
from gridloom.protocol.sections import SystemContext
from gridloom.protocol.submission import TASKS_TABLE, Submission
from gridloom.protocol.system import System


class SharedWorkload(System):
    section = SECTION
    endless = False
    headlines = ("makespan_s", "response_mean_s", "waste")
    zero_if_absent = ("records_skipped.*",)
    other_tables = (TASKS_TABLE,)
    plots = staticmethod(plots)
    metrics = Metrics(
        "Workload",
        series=(Series("tasks_done_total", "Tasks of the workload that are done.", "tasks_done"),),
        charts=(Chart("Tasks done", level("workload_tasks_done_total")),),
    )

    def __init__(self, table: Mapping[str, Any], context: SystemContext) -> None:
        if context.duration_s is None:
            problem = "[workload] ends with its last task, but needs a limit in case one is never done"
            raise InputError(problem, 'Add duration = "30d" at the top.', place="duration")
        self.context = context
        with located(place=SECTION):
            settings = read_table(WorkloadSettings, table)
            context.host_of(settings.server, "server")
            workers = [context.hosts[host] for host in context.hosts_of(settings.workers, "workers")]
            if settings.at >= context.duration_s:
                raise InputError("the first job would arrive after the run", "Give an earlier time.", place="at")
            workload, self._skipped = read_jobs(settings, context)
        task_flop = workload.flop / workload.tasks
        task_s = task_flop / fmean(host.speed for host in workers)
        hosts, beat_s = (settings.server, settings.workers), max(1.0, task_s / 50)
        self.submission = Submission(settings.scheduler, workload, *hosts, task_flop, task_s, beat_s)

    def placements(self) -> Sequence[Placement]:
        return ()

    def describe(self) -> Mapping[str, str]:
        submission, workload = self.submission, self.submission.workload
        times = (workload.flop / workload.tasks, workload.longest_flop)
        mean, longest = (format_time(flop / REFERENCE_SPEED) for flop in times)
        return {
            "scheduler": submission.scheduler,
            "jobs": f"{len(workload.bags):,}, the last at {format_time(workload.bags[-1].arrival_s)}",
            "tasks": f"{workload.tasks:,}; on the reference machine {mean} on average and {longest} at most",
            "default beat": format_time(submission.beat_s),
        }

    def on_rows(self, rows: Rows) -> None:
        self._figures.on_rows(rows)

    def gauges(self) -> Sequence[tuple[str, str, float]]:
        return [("tasks_done", "", self._figures.tasks_done)]

    def progress(self) -> tuple[int, int]:
        return self._figures.tasks_ended, self.submission.workload.tasks

    def summarize(self, outcome: Outcome) -> Findings:
        heading = {"scheduler": self.submission.scheduler, "beat_s": self.submission.beat_s}
        return self._figures.summarize(outcome, heading | {"records_skipped": self._skipped})

    @staticmethod
    def summary_tables(summary: Mapping[str, Any]) -> Sequence[SummaryTable]:
        return [SummaryTable("Workload", FIGURES, {summary[SECTION]["scheduler"]: summary[SECTION]})]

    @cached_property
    def _figures(self) -> SummaryBuilder:
        """Built on demand, since only the launcher needs it."""
        return SummaryBuilder(self.submission.workload, self.context.hosts)
