"""The server agent of one project. It only waits, sends and records: its dispatcher decides."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from gridloom.agents.boinc.backlog import Backlog
from gridloom.agents.boinc.dispatcher import Dispatcher, LiveTask
from gridloom.agents.boinc.messages import Download, InputFile, Received, Result, WorkReply, WorkRequest
from gridloom.agents.boinc.saved import restore, save_changes
from gridloom.agents.boinc.setup import ProjectSetup
from gridloom.protocol.agent import Agent, handles

if TYPE_CHECKING:
    from gridloom.protocol.hosting.timers import Timer


class Server(Agent):
    def __init__(self) -> None:
        self.project: ProjectSetup = self.params["setup"]
        project = self.project
        self.backlog = Backlog(project.workload, project.extra_replicas)
        policy = project.policy(project.policy_params)
        self.dispatcher = Dispatcher(self.backlog, policy, project.deadline_s, project.deadline_s_per_flop)
        self._alarm: Timer | None = None
        self._alarm_at = math.inf
        self._clients = {key.removeprefix("client/") for key in self.store if key.startswith("client/")}
        restore(self.dispatcher, self.store)
        self._ring()

    @handles(WorkRequest, once=True)
    def give_work(self, request: WorkRequest, sender: str) -> WorkReply:
        name = self.project.name
        now = self._catch_up()
        if sender not in self._clients:
            self._clients.add(sender)
            self.store[f"client/{sender}"] = True
        tasks = self.dispatcher.lost(sender, request.newest_task)
        if tasks:
            self.record("tasks_resent", len(tasks), project=name)
        else:
            tasks = self.dispatcher.assign(now, sender, request)
            self.record("tasks_sent" if tasks else "empty_replies", len(tasks) or 1, project=name)
            if self.backlog.passed_over:
                self.record("units_passed_over", self.backlog.passed_over, project=name)
                self.backlog.passed_over = 0
        if self.traced:
            self.log("send" if tasks else "refuse", client=sender, tasks=[task.number for task in tasks])
        self._settle()
        return WorkReply(tuple([task.assignment() for task in tasks]), self.project.reconnect_s)

    @handles(Download)
    def give_file(self, download: Download, sender: str) -> InputFile:
        return InputFile(download.task, download.size)

    @handles(Result, once=True)
    def take_result(self, result: Result, sender: str) -> Received:
        name = self.project.name
        now = self._catch_up()
        task, unit = self.dispatcher.report(result.task, result.unit)
        self.record("reports", 1, project=name)
        if task is not None:
            self._task_row(task, "on_time", now, unit is not None)
        if unit is not None:
            self.record("units_done", 1, project=name)
            late = task is None
            self.row(
                "boinc_units",
                project=name,
                unit=unit.number,
                batch=unit.batch,
                flop=unit.flop,
                client=sender,
                late=late,
            )
        self._settle()
        return Received()

    def snapshot(self) -> dict[str, int]:
        return {"units_open": self.backlog.open_units(), "tasks_live": len(self.dispatcher.live)}

    def on_end(self) -> None:
        self._catch_up()
        for task in self.dispatcher.live.values():
            self._task_row(task, "live", None, not task.unit.done)
        tried = [unit for unit in self.backlog.units.values() if not unit.done and not unit.live]
        stranded = sum(len(unit.clients) == len(self._clients) for unit in tried)
        self.record("units_stranded", stranded, project=self.project.name)

    def _catch_up(self) -> float:
        now = self.now
        for task in self.dispatcher.advance(now):
            self._task_row(task, "timed_out", task.deadline, not task.unit.done)
        return now

    def _settle(self) -> None:
        """Saves what changed, before any reply leaves, and keeps the alarm no later than the next thing due."""
        save_changes(self.dispatcher, self.store)
        due = self.dispatcher.next_due()
        if due < self._alarm_at:
            if self._alarm is not None:
                self._alarm.cancel()
            self._alarm, self._alarm_at = self.at(due, self._ring), due

    def _ring(self) -> None:
        self._alarm_at = math.inf
        self._catch_up()
        self._settle()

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
