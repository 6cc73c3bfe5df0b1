"""How a worker runs its tasks: their files, their share of the processor, and its service classes."""

from __future__ import annotations

import asyncio
import math
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable
from typing import TYPE_CHECKING

from gridloom.coordinator.agent import JoinAgent
from gridloom.coordinator.allocation.prices import task_cap, to_micro
from gridloom.coordinator.messages.common import Grant, GrantId
from gridloom.model.workload import Task
from gridloom.protocol.file_transfer import deliver, fetch

if TYPE_CHECKING:
    from gridloom.protocol.context import Job, Timer


class Run:
    __slots__ = ("ends_s", "grant", "job", "left_s", "level", "task", "timer", "transfer")

    def __init__(self, grant: Grant, task: Task, level: int) -> None:
        self.grant = grant
        self.task = task
        self.level = level
        """Its service class, 0 being the best."""
        self.job: Job | None = None
        self.timer: Timer | None = None
        self.ends_s = self.left_s = 0.0
        """Under `task_time`: when it will end while it runs, and what remains while it is paused."""
        self.transfer: asyncio.Task[None] | None = None


class Execution:
    def __init__(self, worker: JoinAgent, price: float, slowdown: float, done: Callable[[Grant], None]) -> None:
        self.running: dict[GrantId, Run] = {}
        self._worker = worker
        self._settings = worker.settings
        self._cap = task_cap(price) if worker.settings.host_cap else math.inf
        self._price = price
        self._slowdown = slowdown
        self._done = done
        self._computing: dict[GrantId, Run] = {}
        self._paused = False
        self._counted_s = worker.now
        self._on_s = 0.0
        self._busy_s = 0.0

    def start(self, grant: Grant) -> bool:
        """False if there is no room for it."""
        level = self._level(grant.price)
        if len(self.running) >= self._cap or level is None or self._paused:
            return False
        task = self._worker.setup.applications[grant.application].bag.task(grant.slot)
        run = self.running[grant.id] = Run(grant, task, level)
        self._note("start", run, starting=not task.input_bytes)
        if task.input_bytes:
            self._transfer(run, fetch, task.input_bytes, self._fetched)
        else:
            self._compute(run)
        return True

    def drop(self, runs: Iterable[Run]) -> None:
        for run in runs:
            for activity in (run.job, run.timer, run.transfer):
                if activity is not None:
                    activity.cancel()
            self._stop_computing(run)
            del self.running[run.grant.id]
            self._note("dropped", run)

    def pause(self, paused: bool) -> None:
        """The runtime stops jobs by itself, but not tasks of a fixed duration."""
        if paused == self._paused:
            return
        self._count()
        self._paused = paused
        for run in self._computing.values() if self._settings.task_time else ():
            if paused and run.timer is not None:
                run.left_s = run.ends_s - self._worker.now
                run.timer.cancel()
            elif not paused:
                self._wait(run, run.left_s)

    def account(self) -> None:
        """Records the core-seconds on and busy since the last call, for the dashboard."""
        self._count()
        if self._on_s:
            self._worker.record("on_core_s", self._on_s * self._worker.cores)
        if self._busy_s:
            self._worker.record("busy_core_s", self._busy_s)
        self._on_s = self._busy_s = 0.0

    def _count(self) -> None:
        now = self._worker.now
        if not self._paused:
            # It counts at least once a beat, so anything beyond that is a jump of its clock.
            passed_s = min(max(0.0, now - self._counted_s), self._settings.beat)
            self._on_s += passed_s
            if self._computing:
                self._busy_s += passed_s * min(len(self._computing), self._worker.cores)
        self._counted_s = now

    def _level(self, price: int) -> int | None:
        """The best class that the price pays for and that has room."""
        classes = self._settings.qos
        if classes is None:
            return 0
        taken = Counter(run.level for run in self.running.values())
        best = sum(price < to_micro(threshold) for threshold in classes.thresholds)
        return next((k for k, limit in enumerate(classes.limits) if k >= best and taken[k] != limit), None)

    def _fetched(self, run: Run) -> None:
        self._note("fetched", run, starting=True)
        self._compute(run)

    def _compute(self, run: Run) -> None:
        self._count()
        self._computing[run.grant.id] = run
        if self._settings.task_time is None:
            self._work(run, run.task.flop * self._slowdown, 1.0)
            self._share_by_class()
        elif self._paused:
            run.left_s = self._settings.task_time
        else:
            self._wait(run, self._settings.task_time)

    def _wait(self, run: Run, seconds: float) -> None:
        run.ends_s = self._worker.now + seconds
        run.timer = self._worker.at(run.ends_s, lambda: self._computed(run))

    def _work(self, run: Run, flop: float, weight: float) -> None:
        run.job = job = self._worker.start(flop, weight=weight)
        job.on_done(lambda: self._computed(run) if run.job is job else None)

    def _share_by_class(self) -> None:
        """A job's weight is fixed, so each is started anew with what it has left. Together they weigh as before."""
        if self._settings.qos is None:
            return
        shares = self._settings.qos.shares
        counts = Counter(run.level for run in self._computing.values())
        unit = len(self._computing) / math.fsum(shares[level] for level in counts) if counts else 0.0
        for run in self._computing.values():
            if run.job is not None and not run.job.done:
                flop = run.job.remaining
                run.job.cancel()
                self._work(run, flop, unit * shares[run.level] / counts[run.level])

    def _stop_computing(self, run: Run) -> None:
        self._count()
        run.job = run.timer = None
        if self._computing.pop(run.grant.id, None):
            self._share_by_class()

    def _computed(self, run: Run) -> None:
        self._stop_computing(run)
        if run.task.output_bytes:
            self._note("computed", run)
            self._transfer(run, deliver, run.task.output_bytes, self._finish)
        else:
            self._finish(run)

    def _finish(self, run: Run) -> None:
        del self.running[run.grant.id]
        self._note("done", run)
        self._done(run.grant)

    def _transfer(
        self, run: Run, move: Callable[..., Awaitable[None]], size: float, then: Callable[[Run], None]
    ) -> None:
        async def transfer() -> None:
            await move(self._worker, self._worker.gateway, size, self._settings.resend)
            run.transfer = None
            then(run)

        run.transfer = asyncio.create_task(transfer())

    def _note(self, event: str, run: Run, starting: bool = False) -> None:
        """A run that is `starting` is about to compute."""
        grant = run.grant
        self._worker.row(
            "raap_tasks",
            event=event,
            worker=grant.worker,
            application=grant.application,
            slot=grant.slot,
            generation=grant.generation,
            group=grant.id[0],
            running=len(self.running),
            initial_price=self._price,
            computing=len(self._computing) + starting,
            incarnation=self._worker.incarnation,
        )
