"""The systems that a scenario can use: built-in ones, the classes in its key `systems`, and installed packages'."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from pkgutil import resolve_name
from typing import Any

from gridloom.model.errors import InputError, located
from gridloom.model.settings import fold
from gridloom.protocol.system import System
from gridloom.scenario.usercode import UserCode

WORKLOAD = "workload"
ENTRY_POINTS = "gridloom.systems"
_BUILT_IN = {
    "boinc": "agents.boinc.system:Boinc",
    "raap": "coordinator.system:Raap",
    "discovery": "agents.discovery.system:Discovery",
    "grouping": "agents.grouping.system:Grouping",
    "agents": "agents.own.system:OwnAgents",
    WORKLOAD: "agents.workload.system:SharedWorkload",
}
_SCHEDULERS = {"boinc": "boinc", "raap": "raap", "discovery": "discovery", "grouping": "grouping", "eager": "grouping"}
"""The section for each of the built-in classes' `schedulers`, so that a workload imports only the one that it uses."""
_SUMMARY_KEYS = {"agents": "records"}
"""Where a system's figures are in a summary, if not under its section."""
_RESERVED = (
    *("version", "scenario", "mode", "nodes", "speedup", "speedup_achieved", "fleet", "complete", "duration_s"),
    *("end_s", "records", "records_by_label", "messages", "messages_lost", "bytes", "digest", "null_reasons", "error"),
    *("timing", "tables", "warnings", "study", "claims", "failures", "rows", "kind", "groups", "machines", "params"),
    "node",
)
"""Keys of a summary, of `inspect` and of other files, and the nodes' prefix in Prometheus. None can be a section."""


class Systems(Mapping[str, type[System]]):
    """Classes by section, the built-in ones first. Those are imported on first use, so that runs start sooner."""

    def __init__(self) -> None:
        self.sources: dict[str, str | type] = {}
        """By section, what the key `systems` says, or could say, to load each system that is not built in."""
        self._own: dict[str, type[System]] = {}

    def __getitem__(self, section: str) -> type[System]:
        return self._own.get(section) or resolve_name(f"gridloom.{_BUILT_IN[section]}")

    def __contains__(self, section: object) -> bool:
        return section in _BUILT_IN or section in self._own

    def __iter__(self) -> Iterator[str]:
        return iter([*_BUILT_IN, *self._own])

    def __len__(self) -> int:
        return len(_BUILT_IN) + len(self._own)

    def schedulers(self) -> dict[str, str]:
        """The section for each value of `workload.scheduler`."""
        return _SCHEDULERS | {name: section for section, cls in self._own.items() for name in cls.schedulers}

    def load(self, source: Any, code: UserCode, taken: Iterable[str]) -> type[System]:
        """Adds the class that `source` names. `taken` are keys that a scenario uses where a section could stand."""
        from gridloom.agents.own.validation import check_system

        cls: type[System] = code.load_class(source, System)
        check_system(cls)
        if cls.section in self or cls.section in (*_RESERVED, *taken):
            owner = f"the section of {self[cls.section].__name__}" if cls.section in self else "a key of gridloom's"
            remedy = f'Give the class another, as in section = "my_{cls.section}".'
            raise InputError(f"the section of {cls.__name__}, [{cls.section}], is already {owner}", remedy)
        for name in filter(lambda name: name in self.schedulers(), cls.schedulers):
            problem = f"{cls.__name__} and {self[self.schedulers()[name]].__name__} both offer the scheduler '{name}'"
            raise InputError(problem, "Give yours another name in its `schedulers`.")
        self._own[cls.section], self.sources[cls.section] = cls, source
        return cls

    def load_installed(self, section: str, code: UserCode, taken: Iterable[str]) -> None:
        """Adds the system that an installed package registers for a section, if there is one."""
        found = {source for name, source in installed_systems() if name == section}
        with located(place=section):
            if len(found) > 1:
                problem = f"several installed packages register this system: {', '.join(sorted(found))}"
                raise InputError(problem, f'Choose one at the top, as in systems = ["{min(found)}"].')
            for source in found:
                if (actual := self.load(source, code, taken).section) != section:
                    problem = f"the entry point {section} leads to {source}, whose section is [{actual}]"
                    raise InputError(problem, "In that package, name the entry point after the section.")


SYSTEMS = Systems()
"""The built-in ones alone."""


def installed_systems() -> list[tuple[str, str]]:
    """The section and the class of each system that a package registers."""
    from importlib.metadata import entry_points  # It is slow to import, and most runs never get here.

    return [(fold(entry.name), f"{entry.module}:{entry.attr}") for entry in entry_points(group=ENTRY_POINTS)]


def built_in_sections(summary: Mapping[str, Any]) -> list[str]:
    """The built-in systems that have figures in a run's summary. It imports none."""
    return [section for section in _BUILT_IN if summary.get(_SUMMARY_KEYS.get(section, section))]
