"""The `rec` policy of BOINC 7 and later: which tasks a client runs, and which project it asks for work."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, Final

from mypy_extensions import mypyc_attr

from gridloom.agents.boinc.client.holdings import HeldTask, Holdings, Project
from gridloom.agents.boinc.client.rr_sim import simulate
from gridloom.agents.boinc.timing import TOLERANCE_S

DECAY_PER_S: Final = math.log(2) / (10 * 86400.0)
"""A half-life of ten days."""

FIRST_BACK_OFF_S: Final = 600.0
LONGEST_BACK_OFF_S: Final = 86400.0


@mypyc_attr(allow_interpreted_subclasses=True)
class ClientPolicy:
    """One client's decisions, with no I/O. Every method has the rule of `rec`, and can be overridden alone.

    A project's recent estimated credit (REC) is a moving average of the flop/s that it has had. The project with the
    least REC for its share comes first, both on the cores and when work is fetched.
    """

    def __init__(self, holdings: Holdings, params: Mapping[str, Any]) -> None:
        self.holdings = holdings
        self.params = params
        self._runnable_rec = 1.0

    def charge(self, on_s: float) -> None:
        """Updates the accounts. Since the last call the host was on for `on_s`, and each project had its `used_s`."""
        faded = -math.expm1(-DECAY_PER_S * on_s)
        gain = self.holdings.speed * (faded / on_s if on_s > 0 else DECAY_PER_S)
        for project in self.holdings.projects:
            project.rec = project.rec * (1 - faded) + gain * project.used_s

    def review(self, now: float) -> None:
        """Marks the urgent tasks. It runs before any decision, if time has passed or the tasks have changed."""
        holdings = self.holdings
        simulate(holdings)
        for task in holdings.tasks:
            task.urgent = task.ends_in_s > task.deadline - now - holdings.buffer_s + TOLERANCE_S
        total = 0.0
        for project in holdings.projects:
            if project.tasks:
                total += project.rec
        self._runnable_rec = total if total > 0 else 1.0

    def priority(self, project: Project) -> float:
        """A project's claim on the next core: the highest wins. Each task picked lowers it, so that projects mix."""
        part = project.rec / self._runnable_rec
        part += project.picked * project.threads / (24.0 * self.holdings.cores)
        return -(part if project.share > 0 else 1 + part) / project.weight

    def choose(self, now: float) -> list[HeldTask]:
        """The ready tasks to run: urgent ones by deadline, then each time the oldest of the project with priority."""
        run_list = _RunList(self.holdings)
        urgent = [task for task in self.holdings.tasks if task.urgent and task.ready]
        if len(urgent) > 1:
            urgent.sort(key=_deadline)
        for task in urgent:
            if run_list.free_cores > 0 and run_list.has_room(task.project):
                run_list.add(task)
        run_list.may_overcommit = not run_list.tasks
        while run_list.free_cores > 0:
            best: HeldTask | None = None
            highest = 0.0
            for project in self.holdings.projects:
                oldest = run_list.next_of(project)
                if oldest is not None:
                    priority: float = self.priority(project)
                    margin = 0.0 if best is None else -TOLERANCE_S if oldest.order < best.order else TOLERANCE_S
                    if best is None or priority > highest + margin:
                        best = oldest
                        highest = priority
            if best is None:
                break
            run_list.add(best)
            best.project._cursor += 1
        return run_list.tasks

    def fetch(self, now: float, askable: list[Project]) -> tuple[Project, float] | None:
        """One of the askable projects and the core-seconds of work to ask it for, or None to ask nobody.

        A request also asks for a task for each idle core that the project can fill, so 0 seconds asks for just those.
        """
        holdings = self.holdings
        idle = holdings.idle_cores() > 0
        if not idle and holdings.saturated_s >= holdings.buffer_s - TOLERANCE_S:
            return None
        recs = 0.0
        shares = 0.0
        for project in askable:
            recs += project.rec
            shares += project.weight
        full_s = holdings.buffer_s + holdings.extra_buffer_s
        best: Project | None = None
        least = math.inf
        for project in askable:
            if (idle and project.fillable_cores() < project.width) or self._runs_low(project):
                part = project.rec / recs if recs > 0 else 0.0
                load = (part * shares if project.share > 0 else 1 + part) / project.weight
                load += project.queued_s() / max(1.0, full_s * holdings.cores)
                if best is None or load < least or (load == least and project.index < best.index):
                    best = project
                    least = load
        if best is None:
            return None
        room_s = best.width * full_s - best.queued_s(full_s)
        return best, max(0.0, min(holdings.shortfall_s, room_s)) if best.share > 0 else 0.0

    def back_off(self, project: Project, reconnect_s: float) -> float:
        """The seconds to wait after an empty reply or a time-out. `reconnect_s` is the wait that the project wants."""
        interval_s = max(FIRST_BACK_OFF_S, min(2 * project.back_off_s, LONGEST_BACK_OFF_S))
        project.back_off_s = interval_s
        return interval_s * (0.5 + self.holdings.draw())

    def served(self, project: Project) -> None:
        """Runs when a project has sent tasks."""
        project.back_off_s = 0.0

    def save(self) -> Any:
        """An immutable value that `restore` gets after a crash. It is taken at each wake-up."""
        return tuple([(project.rec, project.back_off_s) for project in self.holdings.projects])

    def restore(self, saved: Any) -> None:
        for project in self.holdings.projects:
            project.rec, project.back_off_s = saved[project.index]

    def _runs_low(self, project: Project) -> bool:
        """Counts only the cores that the project can fill, or the client would ask it for the others for ever."""
        buffer_s = self.holdings.buffer_s
        return project.share > 0 and project.queued_s(buffer_s) < project.width * buffer_s - TOLERANCE_S


@mypyc_attr(free_list_len=1)
class _RunList:
    """The tasks chosen so far. More are added while a core is free: the last may overcommit cores, never memory."""

    def __init__(self, holdings: Holdings) -> None:
        self.tasks: list[HeldTask] = []
        self.free_cores = holdings.cores
        self.may_overcommit = True
        """False once the urgent tasks are in, which no other may slow down."""
        self._free_bytes: float = holdings.memory_bytes * (1 + 1e-9)
        for project in holdings.projects:
            project.picked = 0
            project._cursor = 0

    def has_room(self, project: Project) -> bool:
        if project.threads > self.free_cores and not self.may_overcommit:
            return False
        return project.picked < project.max_running and project.memory_bytes <= self._free_bytes

    def add(self, task: HeldTask) -> None:
        self.tasks.append(task)
        task.project.picked += 1
        self.free_cores -= task.project.threads
        self._free_bytes -= task.project.memory_bytes

    def next_of(self, project: Project) -> HeldTask | None:
        """The project's oldest task that can be added. Urgent tasks were considered earlier."""
        while project._cursor < len(project.tasks) and self.has_room(project):
            task = project.tasks[project._cursor]
            if task.ready and not task.urgent:
                return task
            project._cursor += 1
        return None


def _deadline(task: HeldTask) -> float:
    return task.deadline
