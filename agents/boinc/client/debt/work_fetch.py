# Compiled with mypyc.
"""Work fetch and reporting of the `debt` client. `DebtWorkFetch._choose_request` decides, by `DebtPolicy.fetch`."""

from __future__ import annotations

import math
from typing import Any

from mypy_extensions import i64, mypyc_attr

from gridloom.agents.boinc.client.holdings import Project
from gridloom.agents.boinc.client.scheduler_op import SchedulerOp
from gridloom.agents.boinc.client.state import ClientState, CpuSchedulerBase
from gridloom.agents.boinc.client.transfers import Transfers
from gridloom.agents.boinc.messages import Result, WorkRequest, fields_of
from gridloom.agents.boinc.settings import ClientSettings
from gridloom.agents.boinc.timing import CoreSchedule
from gridloom.protocol.context import Callback, Request


class ReportQueue(Callback):
    """Sends a project's results one at a time, so that a server's outage costs one repeated message for each client."""

    def __init__(self, state: ClientState, work_fetch: DebtWorkFetch, project: Project) -> None:
        self.project = project
        self.results: list[Result] = []
        self._state = state
        self._work_fetch = work_fetch
        self._started = False

    def __call__(self) -> object:
        """Runs once to start, and then each time that the server has acknowledged the first result."""
        if self._started:
            self.project._undelivered -= 1
            self._state.file.delete_result(self.project, self.results.pop(0))
        if self.results:
            self._started = True
            self._state.request(self.project, self.results[0], None).on_done(self)
        else:
            self._work_fetch.end_reports(self)
        return None


@mypyc_attr(free_list_len=1)
class WorkRpc(Callback):
    """One request for work. It is called once to send the request, and again with the reply or the time-out."""

    def __init__(self, work_fetch: DebtWorkFetch, project: Project, request: WorkRequest) -> None:
        self.in_background = False
        """Whether other requests go on meanwhile, as they do if its server did not answer the last one."""
        self.project = project
        self.request = request
        self.pauses_when_sent: i64 = 0
        self.pending: Request | None = None
        self._work_fetch = work_fetch

    def __call__(self) -> object:
        if self.pending is None:
            self._work_fetch.send(self)
        else:
            self._work_fetch.handle_reply(self, self.pending.reply)
        return None


@mypyc_attr(free_list_len=1)
class BackOffEnd(Callback):
    def __init__(self, work_fetch: DebtWorkFetch, project: Project) -> None:
        self._work_fetch = work_fetch
        self._project = project

    def __call__(self) -> object:
        self._work_fetch.end_back_off(self._project)
        return None


class DebtWorkFetch(SchedulerOp):
    def __init__(
        self, state: ClientState, cpu: CpuSchedulerBase, transfers: Transfers, settings: ClientSettings, platform: str
    ) -> None:
        super().__init__(state, cpu, transfers, settings, platform)
        self._reports: tuple[ReportQueue, ...] = ()

    def fetch(self, now: float) -> None:
        if not self._busy:
            rpc = self._next_rpc(now)
            if rpc is not None:
                self._state.context.soon(rpc)

    def report(self, project: Project, result: Result, due: float) -> None:
        queue = next((queue for queue in self._reports if queue.project is project), None)
        if queue is None:
            queue = ReportQueue(self._state, self, project)
            self._state.context.soon(queue)
            self._reports += (queue,)
        queue.results.append(result)

    def end_reports(self, ended: ReportQueue) -> None:
        self._reports = tuple([queue for queue in self._reports if queue is not ended])

    def restore_back_off(self, project: Project, saved: Any) -> None:
        self.back_off(project, saved)

    def back_off(self, project: Project, until: float) -> None:
        project._retry_at = until
        self._state.context.timer(BackOffEnd(self, project)).set(until)

    def end_back_off(self, project: Project) -> None:
        """Fetches work only if the policy would ask this project."""
        state = self._state
        if state.on and not self._busy:
            now = self._cpu.account()
            state.review(now)
            if project._retry_at <= now and state.policy.fetch(now, [project]) is not None:
                self._send_next(now)

    def send(self, first: WorkRpc) -> None:
        state = self._state
        rpc: WorkRpc | None = first
        while rpc is not None and rpc.project._unresponsive and not rpc.in_background:
            rpc.project._retry_at = math.inf
            rpc.in_background = True
            state.context.soon(rpc)
            rpc = self._next_rpc(state.context.now)
        if rpc is not None:
            request = rpc.request
            if state.traced:
                wants = {"wanted_s": request.wanted_s, "saturation_s": request.saturation_s}
                state.context.log("ask", {"project": rpc.project.name, **wants})
            rpc.pauses_when_sent = state.pauses
            rpc.pending = state.request(rpc.project, request, self._timeout)
            rpc.pending.on_done(rpc)

    def handle_reply(self, rpc: WorkRpc, reply: Any) -> None:
        """`reply` is None after a time-out."""
        state = self._state
        project = rpc.project
        now = project._retry_at = self._cpu.account()
        if reply is not None:
            project._unresponsive = False
            tasks, reconnect_s, cancel_unstarted, cancel = fields_of(reply)
            if tasks:
                state.policy.served(project)
                if self._add_tasks(project, tasks):
                    self._cpu.task_became_ready()
            else:
                self._begin_back_off(project, now, reconnect_s)
            if self._cancel_tasks(project, cancel_unstarted, cancel):
                self._cpu.task_became_ready()
        elif rpc.pauses_when_sent == state.pauses:  # A host that was off cannot blame the server.
            project._unresponsive = True
            self._begin_back_off(project, now, state.attached[project.index].project.reconnect_s)
        if rpc.in_background:
            self.fetch(now)
        else:
            self._send_next(now)

    def _send_next(self, now: float) -> None:
        rpc = self._next_rpc(now)
        if rpc is not None:
            self.send(rpc)

    def _begin_back_off(self, project: Project, now: float, reconnect_s: float) -> None:
        until = now + self._state.policy.back_off(project, reconnect_s)
        self._state.file.save_back_off(project, until)
        self.back_off(project, until)

    def _next_rpc(self, now: float) -> WorkRpc | None:
        rpc = self._choose_request(now) if self._state.on else None
        self._busy = rpc is not None
        return rpc

    def _choose_request(self, now: float) -> WorkRpc | None:
        """Lets the policy pick among the projects that are not backed off, at `MAX_HELD` or left."""
        state = self._state
        holdings = state.holdings
        room = self._room()
        askable: list[Project] = []
        for one in holdings._attach_order:
            if one._retry_at <= now and i64(one._undelivered) < room and not one.left:
                askable.append(one)
        if not askable:
            return None
        state.review(now)
        choice = state.policy.fetch(now, askable)
        if choice is None:
            return None
        project, wanted_s = choice[0], self._checked(choice, askable)
        idle_cores = min(holdings.idle_cores(), project.width - project.fillable_cores())
        wait_s, on_fraction = self._wait_for_urgent_s(project), state.meter.on_fraction(now)
        return WorkRpc(self, project, self._request(project, wanted_s, idle_cores, wait_s, on_fraction, (), ()))

    def _wait_for_urgent_s(self, project: Project) -> float:
        """How long a new task of this project would wait for the host's urgent tasks."""
        schedule: CoreSchedule | None = None
        for task in self._state.holdings.tasks:
            if task.urgent:
                if schedule is None:
                    schedule = CoreSchedule(self._state.holdings.cores)
                schedule.add(task.remaining_s, task.threads)
        return 0.0 if schedule is None else schedule.next_start(project.threads)
