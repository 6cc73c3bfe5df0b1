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
    name: str = ""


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
        self.merged: dict[int, str] = {}
        """For each job that a `[workload.later.NAME]` has put among `bags`, that name."""
        self.own: FiniteWorkload = self.copy()
        """Without those. Defaults follow from it, so that a run is the same until they arrive."""
        self.on_later: Callable[[], None] = lambda: None
        """Called when `gridloom ctl` has added jobs. The scheduler's agent sets it, in the process that has that."""

    @property
    def is_plain(self) -> bool:
        """Whether all tasks are known beforehand, and are ready on their arrival, in the order of their numbers."""
        return not (self.edges or self.is_open or self.later or self.order == "longest_path")

    @property
    def may_need_memory(self) -> bool:
        """Whether any task needs memory, or one that comes later may."""
        later = (task.memory_bytes for jobs in self.later for bag in jobs.bags for task in bag.distinct_tasks())
        return self.most_memory_bytes > 0 or self.is_open or any(later)

    def set_later(self, later: Sequence[LaterJobs]) -> None:
        """A plain workload stays plain if these are bags of one-thread tasks without memory: they go among `bags`."""
        named = [(bag, jobs.name) for jobs in later for bag in jobs.bags]
        more = FiniteWorkload(bag for bag, _ in named)
        if not (self.bags and self.is_plain) or more.edges or more.most_threads > 1 or more.most_memory_bytes:
            self.later = list(later)
        elif later:
            named = sorted([(bag, "") for bag in self.bags] + named, key=lambda pair: pair[0].arrival_s)
            FiniteWorkload.__init__(self, (bag for bag, _ in named))
            self.merged = {job: name for job, (_, name) in enumerate(named) if name}

    def revise(self, newer: ScenarioWorkload) -> None:
        """During a run: takes the jobs of one that differs only in those that have yet to arrive."""
        vars(self).update(vars(newer.copy()), on_later=self.on_later)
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
