"""The systems that a scenario can name. A new one needs a line here and nothing else outside its own folder."""

from collections.abc import Iterator, Mapping
from pkgutil import resolve_name

from gridloom.protocol.system import System

_CLASSES = {
    "boinc": "agents.boinc.system:Boinc",
    "raap": "coordinator.system:Raap",
    "discovery": "agents.discovery.system:Discovery",
    "grouping": "agents.grouping.system:Grouping",
    "agents": "agents.own.system:OwnAgents",
    "workload": "agents.workload.system:SharedWorkload",
}


class _Systems(Mapping[str, type[System]]):
    """By section. Each is imported when it is first looked up, so that a run starts sooner."""

    def __getitem__(self, section: str) -> type[System]:
        system: type[System] = resolve_name(f"gridloom.{_CLASSES[section]}")
        return system

    def __contains__(self, section: object) -> bool:
        return section in _CLASSES

    def __iter__(self) -> Iterator[str]:
        return iter(_CLASSES)

    def __len__(self) -> int:
        return len(_CLASSES)


SYSTEMS = _Systems()


def schedulers() -> dict[str, type[System]]:
    return {name: system for system in SYSTEMS.values() for name in system.schedulers}
