# Compiled with mypyc.
"""CPU scheduling: runs the tasks that the policy chooses, charges their time, checkpoints them and ends them.

`CpuScheduler.wake` is the client's main loop, and the hottest code of a BOINC run.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Final

from mypy_extensions import i64

from gridloom.agents.boinc.client.active_task import ActiveTask, begin_slice, has_finished, result_of
from gridloom.agents.boinc.client.debt.policy import DebtPolicy
from gridloom.agents.boinc.client.debt.work_fetch import DebtWorkFetch
from gridloom.agents.boinc.client.holdings import HeldTask, Project
from gridloom.agents.boinc.client.policy import ClientPolicy
from gridloom.agents.boinc.client.scheduler_op import SchedulerOp
from gridloom.agents.boinc.client.setup import AttachedProject, ClientSetup
from gridloom.agents.boinc.client.state import ClientState, CpuSchedulerBase
from gridloom.agents.boinc.client.transfers import Transfers
from gridloom.agents.boinc.client.work_fetch import WorkFetch
from gridloom.agents.boinc.messages import FAILED, NO_ANSWER, Result
from gridloom.agents.boinc.timing import TOLERANCE_S
from gridloom.protocol.context import Callback, Timer
from gridloom.protocol.submission import record_computed, record_start

REPORT_WITHIN_S: Final = 3600.0
REPORT_BEFORE_S: Final = 86400.0
"""A result is reported within an hour, and at once if its deadline is less than a day, or `buffer`, away."""


class WakeUp(Callback):
    def __init__(self, cpu: CpuScheduler) -> None:
        self._cpu = cpu

    def __call__(self) -> object:
        self._cpu.on_wake_timer()
        return None


class CheckpointDue(Callback):
    def __init__(self, cpu: CpuScheduler) -> None:
        self._cpu = cpu

    def __call__(self) -> object:
        self._cpu.on_checkpoint_timer()
        return None


class CpuScheduler(CpuSchedulerBase):
    def __init__(self, state: ClientState, setup: ClientSetup, platform: str) -> None:
        drop = setup.settings.drop or ("late" if state.is_debt else "unstarted")
        self._drops: bool = drop != "never"
        self._drops_started: bool = drop != "unstarted"
        self._drops_hopeless: bool = drop == "hopeless"
        self._for_workload: bool = any(attached.project.from_workload for attached in setup.projects)
        self._wakes_when_idle: bool = state.context.may_crash or setup.policy is not ClientPolicy
        """Without tasks, `rec` has nothing to decide until a back-off ends. A wake-up only saves its accounts."""
        self._checks_choice: bool = setup.policy is not (DebtPolicy if state.is_debt else ClientPolicy)
        self._state = state
        self._holdings = state.holdings
        self._active: list[ActiveTask] = []
        self._accounted_at = 0.0
        self._checkpoint_timer: Timer | None = None
        self._wake_timer = state.context.timer(WakeUp(self))
        """For the end of a slice, or the moment at which the client notices that its host is on."""
        self._progress_row_s: float = setup.progress_row_s if state.context.may_miss_on_end else math.inf
        self.report_within_s = REPORT_WITHIN_S
        """A client with real tasks reports at once, as its project asks."""
        self.on_task_end: Callable[[HeldTask, str], None] | None = None
        """For a client with real tasks, or one that may leave projects. It gets the task and its outcome."""
        self.transfers = Transfers(state, self, setup.settings)
        kind = DebtWorkFetch if state.is_debt else WorkFetch
        self.work_fetch: SchedulerOp = kind(state, self, self.transfers, setup.settings, platform)

    def resume(self) -> None:
        """Wakes from a timer, so that a host that comes back only to be suspended gets that `pause` first."""
        self._wake_timer.set(self._state.context.now)
        self.transfers.resume()

    def pause(self, loses_memory: bool) -> None:
        self.account()
        if not (loses_memory or self._state.on):
            self.work_fetch.host_is_back_suspended()
        self._state.on = False
        self._save_checkpoints()
        self._wake_timer.cancel()
        self._cancel_checkpoint_timer()
        if loses_memory:
            self._state.pauses += 1
            self.transfers.stop()
            self.work_fetch.host_went_off()
            for task in self._holdings.tasks:
                if task.checkpoint_s > 0 and task._unsaved_s > 0 and not has_finished(task):
                    self._stop(task)
                    task.roll_back()
                    self._state.file.save_task(task)

    def wake(self) -> None:
        """Runs when the host has come on, a task has finished or a slice has ended."""
        state = self._state
        if not state.on:
            return
        now = self.account()
        if self._any_finished():
            for task in [active.task for active in self._active if has_finished(active.task)]:
                self._finish(task, now)
        if self._any_to_drop(now):
            for task in [task for task in self._holdings.tasks if self._should_drop(task, now)]:
                self._end(task, "dropped")
        self._reschedule(now)
        state.file.save_accounts(state.policy, state.meter)
        self.work_fetch.fetch(now)

    def on_wake_timer(self) -> None:
        if not self._state.on:
            self._state.meter.host_came_on(self.account())
            self._state.on = True
            for active in self._active:
                begin_slice(active.task, self._accounted_at, self._holdings.slice_s)
        self.wake()

    def on_checkpoint_timer(self) -> None:
        now = self.account()
        self._save_checkpoints()
        self._state.file.save_accounts(self._state.policy, self._state.meter)
        self._set_checkpoint_timer(now)

    def account(self) -> float:
        """Charges tasks and projects for the time since the last call, and returns the time now."""
        state = self._state
        now = state.context.now
        on_s = max(0.0, now - self._accounted_at) if state.on else 0.0
        self._accounted_at = now
        used = False
        for active in self._active:
            used |= active.charge(on_s)
        if used or on_s > 0:
            state.policy.charge(on_s)
            state.meter.advance(on_s)
            self._holdings.off_s = 0.0
            state.needs_review = True
        return now

    def task_became_ready(self) -> None:
        now = self.account()
        if self._any_finished() or (not self._state.is_debt and self._any_to_drop(now)):
            self.wake()  # A task ends at this very instant, and must not be preempted unreported, nor a late one start.
        elif self._state.on:
            self._reschedule(now)

    def cancel(self, task: HeldTask) -> None:
        """Gives up a task as its server asks. Call `account` before, and `task_became_ready` after."""
        if not has_finished(task):
            self._end(task, "cancelled")

    def deliver(self, project: Project, result: Result, due: float, output_bytes: int) -> None:
        """Uploads what is left of a result's output, and has it reported."""
        project._undelivered += 1
        self._state.file.save_result(project, result, due, output_bytes)
        if output_bytes:
            self.transfers.upload(project, result, due, output_bytes)
        else:
            self.work_fetch.report(project, result, due)

    def output_uploaded(self, project: Project, result: Result, due: float) -> None:
        self.work_fetch.report(project, result, due)
        if not self._state.is_debt:
            self.work_fetch.fetch(self.account())

    def correct_remaining(self, task: HeldTask, flop: float) -> None:
        """For a real application, which does not keep to its estimate. With 0 flop left, the task has finished."""
        now = self.account()
        self._stop(task)
        task.set_remaining(flop)
        self._state.needs_review = True
        if flop == 0:
            self._finish(task, now)
        self.wake()

    def _any_finished(self) -> bool:
        return any(has_finished(active.task) for active in self._active)

    def _any_to_drop(self, now: float) -> bool:
        return self._drops and any(self._should_drop(task, now) for task in self._holdings.tasks)

    def _should_drop(self, task: HeldTask, now: float) -> bool:
        late = task.deadline + TOLERANCE_S < now + (task.remaining_s if self._drops_hopeless else 0.0)
        return late and (self._drops_started or not task.started)

    def _finish(self, task: HeldTask, now: float) -> None:
        outcome = "finished" if now <= task.deadline + TOLERANCE_S else "late"
        if not (self._state.is_debt or task._answer == FAILED or self._server_learns(task.project)):
            task.project.correct_estimates(task)
        self._end(task, "lost" if task._answer == NO_ANSWER else "failed" if task._answer == FAILED else outcome)

    def _server_learns(self, project: Project) -> bool:
        """A server that corrects estimates tells its clients not to."""
        attached: AttachedProject = self._state.attached[project.index]
        return attached.project.server_rules.learn_estimates

    def _end(self, task: HeldTask, outcome: str) -> None:
        state = self._state
        self._stop(task)
        self._holdings.remove(task)
        state.needs_review = True
        result = None if state.is_debt and outcome == "dropped" else result_of(task, outcome)
        if result is not None:
            latest = task.deadline - max(REPORT_BEFORE_S, self._holdings.buffer_s)
            due = min(self._accounted_at + self.report_within_s, latest)
            self.deliver(task.project, result, due, task._output_bytes if result.answer else 0)
        if self._for_workload and result is not None and result.answer:
            record_computed(state.context, task._unit, task._output_bytes)
        state.file.delete_task(task)
        state.record_run(task, outcome)
        if state.traced:
            event = {"dropped": "drop", "cancelled": "cancel", "failed": "fail"}.get(outcome, "finish")
            state.context.log(event, {"project": task.project.name, "task": task.number})
        self.transfers.cancel_download(task)
        if self.on_task_end is not None:
            self.on_task_end(task, outcome)

    def _stop(self, task: HeldTask) -> None:
        if task.running:
            index = 0
            while self._active[index].task is not task:
                index += 1
            self._active.pop(index).stop()

    def _reschedule(self, now: float) -> None:
        """Preempts the tasks that the policy no longer chooses, starts the new ones, and begins a slice."""
        state = self._state
        self._save_checkpoints()
        state.review(now)
        chosen = state.policy.choose(now)
        if self._checks_choice:
            state.check_choice(chosen)
        self._switch_to(chosen, now)
        wake_at = now + self._holdings.slice_s
        if not state.is_debt and len(self._holdings.tasks) > len(self._active):
            for active in self._active:
                if active.task.slice_ends > now + TOLERANCE_S:
                    wake_at = min(wake_at, active.task.slice_ends)
        if self._holdings.tasks or self._wakes_when_idle:
            self._wake_timer.set(wake_at)
        else:
            self._wake_timer.cancel()
        self._cancel_checkpoint_timer()
        self._set_checkpoint_timer(now)

    def _switch_to(self, chosen: list[HeldTask], now: float) -> None:
        """The tasks that go on keep their order in `_active`. The new ones follow, in the places of the preempted."""
        for task in chosen:
            task._chosen = True
        place: i64 = 0
        for index, active in enumerate(self._active):
            if active.task._chosen:
                self._active[index], self._active[place] = self._active[place], active
                place += 1
            else:
                active.stop()
        for task in chosen:
            task._chosen = False
            if not task.running:
                self._start(task, now, place)
                place += 1
        while len(self._active) > place:
            self._active.pop()

    def _start(self, task: HeldTask, now: float, place: i64) -> None:
        state = self._state
        if self._for_workload and not task.started and state.file.save_began(task):
            record_start(state.context, task._unit, task._input_bytes if task.ready else 0)
        begin_slice(task, now, self._holdings.slice_s)
        if place == len(self._active):
            self._active.append(ActiveTask(self, task))
        self._active[place].start(task, state.context, self._holdings.speed)
        if state.traced:
            fields = {"project": task.project.name, "task": task.number, "urgent": task.urgent}
            state.context.log("run", {**fields, "gpu": task.resource.kind} if task.resource.index else fields)

    def _cancel_checkpoint_timer(self) -> None:
        if self._checkpoint_timer is not None:
            self._checkpoint_timer.cancel()

    def _set_checkpoint_timer(self, now: float) -> None:
        soonest = math.inf
        for active in self._active:
            if active.task.checkpoint_s > 0:
                soonest = min(soonest, active.task.checkpoint_s - active.task._unsaved_s)
        if soonest < math.inf:
            if self._checkpoint_timer is None:
                self._checkpoint_timer = self._state.context.timer(CheckpointDue(self))
            self._checkpoint_timer.set(now + soonest)

    def _save_checkpoints(self) -> None:
        for active in self._active:
            task = active.task
            if task.checkpoint_s > 0 and task._unsaved_s + TOLERANCE_S >= task.checkpoint_s:
                task.save_progress()
                saved = task._saved
                if max(task.cpu_s - saved.recorded_s, task.gpu_s - saved.recorded_gpu_s) >= self._progress_row_s:
                    self._state.record_progress(task)
                self._state.file.save_task(task)
