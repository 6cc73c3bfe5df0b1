# Compiled with mypyc.
"""The run list of `rec`: candidates for each resource, which are sorted by importance and fitted onto the host."""

from __future__ import annotations

from typing import Final

from mypy_extensions import i32, mypyc_attr

from gridloom.agents.boinc.client.holdings import HeldTask, Holdings, Resource
from gridloom.agents.boinc.client.rr_sim import ROUNDING
from gridloom.agents.boinc.timing import TOLERANCE_S

_UNLISTED: Final = -1
_URGENT: Final = 1 << 30
_ON_GPU: Final = 1 << 29
_IN_SLICE: Final = 1 << 28
"""A task's rank is the sum of those of these three that apply, and of its threads."""


@mypyc_attr(free_list_len=1, acyclic=True)
class RunList:
    def __init__(self, holdings: Holdings, now: float) -> None:
        self._holdings = holdings
        self._now = now
        self._listed: list[HeldTask] = []
        self._threads_listed = 0
        """Those of the multi-thread tasks, which are counted apart."""
        self._free_bytes: float = holdings.memory_bytes * (1 + 1e-9)
        self._clear()
        for task in holdings.tasks:
            task._rank = _UNLISTED

    def has_enough(self, resource: Resource) -> bool:
        """Whether the candidates fill the GPUs; or twice the cores, with single-thread or with multi-thread tasks."""
        if resource.index:
            return _is_full(resource)
        return max(resource._used, float(self._threads_listed)) >= 2 * resource.count

    def offer(self, task: HeldTask) -> None:
        """Lists the task as a candidate, unless it could not run beside those before it."""
        project, resource, holdings = task.project, task.resource, self._holdings
        state = project._for_rec()
        if not project.can_pick() or state.picked_bytes + task.memory_bytes > self._free_bytes:
            return
        if resource.index and resource._used + task.instances > resource.count + ROUNDING:
            return
        if task.threads > 1:
            self._threads_listed += int(task.threads)
        else:
            resource._used += task.instances
        project.picked += 1
        state.picked_bytes += task.memory_bytes
        gpu_speed = task.instances * resource.credit_speed if resource.index else 0.0
        state.picked_extra += task.cpus * holdings.speed + gpu_speed - float(project.threads) * holdings.speed
        self._list(task, _URGENT if task.urgent else 0)

    def enforce(self) -> list[HeldTask]:
        """The tasks to run. Those in the middle of a slice compete with the candidates."""
        holdings, cpu = self._holdings, self._holdings.cpu
        for task in holdings.tasks:
            if task._rank == _UNLISTED and self._in_slice(task):
                self._list(task, 0)
        if len(self._listed) > 1:
            self._listed.sort(key=_rank, reverse=True)
        self._clear()
        chosen: list[HeldTask] = []
        for task in self._listed:
            has_core = not _is_full(cpu) or (task.resource is not cpu and cpu._used + task.cpus <= cpu.count + 1)
            if has_core and self._take(task):
                chosen.append(task)
            else:
                task._rank = _UNLISTED
        if not all(_is_full(resource) for resource in holdings.resources()):  # Memory or a limit kept some out.
            for task in holdings.tasks:
                fits = task.resource is not cpu or cpu._used + task.cpus < cpu.count + 1 - ROUNDING
                if task._rank == _UNLISTED and task.ready and fits and self._take(task):
                    chosen.append(task)
        return chosen

    def _clear(self) -> None:
        for resource in self._holdings.resources():
            resource._used = 0.0
        for project in self._holdings.projects:
            project.picked = 0
            state = project._for_rec()
            state.picked_extra = state.picked_bytes = 0.0

    def _in_slice(self, task: HeldTask) -> bool:
        return task.running and self._now < task.slice_ends - TOLERANCE_S

    def _list(self, task: HeldTask, rank: i32) -> None:
        task._rank = rank + (_ON_GPU if task.resource.index else 0) + (_IN_SLICE if self._in_slice(task) else 0)
        task._rank += i32(task.threads)
        self._listed.append(task)

    def _take(self, task: HeldTask) -> bool:
        """Cores can be overcommitted, but neither GPUs nor memory."""
        project, resource = task.project, task.resource
        if not project.can_pick() or task.memory_bytes > self._free_bytes:
            return False
        if resource.index:
            if resource._used + task.instances > resource.count + ROUNDING:
                return False
            resource._used += task.instances
        self._holdings.cpu._used += task.cpus
        self._free_bytes -= task.memory_bytes
        project.picked += 1
        return True


def _is_full(resource: Resource) -> bool:
    return resource._used > resource.count - ROUNDING


def _rank(task: HeldTask) -> int:
    return task._rank
