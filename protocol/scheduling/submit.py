"""How a user's agent submits jobs to the scenario's scheduler during a run."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from operator import index
from typing import SupportsIndex

from gridloom.model.dependencies import refuse_cycle
from gridloom.model.errors import InputError, located, suggest
from gridloom.model.units import parse_size, parse_work
from gridloom.model.workload import MAX_BAG_TASKS, Task
from gridloom.protocol.agent import Agent
from gridloom.protocol.message import Message
from gridloom.protocol.scheduling.messages import INTAKE, AwaitJob, CloseWorkload, JobEnded, Receipt, SubmitJob

_FIRST_RESEND_S = 1.0
_LONGEST_RESEND_S = 600.0


async def submit(
    agent: Agent,
    tasks: Iterable[Task | float | str],
    parents: Mapping[int | str, Iterable[int | str]] | None = None,
    name: str = "",
) -> JobEnded:
    """Submits a job to an open workload, and returns when all its tasks have ended.

    A task is a `Task`, or only its work, as flop or a text such as `"10min"`. `parents` maps a task to those that it
    depends on, by index or by name. If the agent submits a `name` again, as after a crash, it awaits the first job.
    """
    with located(place=f"job '{name}'" if name else "the submitted job"):
        listed = _checked_tasks(tasks)
        linked = _checked_parents(listed, parents or {})
        key = f"{agent.address}/{name or format(agent.stream('submit').getrandbits(96), 'x')}"
        receipt = await _ask(agent, SubmitJob(key, str(name), tuple(task[:] for task in listed), linked))
        if receipt.problem:
            raise InputError(receipt.problem)
    ended: JobEnded = await agent.request(_intake(agent), AwaitJob(key), resend=receipt.resend_s)
    return ended


async def close_workload(agent: Agent) -> None:
    """Declares that no agent will submit another job. The scheduler then finishes with the last task."""
    await _ask(agent, CloseWorkload())


async def _ask(agent: Agent, message: Message) -> Receipt:
    def wait_s(copies: int) -> float:
        return min(_LONGEST_RESEND_S, _FIRST_RESEND_S * 2.0 ** min(copies - 1, 20))

    receipt: Receipt = await agent.context().request(_intake(agent), message, None, wait_s)
    return receipt


def _intake(agent: Agent) -> str:
    try:
        return agent.peers(INTAKE)[0]
    except ValueError:
        raise InputError("the scenario has no open workload", "Add a [workload] with open = true.") from None


def _is_list(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, Task | str | Mapping)


def _checked_tasks(tasks: Iterable[Task | float | str]) -> list[Task]:
    if not _is_list(tasks):
        raise InputError("the tasks must be a list", 'Write it like submit(self, ["10min"] * 8).')
    listed: list[Task] = []
    for given in tasks:
        if len(listed) == MAX_BAG_TASKS:
            raise InputError(f"a job may have up to {MAX_BAG_TASKS:,} tasks", "Split it.")
        try:
            listed.append(_checked_task(given if isinstance(given, Task) else Task(given)))  # type: ignore[arg-type]
        except (TypeError, ValueError) as error:
            raise InputError(f"task {len(listed)} is not valid: {error}") from None
    if not listed:
        raise InputError("there are no tasks", "Submit at least one.")
    return listed


def _checked_task(task: Task) -> Task:
    flop, *sizes = (
        parse(value) if isinstance(value, str) else float(value)
        for parse, value in zip((parse_work, *[parse_size] * 3), (*task[:3], task.memory_bytes), strict=True)
    )
    if not all(0 <= value < math.inf for value in (flop, *sizes)) or index(task.threads) < 1:
        raise ValueError("its sizes must be finite and not negative, and it needs at least one thread")
    return Task(flop, sizes[0], sizes[1], index(task.threads), sizes[2], str(task.name))


def _checked_parents(
    tasks: Sequence[Task], parents: Mapping[int | str, Iterable[int | str]]
) -> tuple[tuple[int, ...], ...]:
    if not parents:
        return ()
    if not isinstance(parents, Mapping) or not all(map(_is_list, parents.values())):
        raise InputError("parents must map a task to a list", "Write it like parents={2: [0, 1]}.")
    named = {task.name: place for place, task in enumerate(tasks) if task.name}
    if len(named) < sum(bool(task.name) for task in tasks):
        raise InputError("two tasks have the same name", "Give each a name of its own.")

    def place_of(task: object) -> int:
        place = index(task) if isinstance(task, SupportsIndex) else named.get(str(task), -1)
        if not 0 <= place < len(tasks):
            remedy = suggest(task, named) if isinstance(task, str) else f"The indexes go from 0 to {len(tasks) - 1}."
            raise InputError(f"parents has {task!r}, but there is no such task", remedy)
        return place

    linked: list[tuple[int, ...]] = [()] * len(tasks)
    for child, own in parents.items():
        linked[place_of(child)] = tuple(dict.fromkeys([*linked[place_of(child)], *map(place_of, own)]))
    refuse_cycle(linked, lambda place: tasks[place].name or str(place), lambda place: "")
    return tuple(linked)
