"""Work fetch: decides whether to ask a server for tasks, sends the request and handles the reply.

The decision is made in `WorkFetch._choose_request`, by the rule in `ClientPolicy.fetch` or `DebtPolicy.fetch`.
A client makes one request at a time, so that each takes account of the tasks that the last one brought.
"""

from __future__ import annotations

import math
from typing import Any, Final

from mypy_extensions import i64, mypyc_attr

from gridloom.agents.boinc.client.errors import draw_answer
from gridloom.agents.boinc.client.holdings import Project
from gridloom.agents.boinc.client.state import ClientState, CpuSchedulerBase
from gridloom.agents.boinc.client.transfers import Transfers
from gridloom.agents.boinc.messages import Assignment, WorkRequest
from gridloom.agents.boinc.settings import ClientSettings
from gridloom.agents.boinc.timing import CoreSchedule
from gridloom.protocol.context import Callback, Request

MAX_HELD: Final = 1000
"""A client does not ask a project for work while its tasks, plus the results that it has yet to deliver to that
project, number this many, or two for each core if that is more."""


@mypyc_attr(free_list_len=1)
class SchedulerRpc(Callback):
    """One request for work. It is called once to send the request, and again with the reply or the time-out."""

    def __init__(self, work_fetch: WorkFetch, project: Project, request: WorkRequest) -> None:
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
    def __init__(self, work_fetch: WorkFetch, project: Project) -> None:
        self._work_fetch = work_fetch
        self._project = project

    def __call__(self) -> object:
        self._work_fetch.end_back_off(self._project)
        return None


class WorkFetch:
    def __init__(
        self, state: ClientState, cpu: CpuSchedulerBase, transfers: Transfers, settings: ClientSettings, platform: str
    ) -> None:
        self._busy = False
        self._state = state
        self._cpu = cpu
        self._transfers = transfers
        self._platform = platform
        self._timeout: Any = settings.timeout
        has_errors = settings.error_rate or settings.cheat_rate or settings.loss_rate
        self._error_settings: Any = settings if has_errors else None
        projects = state.holdings.projects
        first = state.context.index % len(projects)
        self._asking_order = projects[first:] + projects[:first]

    def fetch(self, now: float) -> None:
        """Asks a project for work, if no request is under way and the policy wants some."""
        if not self._busy:
            rpc = self._next_rpc(now)
            if rpc is not None:
                self._state.context.soon(rpc)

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
                self.fetch(now)

    def send(self, first: SchedulerRpc) -> None:
        state = self._state
        rpc: SchedulerRpc | None = first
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

    def handle_reply(self, rpc: SchedulerRpc, reply: Any) -> None:
        """`reply` is None after a time-out."""
        state = self._state
        project = rpc.project
        now = project._retry_at = self._cpu.account()
        if reply is not None or rpc.pauses_when_sent == state.pauses:  # A host that was off cannot blame the server.
            project._unresponsive = reply is None
            if reply is not None and reply.tasks:
                self._add_tasks(project, reply.tasks)
            else:
                reconnect_s: float = (state.attached[project.index].project if reply is None else reply).reconnect_s
                until = now + state.policy.back_off(project, reconnect_s)
                state.file.save_back_off(project, until)
                self.back_off(project, until)
        if rpc.in_background:
            self.fetch(now)
        else:
            following = self._next_rpc(now)
            if following is not None:
                self.send(following)

    def _next_rpc(self, now: float) -> SchedulerRpc | None:
        rpc = self._choose_request(now) if self._state.on else None
        self._busy = rpc is not None
        return rpc

    def _choose_request(self, now: float) -> SchedulerRpc | None:
        """Lets the policy pick among the projects that are neither backed off nor at `MAX_HELD`."""
        state = self._state
        holdings = state.holdings
        room = max(MAX_HELD, 2 * holdings.cores) - len(holdings.tasks)
        askable = [one for one in self._asking_order if one._retry_at <= now and one._undelivered < room]
        if not askable:
            return None
        state.review(now)
        choice = state.policy.fetch(now, askable)
        if choice is None:
            return None
        project, wanted_s = choice
        if project not in askable or not wanted_s >= 0:
            raise state.policy_error("fetch() must give an askable project and seconds, 0 or more")
        request = WorkRequest(
            holdings.speed,
            float(wanted_s),
            self._wait_for_urgent_s(project),
            tuple([(task.remaining_s, task.deadline, task.project.threads) for task in holdings.tasks]),
            project._newest_task,
            holdings.cores,
            min(holdings.idle_cores(), project.width - project.fillable_cores()),
            holdings.memory_bytes,
            self._platform,
            state.meter.on_fraction(now),
        )
        return SchedulerRpc(self, project, request)

    def _wait_for_urgent_s(self, project: Project) -> float:
        """How long a new task of this project would wait for the host's urgent tasks."""
        schedule: CoreSchedule | None = None
        for task in self._state.holdings.tasks:
            if task.urgent:
                if schedule is None:
                    schedule = CoreSchedule(self._state.holdings.cores)
                schedule.add(task.remaining_s, task.project.threads)
        return 0.0 if schedule is None else schedule.next_start(project.threads)

    def _add_tasks(self, project: Project, assignments: tuple[Assignment, ...]) -> None:
        state = self._state
        state.policy.served(project)
        state.needs_review = True
        any_ready = False
        for assignment in assignments:
            task = state.holdings.add(project, assignment)
            self._transfers.download(task)
            if self._error_settings is not None:
                draw = state.context.stream("conduct").random
                task._answer, effort = draw_answer(self._error_settings, state.context.index, draw)
                task.set_remaining(effort * task.flop)
                task.save_progress()
            state.file.save_task(task)
            any_ready |= task.ready
        project._newest_task = assignments[-1].task
        state.file.save_newest_task(project)
        if any_ready:
            self._cpu.task_became_ready()
