"""How a coordinator serves requests: at home, at its buddies, and over a lossy network."""

import pytest
from markets import FIVE_PRICES, events, market, run_seven_tasks, runs

import gridloom
from gridloom.coordinator import Allocator, Award

pytestmark = pytest.mark.quick


def test_what_home_cannot_hold_goes_to_its_buddies_in_order_and_no_further():
    scenario = market({"tasks": 16, "bid": 2}, 8, prices=2, groups=8, group_min="off", task_time=30, max_rounds=3)
    scenario["raap"] |= {"performance_factor": 0.01, "on_partial": "keep"}
    result = gridloom.run(scenario)
    first, *later = [(row["group"], row["round"], row["placed"]) for row in result.tables["raap_attempts"]]
    assert [first, *later[:3]] == [(0, 1, 2), (1, None, 2), (2, None, 2), (4, None, 2)]
    assert later[3:] == [(0, 2, 0), (0, 3, 0)], "the buddies have said that they are overloaded"
    (app,) = result.tables["raap_applications"]
    assert (app["state"], app["placed"], app["tasks_settled"], app["tasks_abandoned"]) == ("abandoned", False, 8, 8)
    assert result.summary["raap"]["buddy_fraction"] == 0.75
    assert [len(events(result, name)) for name in ("overloaded", "relieved")] == [4, 4]


def test_two_full_groups_that_ask_each_other_do_not_deadlock():
    scenario = market({"copies": 2, "tasks": 12, "bid": 3}, 2, prices=3, groups=2, group_min="off", task_time=5)
    assert gridloom.run(scenario).summary["raap"]["finished"] == 2


def test_a_buddy_with_a_long_queue_is_not_taken_for_a_silent_one():
    scenario = market(
        {"copies": 40, "tasks": 10, "bid": 10}, 48, profile="thesis", prices=FIVE_PRICES, task_time=10.5, groups=4
    )
    raap = gridloom.run(scenario).summary["raap"]
    assert raap["buddy_fraction"] > 0
    assert (raap["finished"], raap["duplicate_runs"]) == (40, 0)


def test_a_huge_request_is_a_small_message():
    def sent(tasks):
        scenario = market({"tasks": tasks, "bid": 9}, 4, prices=2, groups=2, group_min="off", task_time=5, duration=60)
        return gridloom.run(scenario).summary["bytes"]

    assert sent(50_000) < 1.1 * sent(500)


def test_lost_and_repeated_messages_move_no_price_and_run_nothing_twice():
    result = run_seven_tasks({"loss": 0.2, "at": 4}, {"duplicate": 0.5})
    assert result.summary["messages_lost"] > 50
    assert (len(result.tables["raap_attempts"]), len(runs(result)), result.summary["raap"]["spent"]) == (1, 7, 138)


def test_a_request_that_the_mother_has_given_up_places_no_more():
    faults = [{"crash": "gateway-0", "at": 6, "for": 16}]
    result = gridloom.run(market({"tasks": 200, "bid": 10}, faults=faults, prices=4, task_time=10))
    assert 200 <= len(runs(result)) <= 200 + 2 * 20


@pytest.mark.parametrize(
    ("choose", "complaint"),
    [
        (lambda rows, demand: [Award(rows[0], 1, demand.bid * 2)], "set a price of 10, where the bid is 5"),
        (lambda rows, demand: [Award(rows[0], 2, 1), Award(rows[0], 1, 1)], "more tasks than room"),
        (lambda rows, demand: [Award(row, 2, 1) for row in rows], "placed 10 tasks, where 3"),
        (lambda rows, demand: [Award(rows[0], 0.5, 1)], "a whole number"),
        (lambda rows, demand: None, "must return a list of Award"),
    ],
)
def test_a_users_allocator_that_breaks_a_rule_fails_the_run(choose, complaint):
    wrong = type("Wrong", (Allocator,), {"choose": staticmethod(choose)})
    with pytest.raises(gridloom.RunFailed, match=rf"(?s)Wrong\.choose.*{complaint}"):
        gridloom.run(market({"tasks": 3, "bid": 5, "task": "1s"}, prices=2, allocator={"class": wrong}))
