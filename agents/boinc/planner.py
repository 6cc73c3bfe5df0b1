"""A client's bookkeeping between its policy and its agent: progress, finished and dropped tasks, requests."""

from __future__ import annotations

from typing import Final

from gridloom.agents.boinc.client_policy import ClientPolicy
from gridloom.agents.boinc.holdings import TOLERANCE_S, HeldTask, Project
from gridloom.agents.boinc.messages import WorkRequest

FINISHED_FLOP: Final = 3.6e5
"""Less than this is rounding (1e-7 reference hours), and would otherwise wake the client for ever at one instant."""

MAX_HELD: Final = 1000
"""A client with this many tasks and undelivered results asks for no more."""


class Planner:
    def __init__(self, policy: ClientPolicy, drop: str) -> None:
        self.policy = policy
        self.holdings = policy.holdings
        self.running: HeldTask | None = None
        self.undelivered = 0
        self._drop = drop
        self._charged_s = 0.0
        projects = self.holdings.projects
        first = self.holdings.index % len(projects)
        self._asking_order = projects[first:] + projects[:first]

    def progress(self, job_cpu_s: float, remaining_flop: float) -> None:
        """Charges the running task with what its job has used since the last call."""
        task = self.running
        assert task is not None
        seconds = job_cpu_s - self._charged_s
        self._charged_s = job_cpu_s
        task.cpu_s += seconds
        task.remaining_flop = remaining_flop
        task.remaining_s = remaining_flop / self.holdings.speed
        if seconds > 0:
            self.policy.charge(task.project, seconds)

    def has_finished(self) -> bool:
        task = self.running
        return task is not None and task.remaining_flop <= min(FINISHED_FLOP, 1e-6 * task.assignment.flop)

    def take_finished(self) -> HeldTask | None:
        task = self.running
        if task is None or not self.has_finished():
            return None
        self.holdings.remove(task)
        return task

    def take_dropped(self, now: float) -> list[HeldTask]:
        dropped: list[HeldTask] = []
        if self._drop != "never":
            hopeless = self._drop == "hopeless"
            for task in self.holdings.tasks:
                if task.deadline + TOLERANCE_S < now + (task.remaining_s if hopeless else 0.0):
                    dropped.append(task)
            for task in dropped:
                self.holdings.remove(task)
        return dropped

    def switch(self, now: float) -> bool:
        """Lets the policy choose what runs. True if that is a change, which starts a new job or none."""
        task = self.policy.choose(now)
        if task is self.running:
            return False
        if task is not None and not (task.ready and task in self.holdings.tasks):
            raise ValueError(f"{type(self.policy).__name__}.choose() must return a held task that is ready, or None")
        self.running = task
        self._charged_s = 0.0
        return True

    def would_ask(self, now: float, project: Project) -> bool:
        return project.retry_at <= now and self.policy.fetch(now, [project]) is not None

    def next_request(self, now: float) -> tuple[Project, WorkRequest] | None:
        tasks = self.holdings.tasks
        askable = [project for project in self._asking_order if project.retry_at <= now]
        choice = self.policy.fetch(now, askable) if askable and len(tasks) + self.undelivered < MAX_HELD else None
        if choice is None:
            return None
        project, wanted_s = choice
        if project not in askable or not wanted_s > 0:
            raise ValueError(f"{type(self.policy).__name__}.fetch() must give an askable project and seconds above 0")
        saturation_s = 0.0
        for task in tasks:
            if task.urgent:
                saturation_s += task.remaining_s
        held = tuple([(task.remaining_s, task.deadline) for task in tasks])
        return project, WorkRequest(self.holdings.speed, float(wanted_s), saturation_s, held, project.newest_task)
