"""A client's projects and tasks. They are all that a client policy sees."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, Final

from mypy_extensions import i64

from gridloom.agents.boinc.messages import RIGHT_ANSWER, Assignment
from gridloom.agents.boinc.settings import NO_LIMIT

BACKUP_WEIGHT: Final = 1e-12
"""Stands in for a share of 0, so that such a project gets only what no other can use."""


class Project:
    """A project as one client knows it. Names with an underscore are for the client, not for policies."""

    def __init__(
        self,
        index: int,
        name: str,
        share: float,
        threads: int = 1,
        memory_bytes: float = 0.0,
        max_running: int = NO_LIMIT,
        checkpoint_s: float = 0.0,
    ) -> None:
        self.tasks: list[HeldTask] = []
        """Oldest first."""
        self.share = share
        """Its part of the host, from 0 to 1."""
        self.weight: float = max(share, BACKUP_WEIGHT)
        """The share, but never 0."""
        self.threads = threads
        """The cores that each of its tasks takes here."""
        self.memory_bytes = memory_bytes
        self.max_running = max_running
        """How many of its tasks can run at once here, by the user's limit and by memory."""
        self.width = 1
        """The cores that `max_running` of its tasks fill."""
        self.checkpoint_s = checkpoint_s
        self.used_s = 0.0
        """The core-seconds that it has had since the policy last accounted for them."""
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
        self._cursor: i64 = 0
        self._retry_at = 0.0
        self._undelivered = 0
        self._ran_until_s = 0.0
        self._wait_cubes = 0.0
        self._newest_task = 0
        self._unresponsive = False
        """Whether its server left the last request unanswered."""

    def queued_s(self, each_up_to_s: float = math.inf) -> float:
        """The core-seconds that its tasks still need."""
        seconds = 0.0
        for task in self.tasks:
            seconds += min(task.remaining_s, each_up_to_s)
        return seconds * self.threads

    def fillable_cores(self) -> int:
        """The cores that the tasks it holds can fill."""
        return min(self.width, len(self.tasks) * self.threads)


class HeldTask:
    """A task on a client. Names with an underscore are for the client, not for policies."""

    def __init__(self, project: Project, assignment: Assignment, speed: float, order: i64) -> None:
        self.project = project
        self.order = order
        """Rises with the time of arrival."""
        self.held = True
        """False once it has finished or been dropped."""
        self.urgent = False
        self.ready: bool = assignment.input_bytes == 0
        """False until its input file has arrived. Only a ready task can run."""
        self.running = False
        self.deadline: float = assignment.deadline
        self.flop: float = assignment.flop
        self.rate: float = speed * project.threads
        """Flop/s while it runs."""
        self.remaining_flop = self.flop
        self.remaining_s: float = self.flop / self.rate
        """The time that it still needs if it runs without a break."""
        self.ends_in_s = 0.0
        """The time until it ends in the round-robin simulation. The built-in `review` sets it."""
        self.cpu_s = 0.0
        self.assignment = assignment
        self._chosen_in_round: i64 = 0
        """The last round of CPU scheduling in which the policy chose it."""
        self._unsaved_s = 0.0
        """How long it has run since its last checkpoint."""
        self._saved_flop = self.flop
        """The work that remained at that checkpoint."""
        self._saved_cpu_s = 0.0
        self._answer = RIGHT_ANSWER
        self._lost_s = 0.0
        """The part of `cpu_s` that was rolled back since its last row."""
        self._recorded_s = 0.0
        """The part of `cpu_s` that is in a row already."""
        self._computed_flop = 0.0
        """The work done since its last row, whether or not it was rolled back."""

    def set_remaining(self, flop: float) -> None:
        self.remaining_flop = flop
        self.remaining_s = flop / self.rate

    def save_progress(self) -> None:
        self._saved_flop = self.remaining_flop
        self._saved_cpu_s = self.cpu_s
        self._unsaved_s = 0.0

    def roll_back(self) -> None:
        self._lost_s += self.cpu_s - max(self._saved_cpu_s, self._recorded_s)
        self.set_remaining(self._saved_flop)
        self.save_progress()

    def _progress(self) -> tuple[float, ...]:
        return self._saved_flop, self._saved_cpu_s, self.cpu_s, self._lost_s, self._recorded_s, self._computed_flop

    def _restore_progress(self, saved: Any) -> None:
        self._saved_flop, self._saved_cpu_s, self.cpu_s, self._lost_s, self._recorded_s, self._computed_flop = saved
        self.roll_back()


class Holdings:
    """A client's host, projects and tasks."""

    def __init__(
        self,
        projects: list[Project],
        speed: float,
        cores: int,
        memory_bytes: float,
        slice_s: float,
        buffer_s: float,
        extra_buffer_s: float,
        draw: Callable[[], float],
    ) -> None:
        self.projects = projects
        self.speed = speed
        """Of one core."""
        self.cores = cores
        self.memory_bytes = memory_bytes
        """The memory that tasks may use."""
        self.slice_s = slice_s
        self.buffer_s = buffer_s
        self.extra_buffer_s = extra_buffer_s
        self.draw = draw
        """Gives a number from 0 to 1, from the client's own random stream."""
        self.tasks: list[HeldTask] = []
        """Oldest first."""
        self.saturated_s = 0.0
        """How long all cores stay busy if nothing arrives. The built-in `review` sets it."""
        self.shortfall_s = 0.0
        """The core-seconds that would be idle within both buffers. The built-in `review` sets it."""
        self._arrivals: i64 = 0
        for project in projects:
            project.threads = min(project.threads, cores)
            if project.memory_bytes * project.max_running > memory_bytes:
                project.max_running = max(1, math.floor(memory_bytes / project.memory_bytes + 1e-9))
            project.width = min(cores, project.max_running * project.threads)

    def add(self, project: Project, assignment: Assignment) -> HeldTask:
        self._arrivals += 1
        task = HeldTask(project, assignment, self.speed, self._arrivals)
        project.tasks.append(task)
        self.tasks.append(task)
        return task

    def remove(self, task: HeldTask) -> None:
        task.held = False
        task.project.tasks.remove(task)
        self.tasks.remove(task)

    def idle_cores(self) -> int:
        """The cores that the held tasks cannot fill, even once their files have arrived."""
        idle = self.cores
        for project in self.projects:
            idle -= project.fillable_cores()
            if idle <= 0:
                return 0
        return idle
