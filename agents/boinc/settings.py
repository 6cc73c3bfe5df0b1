"""The keys of `[boinc]`, `[hosts.NAME.boinc]` and `[boinc.projects.NAME]`. The package `scenario` reads them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Final

from gridloom.agents.boinc.messages import COMMON_PLATFORM
from gridloom.model.errors import InputError
from gridloom.model.hosts.host import parse_plausible_memory
from gridloom.model.settings import (
    Flag,
    Fraction,
    Names,
    Period,
    Positive,
    Read,
    Settings,
    Table,
    Time,
    choice,
    positive,
    whole,
)
from gridloom.model.units import DAY, HOUR, parse_fraction, parse_number
from gridloom.model.workload import Workload
from gridloom.protocol.sections import FileSize, TaskWork

SECTION = "boinc"
MAX_PROJECTS = 200
NO_LIMIT: Final = 1 << 30

parse_limit = whole(1, 1_000_000)


def parse_share(value: object) -> float:
    weight = parse_number(value)
    if weight and not 1e-3 <= weight <= 1e6:
        raise InputError(f"{value!r} is not allowed", "Give 0, or a weight from 0.001 to 1,000,000.")
    return weight


def _parse_memory(value: object) -> float:
    return 0.0 if value in (0, "0") else parse_plausible_memory(value)


class ClientSettings(Settings):
    """The keys that `[hosts.NAME.boinc]` can override."""

    policy: Any = "rec"
    """`"rec"`, the client of BOINC 7 and later; `"debt"`, that of BOINC 5 and 6; or a class of yours. See
    docs/boinc-model.md#the-client."""
    slice: Period = HOUR
    """The longest time that tasks run before the client chooses again which to run."""
    buffer: Time = 0.1 * DAY
    """The least work to hold for each core. With less, the client asks for more. It may be 0."""
    extra_buffer: Time = 0.5 * DAY
    """When a `rec` client asks for work, it asks for enough to fill `buffer` and this much more."""
    drop: Annotated[str, Read(choice("late", "hopeless", "never"))] = "late"
    """When the client gives a task up: once its deadline has passed, once it cannot finish in time, or never."""
    resend: Period = 60.0
    """How often a client repeats a message that has no answer yet."""
    timeout: Period = 300.0
    """How long a client waits for the answer to a request for work. It then acts as after a reply without tasks."""
    attach: Names | None = None
    """The projects that the client works for. The name of a table with `copies` means all its copies. Default: all."""
    shares: Table | None = None
    """Resource shares by project, as in `{ search = 300, spare = 0 }`. A group's table changes only the projects that
    it names. Default: the project's `share`."""
    max_running: Table | None = None
    """The most tasks to run at once, by project, as in `{ search = 2 }`. A group's table changes only the projects that
    it names. Default: the project's `max_running`."""
    memory_fraction: Annotated[float, Read(positive(parse_fraction))] = 0.9
    """How much of the host's `memory` tasks may use."""
    platform: Names = (COMMON_PLATFORM,)
    """The host's class for `homogeneous_redundancy`, such as `"linux"`. The clients take a list's names in turn."""
    error_rate: Fraction = 0.0
    """The chance that a task is computed and gives a wrong answer."""
    cheat_rate: Fraction = 0.0
    """The chance that only a tenth of a task is computed, and an answer made up."""
    loss_rate: Fraction = 0.0
    """The chance that a task is computed and never reported."""
    collude: Flag = False
    """Whether its wrong answers equal those of all other colluding hosts. Otherwise they match no other."""


class BoincSettings(ClientSettings, kw_only=True):
    servers: Names
    """The host groups that run the servers. The projects take their hosts in turn."""
    clients: Names
    """The host groups that run a client."""
    projects: Table
    """Each is a `[boinc.projects.NAME]`."""
    warmup: Time = 0.0
    """The time at the start that the figures leave out. See docs/boinc-figures.md#the-warm-up."""


class ProjectSettings(Settings):
    task: TaskWork
    """The computing that a work unit needs. Units take a list's values in turn."""
    input: FileSize = (0.0,)
    """The size of a unit's input file."""
    output: FileSize = (0.0,)
    """The size of a task's output file."""
    threads: Annotated[int, Read(parse_limit)] = 1
    """The cores that a task takes, or all that its host has. It runs that many times as fast."""
    memory: Annotated[float, Read(_parse_memory)] = 0.0
    """The memory that a running task needs."""
    checkpoint: Time = 0.0
    """How long a task runs between saves. Without it, a pause loses nothing and a crash all progress. Each save is an
    event, so short periods slow a run. Default: none."""
    deadline: Period | None = None
    """The time from sending a task until it is due. Default: by `slack`."""
    slack: Positive | None = None
    """The deadline as a multiple of the task's run time on one 1 Gf core. Default: 10; with `batch`, 1.1."""
    batch: Annotated[int, Read(whole(1, 100_000_000))] | None = None
    """Makes a **burst** project, which gets this many units at a time. Without it, the project is **continuous**, and
    never runs out of units."""
    every: Period | None = None
    """The time between batches, which come until the end. Default: `"1d"`."""
    offset: Time = 0.0
    """When the project starts, with its first batch."""
    send: Any = "saturation"
    """The send policy, which decides whether a host gets a task: `"saturation"`, `"edf"`, `"availability"`, `"fixed"`,
    `"fixed(3)"`, or a class of yours. See docs/boinc-model.md#the-server."""
    reconnect: Period | None = None
    """How long a `debt` client waits before it asks again after a reply without tasks. Default: `"2h"`."""
    quorum: Annotated[int, Read(whole(1, 100))] = 1
    """How many equal answers finish a unit."""
    extra_replicas: Annotated[int, Read(whole(0, 100))] = 0
    """How many tasks of a unit may be out with hosts beyond those that its quorum still needs."""
    homogeneous_redundancy: Flag = False
    """Whether all tasks of a unit go to hosts of one `platform`."""
    adaptive_replication: Flag = False
    """Whether most answers of hosts with a good record are accepted unchecked. It needs a quorum of 2 or more."""
    share: Annotated[float, Read(parse_share)] = 1.0
    """Its resource share. A client divides its time among its projects in proportion to these. With 0, the project only
    fills idle cores."""
    max_running: Annotated[int, Read(parse_limit)] = NO_LIMIT
    """How many of its tasks a client runs at once. Default: no limit."""
    server: Names | None = None
    """A host group for its server alone, in place of `servers`."""
    copies: Annotated[int, Read(whole(1, MAX_PROJECTS))] = 1
    """Makes this many equal projects, named `NAME-0`, `NAME-1`, ..."""


@dataclass(frozen=True)
class ProjectSetup:
    """One copy of a project, as its server and its clients get it: its keys, and what follows from them."""

    name: str
    """That of its table, with the copy's number if there are copies."""
    table: str
    settings: ProjectSettings
    workload: Workload
    task_flop: float
    """Of a typical unit."""
    deadline_s: float
    deadline_s_per_flop: float
    """A task is due `deadline_s`, plus this for each of its flop, after it is sent."""
    policy: type
    """A subclass of `SendPolicy`."""
    policy_params: Mapping[str, Any]
    reconnect_s: float
    warmup_s: float
    hosts: tuple[int, ...]
    """The hosts that its `server` key names."""
    from_workload: bool = False
    """Whether its units are the tasks of a `[workload]`."""

    @property
    def burst(self) -> bool:
        return self.from_workload or self.settings.batch is not None

    @property
    def typical_deadline_s(self) -> float:
        return self.deadline_s + self.deadline_s_per_flop * self.task_flop
