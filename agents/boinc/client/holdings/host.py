# Compiled with mypyc.
"""A client's host, with its projects and tasks."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from mypy_extensions import i32, i64

from gridloom.agents.boinc.client.holdings.project import HeldTask, Project
from gridloom.agents.boinc.client.holdings.resource import Resource
from gridloom.agents.boinc.client.holdings.shared import ProjectInfo
from gridloom.agents.boinc.messages import Assignment, fields_of
from gridloom.model.hosts.host import Gpus


class Holdings:
    """A client's host, projects and tasks."""

    def __init__(
        self,
        infos: tuple[ProjectInfo, ...],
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
        projects = [Project(info, info.expected_at_first(cores, memory_bytes)) for info in infos]
        self.projects = projects
        self._attach_order = projects[first:] + projects[:first] if first else projects
        """Decides ties. Each client starts at another project, so that a population favours none."""
        self.tasks: list[HeldTask] = []
        """Oldest first."""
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
        self.on_fraction = 1.0
        """The part of the time in which the host has lately been able to compute. Always 1 on a `debt` client."""
        self.off_s = 0.0
        """How long the host has been off since the policy's last `charge`."""
        self.draw = draw
        """Gives a number from 0 to 1, from the client's own random stream."""
        self._resources: list[Resource] | None = None
        self._arrivals: i32 = 0
        self.topping_up = False
        """Whether the client is about to call a project anyway, and so asks for work unless both buffers are full."""

    @property
    def saturated_s(self) -> float:
        return self.cpu.saturated_s

    @property
    def shortfall_s(self) -> float:
        return self.cpu.shortfall_s

    def resources(self) -> list[Resource]:
        """In the order of their indices."""
        if self._resources is None:
            self._resources = [self.cpu, *self.gpus]
        return self._resources

    def add(self, project: Project, assignment: Assignment) -> HeldTask:
        fields = fields_of(assignment)
        own_threads = own_bytes = 0
        if type(assignment) is not Assignment:  # A `SizedAssignment`.
            fields, own_threads, own_bytes = fields[:-2], fields[-2], fields[-1]
        _, _, _, _, _, _, _, app, version, kind = fields
        resource = self.cpu
        for gpu in self.gpus:
            if gpu.kind == kind:
                resource = gpu
        self._arrivals += 1
        usage = project._info.usage(app, version, own_threads, resource, self.cores)
        task = HeldTask(project, resource, usage, self._arrivals, fields)
        project.tasks.append(task)
        project._threads_held += task.threads
        self.tasks.append(task)
        if own_threads or own_bytes:  # The project's next task is then not expected to be like it.
            task.memory_bytes = max(task.memory_bytes, float(own_bytes))
        else:
            self._expect_more_like(task)
        return task

    def remove(self, task: HeldTask) -> None:
        task.held = False
        task.project.tasks.remove(task)
        task.project._threads_held -= task.threads
        self.tasks.remove(task)

    def idle_cores(self) -> i64:
        """The cores that the held CPU tasks cannot fill, even once their files have arrived."""
        idle: i64 = self.cores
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
        return min(float(resource.count), each * project._info.at_once(project.task_bytes(resource), self.memory_bytes))

    def _expect_more_like(self, task: HeldTask) -> None:
        project, memory_bytes, checkpoint_s = task.project, task.memory_bytes, task.checkpoint_s
        threads = task.threads or project.threads
        if threads != project.threads or memory_bytes != project.memory_bytes or checkpoint_s != project.checkpoint_s:
            project._expected = project._info.expected(
                threads, memory_bytes, checkpoint_s, self.cores, self.memory_bytes
            )
