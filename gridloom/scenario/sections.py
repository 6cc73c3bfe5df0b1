"""Builds the systems of a scenario from their sections. A `[workload]` selects the scheduler that runs it."""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast

from msgspec.structs import replace

from gridloom.kernel.stdlib.model import watching_files
from gridloom.model.errors import InputError, located
from gridloom.model.settings import as_table, choice, fold
from gridloom.protocol.sections import SystemContext
from gridloom.protocol.system import System
from gridloom.scenario.host_errors import Section, error_rates, with_errors
from gridloom.scenario.memory import Load
from gridloom.scenario.systems import WORKLOAD, Systems

if TYPE_CHECKING:
    from gridloom.protocol.submission import Submission

ContextOf = Callable[[str], SystemContext]


def split_sections(table: object, systems: Systems) -> tuple[dict[str, Any], dict[str, Mapping[str, Any]]]:
    """Splits a table into its own keys and the systems' sections, which come in a fixed order."""
    own, sections = {}, {}
    for key, value in as_table(table).items():
        if fold(key) not in systems:
            own[key] = value
        elif fold(key) in sections:
            raise InputError("the section is given twice, in different spellings", "Spell it one way.", place=key)
        else:
            with located(place=key):
                sections[fold(key)] = as_table(value)
    return own, {section: sections[section] for section in systems if section in sections}


def raw_value(table: object, key: str) -> Any:
    """The value of a key in a table that has not been validated yet, or None."""
    items = table.items() if isinstance(table, Mapping) else ()
    return next((value for name, value in items if fold(str(name)) == key), None)


class Sections:
    """The sections of one scenario, and which of their systems run."""

    def __init__(self, tables: Mapping[str, Mapping[str, Any]], systems: Systems) -> None:
        self._tables = tables
        self._systems = systems
        self._workload = tables.get(WORKLOAD)
        self._schedulers = {} if self._workload is None else systems.schedulers()
        selected = self._schedulers.get(fold(str(raw_value(self._workload, "scheduler"))))
        self._selected = None if selected is None else systems[selected]
        self.independent = [section for section in tables if self._is_independent(section)]
        """The sections that run for their own sake, and not as a workload's scheduler."""

    def may_run(self, section: str) -> bool:
        """Under a workload every scheduler may, since `--set` can select it."""
        return section in self._tables or section in self._schedulers.values()

    def true_clocks(self, groups: Mapping[str, Sequence[int]]) -> frozenset[int]:
        """Jobs arrive by their server's clock and are timed by the true one, so the two must be the same."""
        return frozenset(host for name in _names(self._workload, "server") for host in groups.get(name, ()))

    def build(self, context_of: ContextOf) -> list[System]:
        built = {name: self._build(name, self._tables[name], context_of(name)) for name in self.independent}
        if WORKLOAD in built:
            scheduler = self._build_scheduler(cast(Any, built[WORKLOAD]).submission, context_of, built)
            built[scheduler.section] = scheduler
            cast(Any, built[WORKLOAD]).attach(scheduler)
        return [built[name] for name in self._systems if name in built]

    def loads(self, built: Sequence[System] = ()) -> list[Load]:
        """What runs on which groups. A system that is `built` knows its footprint better than its class does."""
        footprints = {system.section: system.footprint for system in built}
        found: list[Load] = []
        for name in self.independent:
            cls, key = (self._selected, "workers") if name == WORKLOAD else (self._systems[name], "")
            if cls is not None:
                table, key = self._tables[name], key or cls.hosts_key
                tables = {f"{name}.{own}": table[own] for own in table} if key.startswith("*.") else {name: table}
                footprint = footprints.get(cls.section, cls.footprint)
                found += [(place, _names(own, key.removeprefix("*.")), footprint) for place, own in tables.items()]
        return found

    def _is_independent(self, section: str) -> bool:
        """Beside a workload, a scheduler runs for its own sake only if its section names hosts."""
        cls = self._systems[section]
        if self._workload is None and cls.schedulers and not cls.hosts_key:
            remedy = f'Add a [workload] with scheduler = "{cls.schedulers[0]}".'
            raise InputError("this system only schedules a workload, and there is none", remedy, place=section)
        if self._workload is None or not cls.schedulers:
            return True
        return cls is not self._selected and cls.hosts_key in map(fold, self._tables[section])

    def _build(self, section: str, table: Mapping[str, Any], context: SystemContext) -> System:
        cls = self._systems[section]
        if section not in self._systems.sources:
            return cls(table, context)
        from gridloom.agents.own.checked import CheckedSystem

        with watching_files():
            return cast(System, CheckedSystem(cls, table, context))

    def _build_scheduler(self, submission: Submission, context_of: ContextOf, running: Container[str]) -> System:
        """The section of a scheduler that is not selected is validated by building that scheduler, and dropping it."""
        with located(place="workload.scheduler"):
            selected = self._schedulers[choice(*self._schedulers)(submission.scheduler)]
        sections = {
            name: Section(self._systems[name], self._tables.get(name, {}), context_of(name).overrides)
            for name in self._systems
            if name == selected or (name not in running and (self._tables.get(name) or context_of(name).overrides))
        }
        own, context = sections.pop(selected), context_of(selected)
        for key in own.table:
            if fold(key) == own.cls.hosts_key:
                remedy = "Remove the key, so that every scheduler gets the same hosts."
                raise InputError("workload.workers decides this", remedy, place=f"{selected}.{key}")
        others = list(sections.values())
        for other in others:
            as_if_selected = replace(submission, scheduler=other.cls.schedulers[0])
            silent = replace(context_of(other.name), submission=as_if_selected, warn=lambda text: None)
            self._build(other.name, other.table, silent).check_unselected(other.tables(), submission.scheduler)
        rates = error_rates([own, *others], context, context.hosts_of(submission.workers))
        own, submission = with_errors(own, others), replace(submission, error_rates=rates)
        return self._build(selected, own.table, replace(context, overrides=own.overrides, submission=submission))


def _names(table: object, key: str) -> list[str]:
    value = raw_value(table, key)
    return [name for name in (value if isinstance(value, list) else [value]) if isinstance(name, str)]
