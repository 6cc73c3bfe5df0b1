# Compiled with mypyc.
"""Writes a server's output: a row for each task, unit and verdict, counters for everything else, and its trace."""

from __future__ import annotations

from typing import Final

from gridloom.agents.boinc.messages import RIGHT_ANSWER
from gridloom.agents.boinc.project_settings import ProjectSetup
from gridloom.agents.boinc.server.refusals import CAUSES, NO_WORK, lowest
from gridloom.agents.boinc.server.units import Answer, LiveTask, Unit
from gridloom.agents.boinc.server.validator import credit
from gridloom.protocol.agent import Agent
from gridloom.protocol.context import AgentContext, RecordHandle
from gridloom.protocol.scheduling.ready_queue import ReadyQueue
from gridloom.protocol.submission import record_task

_REFUSED: Final = [f"refused_{cause}" for cause in CAUSES]
_SEND_COLUMNS: Final[tuple[str, ...]] = (
    *("project", "task", "unit", "client", "sent_s", "deadline_s"),
    *("app", "version", "gpu"),
)
_TASK_COLUMNS: Final[tuple[str, ...]] = (
    *("project", "task", "unit", "client", "flop", "sent_s", "deadline_s"),
    *("ended_s", "outcome", "unit_open", "answer", "app", "version", "gpu", "estimate_flop"),
)
_LATE_COLUMNS: Final[tuple[str, ...]] = ("project", "unit", "client", "flop", "answer", "task", "unit_open", "app")
_RESULT_COLUMNS: Final[tuple[str, ...]] = ("project", "task", "client", "valid", "credit", "app", "late")
_UNIT_COLUMNS: Final[tuple[str, ...]] = (
    *("project", "unit", "batch", "flop", "first_sent_s", "tasks", "client", "late", "trusted"),
    *("answer", "answers", "right_answers", "app"),
)
_FAILED_COLUMNS: Final[tuple[str, ...]] = (
    *("project", "unit", "batch", "app", "flop"),
    *("first_sent_s", "tasks", "answers", "right_answers", "cause"),
)


class Records:
    def __init__(self, server: Agent, project: ProjectSetup, queue: ReadyQueue | None) -> None:
        self._server = server
        self._queue = queue
        self._context: AgentContext = server.context()
        self._name: str = project.name
        self._handles: dict[str, RecordHandle] = {}
        self._from_workload: bool = project.from_workload
        self._warmup_s: float = project.warmup_s
        self._late_credit: bool = project.server_rules.late_credit
        self._started: float = self._context.now
        self._levels_at: float = self._started
        self._units_open = self._tasks_live = 0
        self._seconds = self._unit_s = self._task_s = 0.0

    def set_levels(self, now: float, units_open: int, tasks_live: int) -> None:
        self._seconds, self._unit_s, self._task_s = self._integrals(now)
        self._levels_at, self._units_open, self._tasks_live = now, units_open, tasks_live

    def integrals(self) -> list[float]:
        """When the server started, the seconds since, and the integrals of its open units and live tasks over those."""
        return [self._started, *self._integrals(self._context.now)]

    def _integrals(self, now: float) -> tuple[float, float, float]:
        passed_s = max(0.0, now - self._levels_at)  # The clock may have been set back.
        unit_s, task_s = passed_s * float(self._units_open), passed_s * float(self._tasks_live)
        return self._seconds + passed_s, self._unit_s + unit_s, self._task_s + task_s

    @property
    def traced(self) -> bool:
        return self._context.traced

    def add(self, name: str, value: float) -> None:
        handle = self._handles.get(name)
        if handle is None:
            handle = self._handles[name] = self._context.record_handle(name, {"project": self._name})
        handle.add(value)

    def count(self, now: float, name: str, value: int) -> None:
        """Counts events that have no rows. A counter covers the whole run, so the warm-up's part gets its own."""
        self.add(name, float(value))
        if now < self._warmup_s:
            self.add(f"warmup_{name}", float(value))

    def trace(self, event: str, task: LiveTask, more: dict[str, object]) -> None:
        self._context.log(event, {"client": task.client, "task": task.number, "unit": task.unit.number, **more})

    def sent(self, now: float, tasks: list[LiveTask]) -> None:
        """A server that is crashed at the end cannot record its live tasks then, so one that may crash does so now."""
        self.count(now, "tasks_sent", len(tasks))
        if self._context.may_miss_on_end:
            for task in tasks:
                app = task.unit.app
                cells: list[object] = [self._name, task.number, task.unit.number, task.client, task.sent, task.deadline]
                self._context.row("boinc_sends", _SEND_COLUMNS, [*cells, app.name, task.version_name(), task.gpu])

    def assigned(self, task: LiveTask, retry: bool, spared: bool) -> None:
        """Traces the terms of a task. `spared` tells that `first_task` spared it the deadline test."""
        terms: dict[str, object] = {"app": task.unit.app.name, "version": task.version_name(), "gpu": task.gpu}
        terms |= {"run_s": task.run_s, "learnt_factor": task.scale, "deadline_s": task.deadline}
        self.trace("assign", task, terms | {"retry": retry, "first_task": spared})

    def refused(self, now: float, client: str, causes: int) -> None:
        self.count(now, "empty_replies", 1)
        if causes:
            self.count(now, _REFUSED[lowest(causes)], 1)
        if self.traced:
            cause = CAUSES[lowest(causes)] if causes else NO_WORK
            self._context.log("refuse", {"client": client, "tasks": [], "cause": cause})

    def task_outcome(
        self, task: LiveTask, outcome: str, ended_s: object, unit_open: bool, answer: object = None
    ) -> None:
        unit = task.unit
        cells: list[object] = [
            self._name,
            task.number,
            unit.number,
            task.client,
            unit.spec.flop,
            task.sent,
            task.deadline,
            ended_s,
            outcome,
            unit_open,
            answer,
            unit.app.name,
            task.version_name(),
            task.gpu,
            unit.spec.estimate_flop * task.scale,
        ]
        self._context.row("boinc_tasks", _TASK_COLUMNS, cells)

    def lost(self, task: LiveTask, outcome: str, ended_s: float) -> None:
        self.task_outcome(task, outcome, ended_s, not task.unit.done)
        self.add("tasks_" + outcome, 1.0)
        if self.traced:
            self.trace("lose_task", task, {"outcome": outcome})

    def answer(self, now: float, unit: Unit, task: LiveTask | None, answer: Answer, was_open: bool) -> None:
        """`task` is None if the answer is late."""
        if task is not None:
            self.task_outcome(task, "on_time", now, was_open, answer.value)
            self.add("turnaround_s", max(0.0, now - task.sent))  # The clock may have been set back.
        else:
            cells: list[object] = [self._name, unit.number, answer.client, unit.spec.flop, answer.value]
            self._context.row("boinc_late_answers", _LATE_COLUMNS, [*cells, answer.task, was_open, unit.app.name])

    def verdicts(self, unit: Unit, last: Answer, judged: tuple[Answer, ...], was_open: bool) -> None:
        if was_open and judged:
            self._unit_done(unit, last, judged)
        for answer in judged:
            valid = answer.value == unit.canonical
            earned = credit(unit, answer, self._late_credit)
            self.add("credit" if valid else "results_invalid", earned if valid else 1.0)
            cells: list[object] = [
                self._name,
                answer.task,
                answer.client,
                valid,
                earned,
                unit.app.name,
                not answer.on_time,
            ]
            self._context.row("boinc_results", _RESULT_COLUMNS, cells)
            if self.traced:
                fields: dict[str, object] = {"client": answer.client, "task": answer.task, "unit": unit.number}
                self._context.log("judge", fields | {"valid": valid, "late": not answer.on_time, "credit": earned})

    def unit_failed(self, unit: Unit) -> None:
        self.add("units_failed", 1.0)
        cells: list[object] = [self._name, unit.number, unit.batch, unit.app.name, unit.spec.flop, unit.first_sent]
        self._context.row(
            "boinc_failed_units",
            _FAILED_COLUMNS,
            [*cells, unit.tasks_sent(), len(unit.answers), _right(unit.answers), unit.details.failed],
        )
        if self.traced:
            self._context.log("fail_unit", {"unit": unit.number, "cause": unit.details.failed})

    def _unit_done(self, unit: Unit, last: Answer, judged: tuple[Answer, ...]) -> None:
        self.add("units_done", 1.0)
        if self._queue is not None:
            self._queue.end(unit.number, wrong=unit.canonical != RIGHT_ANSWER)
        elif self._from_workload:
            record_task(self._server, unit.batch, unit.index, wrong=unit.canonical != RIGHT_ANSWER)
        cells: list[object] = [
            self._name,
            unit.number,
            unit.batch,
            unit.spec.flop,
            unit.first_sent,
            unit.tasks_sent(),
            last.client,
            not last.on_time,
            bool(unit.details.trusted),
            unit.canonical,
            len(judged),
            _right(judged),
            unit.app.name,
        ]
        self._context.row("boinc_units", _UNIT_COLUMNS, cells)


def _right(answers: tuple[Answer, ...]) -> int:
    return len([answer for answer in answers if answer.value == RIGHT_ANSWER])
