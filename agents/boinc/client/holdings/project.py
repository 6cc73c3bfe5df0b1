# Compiled with mypyc.
"""A client's projects and tasks. There are several of each for every host, so they keep few fields of their own."""

from __future__ import annotations

import math
from typing import Any, Final

from mypy_extensions import i32, i64

from gridloom.agents.boinc.client.holdings.optional import RecState, SavedProgress
from gridloom.agents.boinc.client.holdings.resource import Resource
from gridloom.agents.boinc.client.holdings.shared import ExpectedTasks, ProjectInfo, ResourceUsage
from gridloom.agents.boinc.messages import RIGHT_ANSWER

BACKUP_WEIGHT: Final = 1e-12
"""Stands in for a share of 0, so that such a project gets only what no other can use."""
_NOTHING_SAVED: Final = SavedProgress(0.0)


class Project:
    """A project as one client knows it. Names with an underscore are for the client, not for policies."""

    def __init__(self, info: ProjectInfo, expected: ExpectedTasks) -> None:
        self.tasks: list[HeldTask] = []
        """Oldest first."""
        self.share: float = info.share
        """Its part of the host, from 0 to 1."""
        self.weight: float = max(info.share, BACKUP_WEIGHT)
        """The share, but never 0."""
        self.used_s = 0.0
        """The core-seconds that it has had since the policy last accounted for them."""
        self.short_debt_s = self.long_debt_s = 0.0
        self.picked: i32 = 0
        """While the policy chooses the tasks to run, how many of this project's it has chosen so far."""
        self._cursor: i32 = 0
        self._undelivered: i32 = 0
        self.left = False
        """Whether the volunteer has left it. It then has a share of 0, and is never asked for work."""
        self._lists_held = True
        """Whether a request to it lists the host's tasks."""
        self._unresponsive = False
        """Whether its server left the last request unanswered."""
        self._stalled = False
        """Whether a download from it is backing off."""
        self._info = info
        self._expected = expected
        self._rec_state: RecState | None = None
        self._threads_held: i64 = 0
        self._queued_s = 0.0
        """The time that its tasks still need, in the round-robin simulation of one core."""
        self._retry_at = -math.inf
        self._ran_until_s = self._wait_cubes = 0.0
        self._newest_task = 0

    @property
    def index(self) -> int:
        """Its position among the projects that this client is attached to."""
        return self._info.index

    @property
    def name(self) -> str:
        return self._info.name

    @property
    def threads(self) -> i64:
        """The cores that its latest CPU task takes here. The next four also follow its latest task."""
        return self._expected.threads

    @property
    def memory_bytes(self) -> float:
        return self._expected.memory_bytes

    @property
    def checkpoint_s(self) -> float:
        return self._expected.checkpoint_s

    @property
    def max_running(self) -> int:
        """How many such tasks can run at once here, by the user's limit and by memory."""
        return self._expected.max_running

    @property
    def width(self) -> i64:
        """The cores that `max_running` of them fill."""
        return self._expected.width

    @property
    def used_gpu_flop(self) -> float:
        """Its GPU time since the policy last accounted for it, times the GPUs' `credit_speed`."""
        return 0.0 if self._rec_state is None else self._rec_state.used_gpu_flop

    @property
    def rec(self) -> float:
        """Its recent estimated credit, in flop/s."""
        return 0.0 if self._rec_state is None else self._rec_state.rec

    @rec.setter
    def rec(self, rec: float) -> None:
        self._for_rec().rec = rec

    @property
    def back_off_s(self) -> float:
        return 0.0 if self._rec_state is None else self._rec_state.back_off_s

    @back_off_s.setter
    def back_off_s(self, back_off_s: float) -> None:
        if back_off_s != self.back_off_s:  # A `debt` client only ever clears it.
            self._for_rec().back_off_s = back_off_s

    def set_share(self, share: float) -> None:
        self.share, self.weight = share, max(share, BACKUP_WEIGHT)

    def clear_usage(self) -> None:
        self.used_s = 0.0
        if self._rec_state is not None:
            self._rec_state.used_gpu_flop = 0.0

    def can_pick(self) -> bool:
        """Whether fewer of its tasks are picked than the user's `max_running`."""
        return int(self.picked) < self._info.limit

    def queued_s(self, each_up_to_s: float) -> float:
        """The core-seconds that its tasks still need."""
        seconds = 0.0
        for task in self.tasks:
            seconds += min(task.remaining_s, each_up_to_s) * task.cpus
        return seconds

    def correct_estimates(self, task: HeldTask) -> None:
        """Learns from a finished task: at once if it took over a tenth longer than expected, and otherwise slowly."""
        correction = self._for_rec().correction
        ratio = task.elapsed_s() * task.rate / task.flop if task.flop else correction
        weight = 1.0 if ratio > 1.1 * correction else 0.01 if ratio < 0.1 * correction else 0.1
        self._for_rec().correction = max(0.01, min(100.0, correction + weight * (ratio - correction)))

    def task_bytes(self, resource: Resource) -> float:
        """The mean memory of its tasks for a resource. Without any, the least that such a task can need."""
        if len(self._info.apps) == 1:
            return self.memory_bytes
        total_bytes, count = 0.0, 0
        for task in self.tasks:
            if task.resource is resource:
                total_bytes += task.memory_bytes
                count += 1
        if count:
            return total_bytes / count
        return self._info.least_bytes(resource.kind) if self._info.runs_on(resource.kind) else 0.0

    def fillable_cores(self) -> i64:
        """The cores that the tasks it holds can fill."""
        return min(self.width, self._threads_held)

    def _for_rec(self) -> RecState:
        if self._rec_state is None:
            self._rec_state = RecState()
        return self._rec_state


class HeldTask:
    """A task on a client. Names with an underscore are for the client, not for policies.

    A policy sees estimates of its work. Only the processor has the true work, which is `_left_flop`.
    """

    def __init__(self, project: Project, resource: Resource, usage: ResourceUsage, order: i32, fields: Any) -> None:
        """`fields` are those of its `Assignment`."""
        number, unit, flop, deadline, input_bytes, output_bytes, estimate_flop, _, _, _ = fields
        work_flop: float = float(flop)
        expected_flop: float = float(estimate_flop) or work_flop
        rate = resource.speed * usage.instances * usage.efficiency
        self.project = project
        self._usage = usage
        self.order = order
        """Rises with the time of arrival."""
        self._rank: i32 = 0
        self.held = True
        """False once it has finished or been dropped."""
        self.ready: bool = input_bytes == 0
        """False until its input file has arrived. Only a ready task can run."""
        self.urgent = self.running = self.started = False
        self._misses = False
        """Whether it ends too late in the round-robin simulation."""
        self._chosen = False
        """Whether the policy has chosen it, while the client acts on that choice."""
        self.deadline: float = deadline
        self.remaining_s: float = expected_flop / rate
        """The time that it still needs if it runs without a break."""
        self.ends_in_s = 0.0
        """The time until it ends in the round-robin simulation. The built-in `review` sets it."""
        self.memory_bytes: float = usage.memory_bytes
        self.slice_ends = 0.0
        """While it runs, when it has had its slice and has saved a checkpoint."""
        self.rate: float = rate
        """Flop/s while it runs."""
        self.flop: float = expected_flop
        self.remaining_flop: float = expected_flop
        self.cpu_s = self.gpu_s = 0.0
        self._work_flop: float = work_flop
        self._left_flop: float = work_flop
        self._unreached_flop = 0.0
        """The work that it will never do, since it fails before."""
        self._estimate_ratio: float = expected_flop / work_flop if work_flop else 1.0
        self._unsaved_s = 0.0
        """How long it has run since its last checkpoint."""
        self._computed_flop = 0.0
        """The work done since its last row, whether or not it was rolled back."""
        self.resource = resource
        self._saved = _NOTHING_SAVED
        """Change it only through `_own_saved`."""
        self._answer: str = RIGHT_ANSWER
        self.number: int = number
        self._unit: int = unit
        self._input_bytes: int = input_bytes
        self._output_bytes: int = output_bytes

    @property
    def app(self) -> str:
        return self._usage.app

    @property
    def threads(self) -> i64:
        """0 for a GPU task."""
        return self._usage.threads

    @property
    def instances(self) -> float:
        """How many of its resource's processors it takes."""
        return self._usage.instances

    @property
    def cpus(self) -> float:
        """The cores that it keeps busy."""
        return self._usage.cpus

    @property
    def checkpoint_s(self) -> float:
        return self._usage.checkpoint_s

    def elapsed_s(self) -> float:
        """How long it has run, without what was rolled back."""
        return self._saved.elapsed_s + self._unsaved_s

    def disk_bytes(self) -> float:
        return max(self._usage.disk_bytes, float(self._input_bytes + self._output_bytes))

    def shorten(self, part: float) -> None:
        """For a task that its client knows it will compute only in part."""
        self.flop *= part
        self._work_flop *= part

    def set_remaining(self, flop: float) -> None:
        """The client sees the fraction that is done, and so expects the same fraction of its estimate."""
        self._left_flop = flop
        self.remaining_flop = (flop + self._unreached_flop) * self._estimate_ratio
        self.remaining_s = self.remaining_flop / self.rate

    def update_estimate(self) -> None:
        """For `rec`: applies the project's correction. A task that has run for longer than that keeps its pace."""
        left = (self._left_flop + self._unreached_flop) / self._work_flop if self._work_flop else 1.0
        flop = self.flop * self.project._for_rec().correction
        if self.elapsed_s() * self.rate > flop and left < 1:
            flop = self.elapsed_s() * self.rate / (1 - left)
        self.remaining_flop = left * flop
        self.remaining_s = self.remaining_flop / self.rate

    def save_progress(self) -> None:
        saved = self._own_saved()
        saved.left_flop, saved.cpu_s, saved.gpu_s = self._left_flop, self.cpu_s, self.gpu_s
        saved.elapsed_s += self._unsaved_s
        self._unsaved_s = 0.0

    def roll_back(self) -> None:
        saved = self._own_saved()
        saved.lost_s += self.cpu_s - max(saved.cpu_s, saved.recorded_s)
        saved.lost_gpu_s += self.gpu_s - max(saved.gpu_s, saved.recorded_gpu_s)
        self._unsaved_s = 0.0
        self.set_remaining(saved.left_flop)
        self.save_progress()

    def mark_recorded(self) -> None:
        saved = self._own_saved()
        saved.recorded_s, saved.recorded_gpu_s = self.cpu_s, self.gpu_s
        saved.lost_s = saved.lost_gpu_s = self._computed_flop = 0.0

    def _own_saved(self) -> SavedProgress:
        if self._saved is _NOTHING_SAVED:
            self._saved = SavedProgress(self._work_flop)
        return self._saved
