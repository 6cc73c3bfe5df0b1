"""The part of a client that keeps its cores busy: wakes, jobs and checkpoints. It is compiled, being the hottest."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Final

from mypy_extensions import mypyc_attr

from gridloom.agents.boinc.custody import Custody
from gridloom.agents.boinc.fetcher import Fetcher
from gridloom.agents.boinc.holdings import TOLERANCE_S, HeldTask
from gridloom.agents.boinc.keeper import Keeper
from gridloom.agents.boinc.planner import Planner
from gridloom.protocol.context import AgentContext, Callback, Job, Timer

if TYPE_CHECKING:
    from gridloom.agents.boinc.client import Client

FINISHED_FLOP: Final = 3.6e5
"""Less than this is rounding (1e-7 reference hours), and would otherwise wake the client for ever at one instant."""


@mypyc_attr(free_list_len=1)
class Running(Callback):
    """A task's job, whose end wakes the client."""

    def __init__(self, runner: Runner, task: HeldTask, job: Job) -> None:
        self.task = task
        self.job = job
        self.charged_s = 0.0
        self._runner = runner

    def __call__(self) -> object:
        self._runner.wake()
        return None


class Runner:
    def __init__(self, client: Client, context: AgentContext, planner: Planner, keeper: Keeper) -> None:
        self.on = False
        self.traced: bool = client.traced
        self.client = client
        self.context = context
        self.planner = planner
        self.keeper = keeper
        self._holdings = planner.holdings
        self._running: list[Running] = []
        self._accounted_at = 0.0
        self._checkpoint: Timer | None = None
        self._alarm = context.timer(self.ring)
        """For the end of a slice, or the moment at which the client notices that its host is on."""
        self._note_every_s: float = client.setup.note_every_s if context.may_miss_on_end() else math.inf
        self.fetcher = Fetcher(self, client.setup)
        self.custody = Custody(self, client.setup.conduct)

    def come_on_soon(self) -> None:
        """From a timer, so that a host that comes back only to be suspended hears of that first."""
        self._alarm.set(self.context.now())

    def ring(self) -> None:
        if not self.on:
            self.planner.meter.come_on(self.account())
            self.on = True
        self.wake()

    def go_off(self, loses_memory: bool) -> None:
        self.account()
        self.on = False
        self._save_checkpoints()
        self._alarm.cancel()
        self._cancel_checkpoint()
        if loses_memory:
            self.fetcher.pauses += 1
            for task in self._holdings.tasks:
                if task.project.checkpoint_s > 0 and task._unsaved_s > 0 and not _has_finished(task):
                    self._stop(task)
                    task.roll_back()
                    self.keeper.task(task)

    def account(self) -> float:
        """Charges the time since the last call, and returns the time now."""
        now = self.context.now()
        on_s = max(0.0, now - self._accounted_at) if self.on else 0.0
        self._accounted_at = now
        used = False
        for running in self._running:
            task = running.task
            cpu_s = running.job.cpu_s
            seconds = cpu_s - running.charged_s
            running.charged_s = cpu_s
            used = used or seconds > 0
            task.cpu_s += seconds
            task._unsaved_s += on_s
            task.project.used_s += seconds
            remaining = running.job.remaining
            task._computed_flop += task.remaining_flop - remaining
            task.set_remaining(remaining)
        if used or on_s > 0:
            self.planner.charge(on_s)
        return now

    def wake(self) -> None:
        """The host has come on, a task has finished or a slice has ended."""
        if not self.on:
            return
        now = self.account()
        if self._any_finished():
            for task in [running.task for running in self._running if _has_finished(running.task)]:
                self._finish(task, now)
        if any(self.planner.is_dropped(task, now) for task in self._holdings.tasks):
            for task in [task for task in self._holdings.tasks if self.planner.is_dropped(task, now)]:
                self._end(task, "dropped")
        self._choose(now)
        self.keeper.plans(self.planner)
        self.fetcher.fetch(now)

    def task_became_ready(self) -> None:
        now = self.account()
        if self._any_finished():
            self.wake()  # It ends at this very instant, and must not be preempted unreported.
        elif self.on:
            self._choose(now)

    def revise(self, task: HeldTask, flop: float) -> None:
        """A real application does not keep to its estimate: so much of the task remains. With 0 it has ended."""
        now = self.account()
        self._stop(task)
        task.set_remaining(flop)
        self.planner.stale = True
        if flop == 0:
            self._finish(task, now)
        self.wake()

    def _any_finished(self) -> bool:
        return any(_has_finished(running.task) for running in self._running)

    def _finish(self, task: HeldTask, now: float) -> None:
        self._end(task, "finished" if now <= task.deadline + TOLERANCE_S else "late")

    def _end(self, task: HeldTask, outcome: str) -> None:
        self._stop(task)
        self._holdings.remove(task)
        self.planner.stale = True
        self.client.end_task(task, outcome)

    def _stop(self, task: HeldTask) -> None:
        if task.running:
            place = 0
            while self._running[place].task is not task:
                place += 1
            self._stop_at(place)

    def _stop_at(self, place: int) -> None:
        running = self._running.pop(place)
        running.task.running = False
        running.job.cancel()

    def _choose(self, now: float) -> None:
        self._save_checkpoints()
        chosen = self.planner.choose(now)
        place = 0
        while place < len(self._running):
            if self._running[place].task._chosen == self.planner.choices:
                place += 1
            else:
                self._stop_at(place)
        for task in chosen:
            if not task.running:
                task.running = True
                threads = float(task.project.threads)
                running = Running(self, task, self.context.start(task.remaining_flop, threads, threads))
                running.job.on_done(running)
                self._running.append(running)
                if self.traced:
                    self.client.log("run", project=task.project.name, task=task.assignment.task, urgent=task.urgent)
        self._alarm.set(now + self._holdings.slice_s)
        self._cancel_checkpoint()
        self._await_checkpoint(now)

    def _cancel_checkpoint(self) -> None:
        if self._checkpoint is not None:
            self._checkpoint.cancel()
            self._checkpoint = None

    def _await_checkpoint(self, now: float) -> None:
        soonest = math.inf
        for running in self._running:
            if running.task.project.checkpoint_s > 0:
                soonest = min(soonest, running.task.project.checkpoint_s - running.task._unsaved_s)
        if soonest < math.inf:
            self._checkpoint = self.context.timer(self._reach_checkpoint)
            self._checkpoint.set(now + soonest)

    def _reach_checkpoint(self) -> None:
        now = self.account()
        self._save_checkpoints()
        self.keeper.plans(self.planner)
        self._await_checkpoint(now)

    def _save_checkpoints(self) -> None:
        for running in self._running:
            task = running.task
            if task.project.checkpoint_s > 0 and task._unsaved_s + TOLERANCE_S >= task.project.checkpoint_s:
                task.save_progress()
                if task.cpu_s - task._noted_s >= self._note_every_s:
                    self.custody.note_run(task, "held")
                self.keeper.task(task)


def _has_finished(task: HeldTask) -> bool:
    return task.remaining_flop <= min(FINISHED_FLOP, 1e-6 * task.flop)
