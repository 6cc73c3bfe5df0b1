"""Work that is unfinished when a run ends biases no figure: each has the long run's value, or is null with a reason."""

import math

import pytest
from grids import figures, small_grid
from hypothesis import given
from hypothesis import strategies as st

import gridloom
from gridloom.agents.boinc.figures.totals.percentiles import bin_of, percentiles, product_limit

H = 3600
TEN = {"count": 10}
DAILY = {"task": "1h", "batch": 100, "deadline": "1d"}


def run(project, duration, hosts=TEN, faults=(), **boinc):
    return gridloom.run(small_grid({"p": project}, duration, hosts, **{"buffer": 0} | boinc) | {"faults": list(faults)})


def reason(result, key):
    assert figures(result, "p")[key] is None
    return result.summary["null_reasons"][f"boinc.projects.p.{key}"]


@pytest.mark.parametrize("duration", ["11h", "25h", "241h", "249.5h"])
def test_a_batch_that_arrives_just_before_the_end_changes_nothing(duration):
    result = run(DAILY, duration)
    own = figures(result, "p")
    assert (own["cluster_equivalence"], own["batch_response_mean_s"]) == pytest.approx((10, 10 * H))
    assert own["cluster_equivalence_at_most"] == own["cluster_equivalence"]
    assert own["batch_response_mean_at_least_s"] == own["batch_response_mean_s"]
    assert (own["units_per_day"], result.summary["null_reasons"]) == (pytest.approx(100), {})


@pytest.mark.parametrize(("deadline", "hours"), [("1d", 1), ("30m", 6)])
def test_with_no_batch_done_there_are_only_bounds(deadline, hours):
    result = run(DAILY | {"deadline": deadline}, f"{hours}h")
    for key in ("cluster_equivalence", "batch_response_mean_s", "units_per_day"):
        assert "has 1 unfinished batch of 1." in reason(result, key)
    own = figures(result, "p")
    assert (own["batch_response_mean_at_least_s"], own["cluster_equivalence_at_most"]) == (hours * H, 10)


@pytest.mark.parametrize("batch", [26, 30, 60])
def test_batches_that_pile_up_have_no_response_time(batch):
    assert "pile up" in reason(run(DAILY | {"batch": batch}, "20d", {}), "batch_response_mean_s")


def test_batches_that_overlap_without_piling_up_have_one():
    own = figures(run({"task": "50h", "batch": 1, "deadline": "9d"}, "20d", {"count": 4}), "p")
    assert (own["batches_unfinished"], own["batch_response_mean_s"]) == (2, pytest.approx(50 * H))


def test_a_batch_that_is_stuck_is_not_left_out():
    # The one host misses the deadline of the ninth batch, whose unit no other can take.
    pause = {"pause": "volunteers-0", "at": "192.5h", "for": "5h"}
    result = run({"task": "1h", "batch": 1, "deadline": "2h", "reconnect": "1h"}, "11d", {}, [pause])
    assert "1 unfinished batch of 11" in reason(result, "cluster_equivalence")
    assert "p has 1 stranded unit:" in result.summary["warnings"][0]


@pytest.mark.parametrize("warmup", [0, "29h"])
@pytest.mark.parametrize("quorum", [1, 2])
@pytest.mark.parametrize("duration", ["151h", "179h"])
def test_tasks_in_progress_count_for_a_continuous_project(duration, quorum, warmup):
    own = figures(run({"task": "30h", "deadline": "31h", "quorum": quorum}, duration, warmup=warmup), "p")
    assert (own["cluster_equivalence"], own["units_per_day"]) == pytest.approx((10 / quorum, 8 / quorum))
    assert own["reports_per_second"] == pytest.approx(10 / (30 * H))


def test_a_slow_hosts_needless_replicas_count_for_nothing():
    # Each unit goes to both hosts if it can. The slow one's answers always come after the quick one's.
    project = {"task": "1h", "deadline": "12h", "extra_replicas": 1}
    own = figures(run(project, "99.5h", {"count": 2, "speed": ["1Gf", "0.1Gf"]}), "p")
    assert own["cluster_equivalence"] == pytest.approx(1, rel=0.02)


def test_late_answers_that_finish_their_units_count():
    own = figures(run({"task": "2h", "deadline": "1h", "send": "fixed"}, "41h", {}, drop="never"), "p")
    assert (own["waste"], own["cluster_equivalence"]) == (1, pytest.approx(1, rel=0.05))


def test_answers_that_can_never_reach_their_quorum_count_for_nothing():
    assert figures(run({"task": "1h", "quorum": 2}, "30.5h", {}), "p")["cluster_equivalence"] == 0


def test_made_up_answers_count_for_nothing():
    # Half of the tasks take 1 h and are right, and half take 6 min.
    steady = figures(run({"task": "1h"}, "100h", cheat_rate=0.5), "p")
    assert steady["cluster_equivalence"] == pytest.approx(10 / 1.1, rel=0.02)
    assert 7 < figures(run(DAILY, "241h", cheat_rate=0.5), "p")["cluster_equivalence"] < 10 / 1.1


def test_a_run_that_ends_before_its_slow_tasks_has_no_turnaround_and_no_waste():
    hosts = {"count": 2, "speed": ["1Gf", "0.01Gf"]}
    result = run({"task": "1h", "deadline": "14d"}, "2d", hosts)
    for key in ("waste", "open_waste", "miss_rate", "turnaround_p50_s", "turnaround_p99_s", "cluster_equivalence"):
        assert reason(result, key).endswith("Run for two deadlines, 28 d.")
    assert figures(result, "p")["cluster_equivalence_at_most"] == pytest.approx(1.01)
    assert "units" in reason(result, "unit_turnaround_p99_s") == reason(result, "tasks_per_unit")
    assert reason(result, "unit_turnaround_p90_s") == reason(result, "tasks_per_unit")  # Too few units for that.
    assert (figures(result, "p")["unit_turnaround_p50_s"], figures(result, "p")["wrong_fraction"]) == (H, 0)
    for key in ("waste", "turnaround_mean_s", "wasted_fraction"):
        assert result.summary["boinc"][key] is result.summary["boinc"]["groups"]["volunteers"][key] is None
        assert {f"boinc.{key}", f"boinc.groups.volunteers.{key}"} <= result.summary["null_reasons"].keys()
    assert [row["turnaround_mean_s"] for row in result.tables["boinc_hosts"]] == [None, None]


def test_a_run_that_is_shorter_than_the_deadline_has_figures_if_it_has_seen_its_slowest_tasks_end():
    # In the long run, a task in 11 takes 10 h. Of those that end within 39.5 h, it is only 3 in 42.
    result = run({"task": "1h", "deadline": "14d"}, "39.5h", {"count": 2, "speed": ["1Gf", "0.1Gf"]})
    own = figures(result, "p")
    assert (own["waste"], own["cluster_equivalence"], own["turnaround_p99_s"]) == pytest.approx((0, 1.1, 10 * H))
    assert result.summary["boinc"]["turnaround_mean_s"] == pytest.approx(20 / 11 * H, rel=0.02)
    assert result.summary["null_reasons"] == {}


def test_a_server_that_is_in_a_crash_at_the_end_loses_no_task():
    # Each host reports 10 tasks, and cannot report the one that it was sent at 10 h.
    faults = [{"crash": "server-0", "at": "10.5h"}]
    for duration, timed_out in (("11.5h", 0), ("30h", 2)):
        result = run({"task": "1h", "deadline": "2h"}, duration, {"count": 2}, faults)
        grid, own = result.summary["boinc"], figures(result, "p")
        assert (own["tasks_sent"], own["tasks_timed_out"], own["tasks_live"]) == (22, timed_out, 2 - timed_out)
        assert (grid["tasks_sent"], grid["tasks_timed_out"], grid["waste"]) == (22, timed_out, own["waste"])
    assert (own["waste"], own["cluster_equivalence"]) == pytest.approx((1 / 11, 20 / 30))


def test_the_saved_progress_of_a_client_that_is_in_a_crash_at_the_end_is_not_wasted():
    project = {"task": "30h", "deadline": "40h", "checkpoint": "1h"}
    result = run(project, "100h", {}, [{"crash": "volunteers-0", "at": "85.5h"}])
    assert result.summary["boinc"]["wasted_fraction"] == pytest.approx(0.5 / 85.5)
    assert figures(result, "p")["cluster_equivalence"] == pytest.approx(0.85)
    assert "in a crash" in result.summary["null_reasons"]["boinc.monotony"]


def test_what_each_crash_undoes_counts_on_its_own_side_of_the_warm_up():
    faults = [{"crash": "volunteers-0", "at": at, "for": "1h"} for at in ("9h", "21h")]
    # The first crash undoes 9 h. The task is done at 20 h, and the second undoes 1 h of the next.
    grid = run({"task": "10h", "deadline": "30h"}, "92h", {}, faults, warmup="11h").summary["boinc"]
    assert (grid["wasted_fraction"], grid["idle_fraction"]) == (pytest.approx(1 / 80), 0)


def test_capacity_and_time_on_leave_out_the_warm_up():
    result = run({"task": "1h"}, "40h", {"count": 2, "joins": [0, "10h"]}, warmup="20h")
    grid = result.summary["boinc"]
    assert (grid["capacity"], grid["on_fraction"]) == pytest.approx((2, 1))
    assert figures(result, "p")["cluster_equivalence"] == pytest.approx(2)


def test_the_product_limit_hands_the_weight_of_what_still_runs_to_what_lasted_longer():
    assert product_limit({1: 2.0, 3: 1.0, 5: 1.0}, {2: 1}) == ({1: 1, 3: 1.5, 5: 1.5}, 0)
    assert product_limit({1: 2.0, 3: 1.0}, {2: 1, 4: 1}) == ({1: 1, 3: 1.5}, 1.5)


def test_the_product_limit_lets_no_one_item_stand_for_many():
    assert product_limit({1: 2.0, 3: 1.0}, {2: 7}) == ({1: 1}, 8)


@given(st.lists(st.floats(0, 1e9), min_size=1, max_size=200), st.sampled_from([50, 90, 99]))
def test_a_percentile_is_within_half_a_percent_of_the_exact_one(times, percent):
    steps = {}
    for time in sorted(times):
        steps[bin_of(time)] = time, steps.get(bin_of(time), (0, 0.0))[1] + 1
    exact = sorted(times)[math.ceil(len(times) * percent / 100) - 1]
    assert exact <= percentiles("t", list(steps.values()))[f"t_p{percent}_s"] <= exact * 1.004 + 2e-9


def test_a_percentile_that_the_finished_units_reach_only_by_chance_is_not_given():
    """Of 100 units, a median's rank has a standard error of 5, so 65 must be done."""
    done = [(float(k), 1.0) for k in range(1, 66)]
    assert percentiles("t", done, 35) == {"t_p50_s": 50, "t_p90_s": None, "t_p99_s": None}
    assert percentiles("t", done[:64], 36)["t_p50_s"] is None
