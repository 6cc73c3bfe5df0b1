"""What a server records: a row for each task, unit and verdict, and counts of all else."""

from __future__ import annotations

from typing import Any, Final

from gridloom.agents.boinc.conduct import RIGHT
from gridloom.agents.boinc.dispatcher import LiveTask, Report
from gridloom.agents.boinc.projects import ProjectSetup
from gridloom.agents.boinc.validator import credit
from gridloom.protocol.context import AgentContext, RecordHandle
from gridloom.protocol.submission import record_task

_TASK: Final[tuple[str, ...]] = (
    *("project", "task", "unit", "client", "flop", "sent_s", "deadline_s"),
    *("ended_s", "outcome", "unit_open", "answer"),
)
_UNIT: Final[tuple[str, ...]] = (
    *("project", "unit", "batch", "flop", "first_sent_s", "tasks", "client", "late", "trusted"),
    *("answer", "answers", "right_answers"),
)


class Books:
    def __init__(self, server: Any, context: AgentContext, project: ProjectSetup) -> None:
        self._server = server
        self._context = context
        self._name: str = project.name
        self._series: dict[str, RecordHandle] = {}
        self._posted: bool = project.posted
        self._warmup_s: float = project.warmup_s

    def record(self, name: str, value: float) -> None:
        series = self._series.get(name)
        if series is None:
            series = self._series[name] = self._context.record_handle(name, {"project": self._name})
        series.add(value)

    def count(self, now: float, name: str, value: int) -> None:
        """For what has no rows. A total is over the whole run, so the warm-up's part is kept beside it."""
        self.record(name, float(value))
        if now < self._warmup_s:
            self.record(f"warmup_{name}", float(value))

    def sent(self, task: LiveTask) -> None:
        """A server that is in a crash at the end cannot tell of its live tasks, so one that may crash does so now."""
        self._context.row(
            "boinc_sends",
            ("project", "task", "unit", "client", "sent_s", "deadline_s"),
            [self._name, task.number, task.unit.number, task.client, task.sent, task.deadline],
        )

    def task(self, task: LiveTask, outcome: str, ended_s: object, unit_open: bool, answer: object = None) -> None:
        unit = task.unit
        cells: list[object] = [self._name, task.number, unit.number, task.client, unit.flop, task.sent, task.deadline]
        self._context.row("boinc_tasks", _TASK, [*cells, ended_s, outcome, unit_open, answer])

    def report(self, now: float, report: Report, client: str, value: str) -> None:
        unit = report.unit
        if report.task is not None:
            self.task(report.task, "on_time", now, report.was_open, value)
            self.record("turnaround_s", max(0.0, now - report.task.sent))  # The clock may have been set back.
        else:
            cells: list[object] = [self._name, unit.number, client, unit.flop, value]
            self._context.row("boinc_late_answers", ("project", "unit", "client", "flop", "answer"), cells)
        if report.was_open and unit.done:
            self._unit(report, client)
        for answer in report.judged:
            valid = answer.value == unit.canonical
            earned = credit(unit, answer)
            self.record("credit" if valid else "results_invalid", earned if valid else 1.0)
            self._context.row(
                "boinc_results",
                ("project", "task", "client", "valid", "credit"),
                [self._name, answer.task, answer.client, valid, earned],
            )

    def _unit(self, report: Report, client: str) -> None:
        unit = report.unit
        self.record("units_done", 1.0)
        if self._posted:
            record_task(self._server, unit.batch, unit.place, wrong=unit.canonical != RIGHT)
        sent, tasks, late, trusted = unit.first_sent, len(unit.clients), report.task is None, bool(unit.trusted)
        right = len([answer for answer in report.judged if answer.value == RIGHT])
        cells: list[object] = [self._name, unit.number, unit.batch, unit.flop, sent, tasks, client, late, trusted]
        self._context.row("boinc_units", _UNIT, [*cells, unit.canonical, len(report.judged), right])
