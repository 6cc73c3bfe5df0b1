"""Cells of the dissertation's experiment. benchmarks/published/raap.py runs every claim."""

from statistics import fmean

import pytest
from markets import column, thesis

import gridloom

ROUNDS = {(10, 10): 16, (50, 10): 45, (100, 10): 56, (150, 10): 71, (10, 50): 10, (50, 50): 46, (100, 50): 100}


@pytest.mark.parametrize("start", ["simultaneous", "sequential"])
@pytest.mark.parametrize(("tasks", "bid"), [*ROUNDS, (150, 50)])
def test_rounds_agree_with_a_model_that_has_ticks_and_no_messages(tasks, bid, start):
    app = gridloom.run(thesis(tasks, bid, start)).summary["raap"]["applications"]["app"]
    assert (app["placed"], app["tasks_settled"]) == (10, 10 * tasks)
    assert app["rounds_total"] == ROUNDS.get((tasks, bid), 109)


@pytest.mark.parametrize(("start", "placed"), [("sequential", 9), ("simultaneous", 10), ("random", 10)])
def test_with_fifty_rounds_only_the_first_poor_application_of_a_sequence_fails(start, placed):
    result = gridloom.run(thesis(100, 1, start, max_rounds=50))
    assert column(result, "raap_applications", "placed") == [placed == 10] + [True] * 9


@pytest.mark.parametrize(("bid", "low", "high"), [(50, 1.05, 1.35), (1, 0, 0.1)])
def test_load_prices_return_and_market_prices_remember_the_demand(bid, low, high):
    workers = gridloom.run(thesis(50, bid, "random")).tables["raap_workers"]
    assert all(row["load_price"] == row["initial_price"] for row in workers)
    assert low < fmean(row["market_price"] / row["initial_price"] for row in workers) < high
