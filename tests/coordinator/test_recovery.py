"""One failure at a time, and then all of them at random."""

import runpy
from collections import Counter
from pathlib import Path

import pytest
from markets import column, events, market, runs

import gridloom
from gridloom.coordinator.gateway import ledger
from gridloom.coordinator.group import price_table
from gridloom.coordinator.worker import executor

CAMPAIGN = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "campaign.py"))
FIVE = [45, 24, 18, 12, 6]
SEVEN = {"tasks": 7, "bid": 25}


def seven(*faults, **raap):
    """Worker 0 coordinates and is too dear. Worker 1 hosts the mother. Workers 1, 2 and 3 get 3, 3 and 1 tasks."""
    result = gridloom.run(market(SEVEN, faults=faults, **({"prices": FIVE, "task_time": 40} | raap)))
    assert result.summary["raap"]["tasks_settled"] == 7
    assert result.summary["end_s"] < 300
    return result


def test_lost_and_repeated_messages_move_no_price_and_run_nothing_twice():
    result = seven({"loss": 0.2, "at": 4}, {"duplicate": 0.5})
    assert result.summary["messages_lost"] > 50
    assert (len(result.tables["raap_attempts"]), len(runs(result)), result.summary["raap"]["spent"]) == (1, 7, 138)


def test_a_dead_workers_tasks_get_a_new_generation_and_it_earns_nothing():
    result = seven({"crash": "workers-2", "at": 10})
    again = [row for row in runs(result) if row["generation"]]
    assert [row["slot"] for row in again] == [3, 4, 5]
    assert all(10 + 7 + 5 < row["time_s"] < 10 + 9 + 10 + 1 for row in again)
    assert result.tables["raap_workers"][2]["earned"] == 0
    assert result.summary["raap"]["duplicate_runs"] == 3 / 7


def test_a_worker_wrongly_declared_dead_comes_back_with_its_tasks():
    result = seven({"partition": "workers-2", "at": 10, "for": 10})
    assert len(runs(result)) == 7
    assert result.tables["raap_workers"][2]["earned"] == 54


def test_the_dearest_worker_takes_over_and_rebuilds_the_table_from_beats():
    result = seven({"crash": "workers-0", "at": 10})
    assert [row["value"] for row in events(result, "appointed")] == [0, 1]
    assert 2 * 8 <= result.summary["raap"]["takeover_mean_s"] <= 2 * 8 + 3
    assert (len(runs(result)), result.summary["raap"]["spent"]) == (7, 138)


def test_a_silent_successor_is_passed_over():
    result = seven({"crash": ["workers-0", "workers-1"], "at": 10})
    assert [row["value"] for row in events(result, "appointed")] == [0, 1, 2]
    assert result.summary["raap"]["takeovers"] == 1


def test_a_coordinator_that_restarts_at_once_starts_a_new_epoch():
    result = seven({"crash": "workers-0", "at": 10, "for": 0.5})
    assert [(row["value"], round(row["time_s"])) for row in events(result, "appointed")] == [(0, 0), (0, 11)]
    assert len(runs(result)) == 7


def test_a_coordinator_cut_off_from_the_gateway_stops_before_its_successor_starts():
    faults = [{"partition": ["workers-0", "workers-1"], "at": 10, "for": 60}]
    result = gridloom.run(market({"tasks": 1, "bid": 0.03}, faults=faults, prices=[30, 20, 29, 28], task_time=1))
    appointed_s = events(result, "appointed")[1]["time_s"]
    old = [row["time_s"] for row in result.tables["raap_attempts"] if row["agent"].endswith("workers-0")]
    assert 15 < max(old) < 10 + 7 < appointed_s
    assert result.summary["raap"]["finished"] == 1


def test_a_dead_mother_is_replaced_and_asks_only_for_what_is_unsettled():
    applications = {"tasks": 7, "bid": 25, "task": ["1s"] * 6 + ["100s"]}
    result = gridloom.run(market(applications, prices=FIVE, faults=[{"crash": "workers-1", "at": 15}]))
    (app,) = result.tables["raap_applications"]
    assert (app["state"], app["mothers"], app["runs"]) == ("finished", 2, 8)
    assert [row["slot"] for row in runs(result, "dropped")] == [6], "the second run is cancelled, and unpaid"


@pytest.mark.parametrize("verb", ["crash", "pause"])
def test_results_wait_for_the_gateway_and_nobody_is_blamed_for_its_absence(verb):
    result = seven({verb: "gateway-0", "at": 20, "for": 60})
    assert {round(row["time_s"]) for row in runs(result, "done")} == {45}
    assert min(row["time_s"] for row in result.tables["raap_ledger"] if row["kind"] == "payment") > 80
    assert (len(events(result, "appointed")), len(runs(result)), result.summary["raap"]["mothers_replaced"]) == (
        1,
        7,
        0,
    )


def test_a_request_that_the_mother_has_given_up_places_no_more():
    faults = [{"crash": "gateway-0", "at": 6, "for": 16}]
    result = gridloom.run(market({"tasks": 200, "bid": 10}, faults=faults, prices=4, task_time=10))
    assert 200 <= len(runs(result)) <= 200 + 2 * 20


def test_a_suspended_worker_leaves_and_its_tasks_wait():
    result = seven({"suspend": "workers-3", "at": 11, "for": 3})
    assert sorted(round(row["time_s"]) for row in runs(result, "done")) == [45] * 6 + [48]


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


def test_a_group_that_grows_splits_and_every_second_worker_moves_with_its_tasks():
    late = {"crash": "workers-4", "for": 10}
    result = seven(late, group_max=4, prices=[45, 24, 18, 12, 6])
    assert members(result) == {0: [45, 18, 6], 1: [24, 12]}
    assert [(row["group"], row["value"]) for row in events(result, "appointed")] == [(0, 0), (1, 1)]
    assert column(result, "raap_workers", "tasks_paid") == [0, 4, 3, 0, 0]


@pytest.mark.parametrize(("group_max", "expected"), [(4, {1: 4, 2: 3}), (3, {0: 1, 1: 3, 2: 3})])
def test_a_group_that_shrinks_dissolves_if_its_workers_fit_elsewhere(group_max, expected):
    faults = [{"crash": ["workers-3", "workers-6"], "at": 10}]
    result = gridloom.run(market(SEVEN, 9, faults, prices=9, task_time=30, groups=3, group_min=2, group_max=group_max))
    assert result.summary["raap"]["finished"] == 1
    sizes = {group: len(prices) for group, prices in members(result).items() if group is not None}
    assert sorted(sizes.values()) == sorted(expected.values())
    assert sizes.keys() == expected.keys()


@pytest.mark.parametrize("seed", range(1, 37))
def test_the_fault_campaign(seed, tmp_path):
    problem = CAMPAIGN["try_seed"]("raap", seed, tmp_path, Counter())
    assert not problem, problem


def test_without_the_ledgers_check_of_each_slot_the_campaign_fails(monkeypatch, tmp_path):
    monkeypatch.setattr(ledger.Ledger, "is_paid", lambda self, grant: False)
    problems = (CAMPAIGN["try_seed"]("raap", seed, tmp_path / str(seed), Counter()) for seed in range(1, 37))
    problem = next(filter(None, problems))
    assert "was paid twice" in problem
    assert "To repeat it: python benchmarks/campaign.py raap " in problem


@pytest.mark.parametrize(
    ("owner", "name", "fault", "breach"),
    [
        (ledger.Ledger, "can_afford", lambda *_: True, "client:app is negative"),
        (ledger.Ledger, "reward", lambda self, *_: self._store.update({"balance/x": 5}), "changed by 5 micro-credits"),
        (
            price_table.PriceTable,
            "free",
            lambda *_: None,
            "booked after it was settled.*after every application has ended",
        ),
        (executor, "task_cap", lambda price: 99, "tasks at once, above its price"),
    ],
)
def test_each_broken_invariant_fails_the_run(monkeypatch, owner, name, fault, breach):
    monkeypatch.setattr(owner, name, fault)
    monkeypatch.setattr("gridloom.coordinator.allocation.allocator.task_cap", lambda price: 99)
    app = {"tasks": 3 if name == "task_cap" else 2, "bid": 2} | ({"funds": 1} if name == "can_afford" else {})
    with pytest.raises(gridloom.RunFailed, match=f"an invariant is broken.*{breach}"):
        gridloom.run(market(app, 1, prices=2, task_time=1))
