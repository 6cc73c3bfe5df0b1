"""The client agent. It only waits, sends and records: its planner and policy decide."""

from __future__ import annotations

import asyncio
import math
from functools import partial
from typing import TYPE_CHECKING

from gridloom.agents.boinc.holdings import HeldTask, Holdings, Project
from gridloom.agents.boinc.messages import Assignment, Download, Result, WorkRequest
from gridloom.agents.boinc.planner import Planner
from gridloom.agents.boinc.setup import ClientSetup
from gridloom.protocol.agent import Agent

if TYPE_CHECKING:
    from gridloom.protocol.hosting.jobs import Job

_in_background = asyncio.create_task
"""The runtime holds an agent's tasks, so these need no reference."""


class Client(Agent):
    """Tasks, files, results, debts and delays are stored, so a crash costs only the progress of unfinished tasks."""

    def __init__(self) -> None:
        self.setup: ClientSetup = self.params["setup"]
        settings = self.setup.settings
        projects = [Project(k, known.name, known.share) for k, known in enumerate(self.setup.projects)]
        self.holdings = Holdings(self.index, self.speed, settings.slice, settings.buffer, projects)
        self.policy = self.setup.policy(self.holdings, self.setup.policy_params)
        self.planner = Planner(self.policy, settings.drop)
        self._on = False
        self._pauses = 0
        self._fetching = False
        self._job: Job | None = None
        self._downloads: dict[HeldTask, asyncio.Task[None]] = {}
        self._restore()
        self._slice = self.at(self.now, self._come_on)

    def on_pause(self, kind: str) -> None:
        self._on = False
        self._pauses += kind == "pause"
        self._slice.cancel()

    def on_resume(self) -> None:
        self._slice = self.at(self.now, self._come_on)

    def on_end(self) -> None:
        self._account()
        for task in self.holdings.tasks:
            self.record("cpu_s", task.cpu_s, project=task.project.name)

    def _come_on(self) -> None:
        """From a timer, so that a host that comes back only to be suspended hears of that first."""
        self._on = True
        self._wake()

    def _wake(self) -> None:
        """The host has come on, a task has finished or a slice has ended."""
        if not self._on:
            return
        now = self.now
        self._account()
        finished = self.planner.take_finished()
        if finished is not None:
            self._report(finished)
        for task in self.planner.take_dropped(now):
            self._forget(task, "drop")
        self._choose(now)
        self.store["policy"] = self.policy.save()
        self._start_fetching(now)

    def _account(self) -> None:
        if self._job is not None:
            self.planner.progress(self._job.cpu_s, self._job.remaining)

    def _choose(self, now: float) -> None:
        self.policy.review(now)
        if self.planner.switch(now):
            if self._job is not None:
                self._job.cancel()
            task = self.planner.running
            self._job = None
            if task is not None:
                self._job = self.start(task.remaining_flop)
                self._job.on_done(self._wake)
                if self.traced:
                    self.log("run", project=task.project.name, task=task.assignment.task, urgent=task.urgent)
        self._slice.cancel()
        self._slice = self.at(now + self.holdings.slice_s, self._wake)

    def _task_became_ready(self) -> None:
        self._account()
        if self.planner.has_finished():
            self._wake()  # The running task ends at this very instant, and must not be preempted unreported.
        elif self._on:
            self._choose(self.now)

    def _reconnect(self, project: Project) -> None:
        if self._on and not self._fetching:
            now = self.now
            self._account()
            self.policy.review(now)
            if self.planner.would_ask(now, project):
                self._start_fetching(now)

    def _start_fetching(self, now: float) -> None:
        if not self._fetching and (asking := self.planner.next_request(now)) is not None:
            self._fetching = True
            _in_background(self._fetch(asking))

    async def _fetch(self, asking: tuple[Project, WorkRequest] | None) -> None:
        """One request at a time, each knowing what the last brought. Only a silent server is not waited for."""
        while asking is not None:
            project, request = asking
            if project.silent:
                project.retry_at = math.inf
                _in_background(self._probe(project, request))
            else:
                await self._ask(project, request)
            asking = self.planner.next_request(self.now) if self._on else None
        self._fetching = False

    async def _probe(self, project: Project, request: WorkRequest) -> None:
        await self._ask(project, request)
        if self._on:
            self._start_fetching(self.now)

    async def _ask(self, project: Project, request: WorkRequest) -> None:
        settings, known, pauses = self.setup.settings, self.setup.projects[project.index], self._pauses
        if self.traced:
            self.log("ask", project=project.name, wanted_s=request.wanted_s, saturation_s=request.saturation_s)
        try:
            reply = await self.request(known.server, request, settings.timeout, settings.resend)
        except TimeoutError:
            reply = None
        self._account()
        now = project.retry_at = self.now
        if reply is not None or pauses == self._pauses:  # A host that was off cannot blame the server.
            project.silent = reply is None
            if reply is not None and reply.tasks:
                self._accept(project, reply.tasks)
            else:
                wait_s = self.policy.back_off(project, known.reconnect_s if reply is None else reply.reconnect_s)
                self.store[f"retry/{project.index}"] = now + wait_s
                self._stay_away(project, now + wait_s)
        self.policy.review(now)

    def _stay_away(self, project: Project, until: float) -> None:
        project.retry_at = until
        self.at(until, partial(self._reconnect, project))

    def _accept(self, project: Project, assignments: tuple[Assignment, ...]) -> None:
        tasks = [self._hold(project, assignment, False) for assignment in assignments]
        for task in tasks:
            self._save(task)
        project.newest_task = self.store[f"newest/{project.index}"] = assignments[-1].task
        if any(task.ready for task in tasks):
            self._task_became_ready()

    def _hold(self, project: Project, assignment: Assignment, has_file: bool) -> HeldTask:
        task = self.holdings.add(project, assignment)
        task.ready = task.ready or has_file
        if not task.ready:
            self._downloads[task] = asyncio.create_task(self._download(task))
        return task

    async def _download(self, task: HeldTask) -> None:
        wanted = Download(task.assignment.task, task.assignment.input_bytes)
        await self.request(self.setup.projects[task.project.index].server, wanted, resend=self.setup.settings.resend)
        del self._downloads[task]
        task.ready = True
        self._save(task)
        self._task_became_ready()

    def _report(self, task: HeldTask) -> None:
        assignment = task.assignment
        result = Result(assignment.task, assignment.unit, task.cpu_s, assignment.output_bytes)
        key = f"result/{task.project.index}/{assignment.task}"
        self.store[key] = result
        self._forget(task, "finish")
        _in_background(self._upload(task.project, key, result))

    async def _upload(self, project: Project, key: str, result: Result) -> None:
        self.planner.undelivered += 1
        await self.request(self.setup.projects[project.index].server, result, resend=self.setup.settings.resend)
        self.planner.undelivered -= 1
        del self.store[key]

    def _save(self, task: HeldTask) -> None:
        self.store[f"task/{task.project.index}/{task.assignment.task}"] = (task.assignment, task.ready)

    def _forget(self, task: HeldTask, why: str) -> None:
        if task in self._downloads:
            self._downloads.pop(task).cancel()
        del self.store[f"task/{task.project.index}/{task.assignment.task}"]
        self.record("cpu_s", task.cpu_s, project=task.project.name)
        self.log(why, project=task.project.name, task=task.assignment.task)

    def _restore(self) -> None:
        for key, value in self.store.items():
            if key == "policy":
                self.policy.restore(value)
                continue
            kind, index, *_ = key.split("/")
            project = self.holdings.projects[int(index)]
            if kind == "newest":
                project.newest_task = value
            elif kind == "retry":
                self._stay_away(project, value)
            elif kind == "task":
                self._hold(project, *value)
            else:
                _in_background(self._upload(project, key, value))
