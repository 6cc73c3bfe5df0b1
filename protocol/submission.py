"""What a `[workload]` hands to its scheduler, and how the scheduler reports the start and end of each task."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import msgspec

from gridloom.model.workload import Bag, FiniteWorkload
from gridloom.protocol.agent import Agent
from gridloom.protocol.context import AgentContext

TASKS_TABLE = "workload_tasks"
RUNS_TABLE = "workload_runs"
SUBMISSIONS_TABLE = "workload_submissions"

_RUN_COLUMNS = ("task", "event", "bytes")


class LaterJobs(NamedTuple):
    """Jobs of which the scheduler learns at `at_s`. None arrives before that, and `after` counts within them."""

    at_s: float
    bags: Sequence[Bag]


class ScenarioWorkload(FiniteWorkload):
    """The jobs that are known when the run starts, the order of ready tasks, and what more may come."""

    def __init__(
        self, bags: Iterable[Bag], order: str | None = None, is_open: bool = False, memories: Iterable[float] = ()
    ) -> None:
        super().__init__(bags)
        self.worker_memories = sorted({*memories}) or [math.inf]
        self.order = order
        """`"longest_path"` or `"arrival"`. With None, it is the first once any job has a dependency."""
        self.is_open = is_open
        """Whether agents or the user may submit jobs during the run."""
        self.later: list[LaterJobs] = []
        self.on_later: Callable[[], None] = lambda: None
        """Set by the scheduler's `ReadyQueue`, in the process that has it."""

    @property
    def is_plain(self) -> bool:
        """Whether all tasks are known beforehand, and are ready on their arrival, in the order of their numbers."""
        return not (self.edges or self.is_open or self.later or self.order == "longest_path")

    @property
    def may_need_memory(self) -> bool:
        """Whether any task needs memory, or one that comes later may."""
        return self.most_memory_bytes > 0 or self.is_open or bool(self.later)

    def add_later(self, jobs: LaterJobs) -> None:
        """During a run, every process must add the same jobs in the same order, no later than their `at_s`."""
        self.later.append(jobs)
        self.on_later()


class Submission(msgspec.Struct, frozen=True):
    """The jobs to schedule, the hosts to use, and figures from which a scheduler derives its defaults."""

    scheduler: str
    workload: ScenarioWorkload
    server: tuple[str, ...]
    workers: tuple[str, ...]
    """Both are names of host groups."""
    task_flop: float
    """The work of the mean task."""
    task_s: float
    """What the mean task takes on a core of mean speed."""
    beat_s: float
    """A heartbeat period that is short compared with the tasks."""
    error_rates: Mapping[str, float] = {}
    """The chance that a result is wrong, by host name, where it is above 0."""


def record_start(worker: Agent | AgentContext, task: int, input_bytes: float) -> None:
    """A worker calls it when it begins to compute a copy of the task of that number, with the input that it has."""
    _context_of(worker).row(RUNS_TABLE, _RUN_COLUMNS, [task, "start", input_bytes])


def record_computed(worker: Agent | AgentContext, task: int, output_bytes: float) -> None:
    """A worker calls it when it has computed a copy of the task to its end, with the output that it will upload."""
    _context_of(worker).row(RUNS_TABLE, _RUN_COLUMNS, [task, "computed", output_bytes])


def _context_of(worker: Agent | AgentContext) -> AgentContext:
    return Agent.context(worker) if isinstance(worker, Agent) else worker


def record_task(
    agent: Agent, job: int, task: int, done: bool = True, wrong: bool = False, name: str = "", cause: str = ""
) -> None:
    """Call it once for each task, when its result is accepted or it is given up. `task` is its index in its job.

    `cause` names another task whose failure made this one fail.
    """
    agent.row(TASKS_TABLE, job=job, task=task, done=done, wrong=wrong, name=name, cause=cause)


def record_unchecked_task(agent: Agent, job: int, task: int, worker: str) -> None:
    """`record_task` for a scheduler that accepts any result."""
    record_task(agent, job, task, wrong=draw_error(agent, worker))


def draw_error(agent: Agent, worker: str) -> bool:
    """Whether a result is wrong, at the rate of the host at address `worker`. `params` has the `error_rates`."""
    rate = agent.params["error_rates"].get(worker.partition("@")[2])
    return bool(rate) and agent.stream("errors").random() < rate
