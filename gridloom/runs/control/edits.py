"""Each action as a change to the scenario. Each gives the same run up to `at_s`, or raises `InputError`."""

from __future__ import annotations

import itertools
import json
import math
from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import tomli_w

from gridloom.agents.workload.system import SharedWorkload
from gridloom.model.errors import InputError, located, suggest
from gridloom.model.faults import HOST_VERBS, Occurrence
from gridloom.model.hosts.host import matching
from gridloom.model.settings import fold, keys_of
from gridloom.model.units import format_time, parse_time
from gridloom.protocol.plan import Placement
from gridloom.protocol.scheduling.ready_queue import SchedulerAgent
from gridloom.protocol.sections import value_of
from gridloom.protocol.submission import ScenarioWorkload
from gridloom.scenario.build import Scenario, rebuilt, with_faults
from gridloom.scenario.changes import is_file_key
from gridloom.scenario.document import plain_copy
from gridloom.scenario.faults import fixed_table
from gridloom.scenario.hosts.keys import GroupSettings
from gridloom.scenario.sections import raw_value
from gridloom.scenario.systems import WORKLOAD

_BUILT_ANEW = ("workload", "error_rates")
"""A scheduler's `params` that say the same of the hosts that were there, but do not compare equal."""
_ARRIVAL_LAG_S = 1e-6
"""Timers that tie fire in the order in which they were set, which differs in a replay. Jobs avoid round times."""
_SPARE_HOSTS = (
    'Give the scenario spare hosts with a fault like pause = "spare-*", and bring them in with heal. '
    "See docs/control.md."
)


def with_fault(scenario: Scenario, at_s: float, table: Mapping[str, Any]) -> Scenario:
    table = _with_default(_checked(scenario, table), "at", at_s)
    if "when" in map(fold, table):
        raise InputError("a fault with when cannot run live", "Give it a time.", place="when")
    reader = scenario.faults.scratch_copy()
    occurrences = reader.read(table)
    _refuse_the_past(reader.last_start_s, at_s)
    if not occurrences or reader.last_start_s >= scenario.plan.horizon_s:
        raise InputError("the run ends before the fault begins", "Give an earlier time.", place="at")
    return with_faults(scenario, [*_faults(scenario), table])


def healed(scenario: Scenario, at_s: float, globs: Sequence[str]) -> tuple[Scenario, list[str]]:
    """Ends the faults that have begun, and their repeats; with globs, only on those hosts. Also returns their texts."""
    everyone = range(len(scenario.plan.hosts))
    chosen = set(matching(scenario.plan.hosts, globs) or everyone)
    tables, texts = _faults(scenario), []
    for k, occurrences in begun_faults(scenario, at_s).items():
        hit = {host for own in occurrences for host in (everyone if own.hosts is None else own.hosts)}
        if hit.isdisjoint(chosen):
            continue
        texts.append(as_words(tables[k]))
        if spared := frozenset(hit - chosen):
            first = occurrences[0]
            if first.rule.verb not in HOST_VERBS or len(occurrences) > 1 or first.start_s >= at_s:
                problem = f"the fault {texts[-1]} also acts on {scenario.plan.hosts[min(spared)].name}"
                raise InputError(problem, "It can only end as a whole: name all its hosts, or none.")
            tables.append(fixed_table(Occurrence(first.rule, spared, first.start_s, first.length_s)))
        tables[k] = _without(tables[k], {"until"}) | {"until": at_s}
    return (with_faults(scenario, tables) if texts else scenario), texts


def begun_faults(scenario: Scenario, now_s: float) -> dict[int, list[Occurrence]]:
    """By the place of its table, what is left of each fault that has begun before that time, and is not over."""
    by_table = defaultdict(list)
    for occurrence in scenario.plan.occurrences:
        by_table[id(occurrence.rule.table)].append(occurrence)
    listed = ((k, by_table[id(table)]) for k, table in enumerate(_faults(scenario)))
    left = {k: [one for one in own if one.end_s > now_s] for k, own in listed if own and own[0].start_s < now_s}
    return {k: own for k, own in left.items() if own}


def with_hosts(
    scenario: Scenario, at_s: float, count: int, like: str | None, name: str | None, table: Mapping[str, Any]
) -> tuple[Scenario, str, str]:
    """Adds a group that joins then, with the keys of the group `like`. Also returns its name and its `adds_to`."""
    groups, sizes = dict(raw_value(scenario.document.table, "hosts")), scenario.plan.groups
    like = like or max(groups, key=lambda group: len(sizes[group]))
    if like not in groups:
        raise InputError(f"there is no host group '{like}'", suggest(like, groups), place="--to")
    if raw_value(groups[like], "match") is not None:
        raise InputError("a SimGrid platform has all the hosts of its run", _SPARE_HOSTS)
    name = _new_name(name, "added", groups)
    adds_to = raw_value(groups[like], "adds_to") or like
    fixed = {"adds_to": adds_to, "count": count, "joins": at_s}
    for key in filter(lambda key: fold(key) in fixed, table):
        raise InputError("add-hosts sets this key itself", "Leave it out.", place=key)
    inherited = keys_of(GroupSettings).keys() - {*fixed, "leaves", *map(fold, table)}
    keys = {key: value for key, value in groups[like].items() if fold(key) in inherited}
    groups[name] = fixed | keys | _checked(scenario, table)
    return _rebuilt(scenario, hosts=groups), name, adds_to


def check_growth(old: Scenario, new: Scenario, finished: Container[str]) -> None:
    """Refuses added hosts that would run nothing, or with which the run so far would have gone otherwise."""
    before, after = old.plan.placements, new.plan.placements
    kept = [placed.name for placed in before] == [placed.name for placed in after] and all(
        list(placed.hosts) == list(larger.hosts[: len(placed.hosts)])
        and all(host >= len(old.plan.hosts) for host in larger.hosts[len(placed.hosts) :])
        for placed, larger in zip(before, after, strict=True)
    )
    if not kept:
        raise InputError("with more hosts in this group, agents would have been placed elsewhere", _SPARE_HOSTS)
    grown = {small.system for small, large in zip(before, after, strict=True) if len(large.hosts) > len(small.hosts)}
    if not grown:
        raise InputError("no agent would run on the new hosts", "Name the group of the workers.", place="--to")
    for section in filter(finished.__contains__, sorted(grown)):
        raise InputError(f"[{section}] has finished")
    checked = grown - {system.section for system in new.systems if system.accepts_hosts}
    for placed, larger in zip(before, after, strict=True):
        if placed.system in checked and not same_params(placed, larger):
            raise InputError(f"[{placed.system}] is set up for the hosts that it starts with", _SPARE_HOSTS)
    was, now = _workload(old), _workload(new)
    if was is not None and now is not None and was.may_need_memory and was.worker_memories != now.worker_memories:
        sizes = ", ".join(f"{size:.0f}B" for size in was.worker_memories[:5] if size < math.inf)
        remedy = f"Give one that a worker has: {sizes}." if sizes else "Leave it out, as the workers do."
        raise InputError("the scheduler is set up for the sizes of memory that it started with", remedy, place="memory")


def with_jobs(
    scenario: Scenario, at_s: float, name: str | None, table: Mapping[str, Any], finished: Container[str]
) -> tuple[Scenario, str]:
    """Adds a `[workload.later.NAME]`. Also returns the name."""
    if (was := _workload(scenario)) is None:
        raise InputError("this run takes no further jobs", "Only a scenario with a [workload] does.")
    if any(own.section in finished for own in scenario.systems if own.schedulers):
        raise InputError("the scheduler has finished", "To have it wait for jobs, start with --set workload.open=true.")
    if not any(issubclass(placed.agent, SchedulerAgent) for placed in scenario.plan.placements):
        raise InputError("the scheduler takes no further jobs", "It needs a ready queue. See docs/systems.md.")
    section = raw_value(scenario.document.table, WORKLOAD)
    later = dict(raw_value(section, "later") or {})
    name = _new_name(name, "submitted", later)
    later[name] = _with_default(_checked(scenario, table), "at", round(at_s + _ARRIVAL_LAG_S, 9))
    new = _rebuilt(scenario, workload=_without(section, {"later"}) | {"later": later})
    _refuse_the_past(value_of("", later[name], "at", parse_time, at_s), at_s)
    now = _workload(new)
    if now is None or (was.is_plain, was.may_need_memory) != (now.is_plain, now.may_need_memory):
        needs = "dependencies, threads or memory" if was.is_plain else "memory"
        remedy = "Start the run with --set workload.open=true."
        raise InputError(f"the scheduler was not set up for further jobs with {needs}", remedy)
    return new, name


def as_words(table: Mapping[str, Any]) -> str:
    """A table as it is given on the command line."""
    texts = {key: value if isinstance(value, str) else json.dumps(value, default=str) for key, value in table.items()}
    return " ".join(f"{key}={text}" for key, text in texts.items())


def _rebuilt(scenario: Scenario, **keys: Any) -> Scenario:
    try:
        return rebuilt(scenario, keys, checks_memory=True)
    except InputError as error:
        raise InputError(error.problem, error.remedy, place=error.place) from None


def _workload(scenario: Scenario) -> ScenarioWorkload | None:
    return next((own.submission.workload for own in scenario.systems if isinstance(own, SharedWorkload)), None)


def _faults(scenario: Scenario) -> list[Any]:
    return list(raw_value(scenario.document.table, "faults") or ())


def _checked(scenario: Scenario, table: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of a caller's table. The nodes and the run folder have only the files that the run started with."""
    copy: dict[str, Any] = plain_copy({key: value for key, value in table.items() if value is not None}, "")
    try:
        tomli_w.dumps(copy)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"it cannot be written in a scenario ({error})", "Give numbers, texts, lists and tables."
        ) from None
    for key, value in _items(copy):
        with located(place=key):
            if is_file_key(fold(key)) and not (isinstance(value, str) and value in scenario.inputs.named):
                remedy = "Name it as the scenario does, or give the values themselves."
                raise InputError("a run that has started can use only the files of its scenario", remedy)
    return copy


def _items(value: object) -> Iterator[tuple[str, object]]:
    pairs = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in pairs:
        yield str(key), item
        yield from _items(item)


def _with_default(table: dict[str, Any], key: str, value: object) -> dict[str, Any]:
    return table if key in map(fold, table) else table | {key: value}


def _without(table: Mapping[str, Any], keys: Container[str]) -> dict[str, Any]:
    return {key: value for key, value in table.items() if fold(key) not in keys}


def _new_name(given: str | None, stem: str, taken: Container[str]) -> str:
    if given is not None and given in taken:
        raise InputError(f"the scenario already has '{given}'", "Give another name.", place="--name")
    return given or next(f"{stem}{k}" for k in itertools.count(1) if f"{stem}{k}" not in taken)


def _refuse_the_past(start_s: float, at_s: float) -> None:
    if start_s < at_s:
        problem = f"{format_time(start_s)} is in the past: the run is at {format_time(at_s)}"
        raise InputError(problem, "Give a later time, or leave it out.", place="at")


def same_params(placed: Placement, larger: Placement, ignored: Sequence[str] = ()) -> bool:
    keys = (*_BUILT_ANEW, *ignored)
    with suppress(ValueError):  # NumPy's arrays have no truth value.
        pairs = zip(placed.params, larger.params, strict=False)
        return all(_without(old, keys) == _without(new, keys) for old, new in pairs)
    return False
