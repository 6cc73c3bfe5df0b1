"""The server agent of one project. It only waits, sends and records: its dispatcher decides."""

from __future__ import annotations

from gridloom.agents.boinc.backlog import Backlog
from gridloom.agents.boinc.clerk import Clerk
from gridloom.agents.boinc.conduct import RIGHT
from gridloom.agents.boinc.dispatcher import Dispatcher, LiveTask, Report, Terms
from gridloom.agents.boinc.messages import Download, InputFile, Received, Result, WorkReply, WorkRequest
from gridloom.agents.boinc.projects import ProjectSetup
from gridloom.agents.boinc.saved import restore
from gridloom.agents.boinc.validator import Validator, credit
from gridloom.protocol.agent import Agent, handles
from gridloom.protocol.posting import note_task


class Server(Agent):
    def __init__(self) -> None:
        project: ProjectSetup = self.params["setup"]
        self.project = project
        self.backlog = Backlog(project.workload, project.quorum, project.extra_replicas)
        validator = Validator(project.quorum, project.homogeneous, project.adaptive, self.random.random)
        policy = project.policy(project.policy_params)
        terms = Terms(project.deadline_s, project.deadline_s_per_flop, project.threads, project.memory_bytes)
        self.dispatcher = Dispatcher(self.backlog, validator, policy, terms)
        restore(self.dispatcher, self.store)
        self.clerk = Clerk(self, self._gridloom_port, self.dispatcher)
        self.clerk.ring()

    @handles(WorkRequest, once=True)
    def give_work(self, request: WorkRequest, sender: str) -> WorkReply:
        return self.clerk.give_work(request, sender)

    @handles(Download)
    def give_file(self, download: Download, sender: str) -> InputFile:
        return InputFile(download.task, download.size)

    @handles(Result, once=True)
    def take_result(self, result: Result, sender: str) -> Received:
        now = self.clerk.catch_up()
        self.clerk.count(now, "reports", 1)
        report = self.dispatcher.report(sender, result)
        if report is not None:
            if report.task is not None:
                self.task_row(report.task, "on_time", now, report.was_open)
                self.record("turnaround_s", now - report.task.sent, project=self.project.name)
            if report.was_open and report.unit.done:
                self._unit_row(report, sender)
            self._verdict_rows(report)
        self.clerk.settle()
        return Received()

    def snapshot(self) -> dict[str, int]:
        return {"units_open": self.backlog.open_units(), "tasks_live": len(self.dispatcher.live)}

    def on_end(self) -> None:
        self.clerk.catch_up()
        for task in self.dispatcher.live.values():
            self.task_row(task, "live", None, not task.unit.done)
        self.record("units_stranded", self.dispatcher.stranded(), project=self.project.name)

    def task_row(self, task: LiveTask, outcome: str, ended_s: float | None, unit_open: bool) -> None:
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
