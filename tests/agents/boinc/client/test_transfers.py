"""Whole runs in which tasks have files, against timelines worked out by hand."""

import math

import pytest
from grids import figures, hours_of, small_grid
from outside import data_file

import gridloom

pytestmark = pytest.mark.quick

H = 3600


def test_a_slow_link_delivers_files_in_turn():
    host = {"cores": 4, "bandwidth": "1Mbps", "availability": {"on": "8h", "off": "16h"}}
    project = {"task": "1h", "input": "100MB", "deadline": "7d"}
    assert figures(gridloom.run(small_grid({"p": project}, "2d", host, policy="rec")), "p")["units_done"] > 40


def test_results_wait_out_a_servers_outage_while_other_projects_go_on():
    projects = {"down": {"task": "1h", "deadline": "3d", "server": "own"}, "up": {"task": "1h", "deadline": "3d"}}
    scenario = small_grid(projects, "5d", policy="rec")
    scenario["hosts"]["own"] = {"availability": {"intervals": [[0, "30min"], ["2d", math.inf]]}}
    result = gridloom.run(scenario)
    done = [row["time_s"] for row in result.tables["boinc_units"] if row["project"] == "down"]
    assert done[:15] == [48 * H] * 15
    assert (figures(result, "down")["waste"], result.summary["boinc"]["idle_fraction"] < 0.01) == (0, True)
    assert result.summary["messages"] < 4000


def test_files_cross_the_links_and_a_download_longer_than_the_resend_period_is_sent_once():
    project = {"task": "1h", "batch": 1, "slack": 3, "input": "1800MB", "output": "360MB"}
    result = gridloom.run(small_grid({"p": project}, "3h", {"bandwidth": "1MBps"}))
    assert hours_of(result) == pytest.approx([0.5 + 1 + 0.1], abs=1e-6)
    assert result.summary["bytes"] == pytest.approx(2160e6, rel=1e-5)


def test_a_file_that_ends_just_as_its_repeat_sets_out_is_sent_once():
    project = {"task": "1h", "batch": 1, "input": "60MB"}
    result = gridloom.run(small_grid({"p": project}, "2h", {"bandwidth": "1MBps", "latency": "20ms"}))
    assert result.summary["bytes"] == pytest.approx(60e6, rel=1e-4)


def test_grid5000_is_kept_busy_with_files_crossing_its_links():
    scenario = small_grid({"p": {"task": "10h", "deadline": "2d", "input": "5MB", "output": "100kB"}}, "2h")
    scenario["network"] = {"file": data_file("simgrid/g5k.xml")}
    scenario["hosts"] = {"server": {"match": "griffon-1.nancy.grid5000.fr"}, "volunteers": {"match": "*"}}
    result = gridloom.run(scenario)
    # Each host needs 2.4 h of tasks at the start. Its first two files share the server's link of 125 MB/s.
    files = sum(min(2, math.ceil(2.4 * host["speed"] / 10e9)) for host in result.tables["hosts"])
    longest_idle = max(host["on_s"] - host["busy_core_s"] for host in result.tables["hosts"])
    assert result.summary["hosts"] == 1528
    assert longest_idle == pytest.approx(files * 5e6 / 125e6, rel=0.02)
