"""Hosts' error rates under a `[workload]`: a rate in one scheduler's section holds for whichever is selected."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from gridloom.model.errors import InputError
from gridloom.model.settings import Parse, flag, fold
from gridloom.model.units import parse_fraction
from gridloom.protocol.sections import SystemContext, value_of, with_defaults
from gridloom.protocol.system import System


class Section(NamedTuple):
    """A scheduler's section, as it is written."""

    cls: type[System]
    table: Mapping[str, Any]
    overrides: Mapping[str, Mapping[str, Any]]
    """Its `[hosts.NAME.<section>]` tables, by group."""

    @property
    def name(self) -> str:
        return self.cls.section

    def tables(self) -> dict[str, Mapping[str, Any]]:
        """The section and its overrides, by their places in the file."""
        return {self.name: self.table} | {f"hosts.{group}.{self.name}": own for group, own in self.overrides.items()}

    def has_errors(self) -> bool:
        return any(self.cls.error_key in map(fold, own) for own in self.tables().values())

    def by_host(
        self, key: str, parse: Parse, default: Any, context: SystemContext, workers: Sequence[int]
    ) -> dict[int, Any]:
        common = value_of(self.name, self.table, key, parse, default)
        values = dict.fromkeys(workers, common)
        for group, table in self.overrides.items():
            own = value_of(f"hosts.{group}.{self.name}", table, key, parse, common)
            values |= {host: own for host in context.groups[group] if host in values}
        return values


def error_rates(sections: Sequence[Section], context: SystemContext, workers: Sequence[int]) -> dict[str, float]:
    """The rates above 0, by host name. All sections that give rates must give the same."""
    stating = [section for section in sections if section.has_errors()]
    if not stating:
        return {}
    first, *others = stating
    rates, *other_rates = (own.by_host(own.cls.error_key, parse_fraction, 0.0, context, workers) for own in stating)
    for other, theirs in zip(others, other_rates, strict=True):
        for host in workers:
            if rates[host] != theirs[host]:
                a, b = (f"{own.name}.{own.cls.error_key}" for own in (first, other))
                problem = f"{a} is {rates[host]:g} for {context.hosts[host].name}, but {b} is {theirs[host]:g}"
                raise InputError(problem, "Keep one of the two: it holds under every scheduler.")
        collude = [own.by_host("collude", flag, own.cls.colludes, context, workers) for own in (first, other)]
        if any(rates[host] and collude[0][host] != collude[1][host] for host in workers):
            keys = " and ".join(sorted(f"{own.name}.collude" for own in (first, other)))
            context.warn(f"wrong results agree under one scheduler only: {keys} differ.")
    return {context.hosts[host].name: rate for host, rate in rates.items() if rate}


def with_errors(selected: Section, others: Sequence[Section]) -> Section:
    """A selected scheduler that has an `error_key` but is given no rate takes the rates and `collude` of another."""
    source = next((section for section in others if section.has_errors()), None)
    if source is None or not selected.cls.error_key or selected.has_errors():
        return selected
    key, default = source.cls.error_key, source.cls.colludes

    def merged(given: Mapping[str, Any], own: Mapping[str, Any], inherits: bool) -> dict[str, Any]:
        given = with_defaults(source.table, given)
        rate = value_of(source.name, given, key, parse_fraction, 0.0)
        taken: dict[str, Any] = {selected.cls.error_key: rate}
        if "collude" not in map(fold, selected.table) and (rate or inherits):
            taken["collude"] = bool(rate) and value_of(source.name, given, "collude", flag, default)
        return with_defaults(taken, own)

    table = merged(source.table, selected.table, False)
    overrides = dict(selected.overrides)
    for group, given in source.overrides.items():
        if not {key, "collude"}.isdisjoint(map(fold, given)):
            overrides[group] = merged(given, overrides.get(group, {}), "collude" in table)
    return Section(selected.cls, table, overrides)
