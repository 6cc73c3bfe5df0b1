# Compiled with mypyc.
"""The `rec` policy of BOINC 8: which tasks a client runs, and which project it asks for work."""

from __future__ import annotations

import math
from collections.abc import Mapping
from math import expm1
from typing import Any, Final

from mypy_extensions import mypyc_attr

from gridloom.agents.boinc.client.holdings import HeldTask, Holdings, Project, Resource
from gridloom.agents.boinc.client.rr_sim import simulate
from gridloom.agents.boinc.client.run_list import RunList
from gridloom.agents.boinc.timing import TOLERANCE_S

DECAY_PER_S: Final = math.log(2) / (10 * 86400.0)
"""A half-life of ten days."""

FIRST_BACK_OFF_S: Final = 600.0
LONGEST_BACK_OFF_S: Final = 86400.0


@mypyc_attr(allow_interpreted_subclasses=True)
class ClientPolicy:
    """One client's decisions, with no I/O. Every method has the rule of `rec`, and can be overridden alone.

    A project's recent estimated credit (REC) is a moving average of the flop/s that it has had. The project with the
    least REC for its share comes first, both on the processors and when work is fetched.
    """

    def __init__(self, holdings: Holdings, params: Mapping[str, Any]) -> None:
        self.holdings = holdings
        self.params = params
        self._runnable_rec = 1.0

    def charge(self, on_s: float) -> None:
        """Updates the accounts. Since the last call the host was on for `on_s`, and each project had its `used_s`."""
        holdings = self.holdings
        faded = -expm1(-DECAY_PER_S * on_s)
        kept = (1 - faded) * math.exp(-DECAY_PER_S * holdings.off_s)
        gain = faded / on_s if on_s > 0 else DECAY_PER_S
        for project in holdings.projects:
            project.rec = project.rec * kept + gain * (holdings.speed * project.used_s + project.used_gpu_flop)

    def review(self, now: float) -> None:
        """Marks the urgent tasks. It runs before any decision, if time has passed or the tasks have changed."""
        holdings = self.holdings
        total = 0.0
        for project in holdings.projects:
            if project.tasks:
                total += project.rec
        self._runnable_rec = total if total > 0 else 1.0
        simulate(holdings)
        for project in holdings.projects:
            _mark_urgent(holdings, project, now)

    def priority(self, project: Project) -> float:
        """A project's claim on the next processor: the highest wins. Each task picked lowers it, so projects mix."""
        holdings = self.holdings
        picked = float(project.picked) * float(project.threads) * holdings.speed + project._for_rec().picked_extra
        part = project.rec / self._runnable_rec + picked / (24.0 * _credit_speed(holdings))
        return -(part if project.share > 0 else 1 + part) / project.weight

    def choose(self, now: float) -> list[HeldTask]:
        """The ready tasks to run. For each resource it lists the urgent tasks, and then others by priority."""
        holdings = self.holdings
        if not holdings.tasks:
            return []
        run_list = RunList(holdings, now)
        for resource in reversed(holdings.resources()):
            urgent = [task for task in holdings.tasks if task.urgent and task.ready and task.resource is resource]
            if len(urgent) > 1:
                urgent.sort(key=_by_deadline)
            for task in urgent:
                if not run_list.has_enough(resource):
                    run_list.offer(task)
            self._list_by_priority(run_list, resource)
        return run_list.enforce()

    def fetch(self, now: float, askable: list[Project]) -> tuple[Project, float] | None:
        """One of the askable projects and the core-seconds of work to ask it for, or None to ask nobody.

        A request also asks for a task for each idle core that the project can fill, so 0 seconds asks for just those.
        """
        return _choose_project(self.holdings, self.holdings.cpu, askable)

    def fetch_gpu(self, now: float, askable: list[Project], gpu: Resource) -> tuple[Project, float] | None:
        """Like `fetch`, for one kind of GPU."""
        return _choose_project(self.holdings, gpu, askable)

    def back_off(self, project: Project, reconnect_s: float) -> float:
        """The seconds to wait after a reply without CPU tasks. `reconnect_s` is the wait that the project wants."""
        project.back_off_s = doubled(project.back_off_s)
        return project.back_off_s * (0.5 + self.holdings.draw())

    def served(self, project: Project) -> None:
        """Runs when a project has sent CPU tasks."""
        project.back_off_s = 0.0

    def save(self) -> Any:
        """An immutable value that `restore` gets after a crash. It is taken at each wake-up."""
        return tuple([(project.rec, project.back_off_s) for project in self.holdings.projects])

    def restore(self, saved: Any) -> None:
        for project in self.holdings.projects:
            project.rec, project.back_off_s = saved[project.index]

    def _list_by_priority(self, run_list: RunList, resource: Resource) -> None:
        queues: list[list[HeldTask]] = []
        for project in self.holdings._attach_order:
            if project.tasks:
                waiting = _waiting(project, resource)
                if waiting:
                    queues.append(waiting)
        priorities: list[float] = [self.priority(queue[0].project) for queue in queues]
        while queues and not run_list.has_enough(resource):
            best = 0
            for index in range(1, len(queues)):
                if priorities[index] > priorities[best] + 1e-12:
                    best = index
            task = queues[best].pop()
            run_list.offer(task)
            if not queues[best]:
                del queues[best], priorities[best]
            elif len(queues) > 1:
                priorities[best] = self.priority(task.project)


def doubled(back_off_s: float) -> float:
    return max(FIRST_BACK_OFF_S, min(2 * back_off_s, LONGEST_BACK_OFF_S))


def _credit_speed(holdings: Holdings) -> float:
    """Of all the host's processors."""
    speed = holdings.speed * holdings.cores
    for gpu in holdings.gpus:
        speed += gpu.credit_speed * gpu.count
    return speed


def _mark_urgent(holdings: Holdings, project: Project, now: float) -> None:
    """For each task that is predicted to end too late, one of the project's earliest deadlines is urgent."""
    any_misses = False
    for task in project.tasks:
        task._misses = task.deadline - now - holdings.buffer_s + TOLERANCE_S < task.ends_in_s < math.inf
        task.urgent = False
        any_misses |= task._misses
    if any_misses:
        for resource in holdings.resources():
            misses = len([task for task in project.tasks if task._misses and task.resource is resource])
            ready = [task for task in project.tasks if task.ready and task.resource is resource]
            if 0 < misses < len(ready):
                ready.sort(key=_by_deadline)
            for task in ready[:misses]:
                task.urgent = True


def _by_deadline(task: HeldTask) -> tuple[float, bool, float]:
    return task.deadline, not task.started, task.remaining_s


def _waiting(project: Project, resource: Resource) -> list[HeldTask]:
    """The ready tasks that are not urgent, last to first: the running ones go first, then those that have started."""
    running: list[HeldTask] = []
    started: list[HeldTask] = []
    tasks: list[HeldTask] = []
    for task in reversed(project.tasks):
        if task.resource is resource and task.ready and not task.urgent:
            (running if task.running else started if task.started else tasks).append(task)
    tasks.extend(started)
    tasks.extend(running)
    return tasks


def _choose_project(holdings: Holdings, resource: Resource, askable: list[Project]) -> tuple[Project, float] | None:
    """The project with the least REC for its share, plus the part of the buffers that its tasks fill."""
    full_s = holdings.buffer_s + holdings.extra_buffer_s
    low_s = (full_s - TOLERANCE_S) if holdings.topping_up else (holdings.buffer_s + TOLERANCE_S)
    if resource.idle == 0 and resource.saturated_s > low_s:
        return None
    recs = 0.0
    for project in holdings.projects:
        recs += project.rec
    best: Project | None = None
    least = math.inf
    for project in askable:
        at_limit_s = resource.at_limit_s(project.index)
        backup_wanted = resource.idle > 0 and at_limit_s == 0
        if at_limit_s <= max(0.0, low_s) if project.share > 0 else backup_wanted:
            part = project.rec / recs if recs > 0 else 0.0
            queued_flop = 0.0
            for task in project.tasks:
                queued_flop += task.remaining_flop
            load = (part if project.share > 0 else 1 + part) / project.weight
            load += queued_flop / (max(1.0, full_s) * _credit_speed(holdings))
            if best is None or load < least:
                best = project
                least = load
    if best is None:
        return None
    if best.share == 0:
        return best, 0.0
    usable, at_limit_s = holdings.usable(best, resource), resource.at_limit_s(best.index)
    room_s = usable * (full_s - at_limit_s) * holdings.on_fraction if usable < resource.count else math.inf
    return best, max(1.0, min(resource.shortfall_s, room_s))
