# Compiled with mypyc.
"""A running task: its jobs on the host's processors, the time that they have used, its slice, and its result."""

from __future__ import annotations

import math
from typing import Final

from gridloom.agents.boinc.client.holdings import HeldTask
from gridloom.agents.boinc.client.state import CpuSchedulerBase
from gridloom.agents.boinc.messages import ABORTED, CANCELLED, FAILED, NO_ANSWER, Result
from gridloom.agents.boinc.timing import TOLERANCE_S
from gridloom.protocol.context import AgentContext, Callback, Job

FINISHED_FLOP: Final = 3.6e5
"""Less than this is rounding (1e-7 reference hours), and would otherwise wake the client for ever at one instant."""
GPU_TASK_WEIGHT: Final = 110 / 15
"""How a GPU task's thread competes for a core with a CPU task's: Linux's weights of their nice values, 10 and 19."""


class ActiveTask(Callback):
    """The end of its job wakes the client. Once stopped, it can start another task."""

    def __init__(self, cpu: CpuSchedulerBase, task: HeldTask) -> None:
        self.task = task
        self._job: Job | None = None
        """None while it is stopped."""
        self._charged_s = 0.0
        self._cpu_job: Job | None = None
        """Keeps the cores of a GPU task busy."""
        self._cpu_job_charged_s = 0.0
        self._cpu = cpu

    def __call__(self) -> object:
        self._cpu.wake()
        return None

    def start(self, task: HeldTask, context: AgentContext, core_speed: float) -> None:
        self.task = task
        self._charged_s = self._cpu_job_charged_s = 0.0
        task.running = task.started = True
        flop = task._left_flop / task._usage.efficiency
        if task.threads:
            self._job = context.start(flop, task.cpus, task.cpus)
        else:
            self._job = context.start_on_gpu(task.resource.kind, flop, task.instances)
            if task.cpus > 0:
                endless_flop = core_speed * task.cpus * 1e10
                self._cpu_job = context.start(endless_flop, task.cpus, GPU_TASK_WEIGHT * math.ceil(task.cpus))
        self._job.on_done(self)

    def charge(self, on_s: float) -> bool:
        """Brings the task and its project up to date, `on_s` after the last call. Returns whether it has computed."""
        task, job = self.task, self._job
        assert job is not None
        busy_s = job.cpu_s
        cpu_s = used_s = busy_s - self._charged_s
        self._charged_s = busy_s
        if task.threads == 0:
            task.gpu_s += used_s
            task.project._for_rec().used_gpu_flop += used_s * task.resource.credit_speed
            before_s = self._cpu_job_charged_s
            self._cpu_job_charged_s = 0.0 if self._cpu_job is None else self._cpu_job.cpu_s
            cpu_s = self._cpu_job_charged_s - before_s
        task.cpu_s += cpu_s
        task._unsaved_s += on_s
        task.project.used_s += cpu_s
        remaining = job.remaining * task._usage.efficiency
        task._computed_flop += task._left_flop - remaining
        task.set_remaining(remaining)
        return used_s > 0

    def stop(self) -> None:
        self.task.running = False
        if self._job is not None:
            self._job.cancel()
        if self._cpu_job is not None:
            self._cpu_job.cancel()
        self._job = self._cpu_job = None


def begin_slice(task: HeldTask, now: float, slice_s: float) -> None:
    """A slice lasts until the first checkpoint after `slice_s`."""
    period_s = task.checkpoint_s
    if period_s > 0:
        slice_s = math.ceil((slice_s + task._unsaved_s - TOLERANCE_S) / period_s) * period_s - task._unsaved_s
    task.slice_ends = now + slice_s


def has_finished(task: HeldTask) -> bool:
    return task._left_flop <= min(FINISHED_FLOP, 1e-6 * task._work_flop)


def result_of(task: HeldTask, outcome: str) -> Result | None:
    """None for a task that its host loses."""
    if outcome == "finished" or outcome == "late":
        return Result(task.number, task._unit, task.cpu_s, task.elapsed_s(), task._answer)
    if task._answer == NO_ANSWER:
        return None
    status = ABORTED if outcome == "dropped" else CANCELLED if outcome == "cancelled" else FAILED
    return Result(task.number, task._unit, task.cpu_s, task.elapsed_s(), NO_ANSWER, status)
