"""Joining, takeovers, and groups that split or dissolve."""

import pytest
from markets import SEVEN_TASKS, column, events, market, run_seven_tasks, runs

import gridloom

pytestmark = pytest.mark.quick


def members(result):
    groups = {}
    for row in result.tables["raap_workers"]:
        groups.setdefault(row["group"], []).append(row["initial_price"])
    return groups


@pytest.mark.parametrize(
    ("join", "expected"), [("least_power", {0: [9, 2], 1: [3, 4, 5]}), ("round_robin", {0: [9, 4, 2], 1: [3, 5]})]
)
def test_the_joining_rules(join, expected):
    scenario = market({"tasks": 1, "bid": 9}, prices=[9, 3, 4, 5, 2], groups=2, group_min="off", join=join, task_time=1)
    assert members(gridloom.run(scenario)) == expected


def test_the_highest_priced_worker_takes_over_and_rebuilds_the_table_from_beats():
    result = run_seven_tasks({"crash": "workers-0", "at": 10})
    assert [row["value"] for row in events(result, "appointed")] == [0, 1]
    assert 2 * 8 <= result.summary["raap"]["takeover_mean_s"] <= 2 * 8 + 3
    assert (len(runs(result)), result.summary["raap"]["spent"]) == (7, 138)


def test_a_silent_successor_is_passed_over():
    result = run_seven_tasks({"crash": ["workers-0", "workers-1"], "at": 10})
    assert [row["value"] for row in events(result, "appointed")] == [0, 1, 2]
    assert result.summary["raap"]["takeovers"] == 1


def test_a_coordinator_that_restarts_at_once_starts_a_new_epoch():
    result = run_seven_tasks({"crash": "workers-0", "at": 10, "for": 0.5})
    assert [(row["value"], round(row["time_s"])) for row in events(result, "appointed")] == [(0, 0), (0, 11)]
    assert len(runs(result)) == 7


def test_a_coordinator_cut_off_from_the_gateway_stops_before_its_successor_starts():
    faults = [{"partition": ["workers-0", "workers-1"], "at": 10, "for": 60}]
    result = gridloom.run(market({"tasks": 1, "bid": 0.03}, faults=faults, prices=[30, 20, 29, 28], task_time=1))
    appointed_s = events(result, "appointed")[1]["time_s"]
    old = [row["time_s"] for row in result.tables["raap_attempts"] if row["agent"].endswith("workers-0")]
    assert 15 < max(old) < 10 + 7 < appointed_s
    assert result.summary["raap"]["finished"] == 1


def test_a_group_that_grows_splits_and_every_second_worker_moves_with_its_tasks():
    late = {"crash": "workers-4", "for": 10}
    result = run_seven_tasks(late, group_max=4, prices=[45, 24, 18, 12, 6])
    assert members(result) == {0: [45, 18, 6], 1: [24, 12]}
    assert [(row["group"], row["value"]) for row in events(result, "appointed")] == [(0, 0), (1, 1)]
    assert column(result, "raap_workers", "tasks_paid") == [0, 4, 3, 0, 0]


@pytest.mark.parametrize(("group_max", "expected"), [(4, {1: 4, 2: 3}), (3, {0: 1, 1: 3, 2: 3})])
def test_a_group_that_shrinks_dissolves_if_its_workers_fit_elsewhere(group_max, expected):
    faults = [{"crash": ["workers-3", "workers-6"], "at": 10}]
    result = gridloom.run(
        market(SEVEN_TASKS, 9, faults, prices=9, task_time=30, groups=3, group_min=2, group_max=group_max)
    )
    assert result.summary["raap"]["finished"] == 1
    sizes = {group: len(prices) for group, prices in members(result).items() if group is not None}
    assert sorted(sizes.values()) == sorted(expected.values())
    assert sizes.keys() == expected.keys()
