"""What a system has for reading its section of a scenario: the types of keys, and the scenario around the section."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from functools import partial, reduce
from types import UnionType
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, TypeVar, Union, get_args, get_origin

import msgspec

from gridloom.model.errors import InputError, located, suggest
from gridloom.model.faults import ClockFault, HostFaults
from gridloom.model.hosts.host import MAX_HOSTS, Host
from gridloom.model.network.routes import Network
from gridloom.model.settings import (
    Parse,
    Period,
    Read,
    Settings,
    Time,
    as_table,
    choice,
    fold,
    frozen,
    keys_of,
    positive,
    read_table,
    texts,
    whole,
)
from gridloom.model.units import (
    counted,
    format_amount,
    format_time,
    parse_bandwidth,
    parse_size,
    parse_speed,
    parse_work,
)
from gridloom.model.values import Varying, varying

if TYPE_CHECKING:
    from gridloom.protocol.submission import Submission

S = TypeVar("S", bound=Settings)
T = TypeVar("T")

DEAD_BEATS = 8
"""By default, a peer counts as dead after this many heartbeat periods of silence."""


def _group_names(value: object) -> tuple[str, ...]:
    """A parser of its own, by which `read_settings` knows the keys that name host groups."""
    return texts(value)


Groups = Annotated[tuple[str, ...], Read(_group_names)]
Count = Annotated[int, Read(whole(1, 10**9))]
Whole = Annotated[int, Read(whole(0, 10**9))]
Size = Annotated[float, Read(parse_size)]
Work = Annotated[float, Read(parse_work)]
Speed = Annotated[float, Read(parse_speed)]
Bandwidth = Annotated[float, Read(parse_bandwidth)]
TaskWork = Annotated[Varying, varying(positive(parse_work))]
FileSize = Annotated[Varying, varying(parse_size)]

_FORMATS: dict[Parse, Callable[[Any], str]] = {
    get_args(Time)[1].parse: format_time,
    get_args(Period)[1].parse: format_time,
    parse_size: partial(format_amount, unit="B"),
    parse_work: partial(format_amount, unit="flop"),
    parse_speed: partial(format_amount, unit="f"),
    parse_bandwidth: partial(format_amount, unit="Bps"),
    _group_names: ", ".join,
}


def _params(table: object) -> Any:
    return frozen(as_table(table))


class ClassSettings(Settings):
    """A user's class, as `{ class = "mine.py:X", params = { ... } }`."""

    source: Any = msgspec.field(name="class")
    """`"file.py:Class"` or `"package.module:Class"`. A file may import its neighbours."""
    params: Annotated[Mapping[str, Any], Read(_params)] = frozen({})
    """Any values, which the class reads as `self.params`."""


class Policy(NamedTuple):
    """A policy that a key selects."""

    name: str
    """The name of a built-in policy, or of a user's class."""
    cls: Any
    params: Mapping[str, Any]


class SystemContext(msgspec.Struct, frozen=True):
    """The scenario around a system's section. Hosts are known by their numbers: their places in `hosts`."""

    seed: int
    duration_s: float | None
    hosts: Sequence[Host]
    groups: Mapping[str, Sequence[int]]
    network: Network
    overrides: Mapping[str, Mapping[str, Any]]
    """This system's `[hosts.NAME.<section>]` tables, by group."""
    load_class: Callable[[object, type], Any]
    """Loads the class that a `class` key names, and checks that it has the given base."""
    read_file: Callable[..., Any]
    """Reads a file of a kind ("text", "jobs" or "applications") at the path in a key called `file` or `*_file`."""
    warn: Callable[[str], None]
    host_faults: HostFaults = msgspec.field(default_factory=HostFaults)
    clock_faults: Sequence[ClockFault] = ()
    """The faults are for observers and figures. No agent may learn of them. More may be added during the run."""
    submission: Submission | None = None
    """The scenario's workload, if this system is to schedule it."""
    first_added: int = MAX_HOSTS
    """The hosts from this number on are those of the groups with `adds_to`."""

    def read_settings(self, cls: type[S], *tables: Mapping[str, Any]) -> S:
        """Reads the keys of some tables, of which a later one wins. The host groups in a `Groups` key must exist."""
        settings = read_table(cls, _merged(cls, tables))
        for key, (field, parse) in keys_of(cls).items():
            if parse is _group_names:
                self.hosts_of(getattr(settings, field.name) or (), key)
        return settings

    def hosts_of(self, groups: Sequence[str], key: str = "") -> Sequence[int]:
        """The hosts of some groups, each once, and added ones last. An error names `key` as its place."""
        for name in groups:
            if name not in self.groups:
                raise InputError(f"there is no host group '{name}'", suggest(name, self.groups), place=key)
        if len(groups) == 1:
            return self.groups[groups[0]]  # Mostly a range, which takes no memory.
        hosts = dict.fromkeys(host for name in groups for host in self.groups[name])
        return sorted(hosts, key=lambda host: max(host, self.first_added - 1))

    def own_hosts_of(self, groups: Sequence[str], key: str = "") -> Sequence[int]:
        """Without added hosts, unless there are no others. Defaults follow from these, so added hosts change none."""
        hosts = self.hosts_of(groups, key)
        return hosts[: bisect_left(hosts, self.first_added)] or hosts

    def host_of(self, groups: Sequence[str], key: str = "") -> int:
        hosts = self.hosts_of(groups, key)
        if len(hosts) > 1:
            raise InputError(f"it takes one host, but this names {len(hosts):,}", "Give it a group of one.", place=key)
        return hosts[0]

    def read_policy(self, value: object, built_in: Mapping[str, type], base: type) -> Policy:
        """Reads a policy from a name, with or without its hyphens, or from `{ class = ..., params = ... }`."""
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

    def per_host(
        self, section: str, hosts: Sequence[int], common: T, read: Callable[[Mapping[str, Any]], T]
    ) -> list[T]:
        """A value for each host: `read` of its group's `[hosts.NAME.<section>]` if there is one, or else `common`."""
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


def _merged(cls: type[Settings], tables: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """Merges nested `Settings` key by key too, over their default, so that setting one key leaves the others alone."""
    layers = [_nested_defaults(cls), *tables]
    merged = dict(reduce(with_defaults, layers))
    for key, value in merged.items():
        if isinstance(value, Mapping) and (nested := _nested_class(cls, fold(key))):
            inner = (as_table(own) for table in layers for name, own in table.items() if fold(name) == fold(key))
            with located(place=key):
                merged[key] = _merged(nested, inner)
    return merged


def _nested_class(cls: type[Settings], key: str) -> type[Settings] | None:
    annotation = keys_of(cls)[key][0].type if key in keys_of(cls) else None
    options = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else [annotation]
    return next((own for own in options if isinstance(own, type) and issubclass(own, Settings)), None)


def _nested_defaults(cls: type[Settings]) -> dict[str, Any]:
    """A default that is itself a `Settings`, as the table that would give it, so that its texts with units are read."""
    defaults = {key: field.default for key, (field, _) in keys_of(cls).items()}
    return {key: _as_written(default) for key, default in defaults.items() if isinstance(default, Settings)}


def _as_written(settings: Settings) -> dict[str, Any]:
    fields = keys_of(type(settings)).items()
    given = {key: value for key, (field, _) in fields if (value := getattr(settings, field.name)) != field.default}
    return {key: _as_written(value) if isinstance(value, Settings) else value for key, value in given.items()}


def describe_settings(settings: Settings) -> dict[str, str]:
    """The value of each key as text, with its unit."""
    values = ((key, getattr(settings, field.name), parse) for key, (field, parse) in keys_of(type(settings)).items())
    return {key: "none" if value is None else _FORMATS.get(parse, str)(value) for key, value, parse in values}


def value_of(place: str, table: Mapping[str, Any], key: str, parse: Parse, default: Any) -> Any:
    """Reads one key, however it is spelt, from the table at `place`."""
    with located(place=place), located(place=key):
        return next((parse(value) for name, value in table.items() if fold(name) == key), default)


def with_defaults(defaults: Mapping[str, Any], table: Mapping[str, Any]) -> dict[str, Any]:
    """Adds the defaults for the keys that the table leaves out."""
    given = {fold(key) for key in table}
    return {key: value for key, value in defaults.items() if fold(key) not in given} | dict(table)


def subtable_for(cls: type[Settings], table: Mapping[str, Any]) -> dict[str, Any]:
    """The part of a table that `cls` has keys for."""
    return {key: value for key, value in table.items() if fold(key) in keys_of(cls)}


def refuse_workload_keys(keys: Container[str], table: Mapping[str, Any]) -> None:
    """Refuses the keys of a scheduler's section that a `[workload]` replaces."""
    for key in table:
        if fold(key) in keys:
            raise InputError("[workload] decides this", "Remove the key.", place=key)


def read_heartbeat_settings(cls: type[S], table: Mapping[str, Any], following: Callable[[S], Mapping[str, Any]]) -> S:
    """Reads settings whose `dead` and `lease` default to multiples of `beat`. `following` derives other defaults."""
    given: Any = read_table(cls, table)
    dead_s = given.dead if "dead" in map(fold, table) else DEAD_BEATS * given.beat
    settings = read_table(cls, with_defaults({"dead": dead_s, "lease": dead_s * 7 / 8, **following(given)}, table))
    _check_timing(settings)
    return settings


def split_evenly(values: Sequence[T], hosts: int, key: str, warn: Callable[[str], None]) -> list[T]:
    """Spreads a list over the hosts in equal blocks: [a, b] over four hosts is a, a, b, b."""
    if len(values) > hosts:
        warn(f"{key} lists {len(values):,} values for {counted(hosts, 'host')}, so some go unused.")
    return [values[k * len(values) // hosts] for k in range(hosts)]


def _check_timing(settings: Any) -> None:
    if settings.lease >= settings.dead:
        problem = "a lease would still hold when its holder's successor is appointed"
        raise InputError(problem, "Make lease shorter than dead.", place="lease")
    if settings.lease <= settings.beat:
        problem = f"a lease of {settings.lease:g} s would lapse between two beats, which are {settings.beat:g} s apart"
        raise InputError(problem, "Make lease and dead several beats long.", place="lease")
