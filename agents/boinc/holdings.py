"""The tasks that a client holds, by project: all that a client policy decides from."""

from __future__ import annotations

from typing import Final

from gridloom.agents.boinc.messages import Assignment

TOLERANCE_S: Final = 3.6e-6
"""Times this close count as equal: 1e-9 hours."""


class Project:
    """A project as one client knows it."""

    def __init__(self, index: int, name: str, share: float) -> None:
        self.index = index
        self.name = name
        self.share = share
        """Its part of the host, from 0 to 1."""
        self.tasks: list[HeldTask] = []
        """Oldest first."""
        self.retry_at = 0.0
        self.newest_task = 0
        self.silent = False
        """Whether its server left the last request unanswered."""

    def queued_s(self) -> float:
        seconds = 0.0
        for task in self.tasks:
            seconds += task.remaining_s
        return seconds


class HeldTask:
    def __init__(self, project: Project, assignment: Assignment, speed: float) -> None:
        self.project = project
        self.assignment = assignment
        self.deadline: float = assignment.deadline
        self.remaining_flop: float = assignment.flop
        self.remaining_s: float = assignment.flop / speed
        """If it had a core from now on."""
        self.cpu_s = 0.0
        self.urgent = False
        self.ready: bool = assignment.input_bytes == 0
        """False until its input file has arrived. Only a ready task can run."""


class Holdings:
    def __init__(self, index: int, speed: float, slice_s: float, buffer_s: float, projects: list[Project]) -> None:
        self.index = index
        """The host's place among the clients."""
        self.speed = speed
        self.slice_s = slice_s
        self.buffer_s = buffer_s
        self.projects = projects
        self.tasks: list[HeldTask] = []
        """Oldest first."""

    def add(self, project: Project, assignment: Assignment) -> HeldTask:
        task = HeldTask(project, assignment, self.speed)
        project.tasks.append(task)
        self.tasks.append(task)
        return task

    def remove(self, task: HeldTask) -> None:
        task.project.tasks.remove(task)
        self.tasks.remove(task)

    def round_robin_ends(self, project: Project) -> list[float]:
        """The seconds until each of a project's tasks ends, if the projects shared the core by their shares.

        By the time this project has had `work` seconds, each other one has had its part in proportion, or all it
        holds if that is less.
        """
        ends: list[float] = []
        work = 0.0
        for task in project.tasks:
            work += task.remaining_s
            ends.append(work)
        for other in self.projects:
            if other is not project and other.tasks:
                queued = other.queued_s()
                ratio = other.share / project.share
                work = 0.0
                for k, task in enumerate(project.tasks):
                    work += task.remaining_s
                    ends[k] += min(queued, work * ratio)
        return ends
