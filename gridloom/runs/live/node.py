"""The program that a node runs. It builds the plan from the scenario's text, which `deploy` cannot do."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gridloom.deploy.node.process import Plans, serve
from gridloom.model.settings import fold
from gridloom.protocol.plan import Plan
from gridloom.readers.toml import parse_toml
from gridloom.scenario.build import Scenario, built, rebuilt, with_faults
from gridloom.scenario.document import Document, open_document


class Revisions:
    """Builds the scenario again as `gridloom ctl` changes it, and tells the systems whose agents are running."""

    def __init__(self, scenario: Scenario) -> None:
        self._latest = scenario
        self._running = [scenario]
        """The agents of added hosts have the `params` of the scenario that added them."""

    def plan_of(self, text: str) -> Plan:
        old, table = self._latest, {fold(key): value for key, value in _document(text).table.items()}
        built_from = {fold(key): value for key, value in old.document.table.items()}
        changed = {key: value for key, value in table.items() if value != built_from.get(key)}
        if changed.keys() <= {"faults"}:
            return with_faults(old, table.get("faults", ())).plan
        new = self._latest = rebuilt(old, changed)
        for running in self._running if changed.keys() & {"hosts", "workload"} else ():
            for system, newer in zip(running.systems, new.systems, strict=True):
                system.on_revised(newer)
        self._running += [new] * ("hosts" in changed)
        return new.plan


def _document(text: str) -> Document:
    return open_document(parse_toml(text, "scenario"))


@contextmanager
def _plans(text: str) -> Iterator[Plans]:
    with built(_document(text), whole_run=False) as scenario:
        yield scenario.plan, Revisions(scenario).plan_of


if __name__ == "__main__":
    serve(_plans, stores=Path(sys.argv[1]))
