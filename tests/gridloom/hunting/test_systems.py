"""The hunts in the built-in systems find nothing, and do find a lost task. RAAP's tests have a double payment."""

import runpy
from types import SimpleNamespace

import pytest
from hunts import BENCHMARKS, first_failure

import gridloom
from gridloom.agents.discovery.serverless.client import Client
from gridloom.agents.grouping.server.task_table import TaskTable
from gridloom.coordinator.gateway.agent import Gateway


@pytest.mark.parametrize("system", ["discovery", "boinc-debt", "boinc-rec"])
def test_a_short_hunt_finds_nothing(system):
    assert first_failure(system, 10) is None


def only_the_first_mother(self, terms, incarnation, *rest, start=Gateway._start_mother):
    return None if incarnation else start(self, terms, incarnation, *rest)


def only_fresh_tasks(self, appointment, seen_serial, lent_since=TaskTable.lent_since):
    return tuple(lent for lent in lent_since(self, appointment, seen_serial) if lent.fresh)


@pytest.mark.parametrize(
    ("system", "owner", "name", "bug"),
    [
        ("discovery", Client, "_monitor_owner", Client._assign),
        ("grouping", TaskTable, "lent_since", only_fresh_tasks),
        ("raap", Gateway, "_start_mother", only_the_first_mother),
    ],
)
def test_without_its_recovery_a_system_loses_a_task(monkeypatch, system, owner, name, bug):
    monkeypatch.setattr(owner, name, bug)
    assert "tasks were lost" in first_failure(system, 200)


def test_boincs_checks_fail_on_a_lost_task_and_on_double_credit():
    changes = {"workload.scheduler": "boinc", "boinc.loss_rate": 0.5, "boinc.projects.workload.deadline": "1d"}
    with pytest.raises(gridloom.RunFailed, match="tasks were lost"):
        gridloom.run(BENCHMARKS / "hunts" / "workload.toml", set=changes, progress=False)
    tables = {"boinc_tasks": [{"task": 1, "unit": 0}], "boinc_results": [{"task": 1, "client": "a", "credit": 1}] * 2}
    with pytest.raises(AssertionError, match="paid twice"):
        runpy.run_path(str(BENCHMARKS / "hunts" / "checks.py"))["credit_is_granted_once"](
            SimpleNamespace(rows=tables.get)
        )
