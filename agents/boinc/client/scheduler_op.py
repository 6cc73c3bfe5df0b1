# Compiled with mypyc.
"""What both clients do in a scheduler RPC: build the request, and take the tasks and cancellations of the reply."""

from __future__ import annotations

import math
from typing import Any, Final, cast

from mypy_extensions import i64

from gridloom.agents.boinc.client.errors import draw_fate
from gridloom.agents.boinc.client.holdings import HeldTask, Project, Resource
from gridloom.agents.boinc.client.state import ClientState, CpuSchedulerBase
from gridloom.agents.boinc.client.transfers import Transfers
from gridloom.agents.boinc.messages import Assignment, GpuRequest, Result, WorkRequest
from gridloom.agents.boinc.settings import ClientSettings

MAX_HELD: Final = 1000
"""A client does not ask a project for work while its tasks, plus the results that it has yet to deliver to that
project, number this many, or two for each core if that is more."""


class SchedulerOp:
    """The base of each client's work fetch."""

    def __init__(
        self, state: ClientState, cpu: CpuSchedulerBase, transfers: Transfers, settings: ClientSettings, platform: str
    ) -> None:
        self._busy = False
        """Whether a request is under way. The next waits for it, so as to take account of the tasks that it brings."""
        self._state = state
        self._cpu = cpu
        self._transfers = transfers
        self._platform = platform
        self._timeout: Any = cast(Any, settings).timeout
        """Read as a `float`, it would be a new object for each compiled client."""
        for project in state.holdings.projects:
            project._lists_held = state.attached[project.index].project.reads_held
        host = state.context.host_model
        self._disk_bytes: float = host.disk
        self._user: str = host.user
        has_errors = settings.error_rate or settings.cheat_rate or settings.loss_rate or settings.failure_rate
        self._error_settings: Any = settings if has_errors else None

    def fetch(self, now: float) -> None:
        """Asks a project for work, if no request is under way and the policy wants some."""
        raise NotImplementedError

    def report(self, project: Project, result: Result, due: float) -> None:
        """Takes a result whose output is uploaded. A client that gathers reports keeps it until `due`."""
        raise NotImplementedError

    def restore_back_off(self, project: Project, saved: Any) -> None:
        """Takes what it gave to `StateFile.save_back_off`, after a crash."""
        raise NotImplementedError

    def host_went_off(self) -> None:
        pass

    def host_is_back_suspended(self) -> None:
        """The host has come on, but the client will not wake."""

    def _room(self) -> i64:
        holdings = self._state.holdings
        return max(MAX_HELD, 2 * holdings.cores) - len(holdings.tasks)

    def _checked(self, choice: tuple[Project, float], askable: list[Project]) -> float:
        """The seconds of the policy's choice."""
        if not any(project is choice[0] for project in askable) or not choice[1] >= 0:
            raise self._state.policy_error("fetch() must give an askable project and seconds, 0 or more")
        return float(choice[1])

    def _request(
        self,
        project: Project,
        wanted_s: float,
        idle_cores: int,
        saturation_s: float,
        on_fraction: float,
        reports: tuple[Result, ...],
        gpus: tuple[GpuRequest, ...],
    ) -> WorkRequest:
        holdings = self._state.holdings
        held: Any = ()
        if project._lists_held and (wanted_s > 0 or idle_cores > 0):
            held = tuple([(task.remaining_s, task.deadline, task.threads) for task in holdings.tasks if task.threads])
        return WorkRequest(
            holdings.speed,
            wanted_s,
            saturation_s,
            held,
            project._newest_task,
            holdings.cores,
            idle_cores,
            holdings.memory_bytes,
            self._platform,
            on_fraction,
            reports,
            gpus,
            math.inf if self._disk_bytes == math.inf else self._free_disk_bytes(),
            self._user,
        )

    def _free_disk_bytes(self) -> float:
        """A task takes its space until it ends, and its output until that is uploaded."""
        free = self._disk_bytes - self._transfers.output_bytes()
        for task in self._state.holdings.tasks:
            free -= task.disk_bytes()
        return max(0.0, free)

    def _add_tasks(self, project: Project, assignments: tuple[Assignment, ...]) -> bool:
        """Returns whether any is ready."""
        state = self._state
        state.needs_review = True
        any_ready = False
        for assignment in assignments:
            task = state.holdings.add(project, assignment)
            if self._error_settings is not None:
                draw_fate(task, self._error_settings, state.context, self._user)
            state.file.save_new_task(task, assignment)
            self._transfers.download(task, task._input_bytes)
            any_ready |= task.ready
            project._newest_task = task.number
        state.file.save_newest_task(project)
        return any_ready

    def _cancel_tasks(self, project: Project, if_unstarted: tuple[int, ...], anyway: tuple[int, ...]) -> bool:
        """Returns whether the client had any of those that the server cancels."""
        if not (anyway or if_unstarted):
            return False
        always, unstarted = set(anyway), set(if_unstarted)
        tasks: list[HeldTask] = []
        for task in project.tasks:
            if task.number in always or (not task.started and task.number in unstarted):
                tasks.append(task)
        for task in tasks:
            self._cpu.cancel(task)
        return bool(tasks)

    def _held_on(self, gpu: Resource) -> tuple[tuple[float, float, float], ...]:
        tasks = self._state.holdings.tasks
        return tuple([(task.remaining_s, task.deadline, task.instances) for task in tasks if task.resource is gpu])
