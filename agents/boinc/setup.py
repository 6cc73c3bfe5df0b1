"""The `[boinc]` section of a scenario, and what each agent is told of it."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from gridloom.agents.boinc.client_policy import ClientPolicy
from gridloom.agents.boinc.dispatcher import MAX_PER_REPLY
from gridloom.agents.boinc.send_policy import EarliestDeadline, Fixed, SendPolicy
from gridloom.model.errors import InputError, located
from gridloom.model.settings import (
    Names,
    Parse,
    Period,
    Positive,
    Read,
    Settings,
    Table,
    Time,
    choice,
    frozen,
    positive,
    read_table,
    whole,
)
from gridloom.model.units import DAY, HOUR, REFERENCE_SPEED, parse_size, parse_work
from gridloom.model.values import Varying, varying
from gridloom.model.workload import Generated, Workload
from gridloom.protocol.system import ClassSettings, Grid

MAX_PROJECTS = 200
MAX_BATCHES = 1_000_000
MAX_DIFFERING_UNITS = 50_000_000

_SEND_POLICIES = {"saturation": SendPolicy, "edf": EarliestDeadline, "fixed": Fixed}
_Sizes = Annotated[Varying, varying(parse_size)]


class ClientSettings(Settings):
    """The keys that `[hosts.NAME.boinc]` can override."""

    policy: Any = "debt"
    slice: Period = HOUR
    buffer: Period = 0.1 * DAY
    drop: Annotated[str, Read(choice("late", "hopeless", "never"))] = "late"
    resend: Period = 60.0
    timeout: Period = 300.0


class BoincSettings(ClientSettings, kw_only=True):
    servers: Names
    clients: Names
    projects: Table


class ProjectSettings(Settings):
    task: Annotated[Varying, varying(positive(parse_work))]
    input: _Sizes = (0.0,)
    output: _Sizes = (0.0,)
    deadline: Period | None = None
    slack: Positive | None = None
    batch: Annotated[int, Read(whole(1, 100_000_000))] | None = None
    every: Period | None = None
    offset: Time = 0.0
    send: Any = "saturation"
    reconnect: Period = 2 * HOUR
    extra_replicas: Annotated[int, Read(whole(0, 100))] = 0
    share: Positive = 1.0
    copies: Annotated[int, Read(whole(1, MAX_PROJECTS))] = 1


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
    reconnect_s: float
    extra_replicas: int
    weight: float


@dataclass(frozen=True)
class KnownProject:
    name: str
    server: str
    share: float
    reconnect_s: float
    """The wait after the server did not answer at all."""


@dataclass(frozen=True)
class ClientSetup:
    settings: ClientSettings
    policy: type[ClientPolicy]
    policy_params: Mapping[str, Any]
    projects: tuple[KnownProject, ...]


def client_setup(settings: ClientSettings, projects: tuple[KnownProject, ...], grid: Grid) -> ClientSetup:
    with located(place="policy"):
        if isinstance(settings.policy, Mapping):
            return ClientSetup(settings, *_own_policy(settings.policy, ClientPolicy, grid), projects)
        _built_in("debt")(settings.policy)
    return ClientSetup(settings, ClientPolicy, frozen({}), projects)


def project_setups(table_name: str, table: object, grid: Grid) -> list[ProjectSetup]:
    """One for each copy."""
    settings = read_table(ProjectSettings, table)
    if settings.deadline is not None and settings.slack is not None:
        raise InputError("deadline and slack both set the deadline", "Keep one.", place="slack")
    if settings.every is not None and settings.batch is None:
        raise InputError("only a burst project has it", "Add batch, the units in each batch.", place="every")
    burst = settings.batch is not None
    every_s = (settings.every or DAY) if burst else math.inf
    before_s = grid.duration_s or math.inf
    if settings.offset >= before_s:
        raise InputError("the project would start after the run has ended", "Give an earlier time.", place="offset")
    if settings.batch is not None:
        _check_batches(settings.batch, max(1, (before_s - settings.offset) / every_s), settings.task)
    with located(place="send"):
        policy, params = _send_policy(settings.send, grid)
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
            workload=Generated(grid.seed, name, *sizes, settings.batch, settings.offset, every_s, before_s),
            typical_deadline_s=deadline_s + per_flop * typical_flop,
            deadline_s=deadline_s,
            deadline_s_per_flop=per_flop,
            policy=policy,
            policy_params=params,
            reconnect_s=settings.reconnect,
            extra_replicas=settings.extra_replicas,
            weight=settings.share,
        )
        for name in names
    ]


def _check_batches(units: int, batches: float, sizes: Varying) -> None:
    if batches > MAX_BATCHES:
        raise InputError(f"that makes over {MAX_BATCHES:,} batches", "Use larger ones, less often.", place="every")
    if units * batches > MAX_DIFFERING_UNITS and not (isinstance(sizes, tuple) and len(sizes) == 1):
        problem = f"that makes over {MAX_DIFFERING_UNITS:,} units of differing sizes"
        raise InputError(problem, "Use fewer, or one size for all.", place="batch")


def _send_policy(value: object, grid: Grid) -> tuple[Any, Mapping[str, Any]]:
    if isinstance(value, Mapping):
        return _own_policy(value, SendPolicy, grid)
    counted = re.fullmatch(r"\s*fixed\s*\(\s*(.*?)\s*\)\s*", str(value)[:100], re.IGNORECASE)
    if counted:
        return Fixed, frozen({"count": whole(1, MAX_PER_REPLY)(counted[1])})
    return _SEND_POLICIES[_built_in(*_SEND_POLICIES)(value)], frozen({"count": 1})


def _built_in(*names: str) -> Parse:
    def parse(value: object) -> Any:
        if ":" in str(value):
            raise InputError(f"{value!r:.80} is not built in", f'Name a class as {{ class = "{value!s:.80}" }}.')
        return choice(*names)(value)

    return parse


def _own_policy(table: object, base: type, grid: Grid) -> tuple[Any, Mapping[str, Any]]:
    settings = read_table(ClassSettings, table)
    with located(place="class"):
        return grid.load_class(settings.source, base), settings.params
