"""The part of a client that takes tasks in and sends their results back."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Final

from gridloom.agents.boinc.conduct import LOST, RIGHT, Conduct
from gridloom.agents.boinc.holdings import HeldTask, Project
from gridloom.agents.boinc.messages import Assignment, Result
from gridloom.protocol.context import Callback

if TYPE_CHECKING:
    from gridloom.agents.boinc.runner import Runner

_FAULTLESS: Final = Conduct()


class Upload(Callback):
    """One result at a time, so that a server's outage costs one repeated message for each client."""

    def __init__(self, runner: Runner, project: Project) -> None:
        self.project = project
        self.results: list[Result] = []
        self._runner = runner
        self._sent = False

    def __call__(self) -> object:
        runner = self._runner
        if self._sent:
            self.project._undelivered -= 1
            runner.keeper.result_delivered(self.project, self.results.pop(0))
        if self.results:
            self._sent = True
            runner.fetcher.request(self.project, self.results[0], None).on_done(self)
        else:
            runner.custody.uploads.remove(self)
        return None


class Custody:
    def __init__(self, runner: Runner, conduct: Conduct) -> None:
        self.warming = False
        self.uploads: list[Upload] = []
        self._runner = runner
        self._conduct: Any = None if conduct == _FAULTLESS else conduct

    def accept(self, project: Project, assignments: tuple[Assignment, ...]) -> None:
        runner = self._runner
        runner.planner.policy.served(project)
        any_ready = False
        for assignment in assignments:
            task = self.hold(project, assignment, False)
            task._answer = RIGHT
            if self._conduct is not None:
                task._answer, effort = self._conduct.fate(
                    runner.context.index(), runner.context.stream("conduct").random
                )
                task.set_remaining(effort * task.flop)
                task.save_progress()
            runner.keeper.task(task)
            any_ready |= task.ready
        project._newest_task = assignments[-1].task
        runner.keeper.newest_task(project)
        if any_ready:
            runner.task_became_ready()

    def hold(self, project: Project, assignment: Assignment, has_file: bool) -> HeldTask:
        planner = self._runner.planner
        task = planner.holdings.add(project, assignment)
        planner.stale = True
        task.ready = task.ready or has_file
        if not task.ready:
            self._runner.client.download(task)
        return task

    def end(self, task: HeldTask, outcome: str) -> None:
        runner = self._runner
        assignment = task.assignment
        if outcome != "dropped" and task._answer == LOST:
            outcome = "lost"
        elif outcome != "dropped":
            result = Result(assignment.task, assignment.unit, task.cpu_s, assignment.output_bytes, task._answer)
            runner.keeper.result(task.project, result)
            self.deliver(task.project, result)
        runner.keeper.task_ended(task)
        self.note_run(task, outcome)
        if runner.traced:
            event = "drop" if outcome == "dropped" else "finish"
            runner.client.log(event, project=task.project.name, task=assignment.task)

    def deliver(self, project: Project, result: Result) -> None:
        project._undelivered += 1
        upload = next((upload for upload in self.uploads if upload.project is project), None)
        if upload is None:
            upload = Upload(self._runner, project)
            self._runner.context.soon(upload)
            self.uploads.append(upload)
        upload.results.append(result)

    def note_run(self, task: HeldTask, outcome: str) -> None:
        context = self._runner.context
        name = task.project.name
        cpu_s = task.cpu_s - task._noted_s
        context.record("cpu_s", cpu_s, {"project": name})
        context.row(
            "boinc_runs",
            ("project", "task", "outcome", "cpu_s", "rolled_back_s", "warmup", "computed_flop"),
            [name, task.assignment.task, outcome, cpu_s, task._lost_s, self.warming, task._computed_flop],
        )
        task._noted_s = task.cpu_s
        task._lost_s = 0.0
        task._computed_flop = 0.0
