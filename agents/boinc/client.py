"""The client agent. It only waits, sends and records: its runner keeps the cores busy, and its policy decides."""

from __future__ import annotations

import asyncio
import math
from collections import deque
from typing import Any

from gridloom.agents.boinc.conduct import LOST
from gridloom.agents.boinc.debt_policy import DebtPolicy
from gridloom.agents.boinc.holdings import TOLERANCE_S, HeldTask, Holdings, Project
from gridloom.agents.boinc.messages import Assignment, Download, Result
from gridloom.agents.boinc.meter import Meter
from gridloom.agents.boinc.planner import Planner
from gridloom.agents.boinc.runner import Runner
from gridloom.agents.boinc.volunteers import ClientSetup
from gridloom.protocol.agent import Agent

DOWNLOADS_AT_ONCE = 2
"""For each project. With all at once, a slow host that goes off would finish none."""

_in_background = asyncio.create_task
"""The runtime holds an agent's tasks, so these need no reference."""


class Client(Agent):
    """All is stored but a task's progress since its last checkpoint, and the accounts since the last wake."""

    __slots__ = (
        "_downloads",
        "_lines",
        "_uploads",
        "_warming",
        "holdings",
        "meter",
        "planner",
        "policy",
        "runner",
        "setup",
    )

    def __init__(self) -> None:
        setup: ClientSetup = self.params["setup"]
        self.setup = setup
        settings = setup.settings
        projects = [
            Project(k, p.name, p.share, p.threads, p.memory_bytes, p.max_running, p.checkpoint_s)
            for k, p in enumerate(setup.projects)
        ]
        machine = float(self.speed), self.cores, float(self.params["memory_bytes"])
        self.holdings = Holdings(projects, *machine, settings.slice, settings.buffer, settings.extra_buffer, self._draw)
        self.policy = setup.policy(self.holdings, setup.policy_params)
        self.meter = Meter(self.holdings, self.now)
        self.planner = Planner(self.policy, self.meter, self.index, settings.drop, self.params["platform"])
        self.runner = Runner(self, self._gridloom_port, self.planner)
        self._downloads: dict[HeldTask, asyncio.Task[None]] = {}
        self._lines: dict[Project, asyncio.Semaphore] = {}
        self._uploads: dict[Project, deque[Result]] = {}
        self._warming = setup.warmup_s > 0 and "warm" not in self.store
        if self.runner.saves:
            self._restore()
        if self._warming:
            self.at(setup.warmup_s, self._end_warmup)
        self.runner.come_on_soon()

    def on_pause(self, kind: str) -> None:
        self.runner.fetcher.pauses += kind == "pause"
        self.runner.go_off(kind == "pause")

    def on_resume(self) -> None:
        self.runner.come_on_soon()

    def on_end(self) -> None:
        now = self.runner.account()
        for task in self.holdings.tasks:
            self._run_row(task, "overdue" if task.deadline + TOLERANCE_S < now else "held")
        self._meter_row("end")

    def _end_warmup(self) -> None:
        self.runner.account()
        for task in self.holdings.tasks:
            if task.cpu_s:
                self._run_row(task, "held")
                task.warmup_s, task.lost_s = task.cpu_s, 0.0
                self.save_task(task)
        self._meter_row("warmup")
        self.meter.restart_monotony()
        self._warming = False
        self.store["warm"] = True
        self.store["planner"] = self.planner.save()

    def accept(self, project: Project, assignments: tuple[Assignment, ...]) -> None:
        self.policy.served(project)
        any_ready = False
        for assignment in assignments:
            task = self._hold(project, assignment, False)
            task.answer, effort = self.setup.conduct.fate(self.index, self._draw_conduct)
            task.set_remaining(effort * task.flop)
            task.checkpoint()
            self.save_task(task)
            any_ready |= task.ready
        project.newest_task = assignments[-1].task
        if self.runner.saves:
            self.store[f"newest/{project.index}"] = project.newest_task
        if any_ready:
            self.runner.task_became_ready()

    def _hold(self, project: Project, assignment: Assignment, has_file: bool) -> HeldTask:
        task = self.holdings.add(project, assignment)
        self.planner.stale = True
        task.ready = task.ready or has_file
        if not task.ready:
            self._downloads[task] = asyncio.create_task(self._download(task))
        return task

    async def _download(self, task: HeldTask) -> None:
        wanted = Download(task.assignment.task, task.assignment.input_bytes)
        server = self.setup.projects[task.project.index].server
        async with self._lines.setdefault(task.project, asyncio.Semaphore(DOWNLOADS_AT_ONCE)):
            await self.request(server, wanted, resend=self.setup.settings.resend)
        del self._downloads[task]
        task.ready = True
        self.save_task(task)
        self.runner.task_became_ready()

    def save_task(self, task: HeldTask) -> None:
        if not self.runner.saves:
            return
        progress = task.saved_flop, task.saved_cpu_s, task.cpu_s, task.lost_s, task.warmup_s
        self.store[_key("task", task.project, task.assignment)] = task.assignment, task.ready, task.answer, progress

    def end_task(self, task: HeldTask, outcome: str) -> None:
        assignment = task.assignment
        if outcome != "dropped" and task.answer == LOST:
            outcome = "lost"
        elif outcome != "dropped":
            result = Result(assignment.task, assignment.unit, task.cpu_s, assignment.output_bytes, task.answer)
            if self.runner.saves:
                self.store[_key("result", task.project, result)] = result
            self._queue_result(task.project, result)
        if task in self._downloads:
            self._downloads.pop(task).cancel()
        if self.runner.saves:
            del self.store[_key("task", task.project, assignment)]
        self._run_row(task, outcome)
        if self.runner.traced:
            self.log("drop" if outcome == "dropped" else "finish", project=task.project.name, task=assignment.task)

    def _queue_result(self, project: Project, result: Result) -> None:
        project.undelivered += 1
        if project not in self._uploads:
            self._uploads[project] = deque()
            _in_background(self._upload(project))
        self._uploads[project].append(result)

    async def _upload(self, project: Project) -> None:
        """One result at a time, so that a server's outage costs one repeated message for each client."""
        results, server = self._uploads[project], self.setup.projects[project.index].server
        while results:
            await self.request(server, results[0], resend=self.setup.settings.resend)
            project.undelivered -= 1
            result = results.popleft()
            if self.runner.saves:
                del self.store[_key("result", project, result)]
        del self._uploads[project]
        if not self._uploads:
            self._uploads.clear()  # That frees its table.

    def _restore(self) -> None:
        for key, value in self.store.items():
            kind, *place = key.split("/")
            if kind == "planner":
                self.planner.restore(value)
            elif place:
                self._restore_part(self.holdings.projects[int(place[0])], kind, value)

    def _restore_part(self, project: Project, kind: str, value: Any) -> None:
        if kind == "newest":
            project.newest_task = value
        elif kind == "retry":
            self.runner.fetcher.stay_away(project, value)
        elif kind == "result":
            self._queue_result(project, value)
        else:
            assignment, has_file, answer, progress = value
            task = self._hold(project, assignment, has_file)
            task.answer = answer
            task.saved_flop, task.saved_cpu_s, task.cpu_s, task.lost_s, task.warmup_s = progress
            task.roll_back()

    def _draw(self) -> float:
        return self.random.random()

    def _draw_conduct(self) -> float:
        return self.stream("conduct").random()

    def _run_row(self, task: HeldTask, outcome: str) -> None:
        name, cpu_s = task.project.name, task.cpu_s - task.warmup_s
        self.record("cpu_s", cpu_s, project=name)
        self.row(
            "boinc_runs",
            project=name,
            task=task.assignment.task,
            outcome=outcome,
            cpu_s=cpu_s,
            rolled_back_s=task.lost_s,
            warmup=self._warming,
        )

    def _meter_row(self, event: str) -> None:
        debts = math.fsum([project.long_debt_s for project in self.holdings.projects])
        reading = {"on_s": self.meter.on_s, "cpu_s": self.meter.cpu_s, "monotony": self.meter.monotony()}
        self.row(
            "boinc_meters",
            event=event,
            **reading,
            debts_s=debts if isinstance(self.policy, DebtPolicy) else None,
            crashes=self.incarnation,
        )


def _key(kind: str, project: Project, message: Assignment | Result) -> str:
    return f"{kind}/{project.index}/{message.task}"
