"""The server agent of one project. It only waits, sends and records: its dispatcher decides."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from gridloom.agents.boinc.backlog import Backlog
from gridloom.agents.boinc.conduct import RIGHT
from gridloom.agents.boinc.dispatcher import Dispatcher, LiveTask, Report, Terms
from gridloom.agents.boinc.messages import Download, InputFile, Received, Result, WorkReply, WorkRequest
from gridloom.agents.boinc.projects import ProjectSetup
from gridloom.agents.boinc.saved import forget_changes, restore, save_changes
from gridloom.agents.boinc.validator import Validator, credit
from gridloom.protocol.agent import Agent, handles
from gridloom.protocol.posting import note_task

if TYPE_CHECKING:
    from gridloom.protocol.hosting.timers import Timer


class Server(Agent):
    def __init__(self) -> None:
        project: ProjectSetup = self.params["setup"]
        self.project = project
        self.backlog = Backlog(project.workload, project.quorum, project.extra_replicas)
        validator = Validator(project.quorum, project.homogeneous, project.adaptive, self.random.random)
        policy = project.policy(project.policy_params)
        terms = Terms(project.deadline_s, project.deadline_s_per_flop, project.threads, project.memory_bytes)
        self.dispatcher = Dispatcher(self.backlog, validator, policy, terms)
        self._store = self.store
        self._saves = self.may_crash
        self._traced = self.traced
        self._no_tasks = WorkReply((), project.reconnect_s)
        self._alarm: Timer | None = None
        self._alarm_at = math.inf
        restore(self.dispatcher, self._store)
        self._ring()

    @handles(WorkRequest, once=True)
    def give_work(self, request: WorkRequest, sender: str) -> WorkReply:
        now = self._catch_up()
        tasks = self.dispatcher.lost(sender, request.newest_task)
        if tasks:
            self._count(now, "tasks_resent", len(tasks))
        else:
            tasks = self.dispatcher.assign(now, sender, request)
            self._count(now, "tasks_sent" if tasks else "empty_replies", len(tasks) or 1)
            if self.backlog.passed_over:
                self._count(now, "units_passed_over", self.backlog.passed_over)
                self.backlog.passed_over = 0
        if self._traced:
            self.log("send" if tasks else "refuse", client=sender, tasks=[task.number for task in tasks])
        self._settle()
        if not tasks:
            return self._no_tasks
        return WorkReply(tuple([task.assignment() for task in tasks]), self.project.reconnect_s)

    @handles(Download)
    def give_file(self, download: Download, sender: str) -> InputFile:
        return InputFile(download.task, download.size)

    @handles(Result, once=True)
    def take_result(self, result: Result, sender: str) -> Received:
        now = self._catch_up()
        self._count(now, "reports", 1)
        report = self.dispatcher.report(sender, result)
        if report is not None:
            if report.task is not None:
                self._task_row(report.task, "on_time", now, report.was_open)
                self.record("turnaround_s", now - report.task.sent, project=self.project.name)
            if report.was_open and report.unit.done:
                self._unit_row(report, sender)
            self._verdict_rows(report)
        self._settle()
        return Received()

    def snapshot(self) -> dict[str, int]:
        return {"units_open": self.backlog.open_units(), "tasks_live": len(self.dispatcher.live)}

    def on_end(self) -> None:
        self._catch_up()
        for task in self.dispatcher.live.values():
            self._task_row(task, "live", None, not task.unit.done)
        self.record("units_stranded", self.dispatcher.stranded(), project=self.project.name)

    def _catch_up(self) -> float:
        now = self.now
        for task in self.dispatcher.advance(now):
            self._task_row(task, "timed_out", task.deadline, not task.unit.done)
            self.record("tasks_timed_out", 1, project=self.project.name)
        return now

    def _settle(self) -> None:
        """Saves what changed, before any reply leaves, and keeps the alarm no later than the next thing due."""
        if self._saves:
            save_changes(self.dispatcher, self._store)
        else:
            forget_changes(self.dispatcher)
        if self.project.posted and not self.backlog.batches and self.backlog.next_arrival == math.inf:
            self.finish()
        due = self.dispatcher.next_due()
        if due < self._alarm_at:
            if self._alarm is not None:
                self._alarm.cancel()
            self._alarm, self._alarm_at = self.at(due, self._ring), due

    def _ring(self) -> None:
        self._alarm_at = math.inf
        self._catch_up()
        self._settle()

    def _count(self, now: float, name: str, value: int) -> None:
        """For what has no rows. A total is over the whole run, so the warm-up's part is kept beside it."""
        self.record(name, value, project=self.project.name)
        if now < self.project.warmup_s:
            self.record(f"warmup_{name}", value, project=self.project.name)

    def _task_row(self, task: LiveTask, outcome: str, ended_s: float | None, unit_open: bool) -> None:
        self.row(
            "boinc_tasks",
            project=self.project.name,
            task=task.number,
            unit=task.unit.number,
            client=task.client,
            flop=task.unit.flop,
            sent_s=task.sent,
            deadline_s=task.deadline,
            ended_s=ended_s,
            outcome=outcome,
            unit_open=unit_open,
        )

    def _unit_row(self, report: Report, client: str) -> None:
        unit = report.unit
        self.record("units_done", 1, project=self.project.name)
        if self.project.posted:
            note_task(self, unit.batch, unit.place, wrong=unit.canonical != RIGHT)
        self.row(
            "boinc_units",
            project=self.project.name,
            unit=unit.number,
            batch=unit.batch,
            flop=unit.flop,
            first_sent_s=unit.first_sent,
            tasks=len(unit.clients),
            client=client,
            late=report.task is None,
            trusted=bool(unit.trusted),
            answer=unit.canonical,
        )

    def _verdict_rows(self, report: Report) -> None:
        name, unit = self.project.name, report.unit
        for answer in report.judged:
            valid, earned = answer.value == unit.canonical, credit(unit, answer)
            self.record("credit" if valid else "results_invalid", earned if valid else 1, project=name)
            self.row("boinc_results", project=name, task=answer.task, client=answer.client, valid=valid, credit=earned)
