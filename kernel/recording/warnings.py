"""Mistakes in agents that raise nothing, yet make a run's figures mean something else."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator, Sequence

from gridloom.kernel.context import Seat
from gridloom.kernel.messaging.rpc import Request
from gridloom.kernel.tasks.activity import Activity
from gridloom.kernel.tasks.jobs import Job
from gridloom.model.units import format_time
from gridloom.protocol.agent import Agent


def class_state(classes: Iterable[type[Agent]]) -> dict[str, str]:
    """The containers that are attributes of the classes, and so are shared by all their agents in one process."""
    return {
        f"{base.__name__}.{name}": repr(value)
        for cls in classes
        for base in cls.__mro__
        for name, value in vars(base).items()
        if isinstance(value, list | dict | set | deque | bytearray) and not name.startswith("__")
    }


def shared_state(before: dict[str, str], after: dict[str, str]) -> list[str]:
    return [
        f"{name} is a class attribute that changed during the run. Agents share it within a process and not across "
        "processes, and no crash clears it. Create it in __init__."
        for name in after
        if after[name] != before.get(name)
    ]


def dormant(seats: Iterable[Seat]) -> int | None:
    """How many things the agents have pending, or None if time or an interruption can set any of them going."""
    count = 0
    for seat in seats:
        port = seat.port
        if port is None:
            continue
        cls = seat.role.agent_class
        if port.overdue or cls.on_pause is not Agent.on_pause or cls.on_resume is not Agent.on_resume:
            return None
        for activity in _activities(seat):
            if activity.ticket >= 0 or (isinstance(activity, Job) and activity.running):
                return None
            count += 1
    return count


def unanswered(seats: Sequence[Seat], end_s: float) -> list[str]:
    """The first request that has waited without a timeout or a resend for most of the run."""
    for seat in seats:
        for activity in _activities(seat):
            if isinstance(activity, Request) and activity.waits_for_ever and activity.began < end_s / 2:
                return [
                    f"{seat.address} has waited for a reply from {activity.target.address} since "
                    f"{format_time(activity.began)}. If the message or its reply can be lost, give request() a "
                    "timeout or a resend; and see that the handler returns its reply."
                ]
    return []


def _activities(seat: Seat) -> Iterator[Activity]:
    activity = None if seat.port is None else seat.port.newest
    while activity is not None:
        yield activity
        activity = activity.older
