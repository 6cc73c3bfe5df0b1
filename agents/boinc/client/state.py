# Compiled with mypyc.
"""What CPU scheduling, work fetch and transfers share: the client's tasks, its policy and its link to the runtime."""

from __future__ import annotations

from typing import Any, Final, cast

from mypy_extensions import i64

from gridloom.agents.boinc.client.holdings import HeldTask, Project
from gridloom.agents.boinc.client.meter import Meter
from gridloom.agents.boinc.client.policy import ClientPolicy
from gridloom.agents.boinc.client.setup import ClientSetup
from gridloom.agents.boinc.client.state_file import StateFile
from gridloom.agents.boinc.messages import Result
from gridloom.protocol.context import AgentContext, Request

_RUN_COLUMNS: Final[tuple[str, ...]] = (
    *("project", "task", "outcome", "cpu_s", "rolled_back_s", "warmup", "computed_flop"),
    *("gpu", "gpu_s", "rolled_back_gpu_s"),
)


class CpuSchedulerBase:
    """The calls that work fetch and transfers make to `CpuScheduler`, which imports them. Compiled, they are direct."""

    def account(self) -> float:
        raise NotImplementedError

    def wake(self) -> None:
        raise NotImplementedError

    def task_became_ready(self) -> None:
        raise NotImplementedError

    def cancel(self, task: HeldTask) -> None:
        raise NotImplementedError

    def output_uploaded(self, project: Project, result: Result, due: float) -> None:
        raise NotImplementedError


def exponential_back_off(failures: int, least_s: float, most_s: float, draw: float) -> float:
    """The wait after some failures in a row, of a scheduler RPC or a file transfer. `draw` is from 0 to 1."""
    return min(most_s, least_s * 2.0 ** min(failures, 20)) * (0.5 + 0.5 * draw)


class RandomDraw:
    """`Holdings.draw`. The agent's random stream takes 2.5 kB, and is made only by the first call."""

    def __init__(self, context: AgentContext) -> None:
        self._context = context

    def __call__(self) -> float:
        return self._context.stream("").random()


class ClientState:
    def __init__(self, context: AgentContext, setup: ClientSetup, policy: ClientPolicy, file: StateFile) -> None:
        self.on = False
        """Whether the host can compute."""
        self.needs_review = True
        """Whether the tasks or accounts have changed since the policy's last `review`."""
        self.is_debt: bool = setup.is_debt
        self.warming_up = False
        self.pauses: i64 = 0
        self.context = context
        self.policy = policy
        self.holdings = policy.holdings
        self.meter = Meter(self.holdings, context.now)
        self.file = file
        self.attached: tuple[Any, ...] = setup.projects
        """The `AttachedProject` of each project, by its index."""
        self.servers: tuple[str, ...] = setup.servers
        self._resend: Any = cast(Any, setup.settings).resend
        """Read as a `float`, it would be a new object for each compiled client."""
        self._reviewed_at = 0.0

    @property
    def traced(self) -> bool:
        return self.context.traced

    def review(self, now: float) -> None:
        """Brings the policy up to date. Call it before each decision."""
        if self.needs_review or now != self._reviewed_at:
            self.needs_review = False
            self._reviewed_at = now
            if not self.is_debt:
                self.holdings.on_fraction = self.meter.recent_on_fraction(now)
                for task in self.holdings.tasks:
                    task.update_estimate()
            self.policy.review(now)

    def check_choice(self, tasks: list[HeldTask]) -> None:
        """Raises unless the tasks that a user's policy has chosen can run together."""
        holdings = self.holdings
        memory_bytes = 0.0
        for project in holdings.projects:
            project.picked = 0
        for task in tasks:
            if not (task.ready and task.held) or task._chosen:
                raise self.policy_error("choose() must return held tasks that are ready, each once")
            task._chosen = True
            memory_bytes += task.memory_bytes
            if not task.project.can_pick() or memory_bytes > holdings.memory_bytes * (1 + 1e-8):
                raise self.policy_error("choose() must keep within the host's memory and each project's max_running")
            task.project.picked += 1

    def policy_error(self, rule: str) -> ValueError:
        return ValueError(f"{type(self.policy).__name__}.{rule}")

    def request(self, project: Project, message: object, timeout: object) -> Request:
        """A message to the project's server, repeated until it is answered or times out."""
        return self.context.request(self.servers[project.index], message, timeout, self._resend)

    def count(self, project: Project, name: str) -> None:
        """A counter covers the whole run, so the warm-up's part gets its own."""
        self.context.record(name, 1.0, {"project": project.name})
        if self.warming_up:
            self.context.record(f"warmup_{name}", 1.0, {"project": project.name})

    def log_back_off(self, project: Project, cause: str, until: float) -> None:
        if self.traced:
            self.context.log("back off", {"project": project.name, "cause": cause, "until": until})

    def record_run(self, task: HeldTask, outcome: str) -> None:
        """Writes a row of `boinc_runs`, for the computing that the task has had since its last one."""
        name, saved = task.project.name, task._saved
        cpu_s = task.cpu_s - saved.recorded_s
        self.context.record("cpu_s", cpu_s, {"project": name})
        gpu_s = task.gpu_s - saved.recorded_gpu_s
        if task.resource.index:
            self.context.record("gpu_s", gpu_s, {"project": name})
        number, lost_s, lost_gpu_s, gpu = task.number, saved.lost_s, saved.lost_gpu_s, task.resource.kind
        self.context.row(
            "boinc_runs",
            _RUN_COLUMNS,
            [name, number, outcome, cpu_s, lost_s, self.warming_up, task._computed_flop, gpu, gpu_s, lost_gpu_s],
        )

    def record_progress(self, task: HeldTask) -> None:
        """Like `record_run`, for a task that will have another row."""
        self.record_run(task, "held")
        task.mark_recorded()
