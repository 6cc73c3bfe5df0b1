"""Finds the mistakes that show once a scenario's systems are built: names that clash, and parts that are unused."""

from __future__ import annotations

import re
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import Any

from gridloom.deploy.metrics import runtime
from gridloom.model.errors import InputError, suggest
from gridloom.model.settings import fold
from gridloom.protocol.figures.prometheus import MODEL_TIME, PREFIX, Metrics
from gridloom.protocol.plan import Plan
from gridloom.protocol.system import System
from gridloom.scenario.changes import is_file_key
from gridloom.scenario.inputs import Inputs


def check_names(systems: Sequence[System]) -> None:
    """No two placements may share a name, and no two Prometheus series."""
    names = [(f"the series {name}", "gridloom") for name in (MODEL_TIME, *_series(runtime.SECTION, runtime.METRICS))]
    for system in systems:
        names += [(f"the agents' name '{placed.name}'", f"[{system.section}]") for placed in system.placements()]
        names += [(f"the series {name}", f"[{system.section}]") for name in _series(system.section, system.metrics)]
    owners: dict[str, str] = {}
    for name, owner in names:
        if name in owners:
            raise InputError(f"{name} is already used by {owners[name]}", "Rename one.", place=owner.strip("[]"))
        owners[name] = owner


def unknown_series(systems: Sequence[System], own_sections: Container[str]) -> Iterator[str]:
    """Warns of a chart or an alert that would stay empty."""
    metrics = {runtime.SECTION: runtime.METRICS} | {system.section: system.metrics for system in systems}
    names = [MODEL_TIME, *(name for section, own in metrics.items() for name in _series(section, own))]
    for system in filter(lambda system: system.section in own_sections, systems):
        queries = " ".join(own.query for part in (system.metrics.charts, system.metrics.alerts) for own in part)
        for name in sorted(set(re.findall(rf"\b{PREFIX}(\w+)", queries)).difference(names)):
            yield f"[{system.section}] queries the series {name}, which this run does not have. {suggest(name, names)}"


def unread_files(tables: Mapping[str, Mapping[str, Any]], own: Container[str], inputs: Inputs) -> Iterator[str]:
    """Warns of a file that a user's system opens by itself. A study would reuse its runs after the file has changed."""
    for section in filter(own.__contains__, tables):
        for key, value in tables[section].items():
            if is_file_key(fold(key)) and value and isinstance(value, str) and value not in inputs.named:
                yield f"run folders, fleets and studies lack {section}.{key}. Use context.read_file in setup()."


def _series(section: str, metrics: Metrics) -> list[str]:
    return [f"{section}_{series.name}" for series in metrics.series]


def unused_groups(plan: Plan) -> list[str]:
    """A misspelt name in `--set` makes a new group, and would otherwise change nothing silently."""
    used = bytearray(len(plan.hosts))
    for placement in plan.placements:
        for host in placement.hosts:
            used[host] = True
    unused = (name for name, hosts in plan.groups.items() if not any(used[host] for host in hosts))
    return [f"no agent runs on hosts.{name}." for name in unused]
