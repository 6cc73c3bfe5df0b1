# Compiled with mypyc.
"""Finds mistakes in agents that raise no exception: shared class state, and waits that can never end."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Sequence

from gridloom.kernel.hosts.context import AgentSlot
from gridloom.kernel.messaging.rpc import PendingRequest
from gridloom.kernel.tasks.activity import TaskActivity
from gridloom.kernel.tasks.jobs import CpuJob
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


def shared_state_warnings(before: dict[str, str], after: dict[str, str]) -> list[str]:
    return [
        f"{name} is a class attribute that changed during the run. Agents share it within a process and not across "
        "processes, and no crash clears it. Create it in __init__."
        for name in after
        if after[name] != before.get(name)
    ]


def count_blocked(slots: Iterable[AgentSlot]) -> int | None:
    """The number of activities that the agents have pending, or None if time or an outage can still wake any."""
    count = 0
    for slot in slots:
        context = slot.context
        if context is None:
            continue
        cls = slot.group.agent_class
        if context.overdue or cls.on_pause is not Agent.on_pause or cls.on_resume is not Agent.on_resume:
            return None
        for activity in context.activities():
            if activity.ticket >= 0 or (isinstance(activity, CpuJob) and activity.running):
                return None
            if not (context.serving and isinstance(activity, TaskActivity)):
                count += 1
    return count


def unanswered_request_warnings(slots: Sequence[AgentSlot], end_s: float) -> list[str]:
    """The first request that has waited without a timeout or a resend for most of the run."""
    for slot in slots:
        for activity in [] if slot.context is None else slot.context.activities():
            if isinstance(activity, PendingRequest) and activity.waits_for_ever and activity.began < end_s / 2:
                return [
                    f"{slot.address} has waited for a reply from {activity.target.address} since "
                    f"{format_time(activity.began)}. If the message or its reply can be lost, give request() a "
                    "timeout or a resend; and see that the handler returns its reply."
                ]
    return []
