# Compiled with mypyc.
"""Runs a worker's tasks: fetches their input, shares the processor among service classes, and delivers their output."""

from __future__ import annotations

import asyncio
import math
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any, Final

from gridloom.coordinator.allocation.prices import cores_taken, to_micro
from gridloom.coordinator.messages.common import Grant, GrantId, Machine
from gridloom.coordinator.settings.keys import QosSettings
from gridloom.coordinator.setup import JoinAgent
from gridloom.coordinator.worker.transfers import deliver_output, fetch_input, fetch_task
from gridloom.model.workload import Task
from gridloom.protocol.context import Callback, Job, Timer
from gridloom.protocol.submission import record_computed, record_start

_COLUMNS: Final[tuple[str, ...]] = (
    *("event", "worker", "application", "slot", "generation", "group"),
    *("running", "initial_price", "computing", "incarnation"),
)


class TaskRun(Callback):
    """A task on a worker. Its job or timer calls it when the task is computed."""

    def __init__(self, executor: Executor, grant: Grant, cores: int, service_class: int) -> None:
        self._executor = executor
        self.grant = grant
        self.id = grant.id
        self.cores = cores
        self.service_class = service_class
        """0 is the best."""
        self.task: Any = None
        """Its `Task`, which in a batch must first be fetched. Untyped, so that whole sizes stay `int`s in rows."""
        self.number: int | None = None
        """The task's number in the `[workload]`, if there is one."""
        self.job: Job | None = None
        self.transfer: asyncio.Task[None] | None = None
        self.timer: Timer | None = None
        """Under `task_time` a timer stands in for the job. It ends at `ends_s`, and has `left_s` to go while paused."""
        self.ends_s = 0.0
        self.left_s = 0.0

    def __call__(self) -> object:
        if self.job is not None or self.timer is not None:  # Otherwise it was dropped at the instant of its end.
            self._executor.on_computed(self)
        return None


class Executor:
    def __init__(
        self, worker: JoinAgent, machine: Machine, slowdown: float, cap: float, on_done: Callable[[Grant], None]
    ) -> None:
        settings = worker.settings
        self.running: dict[GrantId, TaskRun] = {}
        self.taken = 0
        """The cores that the running tasks take, up to `cap`. A core that two share counts twice."""
        self.cores = machine.cores
        self.price = machine.price
        self.paused = False
        self._worker = worker
        self._context = context = worker.context()
        self._setup = worker.setup
        self._machine = machine
        self._beat_s = settings.beat
        self._task_time = settings.task_time
        self._qos = settings.qos
        self._cap = cap
        self._slowdown = slowdown
        self._on_done = on_done
        self._grants: tuple[Grant, ...] | None = None
        self._computing: dict[GrantId, TaskRun] = {}
        self._threads = 0
        """The cores that the computing tasks take."""
        self._counted_s = context.now
        self._on_s = 0.0
        self._busy_s = 0.0
        self._on_record = context.record_handle("on_core_s", {})
        self._busy_record = context.record_handle("busy_core_s", {})

    def grants(self) -> tuple[Grant, ...]:
        """Those of the running tasks. It is the same object until they change, which makes comparing it quick."""
        if self._grants is None:
            self._grants = tuple([run.grant for run in self.running.values()])
        return self._grants

    def start(self, grant: Grant) -> bool:
        """Returns False if the worker is paused, or has no room for the task."""
        cores = cores_taken(grant, self.cores)
        service_class = 0 if self._qos is None else self._class_for(self._qos, grant.price // cores)
        if self.taken + cores > self._cap or service_class is None or self.paused or not self._has_memory(grant):
            return False
        run = self.running[grant.id] = TaskRun(self, grant, cores, service_class)
        self._grants = None
        self.taken += cores
        if self._setup.batching is not None:
            self._record("start", run)
            run.transfer = asyncio.create_task(fetch_task(self._worker, grant, partial(self._on_task_fetched, run)))
            return True
        application = self._setup.applications[grant.application]
        run.task = application.bag.task(grant.slot)
        run.number = None if application.first_task is None else application.first_task + grant.slot
        if run.task.input_bytes:
            self._record("start", run)
            run.transfer = asyncio.create_task(fetch_input(self._worker, run.task, partial(self._on_fetched, run)))
        else:
            self._compute("start", run)
        return True

    def drop(self, grant: GrantId) -> None:
        run = self.running[grant]
        self._remove(run)
        if run.job is not None:
            run.job.cancel()
        if run.timer is not None:
            run.timer.cancel()
        if run.transfer is not None:
            run.transfer.cancel()
        self._stop_computing(run)
        self._record("dropped", run)

    def set_paused(self, paused: bool) -> None:
        """The runtime pauses jobs by itself, but not the timers of `task_time`."""
        if paused == self.paused:
            return
        self._count_usage()
        self.paused = paused
        for run in self._computing.values() if self._task_time else ():
            if paused and run.timer is not None:
                run.left_s = run.ends_s - self._context.now
                run.timer.cancel()
            elif not paused:
                self._start_timer(run, run.left_s)

    def record_usage(self) -> None:
        """Records the core-seconds on offer and in use since the last call, for the dashboard."""
        self._count_usage()
        if self._on_s:
            self._on_record.add(self._on_s * self.cores)
        if self._busy_s:
            self._busy_record.add(self._busy_s)
        self._on_s = self._busy_s = 0.0

    def on_computed(self, run: TaskRun) -> None:
        self._stop_computing(run)
        if run.number is not None:
            record_computed(self._context, run.number, run.task.output_bytes)
        if run.task.output_bytes:
            self._record("computed", run)
            run.transfer = asyncio.create_task(deliver_output(self._worker, run.task, partial(self._finish, run)))
        else:
            self._finish(run)

    def _count_usage(self) -> None:
        now = self._context.now
        if not self.paused:
            # This runs at least once a beat, so any longer gap is a jump of the host's clock.
            passed_s = min(max(0.0, now - self._counted_s), self._beat_s)
            self._on_s += passed_s
            self._busy_s += passed_s * min(self._threads, self.cores)
        self._counted_s = now

    def _has_memory(self, grant: Grant) -> bool:
        if self._machine.memory_bytes == math.inf or not grant.shape.memory_bytes:
            return True
        room = self._machine.room.holding([held.shape for held in self.grants()])
        return room._replace(used_cores=0).fits_now(grant.shape)

    def _class_for(self, classes: QosSettings, price: int) -> int | None:
        """The best service class that the price of a core pays for and that has room."""
        taken = Counter([run.service_class for run in self.running.values()])
        best = len([threshold for threshold in classes.thresholds if price < to_micro(threshold)])
        return next((k for k, limit in enumerate(classes.limits) if k >= best and taken[k] != limit), None)

    def _on_task_fetched(self, run: TaskRun, number: int, task: Task) -> None:
        run.number, run.task = number, task
        self._on_fetched(run)

    def _on_fetched(self, run: TaskRun) -> None:
        run.transfer = None
        self._compute("fetched", run)

    def _compute(self, event: str, run: TaskRun) -> None:
        self._count_usage()
        self._computing[run.id] = run
        self._threads += run.cores
        self._record(event, run)
        if run.number is not None:
            record_start(self._context, run.number, run.task.input_bytes)
        if self._task_time is None:
            self._start_job(run, run.task.flop * self._slowdown, 1.0)
            self._share_by_class()
        elif self.paused:
            run.left_s = self._task_time
        else:
            self._start_timer(run, self._task_time)

    def _start_timer(self, run: TaskRun, seconds: float) -> None:
        run.ends_s = self._context.now + seconds
        run.timer = self._context.timer(run)
        run.timer.set(run.ends_s)

    def _start_job(self, run: TaskRun, flop: float, weight: float) -> None:
        run.job = self._context.start(flop, float(run.cores), weight * run.cores)
        run.job.on_done(run)

    def _share_by_class(self) -> None:
        """A job's weight is fixed, so each job is restarted with its remaining work. Their total weight is kept."""
        if self._qos is None:
            return
        shares = self._qos.shares
        counts = Counter([run.service_class for run in self._computing.values() for _ in range(run.cores)])
        unit = self._threads / math.fsum([shares[service_class] for service_class in counts]) if counts else 0.0
        for run in self._computing.values():
            if run.job is not None and not run.job.done:
                flop = run.job.remaining
                run.job.cancel()
                self._start_job(run, flop, unit * shares[run.service_class] / counts[run.service_class])

    def _stop_computing(self, run: TaskRun) -> None:
        self._count_usage()
        run.job = run.timer = None
        if run.id in self._computing:
            del self._computing[run.id]
            self._threads -= run.cores
            self._share_by_class()

    def _finish(self, run: TaskRun) -> None:
        run.transfer = None
        self._remove(run)
        self._record("done", run)
        self._on_done(run.grant)

    def _remove(self, run: TaskRun) -> None:
        del self.running[run.id]
        self._grants = None
        self.taken -= run.cores

    def _record(self, event: str, run: TaskRun) -> None:
        grant, context = run.grant, self._context
        cells: list[object] = [
            event,
            grant.worker,
            grant.application,
            grant.slot,
            grant.generation,
            run.id[0],
            self.taken,
            self.price,
            self._threads,
            context.incarnation,
        ]
        context.row("raap_tasks", _COLUMNS, cells)
