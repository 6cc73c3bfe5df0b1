"""What CPU scheduling, work fetch and transfers share: the client's tasks, its policy and its link to the runtime."""

from __future__ import annotations

from typing import Any

from mypy_extensions import i64

from gridloom.agents.boinc.client.holdings import HeldTask, Project
from gridloom.agents.boinc.client.meter import Meter
from gridloom.agents.boinc.client.policy import ClientPolicy
from gridloom.agents.boinc.client.setup import ClientSetup
from gridloom.agents.boinc.client.state_file import StateFile
from gridloom.protocol.context import AgentContext, Request


class CpuSchedulerBase:
    """The calls that work fetch and transfers make to `CpuScheduler`, which imports them. Compiled, they are direct."""

    def account(self) -> float:
        raise NotImplementedError

    def task_became_ready(self) -> None:
        raise NotImplementedError


class ClientState:
    def __init__(self, context: AgentContext, setup: ClientSetup, policy: ClientPolicy, file: StateFile) -> None:
        self.on = False
        """Whether the host can compute."""
        self.needs_review = True
        """Whether the tasks or accounts have changed since the policy's last `review`."""
        self.traced: bool = context.traced
        self.warming_up = False
        self.pauses: i64 = 0
        self.context = context
        self.policy = policy
        self.holdings = policy.holdings
        self.meter = Meter(self.holdings, context.now)
        self.file = file
        self.attached: tuple[Any, ...] = setup.projects
        """The `AttachedProject` of each project, by its index."""
        self._resend: Any = setup.settings.resend
        self._reviewed_at = 0.0

    def review(self, now: float) -> None:
        """Brings the policy up to date. Call it before each decision."""
        if self.needs_review or now != self._reviewed_at:
            self.needs_review = False
            self._reviewed_at = now
            self.policy.review(now)

    def policy_error(self, rule: str) -> ValueError:
        return ValueError(f"{type(self.policy).__name__}.{rule}")

    def request(self, project: Project, message: object, timeout: object) -> Request:
        """A message to the project's server, repeated until it is answered or times out."""
        return self.context.request(self.attached[project.index].server, message, timeout, self._resend)

    def record_run(self, task: HeldTask, outcome: str) -> None:
        """Writes a row of `boinc_runs`, for the computing that the task has had since its last one."""
        name = task.project.name
        cpu_s = task.cpu_s - task._recorded_s
        self.context.record("cpu_s", cpu_s, {"project": name})
        self.context.row(
            "boinc_runs",
            ("project", "task", "outcome", "cpu_s", "rolled_back_s", "warmup", "computed_flop"),
            [name, task.assignment.task, outcome, cpu_s, task._lost_s, self.warming_up, task._computed_flop],
        )
        task._recorded_s = task.cpu_s
        task._lost_s = 0.0
        task._computed_flop = 0.0
