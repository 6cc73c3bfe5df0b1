"""A scenario's `[workload]` as its scheduler is given it, and how that scheduler tells what became of each task."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import msgspec

from gridloom.protocol.agent import Agent

if TYPE_CHECKING:
    from gridloom.model.workload import FiniteWorkload

TASKS_TABLE = "workload_tasks"


class Submission(msgspec.Struct, frozen=True):
    scheduler: str
    workload: FiniteWorkload
    server: tuple[str, ...]
    workers: tuple[str, ...]
    """Both are names of host groups."""
    task_flop: float
    """Of the mean task."""
    task_s: float
    """What the mean task takes on a core of mean speed."""
    beat_s: float
    """A heartbeat that is short beside the tasks."""
    error_rates: Mapping[str, float] = {}
    """By name, for the hosts that err: the chance that a result is wrong."""


def record_task(agent: Agent, bag: int, task: int, done: bool = True, wrong: bool = False) -> None:
    """Call it once for each task, when its result is accepted or it is given up. `task` is its place in its bag."""
    agent.row(TASKS_TABLE, job=bag, task=task, done=done, wrong=wrong)


def record_unchecked_task(agent: Agent, bag: int, task: int, worker: str) -> None:
    """`record_task` for a scheduler that accepts any result. It is wrong at the rate of the host at address `worker`.

    The agent's `params` have the posting's `error_rates`.
    """
    rate = agent.params["error_rates"].get(worker.partition("@")[2])
    record_task(agent, bag, task, wrong=bool(rate) and agent.stream("errors").random() < rate)
