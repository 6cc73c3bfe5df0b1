"""When applications arrive."""

from pathlib import Path

import pytest
from markets import market

import gridloom

pytestmark = pytest.mark.quick


def test_applications_come_every_so_often_or_from_a_file():
    Path("AppToAllocate.dat").write_text("# tasks bid\n4 12\n\n2 3.5 economy\n")
    applications = {
        "beat": {"tasks": 1, "bid": 9, "at": 10, "every": 15, "until": 41},
        "read": {"file": "AppToAllocate.dat"},
    }
    result = gridloom.run(market(applications, prices=3, task_time=1))
    rows = [
        (r["name"], r["arrival_s"], r["tasks"], r["bid"], r["priority"]) for r in result.tables["raap_applications"]
    ]
    assert rows == [
        ("read", 5, 4, 12, "time"),
        ("read", 5, 2, 3.5, "economy"),
        *(("beat", t, 1, 9, "time") for t in (10, 25, 40)),
    ]
    Path("AppToAllocate.dat").unlink()
    assert gridloom.run(result.folder / "scenario.toml").summary["digest"] == result.summary["digest"]


def test_an_application_whose_time_the_clients_clock_has_passed_at_the_start_arrives_then():
    scenario = market({"tasks": 2, "bid": 10, "at": 0}, prices=10, task_time=10, faults=[{"skew": 30}])
    arrivals = [gridloom.run(scenario, seed=seed).tables["raap_applications"][0]["arrival_s"] for seed in range(1, 7)]
    assert (min(arrivals), 0 < max(arrivals) <= 30) == (0, True)  # Some clocks are ahead, and some behind.


def test_times_do_not_depend_on_the_clients_clock():
    scenario = market({"tasks": 2, "bid": 10, "at": 60}, prices=10, task_time=10, faults=[{"skew": 30}])
    raap = gridloom.run(scenario, seed=2).summary["raap"]
    assert (raap["placement_mean_s"], raap["completion_mean_s"]) == pytest.approx((0, 10), abs=0.2)
