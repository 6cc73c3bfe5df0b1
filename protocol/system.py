"""The one interface through which a system joins a run. A runtime never sees it: it gets only the plan."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, TypeVar

import msgspec

from gridloom.model.errors import InputError, located, suggest
from gridloom.model.faults import ClockFault, HostFault
from gridloom.model.hosts.host import Host
from gridloom.model.memory import PLAIN_AGENT, Footprint
from gridloom.model.network.routes import Network
from gridloom.model.settings import Read, Settings, as_table, choice, fold, frozen, read_table
from gridloom.protocol.figures.plots import Plot, StoredRun
from gridloom.protocol.figures.prometheus import Metrics
from gridloom.protocol.output import HostUse, Rows, Total
from gridloom.protocol.plan import Observer, Placement
from gridloom.protocol.submission import Submission

T = TypeVar("T")


def _params(table: object) -> Any:
    return frozen(as_table(table))


class ClassSettings(Settings):
    """A user's class, as `{ class = "mine.py:X", params = { ... } }`."""

    source: Any = msgspec.field(name="class")
    """`"file.py:Class"` or `"package.module:Class"`. A file may import its neighbours."""
    params: Annotated[Mapping[str, Any], Read(_params)] = frozen({})
    """Any values, which the class reads as `self.params`."""


class Policy(NamedTuple):
    name: str
    """A built-in one's, or that of a user's class."""
    cls: Any
    params: Mapping[str, Any]


class SystemContext(msgspec.Struct, frozen=True):
    """What a system is told of the scenario around its own section."""

    seed: int
    duration_s: float | None
    hosts: Sequence[Host]
    groups: Mapping[str, Sequence[int]]
    network: Network
    overrides: Mapping[str, Mapping[str, Any]]
    """This system's `[hosts.NAME.<section>]` tables, by group."""
    load_class: Callable[[object, type], Any]
    """Takes the value of a `class` key and the base that the class must have."""
    read_file: Callable[[str, str], Any]
    """Takes a kind of file and the value of a `file` key."""
    warn: Callable[[str], None]
    host_faults: Sequence[HostFault] = ()
    clock_faults: Sequence[ClockFault] = ()
    """Both are for observers, which must know the truth. No agent may learn of them."""
    submission: Submission | None = None
    """The scenario's workload, if this system is to schedule it."""

    def hosts_of(self, groups: Sequence[str], key: str = "") -> Sequence[int]:
        """The hosts of some groups, each once. An error names `key` as its place."""
        for name in groups:
            if name not in self.groups:
                raise InputError(f"there is no host group '{name}'", suggest(name, self.groups), place=key)
        if len(groups) == 1:
            return self.groups[groups[0]]  # Mostly a range, which takes no memory.
        return list(dict.fromkeys(host for name in groups for host in self.groups[name]))

    def host_of(self, groups: Sequence[str], key: str = "") -> int:
        hosts = self.hosts_of(groups, key)
        if len(hosts) > 1:
            raise InputError(f"it takes one host, but this names {len(hosts):,}", "Give it a group of one.", place=key)
        return hosts[0]

    def read_policy(self, value: object, built_in: Mapping[str, type], base: type) -> Policy:
        """From a name, with or without its hyphens, or from `{ class = ..., params = ... }`."""
        if isinstance(value, Mapping):
            settings = read_table(ClassSettings, value)
            with located(place="class"):
                cls = self.load_class(settings.source, base)
            return Policy(cls.__name__, cls, settings.params)
        spellings = {name.replace("-", ""): name for name in built_in}
        try:
            name = choice(*built_in)(spellings.get(fold(str(value)).replace(" ", ""), value))
        except InputError as error:
            raise InputError(error.problem, f'{error.remedy} Or name a class of yours, like "mine.py:Mine".') from None
        return Policy(name, built_in[name], frozen({}))

    def overridden(
        self, section: str, hosts: Sequence[int], common: T, read: Callable[[Mapping[str, Any]], T]
    ) -> list[T]:
        """For each host, what `read` makes of its group's `[hosts.NAME.<section>]`, or else `common`."""
        values = dict.fromkeys(hosts, common)
        taken: set[int] = set()
        for group, override in self.overrides.items():
            with located(place=f"hosts.{group}.{section}"):
                own = read(override)
                members = [host for host in self.groups[group] if host in values]
                if not members:
                    raise InputError(f"no host of this group works for [{section}]", "Name the group there.")
                if not taken.isdisjoint(members):
                    raise InputError("another group overrides some of the same hosts", "Keep the two groups apart.")
                taken.update(members)
                values |= dict.fromkeys(members, own)
        return list(values.values())


class Figure(msgspec.Struct, frozen=True):
    """One figure of the summary."""

    key: str
    label: str
    unit: Literal["count", "number", "fraction", "seconds"] = "number"


class SummaryTable(msgspec.Struct, frozen=True):
    """A table of the printed summary: some metrics for each of some named things."""

    title: str
    figures: Sequence[Figure]
    rows: Mapping[str, Mapping[str, Any]]


class Outcome(msgspec.Struct, frozen=True):
    """What the run measured, over all nodes."""

    end_s: float
    complete: bool
    totals: Sequence[Total]
    """What this system's agents recorded."""
    hosts: Mapping[int, HostUse]
    alone: bool
    """Whether no other system took part."""

    def sum_of(self, name: str) -> float:
        """Of all that was recorded under a name, whatever its labels."""
        return math.fsum(total.sum for total in self.totals if total.name == name)

    def count_of(self, name: str) -> int:
        return sum(total.count for total in self.totals if total.name == name)


class Findings(msgspec.Struct):
    summary: dict[str, Any]
    """Keys to add to `summary.json`."""
    tables: list[Rows] = msgspec.field(default_factory=list)
    warnings: list[str] = msgspec.field(default_factory=list)
    violations: list[str] = msgspec.field(default_factory=list)
    """Invariants that do not hold. One fails the run."""
    null_reasons: dict[str, str] = msgspec.field(default_factory=dict)
    """Why the run cannot give a figure that is null, by its dotted key in the summary. Each is one sentence."""


class System(ABC):
    """Built from its section of the scenario, raising `InputError` with the whole key for anything wrong there.

    Each process of a run builds it anew and must get the same result. Only the launcher sees rows and concludes.
    """

    section: ClassVar[str]
    takes_overrides: ClassVar[bool] = False
    """Whether `[hosts.NAME.<section>]` means anything."""
    endless: ClassVar[bool] = True
    """If not, it has finished once its agents have nothing pending, or one of them calls `finish`."""
    schedulers: ClassVar[tuple[str, ...]] = ()
    """The values of `workload.scheduler` that it serves. It then calls `record_task` for each task, and `finish`."""
    hosts_key: ClassVar[str] = ""
    """Beside a workload that another system schedules, its section runs only if it has this key."""
    other_tables: ClassVar[tuple[str, ...]] = ()
    """Tables of other systems' agents that it sees too."""
    metrics: ClassVar[Metrics] = Metrics()
    """Its Prometheus series, dashboard charts and alerts."""
    footprint: Footprint = PLAIN_AGENT
    """The memory that its agents take at least. `__init__` may raise it, once it knows the settings."""

    @abstractmethod
    def __init__(self, table: Mapping[str, Any], context: SystemContext) -> None: ...

    @abstractmethod
    def placements(self) -> Sequence[Placement]: ...

    def observers(self) -> Sequence[Observer]:
        return ()

    @abstractmethod
    def describe(self) -> Mapping[str, str]:
        """What `gridloom inspect` says of it."""

    def on_rows(self, rows: Rows) -> None:  # noqa: B027
        """Receives its agents' rows as they come, for figures and invariants. It should keep little."""

    def gauges(self) -> Sequence[tuple[str, str, float]]:
        """For its `metrics`: (name, labels, value) figures of the rows seen so far. Labels are like `a=1;b=2`."""
        return ()

    def progress(self) -> tuple[int, int] | None:
        """If it ends with the last of a known number of tasks: those that have ended so far, and that number."""
        return None

    @abstractmethod
    def summarize(self, outcome: Outcome) -> Findings: ...

    @staticmethod
    @abstractmethod
    def summary_tables(summary: Mapping[str, Any]) -> Sequence[SummaryTable]:
        """Its metrics in a run's summary, for people to read."""

    @staticmethod
    def plots(run: StoredRun) -> Iterable[Plot]:
        """Its plots in a run's report."""
        return ()
