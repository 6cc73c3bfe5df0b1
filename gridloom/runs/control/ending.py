"""`stop` as a change to the scenario: a shorter duration, with the defaults of the old one written out."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from gridloom.coordinator.allocation.prices import MICRO
from gridloom.coordinator.setup import GATEWAY
from gridloom.model.errors import InputError
from gridloom.scenario.build import Scenario, rebuilt
from gridloom.scenario.document import open_document
from gridloom.scenario.sections import raw_value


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


def _raap_funds(scenario: Scenario) -> Mapping[str, int]:
    """By default an account has enough for the applications that arrive within the run."""
    gateways = (placed for placed in scenario.plan.placements if placed.name == GATEWAY)
    return next((placed.params[0]["setup"].funds for placed in gateways), {})


def _with_keys(scenario: Scenario, section: str, keys: Mapping[str, Any]) -> Scenario:
    table = {section: raw_value(scenario.document.table, section) or {}}
    changes = [(f"{section}.{key}", value) for key, value in keys.items()]
    return rebuilt(scenario, open_document(table, changes).table)
