# Compiled with mypyc.
"""A client's processors, projects and tasks. They are all that a client policy sees."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, Final

from mypy_extensions import i64

from gridloom.agents.boinc.messages import RIGHT_ANSWER, Assignment, fields_of
from gridloom.agents.boinc.project_settings import Application
from gridloom.model.hosts.host import Gpus

BACKUP_WEIGHT: Final = 1e-12
"""Stands in for a share of 0, so that such a project gets only what no other can use."""
GPU_EFFICIENCY: Final = 0.2
"""The part of its peak speed at which BOINC's accounts count a GPU."""


class Resource:
    """A type of processor: a host's cores, or its GPUs of one kind. Each has its own queue, shortfall and back-off."""

    def __init__(self, index: int, kind: str, count: int, speed: float) -> None:
        self.index = index
        """0 for the cores."""
        self.kind = kind
        """Of GPU. Empty for the cores."""
        self.count = count
        self.speed = speed
        """The peak flop/s of one."""
        self.credit_speed: float = speed * GPU_EFFICIENCY * count if index else speed
        """What a project's `rec` gains from one. BOINC multiplies a GPU's by their number."""
        self.saturated_s = 0.0
        """How long all stay busy if nothing arrives. The built-in `review` sets this and the next two."""
        self.shortfall_s = 0.0
        """The seconds of computing, summed over all, that are missing to fill both buffers."""
        self.idle = 0.0
        """How many have no task now."""
        self._used = 0.0
        self._at_limit_s: dict[int, float] = {}
        """By a project's index, until when `max_running` or memory lets it start no task here, in the simulation."""
        self._least_bytes: dict[int, float] = {}
        """By a project's index, the least memory that a task of it needs here."""


class Project:
    """A project as one client knows it. Names with an underscore are for the client, not for policies."""

    def __init__(self, index: int, name: str, share: float, apps: tuple[Application, ...], limit: int) -> None:
        self.tasks: list[HeldTask] = []
        """Oldest first."""
        self.share = share
        """Its part of the host, from 0 to 1."""
        self.weight: float = max(share, BACKUP_WEIGHT)
        """The share, but never 0."""
        self.left = False
        """Whether the volunteer has left it. It then has a share of 0, and is never asked for work."""
        self.threads = 1
        """The cores that its latest CPU task takes here. The next four also follow its latest task."""
        self.memory_bytes = 0.0
        self.checkpoint_s = 0.0
        self.max_running = limit
        """How many such tasks can run at once here, by the user's limit and by memory."""
        self.width = 1
        """The cores that `max_running` of them fill."""
        self.used_s = 0.0
        """The core-seconds that it has had since the policy last accounted for them."""
        self.used_gpu_flop = 0.0
        """Its GPU time since then, times the GPUs' `credit_speed`."""
        self.picked = 0
        """While the policy chooses the tasks to run, how many of this project's it has chosen so far."""
        self.short_debt_s = 0.0
        """This and the next three are the accounts that the policy keeps."""
        self.long_debt_s = 0.0
        self.back_off_s = 0.0
        self.rec = 0.0
        """Its recent estimated credit, in flop/s."""
        self.index = index
        """Its position among the projects that this client is attached to."""
        self.name = name
        self._apps = apps
        self._limit = limit
        """The user's `max_running`."""
        self._correction = 1.0
        """Its duration correction factor, by which a `rec` client multiplies its estimates."""
        self._threads_held = 0
        self._picked_extra = 0.0
        """By how much the picked tasks' `_credit_speed` exceeds that of as many tasks of `threads` threads."""
        self._picked_bytes = self._picked_gpu_bytes = 0.0
        """The memory of the tasks that are picked, and of those among them that are for a GPU."""
        self._cpu_task_bytes = 0.0
        """The memory at which the round-robin simulation counts each of its CPU tasks."""
        self._cursor: i64 = 0
        self._retry_at = -math.inf
        self._undelivered = 0
        self._ran_until_s = 0.0
        self._wait_cubes = 0.0
        self._newest_task = 0
        self._lists_held = True
        """Whether a request to it lists the host's tasks."""
        self._unresponsive = False
        """Whether its server left the last request unanswered."""
        self._stalled = False
        """Whether a download from it is backing off."""

    def set_share(self, share: float) -> None:
        self.share, self.weight = share, max(share, BACKUP_WEIGHT)

    def queued_s(self, each_up_to_s: float = math.inf) -> float:
        """The core-seconds that its CPU tasks still need."""
        seconds = 0.0
        for task in self.tasks:
            seconds += min(task.remaining_s, each_up_to_s) * task._threads
        return seconds

    def correct_estimates(self, task: HeldTask) -> None:
        """Learns from a finished task: at once if it took over a tenth longer than expected, and otherwise slowly."""
        ratio = task.elapsed_s() * task.rate / task.flop if task.flop else self._correction
        weight = 1.0 if ratio > 1.1 * self._correction else 0.01 if ratio < 0.1 * self._correction else 0.1
        self._correction = max(0.01, min(100.0, self._correction + weight * (ratio - self._correction)))

    def task_bytes(self, resource: Resource) -> float:
        """The mean memory of its tasks for a resource. Without any, the least that such a task can need."""
        if len(self._apps) == 1:
            return self.memory_bytes
        total_bytes, count = 0.0, 0
        for task in self.tasks:
            if task.resource is resource:
                total_bytes += task.memory_bytes
                count += 1
        if count:
            return total_bytes / count
        if self.index not in resource._least_bytes:
            apps = [app for app in self._apps if any(version.runs_on(resource.kind) for version in app.versions)]
            resource._least_bytes[self.index] = min([app.memory_bytes for app in apps], default=0.0)
        return resource._least_bytes[self.index]

    def fillable_cores(self) -> int:
        """The cores that the tasks it holds can fill."""
        return min(self.width, self._threads_held)


class HeldTask:
    """A task on a client. Names with an underscore are for the client, not for policies.

    A policy sees estimates of its work. Only the processor has the true work, which is `_left_flop`.
    """

    def __init__(self, project: Project, assignment: Assignment, resource: Resource, cpu: Resource, order: i64) -> None:
        fields = fields_of(assignment)
        threads = own_bytes = 0
        if type(assignment) is not Assignment:  # A `SizedAssignment`.
            fields, threads, own_bytes = fields[:-2], fields[-2], fields[-1]
        _, _, flop, deadline, input_bytes, _, estimate_flop, app_index, version_index, _ = fields
        app = project._apps[app_index]
        version = app.versions[version_index]
        self.project = project
        self.app: str = app.name
        self.resource = resource
        self.order = order
        """Rises with the time of arrival."""
        self.held = True
        """False once it has finished or been dropped."""
        self.urgent = False
        self.ready: bool = input_bytes == 0
        """False until its input file has arrived. Only a ready task can run."""
        self.running = False
        self.started = False
        self.slice_ends = 0.0
        """While it runs, when it has had its slice and has saved a checkpoint."""
        self.deadline: float = deadline
        self.threads: int = 0 if resource.index else min(threads or version.threads, cpu.count)
        """0 for a GPU task."""
        self._threads = float(self.threads)
        self.instances: float = min(version.gpus, float(resource.count)) if resource.index else self._threads
        """How many of its resource's processors it takes."""
        self.cpus: float = min(version.cpus, float(cpu.count)) if resource.index else self._threads
        """The cores that it keeps busy."""
        self._has_own_needs: bool = threads > 0 or own_bytes > 0
        """Whether its threads or memory are its own. The project's next task is then not expected to be like it."""
        self.memory_bytes: float = max(app.memory_bytes, float(own_bytes))
        self.checkpoint_s: float = app.checkpoint_s
        self._efficiency: float = version.efficiency
        self.rate: float = resource.speed * self.instances * self._efficiency
        """Flop/s while it runs."""
        self._work_flop = float(flop)
        self.flop = float(estimate_flop) or self._work_flop
        self.remaining_flop = self.flop
        self.remaining_s: float = self.flop / self.rate
        """The time that it still needs if it runs without a break."""
        self.ends_in_s = 0.0
        """The time until it ends in the round-robin simulation. The built-in `review` sets it."""
        self.cpu_s = 0.0
        self.gpu_s = 0.0
        self.assignment = assignment
        self._credit_speed = self.cpus * cpu.speed + (self.instances * resource.credit_speed if resource.index else 0.0)
        self._left_flop = self._work_flop
        self._unreached_flop = 0.0
        """The work that it will never do, since it fails before."""
        self._estimate_ratio = self.flop / self._work_flop if self._work_flop else 1.0
        self._misses = False
        """Whether it ends too late in the round-robin simulation."""
        self._rank: i64 = 0
        self._chosen_in_round: i64 = 0
        """The last round of CPU scheduling in which the policy chose it."""
        self._unsaved_s = 0.0
        """How long it has run since its last checkpoint."""
        self._saved_flop = self._work_flop
        """The work that remained at that checkpoint. The next three are its times until then."""
        self._saved_elapsed_s = self._saved_cpu_s = self._saved_gpu_s = 0.0
        self._answer = RIGHT_ANSWER
        self._lost_s = self._lost_gpu_s = 0.0
        """The parts of `cpu_s` and `gpu_s` that were rolled back since its last row."""
        self._recorded_s = self._recorded_gpu_s = 0.0
        """The parts that are in a row already."""
        self._computed_flop = 0.0
        """The work done since its last row, whether or not it was rolled back."""

    def elapsed_s(self) -> float:
        """How long it has run, without what was rolled back."""
        return self._saved_elapsed_s + self._unsaved_s

    def disk_bytes(self) -> float:
        assignment = self.assignment
        return max(self.project._apps[assignment.app].disk_bytes, assignment.input_bytes + assignment.output_bytes)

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
        flop = self.flop * self.project._correction
        if self.elapsed_s() * self.rate > flop and left < 1:
            flop = self.elapsed_s() * self.rate / (1 - left)
        self.remaining_flop = left * flop
        self.remaining_s = self.remaining_flop / self.rate

    def save_progress(self) -> None:
        self._saved_flop = self._left_flop
        self._saved_cpu_s = self.cpu_s
        self._saved_gpu_s = self.gpu_s
        self._saved_elapsed_s += self._unsaved_s
        self._unsaved_s = 0.0

    def roll_back(self) -> None:
        self._lost_s += self.cpu_s - max(self._saved_cpu_s, self._recorded_s)
        self._lost_gpu_s += self.gpu_s - max(self._saved_gpu_s, self._recorded_gpu_s)
        self._unsaved_s = 0.0
        self.set_remaining(self._saved_flop)
        self.save_progress()

    def _progress(self) -> Any:
        cpu = self.cpu_s, self._saved_cpu_s, self._lost_s, self._recorded_s
        gpu = self.gpu_s, self._saved_gpu_s, self._lost_gpu_s, self._recorded_gpu_s
        work = self.flop, self._work_flop, self._saved_flop, self._unreached_flop, self._computed_flop
        return cpu, gpu, work, self._saved_elapsed_s

    def _restore_progress(self, saved: Any) -> None:
        cpu, gpu, work, self._saved_elapsed_s = saved
        self.flop, self._work_flop, self._saved_flop, self._unreached_flop, self._computed_flop = work
        self.cpu_s, self._saved_cpu_s, self._lost_s, self._recorded_s = cpu
        self.gpu_s, self._saved_gpu_s, self._lost_gpu_s, self._recorded_gpu_s = gpu
        self.started = self._saved_elapsed_s > 0
        self.roll_back()


class Holdings:
    """A client's host, projects and tasks."""

    def __init__(
        self,
        projects: list[Project],
        speed: float,
        cores: int,
        gpus: Sequence[Gpus],
        memory_bytes: float,
        slice_s: float,
        buffer_s: float,
        extra_buffer_s: float,
        draw: Callable[[], float],
        first: int = 0,
    ) -> None:
        self.projects = projects
        self._attach_order = projects[first:] + projects[:first] if first else projects
        """Decides ties. Each client starts at another project, so that a population favours none."""
        self.speed = speed
        """Of one core."""
        self.cores = cores
        self.cpu = Resource(0, "", cores, speed)
        self.gpus = tuple([Resource(k + 1, one.kind, one.count, float(one.speed)) for k, one in enumerate(gpus)])
        self.memory_bytes = memory_bytes
        """The memory that tasks may use."""
        self.slice_s = slice_s
        self.buffer_s = buffer_s
        self.extra_buffer_s = extra_buffer_s
        self.topping_up = False
        """Whether the client is about to call a project anyway, and so asks for work unless both buffers are full."""
        self.on_fraction = 1.0
        """The part of the time in which the host has lately been able to compute. Always 1 on a `debt` client."""
        self.off_s = 0.0
        """How long the host has been off since the policy's last `charge`."""
        self.draw = draw
        """Gives a number from 0 to 1, from the client's own random stream."""
        self.tasks: list[HeldTask] = []
        """Oldest first."""
        self._arrivals: i64 = 0
        for project in projects:
            app = project._apps[0]
            threads = max([version.threads for version in app.versions if not version.gpu], default=1)
            self._describe(project, min(threads, cores), app.memory_bytes, app.checkpoint_s)

    @property
    def saturated_s(self) -> float:
        return self.cpu.saturated_s

    @property
    def shortfall_s(self) -> float:
        return self.cpu.shortfall_s

    def resources(self) -> list[Resource]:
        """In the order of their indices."""
        return [self.cpu, *self.gpus]

    def add(self, project: Project, assignment: Assignment) -> HeldTask:
        self._arrivals += 1
        resource = self.cpu
        for gpu in self.gpus:
            if gpu.kind == assignment.gpu:
                resource = gpu
        task = HeldTask(project, assignment, resource, self.cpu, self._arrivals)
        project.tasks.append(task)
        project._threads_held += task.threads
        self.tasks.append(task)
        if not task._has_own_needs:
            self._describe(project, task.threads or project.threads, task.memory_bytes, task.checkpoint_s)
        return task

    def remove(self, task: HeldTask) -> None:
        task.held = False
        task.project.tasks.remove(task)
        task.project._threads_held -= task.threads
        self.tasks.remove(task)

    def idle_cores(self) -> int:
        """The cores that the held CPU tasks cannot fill, even once their files have arrived."""
        idle = self.cores
        for project in self.projects:
            idle -= project.fillable_cores()
            if idle <= 0:
                return 0
        return idle

    def usable(self, project: Project, resource: Resource) -> float:
        """How many of a resource's processors a project's tasks can fill at once, by `max_running` and by memory."""
        each = float(project.threads)
        if resource.index:
            each = next((task.instances for task in reversed(project.tasks) if task.resource is resource), 1.0)
        return min(float(resource.count), each * self._at_once(project, project.task_bytes(resource)))

    def _at_once(self, project: Project, memory_bytes: float) -> int:
        if memory_bytes * project._limit > self.memory_bytes:
            return max(1, math.floor(self.memory_bytes / memory_bytes + 1e-9))
        return project._limit

    def _describe(self, project: Project, threads: int, memory_bytes: float, checkpoint_s: float) -> None:
        project.threads, project.memory_bytes, project.checkpoint_s = threads, memory_bytes, checkpoint_s
        project.max_running = self._at_once(project, memory_bytes)
        project.width = min(self.cores, project.max_running * threads)
