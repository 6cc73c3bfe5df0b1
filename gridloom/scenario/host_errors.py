"""What one scheduler's section says of the hosts or the tasks of a `[workload]` holds under all, or is refused."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from gridloom.model.errors import InputError, located
from gridloom.model.settings import Parse, as_table, flag, fold
from gridloom.model.units import parse_fraction, parse_number, parse_size
from gridloom.protocol.sections import with_defaults
from gridloom.protocol.system import SystemContext

_ERROR_KEYS = {"boinc": "error_rate", "grouping": "errors"}
_COLLUDE_BY_DEFAULT = {"boinc": False, "grouping": True}
_HOST_REMEDY = "Use error_rate, which every scheduler heeds, or remove the key."
_TASK_REMEDY = "Remove the key, so that every scheduler gets the same tasks."


class Section(NamedTuple):
    """A scheduler's section, as it is written."""

    name: str
    table: Mapping[str, Any]
    overrides: Mapping[str, Mapping[str, Any]]
    """Its `[hosts.NAME.<section>]` tables, by group."""

    def tables(self) -> Iterator[tuple[str, Mapping[str, Any]]]:
        """Each with its place in the file."""
        yield self.name, self.table
        yield from ((f"hosts.{group}.{self.name}", table) for group, table in self.overrides.items())

    def has_errors(self) -> bool:
        return self.name in _ERROR_KEYS and any(_ERROR_KEYS[self.name] in map(fold, own) for _, own in self.tables())

    def by_host(
        self, key: str, parse: Parse, default: Any, context: SystemContext, workers: Sequence[int]
    ) -> dict[int, Any]:
        common = _value(self.name, self.table, key, parse, default)
        values = dict.fromkeys(workers, common)
        for group, table in self.overrides.items():
            own = _value(f"hosts.{group}.{self.name}", table, key, parse, common)
            values |= {host: own for host in context.groups[group] if host in values}
        return values


def refuse_boinc_only(section: Section, scheduler: str) -> None:
    """Refuses what a resting `[boinc]` says of the hosts or the tasks, if the other schedulers have no model of it."""
    hosts = [(place, table, key) for place, table in section.tables() for key in ("cheat_rate", "loss_rate")]
    used = [(place, key, _HOST_REMEDY) for place, table, key in hosts if _value(place, table, key, parse_fraction, 0)]
    for name, project in _value(section.name, section.table, "projects", as_table, {}).items():
        place = f"{section.name}.projects.{name}"
        if _value(place, project, "threads", parse_number, 1) > 1:
            used.append((place, "threads", _TASK_REMEDY))
        if _value(place, project, "memory", parse_size, 0):
            used.append((place, "memory", _TASK_REMEDY))
    for place, key, remedy in used:
        raise InputError(f"only BOINC models this, so {scheduler} would ignore it", remedy, place=f"{place}.{key}")


def error_rates(sections: Sequence[Section], context: SystemContext, workers: Sequence[int]) -> dict[str, float]:
    """By name, for the hosts that err. Two sections that both give rates must give the same."""
    stating = [section for section in sections if section.has_errors()]
    if not stating:
        return {}
    rates, *others = (own.by_host(_ERROR_KEYS[own.name], parse_fraction, 0.0, context, workers) for own in stating)
    for other in others:
        for host in workers:
            if rates[host] != other[host]:
                keys = [f"{own.name}.{_ERROR_KEYS[own.name]}" for own in stating]
                problem = (
                    f"{keys[0]} is {rates[host]:g} for {context.hosts[host].name}, but {keys[1]} is {other[host]:g}"
                )
                raise InputError(problem, "Keep one of the two: it holds under every scheduler.")
        first, second = (
            own.by_host("collude", flag, _COLLUDE_BY_DEFAULT[own.name], context, workers) for own in stating
        )
        if any(rates[host] and first[host] != second[host] for host in workers):
            context.warn("wrong results agree under one scheduler only: boinc.collude and grouping.collude differ.")
    return {context.hosts[host].name: rate for host, rate in rates.items() if rate}


def with_errors(chosen: Section, resting: Sequence[Section]) -> Section:
    """A section that has a key for errors but does not use it takes them, and `collude`, from one that does."""
    source = next((section for section in resting if section.has_errors()), None)
    if source is None or chosen.name not in _ERROR_KEYS or chosen.has_errors():
        return chosen
    key, default = _ERROR_KEYS[source.name], _COLLUDE_BY_DEFAULT[source.name]

    def merged(given: Mapping[str, Any], own: Mapping[str, Any], inherits: bool) -> dict[str, Any]:
        given = with_defaults(source.table, given)
        rate = _value(source.name, given, key, parse_fraction, 0.0)
        taken: dict[str, Any] = {_ERROR_KEYS[chosen.name]: rate}
        if "collude" not in map(fold, chosen.table) and (rate or inherits):
            taken["collude"] = bool(rate) and _value(source.name, given, "collude", flag, default)
        return with_defaults(taken, own)

    table = merged(source.table, chosen.table, False)
    overrides = dict(chosen.overrides)
    for group, given in source.overrides.items():
        if not {key, "collude"}.isdisjoint(map(fold, given)):
            overrides[group] = merged(given, overrides.get(group, {}), "collude" in table)
    return Section(chosen.name, table, overrides)


def _value(place: str, table: Mapping[str, Any], key: str, parse: Parse, default: Any) -> Any:
    with located(place=f"{place}.{key}"):
        return next((parse(value) for name, value in table.items() if fold(name) == key), default)
