"""The part of a client that keeps its cores busy: wakes, jobs and checkpoints. It is compiled, being the hottest."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, Final

from gridloom.agents.boinc.fetcher import Fetcher
from gridloom.agents.boinc.holdings import TOLERANCE_S, HeldTask
from gridloom.agents.boinc.planner import Planner
from gridloom.protocol.hosting.jobs import Job
from gridloom.protocol.hosting.port import Port
from gridloom.protocol.hosting.timers import Timer

if TYPE_CHECKING:
    from gridloom.agents.boinc.client import Client

FINISHED_FLOP: Final = 3.6e5
"""Less than this is rounding (1e-7 reference hours), and would otherwise wake the client for ever at one instant."""


class Running:
    def __init__(self, task: HeldTask, job: Job) -> None:
        self.task = task
        self.job = job
        self.charged_s = 0.0


class Runner:
    def __init__(self, client: Client, port: Port, planner: Planner) -> None:
        self.on = False
        self._client = client
        self._port = port
        """What is behind the client's `now`, `at` and `start`. Its own methods are not compiled."""
        self._planner = planner
        self._holdings = planner.holdings
        self.saves: bool = client.may_crash
        self.traced: bool = client.traced
        self._running: list[Running] = []
        self._accounted_at = 0.0
        self._slice: Timer | None = None
        self._checkpoint: Timer | None = None
        self._wake: Any = self.wake
        self.fetcher = Fetcher(client, port, self, planner)

    def come_on_soon(self) -> None:
        """From a timer, so that a host that comes back only to be suspended hears of that first."""
        self._slice = self._port.at(self._port.now(), self._come_on)

    def go_off(self, loses_memory: bool) -> None:
        self.account()
        self.on = False
        self._save_checkpoints()
        self._cancel_timers()
        if loses_memory:
            for task in self._holdings.tasks:
                if task.project.checkpoint_s > 0 and task.unsaved_s > 0 and not _has_finished(task):
                    self._stop(task)
                    task.roll_back()
                    self._client.save_task(task)

    def account(self) -> float:
        """Charges the time since the last call, and returns the time now."""
        now = self._port.now()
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
            task.unsaved_s += on_s
            task.project.used_s += seconds
            task.set_remaining(running.job.remaining)
        if used or on_s > 0:
            self._planner.charge(on_s)
        return now

    def wake(self) -> None:
        """The host has come on, a task has finished or a slice has ended."""
        if not self.on:
            return
        now = self.account()
        if self._any_finished():
            for task in [running.task for running in self._running if _has_finished(running.task)]:
                self._end(task, "finished" if now <= task.deadline + TOLERANCE_S else "late")
        if any(self._planner.is_dropped(task, now) for task in self._holdings.tasks):
            for task in [task for task in self._holdings.tasks if self._planner.is_dropped(task, now)]:
                self._end(task, "dropped")
        self._choose(now)
        self._save_plans()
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
        self._planner.stale = True
        if flop == 0:
            self._end(task, "finished" if now <= task.deadline + TOLERANCE_S else "late")
        self.wake()

    def _any_finished(self) -> bool:
        return any(_has_finished(running.task) for running in self._running)

    def _come_on(self) -> None:
        self._planner.meter.come_on(self.account())
        self.on = True
        self.wake()

    def _end(self, task: HeldTask, outcome: str) -> None:
        self._stop(task)
        self._holdings.remove(task)
        self._planner.stale = True
        self._client.end_task(task, outcome)

    def _stop(self, task: HeldTask) -> None:
        if task.running:
            task.running = False
            place = 0
            while self._running[place].task is not task:
                place += 1
            self._running.pop(place).job.cancel()

    def _choose(self, now: float) -> None:
        self._save_checkpoints()
        chosen = self._planner.choose(now)
        for task in [running.task for running in self._running if running.task.chosen != self._planner.choices]:
            self._stop(task)
        for task in chosen:
            if not task.running:
                task.running = True
                threads = float(task.project.threads)
                job = self._port.job(task.remaining_flop, threads, threads)
                job.open()
                job.on_done(self._wake)
                self._running.append(Running(task, job))
                if self.traced:
                    self._client.log("run", project=task.project.name, task=task.assignment.task, urgent=task.urgent)
        self._cancel_timers()
        self._slice = self._port.at(now + self._holdings.slice_s, self._wake)
        self._await_checkpoint(now)

    def _cancel_timers(self) -> None:
        if self._slice is not None:
            self._slice.cancel()
        if self._checkpoint is not None:
            self._checkpoint.cancel()
            self._checkpoint = None

    def _await_checkpoint(self, now: float) -> None:
        soonest = math.inf
        for running in self._running:
            if running.task.project.checkpoint_s > 0:
                soonest = min(soonest, running.task.project.checkpoint_s - running.task.unsaved_s)
        if soonest < math.inf:
            self._checkpoint = self._port.at(now + soonest, self._reach_checkpoint)

    def _reach_checkpoint(self) -> None:
        now = self.account()
        self._save_checkpoints()
        self._save_plans()
        self._await_checkpoint(now)

    def _save_plans(self) -> None:
        if self.saves:
            self._client.store["planner"] = self._planner.save()

    def _save_checkpoints(self) -> None:
        for running in self._running:
            task = running.task
            if task.project.checkpoint_s > 0 and task.unsaved_s + TOLERANCE_S >= task.project.checkpoint_s:
                task.checkpoint()
                self._client.save_task(task)


def _has_finished(task: HeldTask) -> bool:
    return task.remaining_flop <= min(FINISHED_FLOP, 1e-6 * task.flop)
