"""A client's state in its `store`.

All is kept but a task's progress since its last checkpoint, and the accounts since the last wake.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from gridloom.agents.boinc.holdings import HeldTask, Project
from gridloom.agents.boinc.messages import Assignment, Result
from gridloom.agents.boinc.planner import Planner

if TYPE_CHECKING:
    from gridloom.agents.boinc.runner import Runner


class Keeper:
    """For a client that cannot crash: it keeps nothing."""

    def is_warm(self) -> bool:
        return False

    def warm(self) -> None: ...

    def plans(self, planner: Planner) -> None: ...

    def task(self, task: HeldTask) -> None: ...

    def task_ended(self, task: HeldTask) -> None: ...

    def result(self, project: Project, result: Result) -> None: ...

    def result_delivered(self, project: Project, result: Result) -> None: ...

    def newest_task(self, project: Project) -> None: ...

    def retry(self, project: Project, time: float) -> None: ...

    def restore(self, runner: Runner) -> None: ...


class StoreKeeper(Keeper):
    def __init__(self, store: Any) -> None:
        self._store = store

    def is_warm(self) -> bool:
        return "warm" in self._store

    def warm(self) -> None:
        self._store["warm"] = True

    def plans(self, planner: Planner) -> None:
        self._store["planner"] = planner.save()

    def task(self, task: HeldTask) -> None:
        progress = task._saved_flop, task._saved_cpu_s, task.cpu_s, task._lost_s, task._noted_s, task._computed_flop
        self._store[_key("task", task.project, task.assignment)] = task.assignment, task.ready, task._answer, progress

    def task_ended(self, task: HeldTask) -> None:
        del self._store[_key("task", task.project, task.assignment)]

    def result(self, project: Project, result: Result) -> None:
        self._store[_key("result", project, result)] = result

    def result_delivered(self, project: Project, result: Result) -> None:
        del self._store[_key("result", project, result)]

    def newest_task(self, project: Project) -> None:
        self._store[f"newest/{project.index}"] = project._newest_task

    def retry(self, project: Project, time: float) -> None:
        self._store[f"retry/{project.index}"] = time

    def restore(self, runner: Runner) -> None:
        for key, value in self._store.items():
            kind, *place = key.split("/")
            if kind == "planner":
                runner.planner.restore(value)
            elif place:
                _restore_part(runner, runner.planner.holdings.projects[int(place[0])], kind, value)


def _restore_part(runner: Runner, project: Project, kind: str, value: Any) -> None:
    if kind == "newest":
        project._newest_task = value
    elif kind == "retry":
        runner.fetcher.stay_away(project, value)
    elif kind == "result":
        runner.custody.deliver(project, value)
    else:
        assignment, has_file, answer, progress = value
        task = runner.custody.hold(project, assignment, has_file)
        task._answer = answer
        task._saved_flop, task._saved_cpu_s, task.cpu_s, task._lost_s, task._noted_s, task._computed_flop = progress
        task.roll_back()


def _key(kind: str, project: Project, message: Assignment | Result) -> str:
    return f"{kind}/{project.index}/{message.task}"
