"""Whole runs with hosts that err, cheat or collude, against rates worked out by hand."""

import random
from collections import defaultdict

import pytest
from grids import figures, small_grid

import gridloom

H = 3600


def grid(project, duration, honest, bad=0, errors=None, **boinc):
    """Hosts that hold one task at a time, and are out of step with one another."""
    speed = {"uniform": ["0.9Gf", "1.1Gf"]}
    scenario = small_grid({"p": {"task": "1h", **project}}, duration, {"count": honest, "speed": speed}, **boinc)
    scenario["boinc"] |= {"buffer": 0, "slice": "1d"}
    if bad:
        scenario["hosts"]["bad"] = {"count": bad, "speed": speed, "boinc": errors}
        scenario["boinc"]["clients"] = ["volunteers", "bad"]
    return scenario


def test_quorum_two_accepts_no_independent_wrong_answer():
    alone, paired = (gridloom.run(grid({"quorum": q}, "100h", 90, 10, {"error_rate": 1})) for q in (1, 2))
    assert figures(alone, "p")["wrong_fraction"] == pytest.approx(0.1, abs=0.005)
    own = figures(paired, "p")
    assert (own["wrong_accepted"], own["units_done"] > 4000) == (0, True)
    # Tasks go out until two are right, and nine in ten are.
    assert own["tasks_per_unit"] == pytest.approx(2 / 0.9, rel=0.01)
    groups = paired.summary["boinc"]["groups"]
    assert (groups["volunteers"]["results_invalid"], groups["bad"]["credit"]) == (0, 0)
    assert groups["bad"]["results_invalid"] == own["results_invalid"] > 900


def test_colluding_hosts_get_the_rate_worked_out_by_hand():
    # A unit ends wrong if two of its first three hosts collude: 3 p^2 (1 - p) + p^3, or 0.104 for p = 0.2.
    scenario = grid({"quorum": 2, "task": {"uniform": ["30min", "90min"]}}, "100h", 160, 40, {"error_rate": 1})
    scenario["hosts"]["bad"]["boinc"]["collude"] = True
    own = figures(gridloom.run(scenario), "p")
    assert own["wrong_fraction"] == pytest.approx(0.104, abs=3 * (0.104 * 0.896 / own["units_done"]) ** 0.5)


def test_a_host_errs_at_its_rate():
    own = figures(gridloom.run(grid({}, "200h", 20, error_rate="5%")), "p")
    assert own["wrong_fraction"] == pytest.approx(0.05, abs=0.01)


def test_a_cheat_earns_ten_times_the_credit_unless_it_is_checked():
    scenarios = (grid({"quorum": quorum}, "50h", 20, 1, {"cheat_rate": 1}) for quorum in (1, 2))
    unchecked, checked = (gridloom.run(scenario).summary["boinc"] for scenario in scenarios)
    cheat, honest = unchecked["groups"]["bad"], unchecked["groups"]["volunteers"]
    assert cheat["credit"] / cheat["capacity"] == pytest.approx(10 * honest["credit"] / honest["capacity"], rel=0.02)
    assert (checked["groups"]["bad"]["credit"], checked["projects"]["p"]["wrong_accepted"]) == (0, 0)


def test_adaptive_replication_saves_tasks_once_trust_is_built():
    plain, adaptive = (
        figures(gridloom.run(grid({"quorum": 2, "adaptive_replication": on}, "200h", 30, warmup="50h")), "p")
        for on in (False, True)
    )
    assert plain["tasks_sent"] / plain["units_done"] == pytest.approx(2, rel=0.01)
    # With 10 or more valid results in a row, at most one first task in 10 is checked.
    assert 1.02 < adaptive["tasks_sent"] / adaptive["units_done"] < 1.1
    assert adaptive["units_trusted"] / adaptive["units_done"] == pytest.approx(2 - adaptive["tasks_per_unit"], rel=1e-3)


def test_trust_takes_ten_confirmed_results_and_lets_wrong_answers_through():
    result = gridloom.run(grid({"quorum": 2, "adaptive_replication": True}, "150h", 20, error_rate=0.03))
    own, units = figures(result, "p"), result.tables["boinc_units"]
    assert all(row["trusted"] for row in units if row["answer"] != "right")
    assert own["wrong_accepted"] == pytest.approx(0.03 * own["units_trusted"], rel=0.35)
    trusted = {(row["unit"], row["client"]): row["first_sent_s"] for row in units if row["trusted"]}
    unit_of = {row["task"]: row["unit"] for row in result.tables["boinc_tasks"]}
    verdicts = defaultdict(list)
    for row in result.tables["boinc_results"]:
        if (unit_of[row["task"]], row["client"]) not in trusted:
            verdicts[row["client"]].append(row)
    for (_, client), sent_s in trusted.items():
        assert [row["valid"] for row in verdicts[client] if row["time_s"] <= sent_s][-10:] == [True] * 10


def test_a_trusted_task_that_times_out_gives_back_the_quorum_and_the_trust():
    scenario = grid({"quorum": 2, "adaptive_replication": True, "deadline": "3h"}, "60h", 4)
    result = gridloom.run(scenario | {"faults": [{"pause": "volunteers-0", "at": "40h", "for": "5h"}]})
    (missed,) = (row for row in result.tables["boinc_tasks"] if row["outcome"] == "timed_out")
    (unit,) = (row for row in result.tables["boinc_units"] if row["unit"] == missed["unit"])
    assert (unit["tasks"], unit["trusted"], unit["first_sent_s"]) == (3, False, missed["sent_s"])
    own = [
        row["time_s"] for row in result.tables["boinc_units"] if row["trusted"] and row["client"] == missed["client"]
    ]
    assert min(own) < 40 * H
    assert not [time for time in own if 40 * H < time < 54 * H]


def test_an_extra_replica_of_a_trusted_unit_does_not_finish_it_alone():
    project = {"quorum": 2, "adaptive_replication": True, "extra_replicas": 1}
    own = figures(gridloom.run(grid(project, "100h", 10, 3, {"error_rate": 1})), "p")
    assert (own["wrong_accepted"], own["units_trusted"] > 100) == (0, True)


def test_credit_is_granted_when_the_unit_is_done_or_later_but_not_for_a_late_result():
    project = {"task": "6h", "batch": 1, "quorum": 2, "extra_replicas": 2, "deadline": "5h", "send": "fixed"}
    hosts = {"count": 4, "speed": ["6Gf", "3Gf", "2Gf", "1Gf"]}
    result = gridloom.run(small_grid({"p": project}, "9h", hosts, drop="never"))
    rows = [(row["time_s"] / H, row["credit"]) for row in result.tables["boinc_results"]]
    assert rows == [(2, 50), (2, 50), (3, 50)]
    assert (figures(result, "p")["credit"], figures(result, "p")["unit_turnaround_p50_s"]) == (150, 2 * H)


def test_a_late_answer_counts_towards_the_quorum_and_earns_nothing():
    project = {"task": "6h", "batch": 1, "quorum": 2, "deadline": "5h", "send": "fixed"}
    result = gridloom.run(small_grid({"p": project}, "9h", {"count": 2, "speed": ["6Gf", "1Gf"]}, drop="never"))
    rows = [(row["time_s"] / H, row["valid"], row["credit"]) for row in result.tables["boinc_results"]]
    assert rows == [(6, True, 50), (6, True, 0)]


def test_homogeneous_redundancy_keeps_a_unit_on_one_platform():
    def platforms(on):
        project = {"quorum": 2, "homogeneous_redundancy": on}
        result = gridloom.run(grid(project, "50h", 12, platform=["linux", "windows", "mac"]))
        seen = defaultdict(set)
        for row in result.tables["boinc_tasks"]:
            seen[row["unit"]].add(int(row["client"].rpartition("-")[2]) % 3)
        return max(map(len, seen.values())), figures(result, "p")["units_done"]

    assert platforms(True) == (1, pytest.approx(295, rel=0.05))
    assert platforms(False) == (2, pytest.approx(295, rel=0.05))


@pytest.mark.parametrize(("faults", "done", "stranded"), [([], 0, 1), ([{"pause": "volunteers-0", "at": 9}], 1, 0)])
def test_a_unit_is_tied_to_a_platform_only_by_a_live_task_or_an_answer(faults, done, stranded):
    project = {"task": "1h", "batch": 1, "quorum": 2, "deadline": "3h", "homogeneous_redundancy": True}
    scenario = small_grid({"p": project}, "9h", {"count": 3}, platform=["rare", "usual", "usual"])
    own = figures(gridloom.run(scenario | {"faults": faults}), "p")
    assert (own["units_done"], own["units_stranded"]) == (done, stranded)


def test_an_overloaded_project_finishes_its_old_batches_before_it_starts_new_ones():
    project = {"batch": 100, "every": "10h", "quorum": 2, "deadline": "5h"}
    own = figures(gridloom.run(grid(project, "110h", 4)), "p")
    assert own["batches"] - own["batches_unfinished"] == 2


@pytest.mark.parametrize("seed", range(12))
def test_no_answer_counts_twice_whatever_the_faults(seed):
    draw = random.Random(seed)
    faults = [{"loss": 0.3}, {"duplicate": 0.3}, {"delay": {"exponential": "3min"}}]
    for _ in range(16):
        victim = draw.choice(["server-0", "server-0", "volunteers-[0-3]", "bad-*"])
        verb = draw.choice(["crash", "crash", "pause", "suspend", "partition"])
        faults.append({verb: victim, "at": draw.uniform(0, 20 * H), "for": draw.uniform(1, H)})
    project = {"batch": 60, "every": "9d", "deadline": "4h", "quorum": 2, "extra_replicas": seed % 2}
    project |= {"checkpoint": "25min", "threads": 1 + seed % 3}
    scenario = grid(project, "4d", 10, 3, {"error_rate": 1}, policy=("rec", "debt")[seed % 2], warmup="7h")
    scenario["hosts"]["volunteers"]["cores"] = [1, 3]
    result = gridloom.run(scenario | {"faults": faults}, seed=seed, encode=True)
    units = result.tables["boinc_units"]
    assert sorted((row["unit"], row["answer"]) for row in units) == [(unit, "right") for unit in range(60)]
    judged = [row["task"] for row in result.tables["boinc_results"]]
    assert len(set(judged)) == len(judged) >= 120
