# Compiled with mypyc.
"""Work fetch and reporting of the `rec` client: decides which project to call, and what to ask it for.

`WorkFetch._next_rpc` decides. A call reports all of a project's results, and asks for work for each resource for
which `ClientPolicy.fetch` or `fetch_gpu` chooses that project.
"""

from __future__ import annotations

import math
from typing import Any, Final

from mypy_extensions import i64

from gridloom.agents.boinc.client.holdings import Project, Resource
from gridloom.agents.boinc.client.policy import doubled
from gridloom.agents.boinc.client.scheduler_op import SchedulerOp
from gridloom.agents.boinc.client.state import ClientState, CpuSchedulerBase, exponential_back_off
from gridloom.agents.boinc.client.transfers import Transfers
from gridloom.agents.boinc.messages import GpuRequest, Result, WorkRequest, fields_of
from gridloom.agents.boinc.project_settings import ProjectSettings
from gridloom.agents.boinc.settings import NO_LIMIT, ClientSettings
from gridloom.agents.boinc.timing import TOLERANCE_S, CoreSchedule
from gridloom.protocol.context import Callback, Request

REPORTS_AT_MOST: Final = 64
"""With this many results for a project, the client reports at once."""
POLL_S: Final = 60.0
"""BOINC looks at its buffers once a minute. So the timer for a buffer that runs low is never set to less."""
RETRY_S: Final = 60.0
LONGEST_RETRY_S: Final = 4 * 3600.0


class ResourceBackOff:
    """When a project may be asked for one resource's tasks."""

    def __init__(self, has_version: bool) -> None:
        self.ask_after = -math.inf if has_version else math.inf
        """The end of the back-off after a reply without tasks."""
        self.gpu_back_off_s = 0.0
        self.held_back = False
        """Whether its tasks in progress may be why it got none. A result then ends its back-off."""


class ProjectRpcs:
    """The state of the calls to one project."""

    def __init__(self, project: Project, resources: list[Resource], settings: ProjectSettings) -> None:
        self.project = project
        self.reports_at_most: int = 1 if settings.report_immediately else REPORTS_AT_MOST
        self.longest_back_off_s: float = settings.next_rpc_delay or math.inf
        self.results: list[Result] = []
        """Uploaded, and not yet acknowledged."""
        self.due: list[float] = []
        """When each is to be reported."""
        self.report_at = math.inf
        self.calling = False
        self.failures = 0
        self.call_after = -math.inf
        """The end of the back-off after a call that failed."""
        self.back_offs = [ResourceBackOff(project._info.runs_on(resource.kind)) for resource in resources]


class SchedulerRpc(Callback):
    def __init__(self, work_fetch: WorkFetch, rpcs: ProjectRpcs, request: WorkRequest, asks: list[bool]) -> None:
        self.rpcs = rpcs
        self.request = request
        self.asks = asks
        """For each resource, whether it asks for work."""
        self.in_background: bool = rpcs.failures > 0
        """Whether other calls go on meanwhile, as they do if its server did not answer the last one."""
        self.pauses_when_sent: i64 = 0
        self.pending: Request | None = None
        self._work_fetch = work_fetch

    def __call__(self) -> object:
        if self.pending is not None:
            self._work_fetch.handle_reply(self, self.pending.reply)
        return None


class WorkFetch(SchedulerOp):
    def __init__(
        self, state: ClientState, cpu: CpuSchedulerBase, transfers: Transfers, settings: ClientSettings, platform: str
    ) -> None:
        super().__init__(state, cpu, transfers, settings, platform)
        self._resources = state.holdings.resources()
        self._projects = [
            ProjectRpcs(project, self._resources, state.attached[project.index].project.settings)
            for project in state.holdings.projects
        ]
        self._timer = state.context.timer(self._on_timer)

    def fetch(self, now: float) -> None:
        while not self._busy:
            rpc = self._next_rpc(now)
            if rpc is None:
                self._set_timer(now)
                return
            self._send(rpc)

    def report(self, project: Project, result: Result, due: float) -> None:
        rpcs = self._projects[project.index]
        rpcs.results.append(result)
        rpcs.due.append(due if len(rpcs.results) < rpcs.reports_at_most else -math.inf)
        rpcs.report_at = min(rpcs.report_at, rpcs.due[-1])
        for back_off in rpcs.back_offs:
            if back_off.held_back:
                back_off.ask_after, back_off.held_back = -math.inf, False

    def host_went_off(self) -> None:
        """What falls due meanwhile waits until the client has woken, and can ask for work in the same call."""
        self._timer.cancel()

    def host_is_back_suspended(self) -> None:
        self._timer.set(self._state.context.now)

    def restore_back_off(self, project: Project, saved: Any) -> None:
        rpcs = self._projects[project.index]
        rpcs.failures, rpcs.call_after = saved[:2]
        for index, back_off in enumerate(rpcs.back_offs):
            back_off.ask_after, back_off.gpu_back_off_s = saved[2][index]

    def handle_reply(self, rpc: SchedulerRpc, reply: Any) -> None:
        """`reply` is None after a time-out."""
        state, rpcs = self._state, rpc.rpcs
        now = self._cpu.account()
        if reply is not None:
            rpcs.failures = 0
            self._acknowledge(rpcs, len(rpc.request.reports))
            self._update_back_offs(rpc, reply, now)
            tasks, _, cancel_unstarted, cancel = fields_of(reply)
            if tasks:
                self._add_tasks(rpcs.project, tasks)
            if self._cancel_tasks(rpcs.project, cancel_unstarted, cancel) or tasks:
                self._cpu.task_became_ready()
        elif rpc.pauses_when_sent == state.pauses:  # A host that was off cannot blame the server.
            rpcs.failures += 1
            rpcs.call_after = now + exponential_back_off(rpcs.failures, RETRY_S, LONGEST_RETRY_S, state.holdings.draw())
            state.count(rpcs.project, "rpc_failures")
            state.log_back_off(rpcs.project, "no reply", rpcs.call_after)
        if state.context.may_crash:
            saved = tuple([(back_off.ask_after, back_off.gpu_back_off_s) for back_off in rpcs.back_offs])
            state.file.save_back_off(rpcs.project, (rpcs.failures, rpcs.call_after, saved))
        rpcs.calling = False
        if not rpc.in_background:
            self._busy = False
        self.fetch(now)

    def _on_timer(self) -> None:
        self.fetch(self._cpu.account())

    def _set_timer(self, now: float) -> None:
        """For the first report that falls due, back-off that ends or buffer that runs low."""
        holdings = self._state.holdings
        soonest = math.inf
        for rpcs in self._projects:
            if not rpcs.calling:
                soonest = min(soonest, max(rpcs.report_at, rpcs.call_after))
                for back_off in rpcs.back_offs:
                    after = max(back_off.ask_after, rpcs.call_after)
                    if after > now:
                        soonest = min(soonest, after)
        for resource in self._resources:
            spare_s = resource.saturated_s - holdings.buffer_s
            if self._state.on and spare_s > TOLERANCE_S and holdings.buffer_s > 0:
                soonest = min(soonest, now + max(POLL_S, spare_s * holdings.on_fraction))
        if soonest < math.inf:
            self._timer.set(soonest)
        else:
            self._timer.cancel()

    def _next_rpc(self, now: float) -> SchedulerRpc | None:
        """Reports that are due come first. A suspended host reports, but asks for nothing."""
        if self._state.on:
            self._state.review(now)
        for project in self._state.holdings._attach_order:
            rpcs = self._projects[project.index]
            if not rpcs.calling and max(rpcs.report_at, rpcs.call_after) <= now + TOLERANCE_S:
                return self._rpc_to(rpcs, now, None, 0.0)
        for resource in self._resources:
            choice = self._ask_policy(resource, now, None)
            if choice is not None:
                return self._rpc_to(self._projects[choice[0].index], now, resource, choice[1])
        return None

    def _ask_policy(self, resource: Resource, now: float, called: ProjectRpcs | None) -> tuple[Project, float] | None:
        """`called` is a project that the client calls anyway. It can be asked even while it is backed off."""
        state, room = self._state, self._room()
        askable: list[Project] = []
        for project in state.holdings._attach_order:
            rpcs = self._projects[project.index]
            if self._can_ask(rpcs, resource, now, room, rpcs is called):
                askable.append(project)
        if not (state.on and askable) or (called is not None and called.project not in askable):
            return None
        state.holdings.topping_up = called is not None
        policy = state.policy
        choice = policy.fetch_gpu(now, askable, resource) if resource.index else policy.fetch(now, askable)
        state.holdings.topping_up = False
        return None if choice is None else (choice[0], self._checked(choice, askable))

    def _can_ask(self, rpcs: ProjectRpcs, resource: Resource, now: float, room: i64, called: bool) -> bool:
        project, after = rpcs.project, rpcs.back_offs[resource.index].ask_after
        undelivered = i64(project._undelivered)
        if rpcs.calling or project.left or project._stalled or undelivered >= room or after == math.inf:
            return False
        if undelivered - len(rpcs.results) > 2 * self._state.holdings.cores:  # Its uploads pile up.
            return False
        return called or max(after, rpcs.call_after) <= now + TOLERANCE_S

    def _rpc_to(self, rpcs: ProjectRpcs, now: float, low: Resource | None, low_wanted_s: float) -> SchedulerRpc:
        """`low` is the resource that the call is made for, if any. The others are topped up."""
        project, asks = rpcs.project, []
        gpus: list[GpuRequest] = []
        cpu = 0.0, 0.0, 0.0
        for resource in self._resources:
            choice = (project, low_wanted_s) if resource is low else self._ask_policy(resource, now, rpcs)
            asks.append(choice is not None and choice[0] is project)
            wanted = 0.0, 0.0, 0.0
            if choice is not None and choice[0] is project:
                wanted = choice[1], self._instances(project, resource, now, choice[1]), self._busy_s(resource)
            if resource.index:
                held = self._held_on(resource) if asks[-1] and project._lists_held else ()
                gpus.append(GpuRequest(resource.kind, resource.count, resource.speed, *wanted, held))
            else:
                cpu = wanted
        on_fraction, idle_cores = self._state.holdings.on_fraction, math.ceil(cpu[1] - 1e-9)
        request = self._request(project, cpu[0], idle_cores, cpu[2], on_fraction, tuple(rpcs.results), tuple(gpus))
        return SchedulerRpc(self, rpcs, request, asks)

    def _instances(self, project: Project, resource: Resource, now: float, wanted_s: float) -> float:
        """How many processors to ask tasks for: the idle ones, or with `wanted_s` what it lacks of its share."""
        filled = 0.0
        for task in project.tasks:
            filled += (task.instances if task.resource is resource else 0.0) if resource.index else task.cpus
        usable = self._state.holdings.usable(project, resource)
        if usable < resource.count or project.share == 0:
            return min(resource.idle, max(0.0, usable - filled))
        if wanted_s == 0:
            return resource.idle
        shares, room = 0.0, self._room()
        for rpcs in self._projects:
            if self._can_ask(rpcs, resource, now, room, rpcs.project is project):
                shares += rpcs.project.share
        return max(resource.idle, resource.count * project.share / shares - filled)

    def _busy_s(self, resource: Resource) -> float:
        """How long all its processors are taken by the tasks that are predicted to miss their deadlines."""
        tasks = [task for task in self._state.holdings.tasks if task._misses and task.resource is resource]
        if not tasks:
            return 0.0
        schedule = CoreSchedule(resource.count)
        for task in tasks:
            schedule.add(task.remaining_s * min(1.0, task.instances), max(1, int(task.instances)))
        return schedule.next_start(1)

    def _send(self, rpc: SchedulerRpc) -> None:
        state, rpcs, request = self._state, rpc.rpcs, rpc.request
        if state.traced:
            wants = {"wanted_s": request.wanted_s, "saturation_s": request.saturation_s}
            gpus = {f"{gpu.kind}_wanted_s": gpu.wanted_s for gpu in request.gpus}
            reports = [result.task for result in request.reports]
            event = "ask" if any(rpc.asks) else "report"
            state.context.log(event, {"project": rpcs.project.name, **wants, **gpus, "reports": reports})
        rpcs.calling = True
        self._busy = not rpc.in_background
        rpc.pauses_when_sent = state.pauses
        rpc.pending = state.request(rpcs.project, request, self._timeout)
        rpc.pending.on_done(rpc)

    def _acknowledge(self, rpcs: ProjectRpcs, count: int) -> None:
        for result in rpcs.results[:count]:
            self._state.file.delete_result(rpcs.project, result)
        del rpcs.results[:count], rpcs.due[:count]
        rpcs.project._undelivered -= count
        rpcs.report_at = min(rpcs.due) if rpcs.due else math.inf

    def _is_held_back(self, rpc: SchedulerRpc, resource: Resource) -> bool:
        """Whether the project has tasks in progress here, and either limits those or lacks the disk space for more."""
        project = rpc.rpcs.project
        if not (project.tasks or project._undelivered):
            return False
        sizes = [task.disk_bytes() for task in project.tasks if task.resource is resource]
        rules = self._state.attached[project.index].project.server_rules
        limit: int = rules.max_gpu_in_progress if resource.index else rules.max_in_progress
        is_full = limit < NO_LIMIT or rpc.request.disk_bytes < max(sizes, default=math.inf)
        return is_full and bool(sizes or project._undelivered)

    def _update_back_offs(self, rpc: SchedulerRpc, reply: Any, now: float) -> None:
        """A resource that is backed off already, and was only topped up, keeps its back-off."""
        state, rpcs = self._state, rpc.rpcs
        served = {assignment.gpu for assignment in reply.tasks}
        for resource in self._resources:
            index, back_off = resource.index, rpcs.back_offs[resource.index]
            if rpc.asks[index]:
                back_off.held_back = resource.kind not in served and self._is_held_back(rpc, resource)
            if resource.kind in served:
                back_off.ask_after, back_off.gpu_back_off_s = -math.inf, 0.0
                if index == 0:
                    state.policy.served(rpcs.project)
            elif rpc.asks[index] and back_off.ask_after <= now + TOLERANCE_S:
                if index == 0:
                    wait_s = state.policy.back_off(rpcs.project, reply.reconnect_s)
                else:
                    back_off.gpu_back_off_s = doubled(back_off.gpu_back_off_s)
                    wait_s = back_off.gpu_back_off_s * (0.5 + state.holdings.draw())
                wait_s = min(wait_s, rpcs.longest_back_off_s)
                back_off.ask_after = now + wait_s
                if state.traced:
                    state.log_back_off(rpcs.project, f"no {resource.kind or 'CPU'} task", now + wait_s)
