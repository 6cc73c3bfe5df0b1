"""Where a mother task runs, and what it does about unplaced and lost tasks."""

import pytest
from markets import FIVE_PRICES, events, market, run_seven_tasks, runs

import gridloom

pytestmark = pytest.mark.quick


def test_the_mother_lives_on_the_least_loaded_highest_priced_affordable_worker():
    def mother(bid):
        return events(gridloom.run(market({"tasks": 1, "bid": bid, "task": "1s"}, prices=FIVE_PRICES)), "placed")[0][
            "agent"
        ]

    assert (mother(20), mother(1)) == ("raap:worker@workers-2", "raap:worker@workers-0")


@pytest.mark.parametrize(("on_partial", "settled", "dropped"), [("retry", 5, 0), ("keep", 2, 0), ("abort", 0, 2)])
def test_what_a_mother_does_with_a_partial_placement(on_partial, settled, dropped):
    scenario = market({"tasks": 5, "bid": 2}, 1, prices=2, task_time=10, max_rounds=2, on_partial=on_partial)
    result = gridloom.run(scenario)
    assert (result.summary["raap"]["tasks_settled"], len(runs(result, "dropped"))) == (settled, dropped)
    assert result.tables["raap_ledger"][-1]["amount"] == pytest.approx(1e6 * (10 - result.summary["raap"]["spent"]))


def test_a_dead_workers_tasks_get_a_new_generation_and_it_earns_nothing():
    result = run_seven_tasks({"crash": "workers-2", "at": 10})
    again = [row for row in runs(result) if row["generation"]]
    assert [row["slot"] for row in again] == [3, 4, 5]
    assert all(10 + 7 + 5 < row["time_s"] < 10 + 9 + 10 + 1 for row in again)
    assert result.tables["raap_workers"][2]["earned"] == 0
    assert result.summary["raap"]["duplicate_runs"] == 3 / 7


def test_a_dead_mother_is_replaced_and_asks_only_for_what_is_unsettled():
    applications = {"tasks": 7, "bid": 25, "task": ["1s"] * 6 + ["100s"]}
    result = gridloom.run(market(applications, prices=FIVE_PRICES, faults=[{"crash": "workers-1", "at": 15}]))
    (app,) = result.tables["raap_applications"]
    assert (app["state"], app["mothers"], app["runs"]) == ("finished", 2, 8)
    assert [row["slot"] for row in runs(result, "dropped")] == [6], "the second run is cancelled, and unpaid"
