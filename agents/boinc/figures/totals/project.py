# Compiled with mypyc.
"""Sums one project's rows as they arrive. Only the tasks and units that are under way are kept one by one."""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import Final

from gridloom.agents.boinc.figures.totals.apps import AppTotals
from gridloom.agents.boinc.figures.totals.client import ClientTotals
from gridloom.agents.boinc.figures.totals.cohorts import UnitSums
from gridloom.agents.boinc.figures.totals.percentiles import bin_of, censored_bin
from gridloom.agents.boinc.figures.totals.tasks import SentTask, TaskRecord
from gridloom.agents.boinc.messages import RIGHT_ANSWER
from gridloom.agents.boinc.project_settings import ProjectSetup
from gridloom.agents.boinc.timing import TOLERANCE_S
from gridloom.model.units import counted
from gridloom.protocol.figures.ground_truth import HostClock
from gridloom.protocol.output import Total
from gridloom.protocol.sections import SystemContext

_REPLIES: Final = ("tasks_sent", "tasks_resent", "empty_replies")


class BitSet:
    """A set of small numbers, with one bit for each."""

    def __init__(self) -> None:
        self._bytes = bytearray()

    def has(self, number: int) -> bool:
        return number >> 3 < len(self._bytes) and self._bytes[number >> 3] >> (number & 7) & 1 == 1

    def add(self, number: int) -> None:
        if number >> 3 >= len(self._bytes):
            self._bytes.extend(bytes((number >> 3) + 1024 - len(self._bytes)))
        self._bytes[number >> 3] |= 1 << (number & 7)


class BatchTotals:
    def __init__(self) -> None:
        self.done = 0
        self.failed = 0
        self.last_s = 0.0
        """When the latest of those units ended."""
        self.wrong_flop = 0.0
        self.failed_flop = 0.0

    def losses(self) -> tuple[float, int, float]:
        return self.wrong_flop, self.failed, self.failed_flop


class ProjectTotals:
    """The totals of one copy of a project. Public attributes leave out the warm-up, unless they say otherwise."""

    def __init__(self, project: ProjectSetup, context: SystemContext, server: int) -> None:
        assert context.duration_s is not None
        self.project = project
        self.clock = HostClock(context, server)
        """Its server's clock. Every time in its rows but `time_s` is by that clock."""
        self.apps: dict[str, AppTotals] = {app.name: AppTotals() for app in project.apps}
        self.counters: Counter[str] = Counter()
        self.cpu_s = 0.0
        self.gpu_s = 0.0
        self.computed_flop = 0.0
        self.reports_on_time = 0
        self.clients_left = 0
        """This includes the warm-up."""
        self.deadlines_vary = False
        """Whether some deadlines are longer than the project's typical one."""
        self.rows_missing = False
        """Whether the run broke off without its server's last rows."""
        self.right_flop = 0.0
        """The work of the units done with the right answer. This and the next include the warm-up."""
        self.batches: dict[int, BatchTotals] = defaultdict(BatchTotals)
        self._name = project.name
        self._clock_faults = context.clock_faults
        self._warmup_s: float = project.warmup_s
        self._deadline_s: float = project.typical_deadline_s
        self._due_by_s = context.duration_s - TOLERANCE_S
        self._records: dict[int, TaskRecord] = {}
        self._live: list[tuple[TaskRecord, SentTask, float]] = []
        """The tasks that were live at the end, each with its age."""
        self._ended_tasks = BitSet()
        self._unaccounted = 0
        self._ended_units = BitSet()
        self._ended_twice = 0
        self._saw_end = False

    def add_send(self, sent_task: SentTask) -> None:
        if not self._ended_tasks.has(sent_task.task):
            self._record(sent_task.task, sent_task.client).sent_task = sent_task

    def add_task(self, sent_task: SentTask, outcome: str, time_s: float, unit_open: bool, right_flop: float) -> None:
        """`time_s` is the true time of its report, or of the end of the run."""
        self._unaccounted -= 1
        record, app = self._record(sent_task.task, sent_task.client), sent_task.version.app
        self._ended_tasks.add(sent_task.task)
        record.sent_task = None
        record.version = sent_task.version
        record.server_outcome = outcome
        if outcome == "on_time":
            app.answers += unit_open
            self.reports_on_time += time_s >= self._warmup_s
            record.needed = unit_open
        else:
            app.misses += outcome == "timed_out" or outcome == "aborted"
            record.needed = unit_open and outcome != "cancelled"
        sent_s = self._true_time(sent_task.sent_s)
        took_s = max(0.0, time_s - sent_s)
        if not self._ended_units.has(sent_task.unit):
            app.open_since[sent_task.unit] = min(sent_s, app.open_since.get(sent_task.unit, sent_s))
        if sent_task.sent_s >= self._warmup_s:
            sent_task.version.outcomes[outcome] += 1
            record.account.sent += 1
            if sent_task.deadline_s - sent_task.sent_s > self._deadline_s * (1 + 1e-6):
                self.deadlines_vary = True
            if outcome != "live":
                self._count_ended(record, sent_task, sent_s, took_s, unit_open, right_flop)
        if outcome == "live":
            self._live.append((record, sent_task, took_s))
        self._close_if_complete(sent_task.task, record)

    def add_estimate(self, sent_task: SentTask, estimate_flop: float, flop: float) -> None:
        if sent_task.sent_s >= self._warmup_s:
            sent_task.version.add_estimate(estimate_flop, flop)

    def add_run(
        self, task: int, client: ClientTotals, outcome: str, flop: float, cpu_s: float, rolled_back_s: float
    ) -> None:
        """Adds a row of a task's computing on its client. For a row of the warm-up, the amounts are 0."""
        record = self._record(task, client)
        record.client_outcome = outcome
        record.computed_flop += flop
        record.cpu_s += cpu_s
        record.used_s += cpu_s
        record.rolled_back_s += rolled_back_s
        record.account.cpu_s += cpu_s
        record.account.used_s += cpu_s
        self.computed_flop += flop
        self.cpu_s += cpu_s
        self._close_if_complete(task, record)

    def add_gpu_run(self, task: int, client: ClientTotals, kind: str, gpu_s: float, rolled_back_s: float) -> None:
        """Adds the GPU's part of such a row, before `add_run` adds the rest."""
        record, weight = self._record(task, client), client.gpu_weight(kind)
        record.gpu_s += gpu_s
        record.used_s += weight * gpu_s
        record.rolled_back_s += weight * rolled_back_s
        record.account.gpu_s += gpu_s
        record.account.used_s += weight * gpu_s
        self.gpu_s += gpu_s

    def add_unit(
        self, app: AppTotals, time_s: float, unit: int, batch: int, flop: float, trusted: bool, answer: str
    ) -> None:
        right_flop = flop if answer == RIGHT_ANSWER else 0.0
        totals = self._end_unit(app, time_s, unit, batch)
        totals.done += 1
        totals.wrong_flop += flop - right_flop
        self.right_flop += right_flop
        app.final_answers += 1
        if time_s > self._warmup_s:
            app.units_done += 1
            app.units_trusted += trusted
            app.wrong_accepted += answer != RIGHT_ANSWER

    def add_failed_unit(self, app: AppTotals, time_s: float, unit: int, batch: int, flop: float) -> None:
        totals = self._end_unit(app, time_s, unit, batch)
        totals.failed += 1
        totals.failed_flop += flop
        app.units_failed += time_s > self._warmup_s

    def unit_sums(self, app: AppTotals, time_s: float, sent_s: float) -> UnitSums | None:
        """The sums for a unit that has ended and whose first task was sent at `sent_s`. None for one of the warm-up."""
        if sent_s < self._warmup_s:
            return None
        took_s = max(0.0, time_s - self._true_time(sent_s))
        sums = app.units.ended[bin_of(took_s)]
        sums.longest_s = max(sums.longest_s, took_s)
        return sums

    def after_warmup(self, time_s: float) -> bool:
        return time_s > self._warmup_s

    def add_counter(self, total: Total) -> None:
        name = total.name.removeprefix("warmup_")
        sign = 1 if name == total.name else -1
        self.counters[name] += sign * round(total.sum)
        if name in _REPLIES:
            self.counters["requests"] += sign * total.count
        if name == "answers_stranded":
            self.apps[dict(total.labels)["app"]].stranded_answers += round(total.sum)
        self._saw_end |= name == "units_stranded"
        self._unaccounted += round(total.sum) if total.name == "tasks_sent" else 0

    def close(self, end_s: float, complete: bool, work_done: bool, violations: list[str]) -> None:
        """With `work_done`, the project has ended its last batch, which cancels the tasks that are still out."""
        if not self._saw_end:
            self.rows_missing = not complete and self._unaccounted > 0
            self._end_for_crashed_server(end_s)
        for record, sent_task, age_s in self._live:
            record.server_outcome = "cancelled" if work_done else "live"
            if sent_task.sent_s < self._warmup_s:
                continue
            if work_done:
                self._count_ended(record, sent_task, self._true_time(sent_task.sent_s), age_s, False, 0.0)
            else:
                sent_task.version.app.tasks[sent_task.client.groups].live[censored_bin(age_s)] += 1
        for record in self._records.values():
            record.add_to_totals()
        for app in self.apps.values():
            for since_s in app.open_since.values():
                if since_s >= self._true_time(self._warmup_s):
                    app.units.open[censored_bin(end_s - since_s)] += 1
        self._records, self._live = {}, []  # Their memory is needed for the hosts' tables.
        name = self._name
        if self._unaccounted:
            violations.append(f"{name}: tasks sent differ from those that ended or are live by {self._unaccounted}")
        if self._ended_twice:
            violations.append(f"{name}: {counted(self._ended_twice, 'unit')} counted as done or failed twice")

    def _true_time(self, reading_s: float) -> float:
        return self.clock.true_time(reading_s) if self._clock_faults else reading_s

    def _end_unit(self, app: AppTotals, time_s: float, unit: int, batch: int) -> BatchTotals:
        self._ended_twice += self._ended_units.has(unit)
        self._ended_units.add(unit)
        app.open_since.pop(unit, None)
        totals = self.batches[batch]
        totals.last_s = max(totals.last_s, time_s)
        return totals

    def _end_for_crashed_server(self, end_s: float) -> None:
        """Deadlines run on while a server is down, and it takes no reports."""
        for sent_task in [record.sent_task for record in self._records.values() if record.sent_task is not None]:
            overdue = self._true_time(sent_task.deadline_s) + TOLERANCE_S < end_s and not self.rows_missing
            unit_open = not self._ended_units.has(sent_task.unit)
            self.add_task(sent_task, "timed_out" if overdue else "live", end_s, unit_open, 0.0)

    def _count_ended(
        self, record: TaskRecord, sent_task: SentTask, sent_s: float, took_s: float, unit_open: bool, right_flop: float
    ) -> None:
        outcome, cohort = record.server_outcome, sent_task.version.app.tasks[sent_task.client.groups]
        deadline_s = self._true_time(sent_task.deadline_s)
        # A small task is not due sooner than a typical one would be, or small ones would count for too much.
        due = record.due = max(deadline_s, sent_s + self._deadline_s) < self._due_by_s
        bins = cohort.due if due else cohort.not_due
        sums = record.sums = bins[bin_of(deadline_s - sent_s if outcome == "timed_out" else took_s)]
        sums.add_task(outcome, took_s, unit_open, right_flop)
        record.account.add_ended(outcome, took_s, due)

    def _record(self, task: int, client: ClientTotals) -> TaskRecord:
        record = self._records.get(task)
        if record is None:
            record = self._records[task] = TaskRecord(client.account(self._name), client.gathers_reports)
        return record

    def _close_if_complete(self, task: int, record: TaskRecord) -> None:
        """A live task waits for `close`."""
        if record.server_outcome and record.client_outcome != "held" and record.server_outcome != "live":
            record.add_to_totals()
            del self._records[task]
