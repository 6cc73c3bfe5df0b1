"""Whole runs with users' policies, measured platforms and measured hosts."""

import json

import pytest
from grids import small_grid, task_rows
from outside import data_file

import gridloom
from gridloom.agents.boinc import ClientPolicy, SendPolicy

pytestmark = pytest.mark.quick


class FastOnly(SendPolicy):
    def accepts(self, offer, run_s, deadline):
        return offer.speed >= self.params["speed"]


class OnlyProject(ClientPolicy):
    def fetch(self, now, askable):
        return super().fetch(now, [project for project in askable if project.name == self.params["name"]])


def test_policies_can_be_replaced_also_for_one_group():
    send = {"class": FastOnly, "params": {"speed": 2e9}}
    scenario = small_grid(
        {"p": {"task": "1h"}, "q": {"task": "1h", "send": send}}, "10h", clients=["volunteers", "fans"]
    )
    scenario["hosts"]["fans"] = {"speed": "2Gf", "boinc": {"policy": {"class": OnlyProject, "params": {"name": "q"}}}}
    result = gridloom.run(scenario, trace="fans-0")
    assert set(task_rows(result, "project", "client")) == {
        ("p", "boinc:client@volunteers-0"),
        ("q", "boinc:client@fans-0"),
    }
    lines = map(json.loads, (result.folder / "trace.jsonl").read_text().splitlines())
    assert {line["text"] for line in lines if line["event"] == "log"} == {"ask", "run", "finish"}


def test_measured_speeds_and_replayed_outages():
    volunteers = {
        "count": 1134,
        "speed": {"file": data_file("speeds/seti_speed_histogram.txt"), "unit": "Gf"},
        "availability": {"file": data_file("fta/reliablecloudsim_event_trace.tab"), "align": "each"},
    }
    result = gridloom.run(small_grid({"p": {"task": "72 Tflop", "deadline": "4d"}}, "3h", volunteers))
    hosts = result.tables["hosts"][1:]
    assert sum(host["speed"] for host in hosts) / 1134 == pytest.approx(5.92e9, rel=0.15)
    assert [host["on_s"] for host in hosts[:567]] == [host["on_s"] for host in hosts[567:]]
    assert sum(host["on_s"] == 0 for host in hosts) == 2 * 305


def test_the_calibrated_population_has_its_stated_capacity():
    scenario = small_grid({"p": {"task": "1y"}}, "20d", {"count": 1000, "population": "calibrated"}, slice="1y")
    result = gridloom.run(scenario)
    assert 0.60 <= result.summary["boinc"]["on_fraction"] <= 0.65
    assert 535 <= result.summary["boinc"]["capacity"] <= 595
    assert sum(row["on_s"] == 0 for row in result.tables["hosts"][801:]) == 200
