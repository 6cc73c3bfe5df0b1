# Compiled with mypyc.
"""The round-robin simulation of `rec`: predicts when each held task ends if no new one arrives.

Every task runs at its full speed times the host's on fraction. A processor that comes free takes the oldest waiting
task of the project that was attached last, among those below their `max_running`. That is BOINC's order too: it
compares projects by their addresses in memory, not by their priorities.

Each project's running tasks must also fit into the host's memory. Its GPU tasks have precedence for that.
"""

from __future__ import annotations

import math
from typing import Final

from mypy_extensions import i32, mypyc_attr

from gridloom.agents.boinc.client.holdings import HeldTask, Holdings, Project, Resource

ROUNDING: Final = 1e-6
"""Less than this part of a processor is not idle."""


@mypyc_attr(acyclic=True)
class _Queue:
    """One project's tasks for one resource, oldest first."""

    def __init__(self, project: Project, resource: Resource, tasks: list[HeldTask]) -> None:
        self.project = project
        self.resource = resource
        self.tasks = tasks
        self.started = 0


def simulate(holdings: Holdings) -> None:
    """Sets each task's `ends_in_s`, and each resource's `saturated_s`, `shortfall_s` and `idle`."""
    resources = holdings.resources()
    queues = _queues(holdings, resources)
    horizon_s = holdings.buffer_s + holdings.extra_buffer_s
    running: list[HeldTask] = []
    """The first to end is last."""
    now = 0.0
    for queue in queues:
        _start_tasks(holdings, queue, running, now)
    for resource in resources:
        resource.idle = _idle(resource)
    while True:
        until = running[-1].ends_in_s if running else math.inf
        for resource in resources:
            idle = _idle(resource)
            if idle == 0:
                resource.saturated_s = until
            elif now < horizon_s:
                resource.shortfall_s += idle * (min(until, horizon_s) - now) * holdings.on_fraction
        if not running:
            return
        now = until
        task = running.pop()
        _mark_limits(holdings, task, now)
        _occupy(holdings, task, -1)
        for queue in queues:
            _start_tasks(holdings, queue, running, now)


def _queues(holdings: Holdings, resources: list[Resource]) -> list[_Queue]:
    """Those of the GPUs first. A task whose download is backing off is left out, and never ends."""
    queues: list[_Queue] = []
    projects = holdings._attach_order
    for project in projects:
        project.picked = 0
        state = project._for_rec()
        state.picked_bytes = state.picked_gpu_bytes = 0.0
        state.cpu_task_bytes = (
            project.task_bytes(holdings.cpu) if project.tasks and holdings.memory_bytes < math.inf else 0.0
        )
        for task in project.tasks:
            task.ends_in_s = math.inf
    for resource in reversed(resources):
        resource.begin_simulation()
        for project in reversed(projects):
            if not project.tasks:
                continue
            tasks = [task for task in project.tasks if task.resource is resource]
            if project._stalled:
                tasks = [task for task in tasks if task.ready]
            if tasks:
                queues.append(_Queue(project, resource, tasks))
    return queues


def _start_tasks(holdings: Holdings, queue: _Queue, running: list[HeldTask], now: float) -> None:
    """The last task may overcommit the processors, and is not slowed by that."""
    project = queue.project
    while queue.started < len(queue.tasks) and project.can_pick() and _idle(queue.resource) > 0:
        task = queue.tasks[queue.started]
        if project.picked and not _has_memory(holdings, task, queue.resource):
            return
        queue.started += 1
        task.ends_in_s = now + task.remaining_s / holdings.on_fraction
        _occupy(holdings, task, 1)
        low, high = 0, len(running)
        while low < high:
            middle = (low + high) >> 1
            if running[middle].ends_in_s > task.ends_in_s:
                low = middle + 1
            else:
                high = middle
        running.insert(low, task)


def _has_memory(holdings: Holdings, task: HeldTask, resource: Resource) -> bool:
    """Whether the task's project can start a CPU task; or if the resource is a GPU, one like this task."""
    state = task.project._for_rec()
    if resource.index:
        return state.picked_gpu_bytes + task.memory_bytes <= holdings.memory_bytes * (1 + 1e-9)
    return state.picked_bytes + state.cpu_task_bytes <= holdings.memory_bytes * (1 + 1e-9)


def _mark_limits(holdings: Holdings, task: HeldTask, now: float) -> None:
    """Notes for which resources the project could start no further task until this one ends."""
    project = task.project
    if not project.can_pick():
        for resource in holdings.resources():
            resource.set_at_limit_s(project.index, now)
    if not _has_memory(holdings, task, holdings.cpu):
        holdings.cpu.set_at_limit_s(project.index, now)
    if task.resource.index and not _has_memory(holdings, task, task.resource):
        task.resource.set_at_limit_s(project.index, now)


def _occupy(holdings: Holdings, task: HeldTask, step: i32) -> None:
    state, sign = task.project._for_rec(), float(step)
    task.project.picked += step
    state.picked_bytes += sign * (task.memory_bytes if task.resource.index else state.cpu_task_bytes)
    holdings.cpu._used += sign * task.cpus
    if task.resource.index:
        state.picked_gpu_bytes += sign * task.memory_bytes
        task.resource._used += sign * task.instances


def _idle(resource: Resource) -> float:
    idle = resource.count - resource._used
    return idle if idle > ROUNDING else 0.0
