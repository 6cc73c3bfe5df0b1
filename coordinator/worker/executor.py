"""Runs a worker's tasks: fetches their input, shares the processor among service classes, and delivers their output."""

from __future__ import annotations

import asyncio
import math
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from gridloom.coordinator.allocation.prices import task_cap, to_micro
from gridloom.coordinator.messages.common import Grant, GrantId, Machine
from gridloom.coordinator.messages.tasks import FetchTask
from gridloom.coordinator.setup import JoinAgent
from gridloom.model.workload import Task
from gridloom.protocol.context import Job, Timer
from gridloom.protocol.file_transfer import download, upload
from gridloom.protocol.submission import record_computed, record_start


@dataclass(slots=True)
class TaskRun:
    grant: Grant
    cores: int
    service_class: int
    """0 is the best."""
    task: Task = field(init=False)
    """A batch's task is known only once it has been fetched."""
    number: int | None = None
    """The task's number in the `[workload]`, if there is one."""
    job: Job | None = None
    transfer: asyncio.Task[None] | None = None
    timer: Timer | None = None
    """Under `task_time` a timer stands in for the job. It ends at `ends_s`, and has `left_s` to go while paused."""
    ends_s: float = 0.0
    left_s: float = 0.0


class Executor:
    def __init__(self, worker: JoinAgent, machine: Machine, slowdown: float, on_done: Callable[[Grant], None]) -> None:
        self.running: dict[GrantId, TaskRun] = {}
        self.taken = 0
        """The cores that the running tasks take. A core that two share counts twice."""
        self._worker = worker
        self._host = machine.room
        self._settings = worker.settings
        self._cap = task_cap(machine.price, machine.cores) if worker.settings.host_cap else math.inf
        self.price = machine.price
        self._slowdown = slowdown
        self._on_done = on_done
        self._computing: dict[GrantId, TaskRun] = {}
        self._threads = 0
        """The cores that the computing tasks take."""
        self._paused = False
        self._counted_s = worker.now
        self._on_s = 0.0
        self._busy_s = 0.0

    def start(self, grant: Grant) -> bool:
        """Returns False if the worker is paused, or has no room for the task."""
        cores = self._host.cores_for(grant.shape)
        service_class = self._class_for(grant.price // cores)
        if self.taken + cores > self._cap or service_class is None or self._paused or not self._has_memory(grant):
            return False
        run = self.running[grant.id] = TaskRun(grant, cores, service_class)
        self.taken += cores
        setup = self._worker.setup
        if setup.batching is None:
            application = setup.applications[grant.application]
            run.task = application.bag.task(grant.slot)
            run.number = None if application.first_task is None else application.first_task + grant.slot
        fetches = bool(setup.batching or run.task.input_bytes)
        self._record("start", run, starting=not fetches)
        if fetches:
            run.transfer = asyncio.create_task(self._fetch(run))
        else:
            self._compute(run)
        return True

    def drop(self, grants: Iterable[GrantId]) -> None:
        for grant in grants:
            run = self.running.pop(grant)
            self.taken -= run.cores
            for activity in (run.job, run.timer, run.transfer):
                if activity is not None:
                    activity.cancel()
            self._stop_computing(run)
            self._record("dropped", run)

    def set_paused(self, paused: bool) -> None:
        """The runtime pauses jobs by itself, but not the timers of `task_time`."""
        if paused == self._paused:
            return
        self._count_usage()
        self._paused = paused
        for run in self._computing.values() if self._settings.task_time else ():
            if paused and run.timer is not None:
                run.left_s = run.ends_s - self._worker.now
                run.timer.cancel()
            elif not paused:
                self._start_timer(run, run.left_s)

    def record_usage(self) -> None:
        """Records the core-seconds on offer and in use since the last call, for the dashboard."""
        self._count_usage()
        if self._on_s:
            self._worker.record("on_core_s", self._on_s * self._worker.cores)
        if self._busy_s:
            self._worker.record("busy_core_s", self._busy_s)
        self._on_s = self._busy_s = 0.0

    def _count_usage(self) -> None:
        now = self._worker.now
        if not self._paused:
            # This runs at least once a beat, so any longer gap is a jump of the host's clock.
            passed_s = min(max(0.0, now - self._counted_s), self._settings.beat)
            self._on_s += passed_s
            if self._computing:
                self._busy_s += passed_s * min(self._threads, self._worker.cores)
        self._counted_s = now

    def _has_memory(self, grant: Grant) -> bool:
        if not grant.shape.memory_bytes:
            return True
        room = self._host.holding(run.grant.shape for run in self.running.values())
        return room._replace(used_cores=0).fits_now(grant.shape)

    def _class_for(self, price: int) -> int | None:
        """The best service class that the price of a core pays for and that has room."""
        classes = self._settings.qos
        if classes is None:
            return 0
        taken = Counter(run.service_class for run in self.running.values())
        best = sum(price < to_micro(threshold) for threshold in classes.thresholds)
        return next((k for k, limit in enumerate(classes.limits) if k >= best and taken[k] != limit), None)

    async def _fetch(self, run: TaskRun) -> None:
        worker, resend_s = self._worker, self._settings.resend
        if worker.setup.batching is None:
            await download(worker, worker.gateway, run.task.input_bytes, resend_s)
        else:
            got = await worker.request(
                worker.gateway, FetchTask(run.grant.application, run.grant.slot), resend=resend_s
            )
            run.number, run.task = got.number, Task(got.flop, got.input_bytes, got.output_bytes)
        run.transfer = None
        self._record("fetched", run, starting=True)
        self._compute(run)

    def _compute(self, run: TaskRun) -> None:
        self._count_usage()
        self._computing[run.grant.id] = run
        self._threads += run.cores
        if run.number is not None:
            record_start(self._worker, run.number, run.task.input_bytes)
        if self._settings.task_time is None:
            self._start_job(run, run.task.flop * self._slowdown, 1.0)
            self._share_by_class()
        elif self._paused:
            run.left_s = self._settings.task_time
        else:
            self._start_timer(run, self._settings.task_time)

    def _start_timer(self, run: TaskRun, seconds: float) -> None:
        run.ends_s = self._worker.now + seconds
        run.timer = self._worker.at(run.ends_s, lambda: self._on_computed(run))

    def _start_job(self, run: TaskRun, flop: float, weight: float) -> None:
        run.job = job = self._worker.start(flop, run.cores, weight * run.cores)
        job.on_done(lambda: self._on_computed(run) if run.job is job else None)

    def _share_by_class(self) -> None:
        """A job's weight is fixed, so each job is restarted with its remaining work. Their total weight is kept."""
        if self._settings.qos is None:
            return
        shares = self._settings.qos.shares
        counts = Counter(run.service_class for run in self._computing.values() for _ in range(run.cores))
        unit = self._threads / math.fsum(shares[service_class] for service_class in counts) if counts else 0.0
        for run in self._computing.values():
            if run.job is not None and not run.job.done:
                flop = run.job.remaining
                run.job.cancel()
                self._start_job(run, flop, unit * shares[run.service_class] / counts[run.service_class])

    def _stop_computing(self, run: TaskRun) -> None:
        self._count_usage()
        run.job = run.timer = None
        if self._computing.pop(run.grant.id, None):
            self._threads -= run.cores
            self._share_by_class()

    def _on_computed(self, run: TaskRun) -> None:
        self._stop_computing(run)
        if run.number is not None:
            record_computed(self._worker, run.number, run.task.output_bytes)
        if run.task.output_bytes:
            self._record("computed", run)
            run.transfer = asyncio.create_task(self._deliver(run))
        else:
            self._finish(run)

    async def _deliver(self, run: TaskRun) -> None:
        await upload(self._worker, self._worker.gateway, run.task.output_bytes, self._settings.resend)
        run.transfer = None
        self._finish(run)

    def _finish(self, run: TaskRun) -> None:
        del self.running[run.grant.id]
        self.taken -= run.cores
        self._record("done", run)
        self._on_done(run.grant)

    def _record(self, event: str, run: TaskRun, starting: bool = False) -> None:
        """Adds a row to `raap_tasks`. A run that is `starting` is about to compute, and counts as computing."""
        grant = run.grant
        self._worker.row(
            "raap_tasks",
            event=event,
            worker=grant.worker,
            application=grant.application,
            slot=grant.slot,
            generation=grant.generation,
            group=grant.id[0],
            running=self.taken,
            initial_price=self.price,
            computing=self._threads + starting * run.cores,
            incarnation=self._worker.incarnation,
        )
