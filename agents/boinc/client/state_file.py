# Compiled with mypyc.
"""Saves a client's state in its `store`, and restores it after a crash, as BOINC does with client_state.xml.

A crash loses only each task's progress since its last checkpoint, and the accounts since the last wake-up.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from gridloom.agents.boinc.client.holdings import HeldTask, Project
from gridloom.agents.boinc.client.meter import Meter
from gridloom.agents.boinc.client.policy import ClientPolicy
from gridloom.agents.boinc.messages import Assignment, Result


class StateFile:
    """With None for a store it saves nothing: that is for a client that cannot crash."""

    def __init__(self, store: Any) -> None:
        self._store = store

    def warmup_ended(self) -> bool:
        return self._store is not None and "warm" in self._store

    def save_warmup_ended(self) -> None:
        if self._store is not None:
            self._store["warm"] = True

    def save_accounts(self, policy: ClientPolicy, meter: Meter) -> None:
        if self._store is not None:
            corrections = tuple([project._for_rec().correction for project in policy.holdings.projects])
            self._store["planner"] = policy.save(), meter.save(), corrections

    def save_new_task(self, task: HeldTask, assignment: Assignment) -> None:
        if self._store is not None:
            self._store[_key("task", task.project, task.number)] = assignment
            self.save_task(task)

    def save_task(self, task: HeldTask) -> None:
        if self._store is not None:
            self._store[_key("progress", task.project, task.number)] = _progress(task)

    def save_input_left(self, task: HeldTask, left_bytes: int) -> None:
        if self._store is not None:
            self._store[_key("input", task.project, task.number)] = left_bytes

    def delete_task(self, task: HeldTask) -> None:
        if self._store is not None:
            del self._store[_key("task", task.project, task.number)]
            del self._store[_key("progress", task.project, task.number)]
            self._store.pop(_key("input", task.project, task.number), None)
            self._store.pop(_key("began", task.project, task.number), None)

    def save_began(self, task: HeldTask) -> bool:
        """Returns False if the task had begun before a crash."""
        if self._store is None:
            return True
        key = _key("began", task.project, task.number)
        is_new = key not in self._store
        self._store[key] = True
        return is_new

    def save_result(self, project: Project, result: Result, due: float, left_bytes: int) -> None:
        if self._store is not None:
            self._store[_key("result", project, result.task)] = result, due, left_bytes

    def delete_result(self, project: Project, result: Result) -> None:
        if self._store is not None:
            del self._store[_key("result", project, result.task)]

    def save_newest_task(self, project: Project) -> None:
        if self._store is not None:
            self._store[f"newest/{project.index}"] = project._newest_task

    def save_back_off(self, project: Project, saved: object) -> None:
        if self._store is not None:
            self._store[f"retry/{project.index}"] = saved

    def save_waste(self, project: Project, times_s: tuple[float, float]) -> None:
        if self._store is not None:
            self._store[f"waste/{project.index}"] = times_s

    def saved_waste(self, project: Project) -> tuple[float, float]:
        saved = None if self._store is None else self._store.get(f"waste/{project.index}")
        return (0.0, 0.0) if saved is None else (saved[0], saved[1])

    def restore(
        self,
        policy: ClientPolicy,
        meter: Meter,
        download: Callable[[HeldTask, int], None],
        deliver: Callable[[Project, Result, float, int], None],
        back_off: Callable[[Project, Any], None],
    ) -> None:
        """The three functions start again what the crash interrupted."""
        for key, value in () if self._store is None else self._store.items():
            kind, *ids = key.split("/")
            project = policy.holdings.projects[int(ids[0]) if ids else 0]
            if kind == "planner":
                policy.restore(value[0])
                meter.restore(value[1])
                for one in policy.holdings.projects:
                    one._for_rec().correction = value[2][one.index]
            elif kind == "newest":
                project._newest_task = value
            elif kind == "retry":
                back_off(project, value)
            elif kind == "result":
                deliver(project, value[0], value[1], value[2])
            elif kind == "task":
                task = policy.holdings.add(project, value)
                _restore_progress(task, self._store[_key("progress", project, task.number)])
                left_bytes: int = self._store.get(_key("input", project, task.number), task._input_bytes)
                task.ready = left_bytes == 0
                download(task, left_bytes)


def _key(kind: str, project: Project, task: int) -> str:
    return f"{kind}/{project.index}/{task}"


def _progress(task: HeldTask) -> Any:
    saved = task._own_saved()
    cpu = task.cpu_s, saved.cpu_s, saved.lost_s, saved.recorded_s
    gpu = task.gpu_s, saved.gpu_s, saved.lost_gpu_s, saved.recorded_gpu_s
    work = task.flop, task._work_flop, saved.left_flop, task._unreached_flop, task._computed_flop
    return cpu, gpu, work, saved.elapsed_s, task._answer


def _restore_progress(task: HeldTask, progress: Any) -> None:
    saved = task._own_saved()
    cpu, gpu, work, saved.elapsed_s, task._answer = progress
    task.flop, task._work_flop, saved.left_flop, task._unreached_flop, task._computed_flop = work
    task.cpu_s, saved.cpu_s, saved.lost_s, saved.recorded_s = cpu
    task.gpu_s, saved.gpu_s, saved.lost_gpu_s, saved.recorded_gpu_s = gpu
    task.started = saved.elapsed_s > 0
    task.roll_back()
