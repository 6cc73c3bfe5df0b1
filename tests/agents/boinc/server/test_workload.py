"""BOINC as the scheduler of a `[workload]`: each task's own needs, and units that every host has had."""

from collections import Counter
from pathlib import Path

import pytest

import gridloom


def run(host, boinc=None, faults=(), **workload):
    hosts = {"server": {"latency": "1ms"}, "workers": {"latency": "1ms"} | host}
    workload = {"scheduler": "boinc", "server": "server", "workers": "workers"} | workload
    return gridloom.run(
        {"duration": "3d", "hosts": hosts, "workload": workload, "boinc": boinc or {}, "faults": list(faults)}
    )


def starts(result):
    return {row["task"]: row["time_s"] for row in result.tables["workload_runs"] if row["event"] == "start"}


@pytest.mark.parametrize(
    ("needs", "waves", "wave_s"),
    [
        ({}, 1, 3600),
        ({"threads": 4}, 4, 900),
        ({"threads": 3}, 8 // 2, 1200),  # Two cores of eight stay idle, since none is overcommitted.
        ({"threads": 64}, 8, 450),
        ({"memory": "4GB"}, 4, 3600),
    ],
)
def test_a_host_runs_as_many_tasks_as_its_cores_and_memory_hold(needs, waves, wave_s):
    result = run({"count": 2, "cores": 8, "memory": "8GB"}, tasks=16, task="1h", **needs)
    found = result.summary["workload"]
    assert waves * wave_s <= found["makespan_s"] <= waves * (wave_s + 2 * found["beat_s"]) + 1
    assert (found["waste"], result.summary["warnings"]) == (0, [])


def test_narrow_tasks_do_not_starve_a_wide_one():
    Path("jobs.csv").write_text("arrival,tasks,work,threads\n0,1,10m,1\n0,3,25m,1\n1m,1,40m,4\n2m,40,10m,1\n")
    began = starts(run({"cores": 4}, file="jobs.csv"))
    assert began[4] == pytest.approx(1500, abs=40)
    assert min(began[task] for task in range(5, 45)) > 1500 + 600


def test_a_crashed_client_moves_its_input_once():
    faults = [{"crash": "workers-0", "at": "10m", "for": "1m"}]
    result = run({}, faults=faults, task="1h", input="1MB", output="2kB")
    assert result.summary["workload"]["bytes_moved"] == 1_002_000


@pytest.mark.parametrize("rules", ["thesis", "boinc"])
def test_a_unit_that_every_host_has_lost_is_sent_again(rules):
    result = run({"count": 2}, {"loss_rate": 0.6, "rules": rules}, tasks=6, task="1m")
    assert result.summary["workload"]["tasks_done"] == 6
    assert max(row["tasks"] for row in result.tables["boinc_units"]) > 2


@pytest.mark.parametrize("crash", [[], [{"crash": "server-0", "at": "11h", "for": "1m"}]])
def test_a_host_with_two_tasks_of_a_unit_makes_no_quorum_alone(crash):
    """Its first task is late, so it gets a second. The other host comes only after both have been answered."""
    faults = [{"pause": "workers-1", "at": 0, "for": "20h"}, {"pause": "workers-0", "at": "1m", "for": "2h"}, *crash]
    project = {"quorum": 2, "deadline": "130m"}
    result = run({"count": 2, "cores": 2}, {"projects": {"workload": project}}, faults, task="2h", at=0)
    assert result.summary["workload"]["makespan_s"] > 22 * 3600
    assert set(Counter(row["client"] for row in result.tables["boinc_results"]).values()) == {1}


def test_a_quorum_that_too_few_hosts_have_the_memory_for_is_refused():
    host, boinc = {"count": 2, "memory": ["1GB", "4GB"]}, {"projects": {"workload": {"quorum": 2}}}
    with pytest.raises(gridloom.InputError, match=r"workload\.quorum: a task needs 3 GB, and fits only 1 worker"):
        run(host, boinc, task="1m", memory="3GB")
