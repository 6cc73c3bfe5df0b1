"""The `[boinc.projects.NAME]` tables of a scenario, and what each server is told of them."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from gridloom.agents.boinc.checked import checked
from gridloom.agents.boinc.dispatcher import MAX_PER_REPLY
from gridloom.agents.boinc.holdings import NO_LIMIT
from gridloom.agents.boinc.send_policy import Availability, EarliestDeadline, Fixed, SendPolicy
from gridloom.agents.boinc.shares import Share
from gridloom.model.errors import InputError, located
from gridloom.model.hosts.host import parse_plausible_memory
from gridloom.model.settings import (
    Flag,
    Names,
    Period,
    Positive,
    Read,
    Settings,
    Time,
    frozen,
    read_table,
    whole,
)
from gridloom.model.units import DAY, HOUR, REFERENCE_SPEED
from gridloom.model.values import Varying
from gridloom.model.workload import GeneratedWorkload, Workload
from gridloom.protocol.sections import FileSize, TaskWork
from gridloom.protocol.system import SystemContext

MAX_PROJECTS = 200
MAX_BATCHES = 1_000_000
MAX_DIFFERING_UNITS = 50_000_000
SHORTEST_CHECKPOINT_S = 1.0

Limit = Annotated[int, Read(whole(1, 1_000_000))]
_SEND_POLICIES = {"saturation": SendPolicy, "edf": EarliestDeadline, "availability": Availability, "fixed": Fixed}


def _memory(value: object) -> float:
    return 0.0 if value in (0, "0") else parse_plausible_memory(value)


class ProjectSettings(Settings):
    task: TaskWork
    """The work of a unit. A list is taken in turn."""
    input: FileSize = (0.0,)
    """The size of a unit's input file."""
    output: FileSize = (0.0,)
    """The size of a task's output file."""
    threads: Limit = 1
    """The cores that a task takes, or all that its host has. It runs that many times as fast."""
    memory: Annotated[float, Read(_memory)] = 0.0
    """What a running task needs."""
    checkpoint: Time = 0.0
    """How long a task runs between saves. Without it, a pause loses nothing and a crash all progress. Each save is an
    event, so short periods slow a run. Default: none."""
    deadline: Period | None = None
    """The time from sending a task until it is due. Default: by `slack`."""
    slack: Positive | None = None
    """Instead, that time as a multiple of the task's own time on one 1 Gf core. Default: 10; with `batch`, 1.1."""
    batch: Annotated[int, Read(whole(1, 100_000_000))] | None = None
    """With it, a **burst** project adds so many units at a time. Without, a **continuous** one never runs out."""
    every: Period | None = None
    """The time between batches, which come until the end. Default: `"1d"`."""
    offset: Time = 0.0
    """When the project starts, with its first batch."""
    send: Any = "saturation"
    """`"saturation"`, `"edf"`, `"availability"`, `"fixed"`, `"fixed(3)"`, or a class of yours. See
    docs/boinc-model.md#the-server."""
    reconnect: Period | None = None
    """How long a `debt` client stays away after a reply without tasks. Default: `"2h"`."""
    quorum: Annotated[int, Read(whole(1, 100))] = 1
    """The equal answers that finish a unit."""
    extra_replicas: Annotated[int, Read(whole(0, 100))] = 0
    """How many more tasks of a unit may be live than it needs."""
    homogeneous_redundancy: Flag = False
    """Whether all tasks of a unit go to one `platform`."""
    adaptive_replication: Flag = False
    """Whether trusted hosts go unchecked. It needs a quorum of 2 or more."""
    share: Share = 1.0
    """Its weight on a client. f is its weight over the sum of those of the client's projects. With 0, it only fills
    idle cores."""
    max_running: Limit = NO_LIMIT
    """How many of its tasks a client runs at once. Default: no limit."""
    server: Names | None = None
    """A host group for its server alone, in place of `servers`."""
    copies: Annotated[int, Read(whole(1, MAX_PROJECTS))] = 1
    """Makes the projects `NAME-0`, `NAME-1`, ..."""


@dataclass(frozen=True)
class ProjectSetup:
    name: str
    """That of its table, with the copy's number if there are copies."""
    table: str
    burst: bool
    workload: Workload
    typical_deadline_s: float
    deadline_s: float
    deadline_s_per_flop: float
    policy: type[SendPolicy]
    policy_params: Mapping[str, Any]
    reconnect_s: float = 2 * HOUR
    quorum: int = 1
    extra_replicas: int = 0
    homogeneous: bool = False
    adaptive: bool = False
    threads: int = 1
    memory_bytes: float = 0.0
    checkpoint_s: float = 0.0
    weight: float = 1.0
    max_running: int = NO_LIMIT
    warmup_s: float = 0.0
    hosts: tuple[int, ...] = ()
    """Where its server may stand, if not among `boinc.servers`."""
    sets_reconnect: bool = False
    task_flop: float = REFERENCE_SPEED
    """Of a typical unit."""
    offset_s: float = 0.0
    units_per_s: float = 0.0
    """What its batches bring."""
    posted: bool = False
    """Whether its units are the tasks of a `[workload]`."""


def project_setups(table_name: str, table: object, context: SystemContext, warmup_s: float) -> list[ProjectSetup]:
    """One for each copy."""
    settings = read_table(ProjectSettings, table)
    _check(settings)
    burst = settings.batch is not None
    every_s = (settings.every or DAY) if burst else math.inf
    before_s = context.duration_s or math.inf
    if settings.offset >= before_s:
        raise InputError("the project would start after the run has ended", "Give an earlier time.", place="offset")
    if settings.batch is not None:
        _check_batches(settings.batch, max(1, (before_s - settings.offset) / every_s), settings.task)
    with located(place="send"):
        policy, params = _send_policy(settings.send, context)
    hosts = tuple(context.hosts_of(settings.server or (), "server"))
    deadline_s = settings.deadline or 0.0
    per_flop = 0.0 if settings.deadline else (settings.slack or (1.1 if burst else 10.0)) / REFERENCE_SPEED
    typical_flop = max(settings.task) if isinstance(settings.task, tuple) else settings.task.mean()
    sizes = settings.task, settings.input, settings.output
    names = [table_name] if settings.copies == 1 else [f"{table_name}-{k}" for k in range(settings.copies)]
    return [
        ProjectSetup(
            name=name,
            table=table_name,
            burst=burst,
            workload=GeneratedWorkload(context.seed, name, *sizes, settings.batch, settings.offset, every_s, before_s),
            typical_deadline_s=deadline_s + per_flop * typical_flop,
            deadline_s=deadline_s,
            deadline_s_per_flop=per_flop,
            policy=policy,
            policy_params=params,
            reconnect_s=settings.reconnect or ProjectSetup.reconnect_s,
            quorum=settings.quorum,
            extra_replicas=settings.extra_replicas,
            homogeneous=settings.homogeneous_redundancy,
            adaptive=settings.adaptive_replication,
            threads=settings.threads,
            memory_bytes=settings.memory,
            checkpoint_s=settings.checkpoint,
            weight=settings.share,
            max_running=settings.max_running,
            warmup_s=warmup_s,
            hosts=hosts,
            task_flop=typical_flop,
            offset_s=settings.offset,
            units_per_s=(settings.batch or 0) / every_s,
            sets_reconnect=settings.reconnect is not None,
        )
        for name in names
    ]


def _check(settings: ProjectSettings) -> None:
    if settings.deadline is not None and settings.slack is not None:
        raise InputError("deadline and slack both set the deadline", "Keep one.", place="slack")
    if settings.every is not None and settings.batch is None:
        raise InputError("only a burst project has it", "Add batch, the units in each batch.", place="every")
    if settings.adaptive_replication and settings.quorum < 2:
        raise InputError("there is no replication to adapt", "Set quorum to 2 or more.", place="adaptive_replication")
    if 0 < settings.checkpoint < SHORTEST_CHECKPOINT_S:
        raise InputError("the period is under a second", "Leave it out for perfect checkpoints.", place="checkpoint")


def _check_batches(units: int, batches: float, sizes: Varying) -> None:
    if batches > MAX_BATCHES:
        raise InputError(f"that makes over {MAX_BATCHES:,} batches", "Use larger ones, less often.", place="every")
    if units * batches > MAX_DIFFERING_UNITS and not (isinstance(sizes, tuple) and len(sizes) == 1):
        problem = f"that makes over {MAX_DIFFERING_UNITS:,} units of differing sizes"
        raise InputError(problem, "Use fewer, or one size for all.", place="batch")


def _send_policy(value: object, context: SystemContext) -> tuple[Any, Mapping[str, Any]]:
    counted = re.fullmatch(r"\s*fixed\s*\(\s*(.*?)\s*\)\s*", str(value)[:100], re.IGNORECASE)
    if counted:
        return Fixed, frozen({"count": whole(1, MAX_PER_REPLY)(counted[1])})
    _, policy, params = context.read_policy(value, _SEND_POLICIES, SendPolicy)
    return checked(policy, SendPolicy), frozen({"count": 1}) if policy is Fixed else params
