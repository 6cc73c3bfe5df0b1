"""What a server records: a row for each task, unit and verdict, and counts of all else."""

from __future__ import annotations

from typing import Any

from gridloom.agents.boinc.conduct import RIGHT
from gridloom.agents.boinc.dispatcher import LiveTask, Report
from gridloom.agents.boinc.projects import ProjectSetup
from gridloom.agents.boinc.validator import credit
from gridloom.protocol.hosting.port import Port
from gridloom.protocol.posting import note_task


class Books:
    def __init__(self, server: Any, port: Port, project: ProjectSetup) -> None:
        self._server = server
        self._port = port
        self._name: str = project.name
        self._labels: dict[str, object] = {"project": project.name}
        self._posted: bool = project.posted
        self._warmup_s: float = project.warmup_s

    def record(self, name: str, value: float) -> None:
        self._port.record(name, value, self._labels)

    def count(self, now: float, name: str, value: int) -> None:
        """For what has no rows. A total is over the whole run, so the warm-up's part is kept beside it."""
        self.record(name, float(value))
        if now < self._warmup_s:
            self.record(f"warmup_{name}", float(value))

    def task(self, task: LiveTask, outcome: str, ended_s: object, unit_open: bool) -> None:
        columns: dict[str, object] = {
            "project": self._name,
            "task": task.number,
            "unit": task.unit.number,
            "client": task.client,
            "flop": task.unit.flop,
            "sent_s": task.sent,
            "deadline_s": task.deadline,
            "ended_s": ended_s,
            "outcome": outcome,
            "unit_open": unit_open,
        }
        self._port.row("boinc_tasks", columns)

    def report(self, now: float, report: Report, client: str) -> None:
        unit = report.unit
        if report.task is not None:
            self.task(report.task, "on_time", now, report.was_open)
            self.record("turnaround_s", now - report.task.sent)
        if report.was_open and unit.done:
            self._unit(report, client)
        for answer in report.judged:
            valid = answer.value == unit.canonical
            earned = credit(unit, answer)
            self.record("credit" if valid else "results_invalid", earned if valid else 1.0)
            columns: dict[str, object] = {
                "project": self._name,
                "task": answer.task,
                "client": answer.client,
                "valid": valid,
                "credit": earned,
            }
            self._port.row("boinc_results", columns)

    def _unit(self, report: Report, client: str) -> None:
        unit = report.unit
        self.record("units_done", 1.0)
        if self._posted:
            note_task(self._server, unit.batch, unit.place, wrong=unit.canonical != RIGHT)
        columns: dict[str, object] = {
            "project": self._name,
            "unit": unit.number,
            "batch": unit.batch,
            "flop": unit.flop,
            "first_sent_s": unit.first_sent,
            "tasks": len(unit.clients),
            "client": client,
            "late": report.task is None,
            "trusted": bool(unit.trusted),
            "answer": unit.canonical,
        }
        self._port.row("boinc_units", columns)
