"""Builds the systems of a scenario from their sections. A `[workload]` decides which scheduler runs it."""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast

from msgspec.structs import replace

from gridloom.agents.own.system import OwnAgents
from gridloom.model.errors import InputError, located
from gridloom.model.faults import ClockFault
from gridloom.model.memory import PLAIN_AGENT
from gridloom.model.settings import choice, fold
from gridloom.protocol.submission import Submission
from gridloom.protocol.system import System, SystemContext
from gridloom.scenario.host_errors import Section, error_rates, refuse_boinc_only, with_errors
from gridloom.scenario.memory import Load
from gridloom.scenario.systems import SYSTEMS, schedulers

if TYPE_CHECKING:
    from gridloom.agents.workload.system import SharedWorkload

WORKLOAD = "workload"

Sections = Mapping[str, Mapping[str, Any]]


def standing_alone(sections: Sections) -> list[str]:
    """The sections that run for their own sake. Beside a workload, a scheduler's that names no hosts does not."""
    if WORKLOAD not in sections:
        return list(sections)
    chosen = _scheduler(sections)
    return [
        name
        for name, table in sections.items()
        if SYSTEMS[name] is not chosen and (not SYSTEMS[name].schedulers or SYSTEMS[name].hosts_key in map(fold, table))
    ]


def with_true_server(fault: ClockFault, sections: Sections, groups: Mapping[str, Sequence[int]]) -> ClockFault:
    """Jobs arrive by their server's clock and are timed by the true one, so the two must be the same."""
    servers = {host for name in _names(_workload_key(sections, "server")) for host in groups.get(name, ())}
    offsets = {host: offset for host, offset in fault.offsets.items() if host not in servers}
    return ClockFault(offsets, fault.start_s, fault.end_s)


def build_systems(sections: Sections, context_of: Callable[[str], SystemContext]) -> list[System]:
    systems = {name: SYSTEMS[name](sections[name], context_of(name)) for name in standing_alone(sections)}
    if WORKLOAD in systems:
        submission = cast("SharedWorkload", systems[WORKLOAD]).submission
        scheduler = _build_scheduler(submission, sections, context_of, systems)
        systems[scheduler.section] = scheduler
    return [systems[name] for name in SYSTEMS if name in systems]


def _build_scheduler(
    submission: Submission, sections: Sections, context_of: Callable[[str], SystemContext], alone: Container[str]
) -> System:
    """The section of a resting scheduler is validated by building that scheduler too, and then dropping it."""
    with located(place="workload.scheduler"):
        chosen = schedulers()[choice(*schedulers())(submission.scheduler)]
    written = {name: Section(name, sections.get(name, {}), context_of(name).overrides) for name in SYSTEMS}
    own, context = written.pop(chosen.section), context_of(chosen.section)
    for key in own.table:
        if fold(key) == chosen.hosts_key:
            remedy = "Remove the key, so that every scheduler gets the same hosts."
            raise InputError("workload.workers decides this", remedy, place=f"{chosen.section}.{key}")
    resting = [other for name, other in written.items() if name not in alone and (other.table or other.overrides)]
    for other in resting:
        system = SYSTEMS[other.name]
        as_if_chosen = replace(submission, scheduler=system.schedulers[0])
        system(other.table, replace(context_of(other.name), submission=as_if_chosen, warn=lambda text: None))
        if other.name == "boinc":
            refuse_boinc_only(other, submission.scheduler)
    submission = replace(
        submission, error_rates=error_rates([own, *resting], context, context.hosts_of(submission.workers))
    )
    own = with_errors(own, resting)
    return chosen(own.table, replace(context, overrides=own.overrides, submission=submission))


def loads(sections: Sections, systems: Sequence[System] = ()) -> list[Load]:
    """What runs on which groups, from the sections as they are written. A system that is built knows more closely."""
    built = {system.section: system for system in systems}
    found: list[Load] = []
    for name in standing_alone(sections):
        system, table = SYSTEMS[name], sections[name]
        if system is OwnAgents:
            found += [(f"{name}.{own}", _names(_written(table[own], "on")), PLAIN_AGENT) for own in table]
        elif name != WORKLOAD:
            found.append((name, _names(_written(table, system.hosts_key)), built.get(name, system).footprint))
        elif chosen := _scheduler(sections):
            found.append((name, _names(_written(table, "workers")), built.get(chosen.section, chosen).footprint))
    return found


def _scheduler(sections: Sections) -> type[System] | None:
    return schedulers().get(fold(str(_workload_key(sections, "scheduler"))))


def _workload_key(sections: Sections, key: str) -> Any:
    return _written(sections.get(WORKLOAD), key)


def _written(table: object, key: str) -> Any:
    """The value before its table has been checked."""
    items = table.items() if isinstance(table, Mapping) else ()
    return next((value for name, value in items if fold(str(name)) == key), None)


def _names(value: object) -> list[str]:
    return [name for name in (value if isinstance(value, list) else [value]) if isinstance(name, str)]
