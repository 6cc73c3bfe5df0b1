"""A client's bookkeeping around its policy, with no I/O: charges, dropped tasks, checked choices and requests."""

from __future__ import annotations

from typing import Any, Final

from mypy_extensions import i64

from gridloom.agents.boinc.client_policy import ClientPolicy
from gridloom.agents.boinc.holdings import TOLERANCE_S, HeldTask, Project
from gridloom.agents.boinc.lookahead import Lanes
from gridloom.agents.boinc.messages import WorkRequest
from gridloom.agents.boinc.meter import Meter

MAX_HELD: Final = 1000
"""A client with this many tasks and results due to a project, or two for each core, asks it for no more."""


class Planner:
    def __init__(self, policy: ClientPolicy, meter: Meter, index: int, drop: str, platform: str) -> None:
        self.policy = policy
        self.meter = meter
        self.holdings = policy.holdings
        self.choices: i64 = 0
        self.stale = True
        """Whether the policy must review the tasks before its next decision."""
        self._reviewed_at = 0.0
        self._drops = drop != "never"
        self._drops_hopeless = drop == "hopeless"
        self._platform = platform
        projects = self.holdings.projects
        first = index % len(projects)
        self._asking_order = projects[first:] + projects[:first]

    def charge(self, on_s: float) -> None:
        self.policy.charge(on_s)
        self.meter.advance(on_s)
        for project in self.holdings.projects:
            project.used_s = 0.0
        self.stale = True

    def is_dropped(self, task: HeldTask, now: float) -> bool:
        return self._drops and task.deadline + TOLERANCE_S < now + (task.remaining_s if self._drops_hopeless else 0.0)

    def choose(self, now: float) -> list[HeldTask]:
        self._review(now)
        tasks = self.policy.choose(now)
        memory_bytes = 0.0
        for project in self.holdings.projects:
            project.picked = 0
        self.choices += 1
        for task in tasks:
            if not (task.ready and task.held) or task._chosen == self.choices:
                raise self._misuse("choose() must return held tasks that are ready, each once")
            task._chosen = self.choices
            task.project.picked += 1
            memory_bytes += task.project.memory_bytes
            if task.project.picked > task.project.max_running or memory_bytes > self.holdings.memory_bytes * (1 + 1e-8):
                raise self._misuse("choose() must keep within the host's memory and each project's max_running")
        return tasks

    def would_ask(self, now: float, project: Project) -> bool:
        self._review(now)
        return project._retry_at <= now and self.policy.fetch(now, [project]) is not None

    def next_request(self, now: float) -> tuple[Project, WorkRequest] | None:
        holdings = self.holdings
        room = max(MAX_HELD, 2 * holdings.cores) - len(holdings.tasks)
        askable = [one for one in self._asking_order if one._retry_at <= now and one._undelivered < room]
        if not askable:
            return None
        self._review(now)
        choice = self.policy.fetch(now, askable)
        if choice is None:
            return None
        project, wanted_s = choice
        if project not in askable or not wanted_s >= 0:
            raise self._misuse("fetch() must give an askable project and seconds, 0 or more")
        request = WorkRequest(
            holdings.speed,
            float(wanted_s),
            self._saturation_s(project),
            tuple([(task.remaining_s, task.deadline, task.project.threads) for task in holdings.tasks]),
            project._newest_task,
            holdings.cores,
            min(holdings.idle_cores(), project.width - project.cores_in_reach()),
            holdings.memory_bytes,
            self._platform,
            self.meter.on_fraction(now),
        )
        return project, request

    def save(self) -> tuple[Any, tuple[float, ...]]:
        return self.policy.save(), self.meter.save()

    def restore(self, saved: Any) -> None:
        self.policy.restore(saved[0])
        self.meter.restore(saved[1])

    def _review(self, now: float) -> None:
        if self.stale or now != self._reviewed_at:
            self.stale = False
            self._reviewed_at = now
            self.policy.review(now)

    def _saturation_s(self, asked: Project) -> float:
        lanes: Lanes | None = None
        for task in self.holdings.tasks:
            if task.urgent:
                if lanes is None:
                    lanes = Lanes(self.holdings.cores)
                lanes.add(task.remaining_s, task.project.threads)
        return 0.0 if lanes is None else lanes.start_of(asked.threads)

    def _misuse(self, rule: str) -> ValueError:
        return ValueError(f"{type(self.policy).__name__}.{rule}")
