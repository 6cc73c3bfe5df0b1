"""What a `[workload]` hands to its scheduler, and how the scheduler reports the end of each task."""

from __future__ import annotations

from collections.abc import Mapping

import msgspec

from gridloom.model.workload import FiniteWorkload
from gridloom.protocol.agent import Agent

TASKS_TABLE = "workload_tasks"


class Submission(msgspec.Struct, frozen=True):
    """The jobs to schedule, the hosts to use, and figures from which a scheduler derives its defaults."""

    scheduler: str
    workload: FiniteWorkload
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


def record_task(agent: Agent, job: int, task: int, done: bool = True, wrong: bool = False) -> None:
    """Call it once for each task, when its result is accepted or it is given up. `task` is its number in its job."""
    agent.row(TASKS_TABLE, job=job, task=task, done=done, wrong=wrong)


def record_unchecked_task(agent: Agent, job: int, task: int, worker: str) -> None:
    """`record_task` for a scheduler that accepts any result. It is wrong at the rate of the host at address `worker`.

    The agent's `params` have the submission's `error_rates`.
    """
    rate = agent.params["error_rates"].get(worker.partition("@")[2])
    record_task(agent, job, task, wrong=bool(rate) and agent.stream("errors").random() < rate)
