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
            corrections = tuple([project._correction for project in policy.holdings.projects])
            self._store["planner"] = policy.save(), meter.save(), corrections

    def save_task(self, task: HeldTask) -> None:
        if self._store is not None:
            key = _key("task", task.project, task.assignment)
            self._store[key] = task.assignment, task._answer, task._progress()

    def save_input_left(self, task: HeldTask, left_bytes: int) -> None:
        if self._store is not None:
            self._store[_key("input", task.project, task.assignment)] = left_bytes

    def delete_task(self, task: HeldTask) -> None:
        if self._store is not None:
            del self._store[_key("task", task.project, task.assignment)]
            self._store.pop(_key("input", task.project, task.assignment), None)
            self._store.pop(_key("began", task.project, task.assignment), None)

    def save_began(self, task: HeldTask) -> bool:
        """Returns False if the task had begun before a crash."""
        if self._store is None:
            return True
        key = _key("began", task.project, task.assignment)
        is_new = key not in self._store
        self._store[key] = True
        return is_new

    def save_result(self, project: Project, result: Result, due: float, left_bytes: int) -> None:
        if self._store is not None:
            self._store[_key("result", project, result)] = result, due, left_bytes

    def delete_result(self, project: Project, result: Result) -> None:
        if self._store is not None:
            del self._store[_key("result", project, result)]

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
                    one._correction = value[2][one.index]
            elif kind == "newest":
                project._newest_task = value
            elif kind == "retry":
                back_off(project, value)
            elif kind == "result":
                deliver(project, value[0], value[1], value[2])
            elif kind == "task":
                task = policy.holdings.add(project, value[0])
                task._answer = value[1]
                task._restore_progress(value[2])
                left_bytes: int = self._store.get(_key("input", project, value[0]), value[0].input_bytes)
                task.ready = left_bytes == 0
                download(task, left_bytes)


def _key(kind: str, project: Project, message: Assignment | Result) -> str:
    return f"{kind}/{project.index}/{message.task}"
