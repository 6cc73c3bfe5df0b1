"""`stop` as a change to the scenario: a shorter duration, with the defaults of the old one written out."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from gridloom.coordinator.allocation.prices import MICRO
from gridloom.coordinator.setup import GATEWAY, Setup
from gridloom.model.errors import InputError
from gridloom.runs.control.edits import same_params
from gridloom.scenario.build import Scenario, rebuilt
from gridloom.scenario.document import open_document
from gridloom.scenario.sections import raw_value

GROUPING = "grouping"
"""Its hosts declare the means of their availability traces, up to the duration."""


def ended(scenario: Scenario, at_s: float) -> Scenario:
    """Raises `InputError` if the scenario cannot be so short."""
    new = rebuilt(scenario, {"duration": at_s, "sample": scenario.plan.sample_s})
    for old, observer in zip(scenario.plan.observers, new.plan.observers, strict=False):
        if observer.period_s != old.period_s:
            with suppress(InputError):  # It has no such key if its samples are only for charts.
                new = _with_keys(new, old.system, {"sample": old.period_s})
    before, after = _raap_funds(scenario), _raap_funds(new)
    funds = {f'applications."{name}".funds': own / MICRO for name, own in before.items() if own != after[name]}
    return _with_keys(new, "raap", funds) if funds else new


def replay_doubts(old: Scenario, new: Scenario) -> Iterator[str]:
    """Why a run of the shorter scenario may not go as the stopped one did."""
    before, after = _raap_setup(old), _raap_setup(new)
    if before and after and len(after.applications) < len(before.applications):
        yield "it has no later applications, so RAAP finishes early if all those so far were done"
    own = {system.section for system in new.own_systems}
    for placed, shorter in zip(old.plan.placements, new.plan.placements, strict=False):
        if placed.system in own | {GROUPING} and not same_params(
            placed, shorter, () if placed.system in own else ["setup"]
        ):
            yield f"[{placed.system}] may give its agents other params for the shorter duration"


def _raap_setup(scenario: Scenario) -> Setup | None:
    return next((placed.params[0]["setup"] for placed in scenario.plan.placements if placed.name == GATEWAY), None)


def _raap_funds(scenario: Scenario) -> Mapping[str, int]:
    """By default an account has enough for the applications that arrive within the run."""
    return setup.funds if (setup := _raap_setup(scenario)) else {}


def _with_keys(scenario: Scenario, section: str, keys: Mapping[str, Any]) -> Scenario:
    table = {section: raw_value(scenario.document.table, section) or {}}
    changes = [(f"{section}.{key}", value) for key, value in keys.items()]
    return rebuilt(scenario, open_document(table, changes).table)
