"""The clients' keys of `[boinc]` and `[hosts.NAME.boinc]`, and what each client is told of them."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, TypeVar

from gridloom.agents.boinc.checked import checked
from gridloom.agents.boinc.client_policy import ClientPolicy
from gridloom.agents.boinc.conduct import Conduct
from gridloom.agents.boinc.debt_policy import DebtPolicy
from gridloom.agents.boinc.messages import COMMON_PLATFORM
from gridloom.agents.boinc.projects import ProjectSetup
from gridloom.agents.boinc.shares import share
from gridloom.model.errors import InputError, located, suggest
from gridloom.model.settings import (
    Flag,
    Fraction,
    Names,
    Period,
    Read,
    Settings,
    Table,
    Time,
    choice,
    fold,
    frozen,
    positive,
    read_table,
    whole,
)
from gridloom.model.units import DAY, HOUR, parse_fraction
from gridloom.protocol.sections import part_for
from gridloom.protocol.system import SystemContext

SECTION = "boinc"
PROGRESS_ROWS = 1000
T = TypeVar("T")


class ClientSettings(Settings):
    """The keys that `[hosts.NAME.boinc]` can override."""

    policy: Any = "rec"
    """`"rec"`, the client of BOINC 7 and later; `"debt"`, that of BOINC 5 and 6; or a class of yours."""
    slice: Period = HOUR
    """S: the longest run before the choice of tasks is made again."""
    buffer: Time = 0.1 * DAY
    """B: the least work to hold for each core. It may be 0."""
    extra_buffer: Time = 0.5 * DAY
    """X: how much more `rec` asks for when it does ask."""
    drop: Annotated[str, Read(choice("late", "hopeless", "never"))] = "late"
    """When a task is given up: once its deadline is past, once it is hopeless, or never."""
    resend: Period = 60.0
    """How often a client repeats a message."""
    timeout: Period = 300.0
    """When it takes silence for an empty reply."""
    attach: Names | None = None
    """Projects. The name of a table with `copies` stands for all its copies. Default: all."""
    shares: Table | None = None
    """By project, as in `{ search = 300, spare = 0 }`. A group's table changes only the projects that it names.
    Default: the project's `share`."""
    max_running: Table | None = None
    """By project, likewise. Default: the project's."""
    memory_fraction: Annotated[float, Read(positive(parse_fraction))] = 0.9
    """How much of the host's `memory` tasks may use."""
    platform: Names = (COMMON_PLATFORM,)
    """Its class for homogeneous redundancy. The clients take a list's names in turn."""
    error_rate: Fraction = 0.0
    """The chance that a task is computed and gives a wrong answer."""
    cheat_rate: Fraction = 0.0
    """The chance that only a tenth of a task is computed, and an answer made up."""
    loss_rate: Fraction = 0.0
    """The chance that a task is computed and never reported."""
    collude: Flag = False
    """Whether its wrong answers equal those of all other colluding hosts. Otherwise they match no other."""


@dataclass(frozen=True)
class KnownProject:
    name: str
    server: str
    share: float
    reconnect_s: float
    """The wait after the server did not answer at all."""
    threads: int
    memory_bytes: float
    max_running: int
    checkpoint_s: float


@dataclass(frozen=True, eq=False)
class ClientSetup:
    settings: ClientSettings
    policy: type[ClientPolicy]
    policy_params: Mapping[str, Any]
    projects: tuple[KnownProject, ...]
    conduct: Conduct
    warmup_s: float
    note_every_s: float
    """A client that is in a crash at the end cannot tell of the progress that it has saved. So one that may crash
    writes a row at a checkpoint, once a task has had so much CPU time since its last."""


class Volunteers:
    """Each client's setup: that of `[boinc]`, or of the one group that overrides it."""

    def __init__(
        self, context: SystemContext, hosts: Sequence[int], servers: Sequence[tuple[ProjectSetup, str]]
    ) -> None:
        self._context = context
        self._hosts = hosts
        self._servers = servers

    def read(self, table: Mapping[str, Any]) -> list[Mapping[str, Any]]:
        """The params of the clients, in the order of their hosts."""
        context = self._context
        inherited = {fold(key): value for key, value in part_for(ClientSettings, table).items()}
        with located(place=SECTION):
            common = self._setup(inherited)
        setups = context.overridden(SECTION, self._hosts, common, lambda own: self._setup(_merged(inherited, own)))

        @cache
        def params(setup: ClientSetup, memory: float, platform: int) -> Any:
            usable = memory * setup.settings.memory_fraction
            return frozen({"setup": setup, "memory_bytes": usable, "platform": setup.settings.platform[platform]})

        return [
            params(setup, context.hosts[host].memory, k % len(setup.settings.platform))
            for k, (host, setup) in enumerate(zip(self._hosts, setups, strict=True))
        ]

    def _setup(self, table: Mapping[str, Any]) -> ClientSetup:
        settings = read_table(ClientSettings, table)
        with located(place="policy"):
            policies = {"rec": ClientPolicy, "debt": DebtPolicy}
            _, policy, params = self._context.read_policy(settings.policy, policies, ClientPolicy)
            policy = checked(policy, ClientPolicy)
        if not all(name.strip() for name in settings.platform):
            raise InputError("a platform's name is empty", 'Write it like "linux".', place="platform")
        conduct = Conduct(settings.error_rate, settings.cheat_rate, settings.loss_rate, settings.collude)
        warmup_s = self._servers[0][0].warmup_s
        note_every_s = ((self._context.duration_s or math.inf) - warmup_s) / PROGRESS_ROWS
        return ClientSetup(settings, policy, params, self._known(settings), conduct, warmup_s, note_every_s)

    def _known(self, settings: ClientSettings) -> tuple[KnownProject, ...]:
        with located(place="attach"):
            attached = {name for written in settings.attach or () for name in self._named(written)}
        with located(place="shares"):
            shares = self._by_project(settings.shares, share)
        with located(place="max_running"):
            limits = self._by_project(settings.max_running, whole(1, 1_000_000))
        servers = [(project, address) for project, address in self._servers if project.name in attached or not attached]
        weights = [shares.get(project.name, project.weight) for project, _ in servers]
        total = math.fsum(weights) or 1.0
        return tuple(
            KnownProject(
                p.name,
                address,
                weight / total,
                p.reconnect_s,
                p.threads,
                p.memory_bytes,
                limits.get(p.name, p.max_running),
                p.checkpoint_s,
            )
            for (p, address), weight in zip(servers, weights, strict=True)
        )

    def _by_project(self, table: Mapping[str, Any] | None, parse: Callable[[Any], T]) -> dict[str, T]:
        """What is said of one copy outranks what is said of them all."""
        values: dict[str, T] = {}
        for written, value in (table or {}).items():
            with located(place=written):
                for name in self._named(written):
                    if name == written or name not in values:
                        values[name] = parse(value)
        return values

    def _named(self, written: str) -> list[str]:
        names = [project.name for project, _ in self._servers if written in (project.name, project.table)]
        if not names:
            known = dict.fromkeys(name for project, _ in self._servers for name in (project.table, project.name))
            raise InputError(f"there is no project '{written}'", suggest(written, known))
        return names


def _merged(inherited: Mapping[str, Any], override: Mapping[str, Any]) -> dict[str, Any]:
    """A group's `shares` and `max_running` change only the projects that they name."""
    read_table(ClientSettings, override)  # Its mistakes are found as it is written.
    merged = {**inherited, **{fold(key): value for key, value in override.items()}}
    for key in ("shares", "max_running"):
        if key in inherited:
            merged[key] = {**inherited[key], **merged[key]}
    return merged
