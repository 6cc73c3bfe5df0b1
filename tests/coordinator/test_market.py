"""Whole runs without faults, against values worked out by hand."""

from collections import Counter
from pathlib import Path

import pytest
from markets import column, events, market, runs

import gridloom
from gridloom.coordinator import Allocator, Award

FIVE = [45, 24, 18, 12, 6]


def test_money_goes_into_escrow_to_the_workers_and_back():
    result = gridloom.run(market({"tasks": 7, "bid": 25, "task": "2s"}, prices=FIVE), encode=True)
    ledger = [(row["kind"], row["amount"] / 1e6) for row in result.tables["raap_ledger"]]
    assert (ledger[0], ledger[-1], len(ledger)) == (("escrow", 175), ("refund", 37), 9)
    assert column(result, "raap_workers", "earned") == [0, 72, 54, 12, 0]
    (app,) = result.tables["raap_applications"]
    assert (app["state"], app["rounds"], app["spent"], app["groups"], app["workers"]) == ("finished", 1, 138, 1, 3)
    assert app["completion_s"] == pytest.approx(3 * 2, abs=0.2)
    assert [(row["tasks"], row["load_price"]) for row in result.tables["raap_prices"]] == [
        *((0, 45), (3, 6), (3, 4.5), (1, 6), (0, 6))
    ]
    assert column(result, "raap_final_prices", "quiet") == [True] * 5
    raap, end_s = result.summary["raap"], result.summary["end_s"]
    assert end_s < 20
    assert raap["utilisation"] == pytest.approx(14 / (5 * app["completion_s"]), rel=0.01)
    assert (raap["duplicate_runs"], raap["buddy_fraction"], result.summary["warnings"]) == (0, 0, [])


@pytest.mark.parametrize("duration", ["1m", "1y"])
def test_fairness_is_jains_index_of_tasks_over_price(duration):
    raap = gridloom.run(market({"tasks": 7, "bid": 25}, prices=FIVE, task_time=20, duration=duration)).summary["raap"]
    loads = [3 / 24, 3 / 18, 1 / 12]
    assert raap["fairness"] == pytest.approx(sum(loads) ** 2 / (5 * sum(load**2 for load in loads)))


def test_the_mother_lives_on_the_idlest_dearest_worker_that_she_can_afford():
    def mother(bid):
        return events(gridloom.run(market({"tasks": 1, "bid": bid, "task": "1s"}, prices=FIVE)), "placed")[0]["agent"]

    assert (mother(20), mother(1)) == ("raap:worker@workers-2", "raap:worker@workers-0")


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


@pytest.mark.parametrize(("on_partial", "settled", "dropped"), [("retry", 5, 0), ("keep", 2, 0), ("abort", 0, 2)])
def test_what_a_mother_does_with_part_of_her_tasks(on_partial, settled, dropped):
    scenario = market({"tasks": 5, "bid": 2}, 1, prices=2, task_time=10, max_rounds=2, on_partial=on_partial)
    result = gridloom.run(scenario)
    assert (result.summary["raap"]["tasks_settled"], len(runs(result, "dropped"))) == (settled, dropped)
    assert result.tables["raap_ledger"][-1]["amount"] == pytest.approx(1e6 * (10 - result.summary["raap"]["spent"]))


def test_two_full_groups_that_ask_each_other_do_not_deadlock():
    scenario = market({"copies": 2, "tasks": 12, "bid": 3}, 2, prices=3, groups=2, group_min="off", task_time=5)
    assert gridloom.run(scenario).summary["raap"]["finished"] == 2


@pytest.mark.parametrize(("on_rejected", "state"), [("retry", "finished"), ("drop", "rejected_overloaded")])
def test_an_overloaded_grid_rejects_applications(on_rejected, state):
    applications = {"first": {"tasks": 2, "bid": 2}, "second": {"tasks": 1, "bid": 2, "at": 8}}
    result = gridloom.run(market(applications, 1, prices=2, task_time=10, on_rejected=on_rejected))
    second = result.tables["raap_applications"][1]
    assert second["state"] == state
    assert second["accepted_s"] is None or 15 < second["accepted_s"] < 18


def test_an_account_waits_for_its_refunds_and_is_then_out_of_funds():
    result = gridloom.run(market({"copies": 4, "tasks": 1, "bid": 10, "funds": 19}, 1, prices=4, task_time=3))
    assert Counter(column(result, "raap_applications", "state")) == {"finished": 3, "rejected_no_funds": 1}
    assert "funds did not cover" in result.summary["warnings"][0]


def test_rewards_come_from_the_treasury():
    applications = {"quick": {"tasks": 1, "bid": 9, "deadline": 20}, "late": {"tasks": 2, "bid": 9, "deadline": 5}}
    rewards = {"availability": 0.001, "task": 100, "on_time": 1000}
    result = gridloom.run(market(applications, 2, prices=8, task_time=70, rewards=rewards, duration=50))
    assert result.summary["raap"]["rewards"] == pytest.approx(2 * 0.001 * 50, abs=0.001)
    result = gridloom.run(market(applications, 2, prices=8, task_time=70, rewards=rewards))
    assert result.summary["raap"]["rewards"] == pytest.approx(300 + 2 * 0.001 * result.summary["end_s"], abs=0.001)
    result = gridloom.run(market(applications, 2, prices=8, task_time=10, rewards=rewards | {"availability": 0}))
    assert sum(column(result, "raap_workers", "rewards")) == 1300
    assert min(column(result, "raap_ledger", "payer_balance")) == -1300e6


def seconds_of_tasks(result):
    began = {(row["application"], row["slot"]): row["time_s"] for row in runs(result)}
    done = {(row["application"], row["slot"]): row["time_s"] for row in runs(result, "done")}
    return [done[task] - began[task] for task in sorted(began)]


def test_tasks_of_different_sizes_share_their_worker_equally():
    result = gridloom.run(
        market({"tasks": 3, "bid": 9, "task": ["2s", "6s", "8s"]}, 1, prices=9, host={"speed": "2Gf"})
    )
    assert seconds_of_tasks(result) == pytest.approx([3, 7, 8])


@pytest.mark.parametrize(("pricing", "seconds"), [({"prices": 4}, 3), ({"scores": [1, 2, 3, 50]}, 6)])
def test_speed_can_follow_the_price_or_the_processor_scores(pricing, seconds):
    result = gridloom.run(market({"tasks": 1, "bid": 60, "task": "12s"}, 1, speed="price", **pricing))
    assert seconds_of_tasks(result) == pytest.approx([seconds])


def test_files_cross_the_links_before_and_after_a_task():
    app = {"tasks": 1, "bid": 9, "task": "1s", "input": "5MB", "output": "3MB"}
    result = gridloom.run(market(app, 1, prices=4, host={"bandwidth": "1MBps"}))
    assert seconds_of_tasks(result) == pytest.approx([5 + 1 + 3 + 4 * 0.02], abs=0.01)
    assert 8e6 < result.summary["bytes"] < 8.1e6


class ByBid(Allocator):
    def choose(self, rows, demand):
        return [Award(rows[0], min(demand.tasks, self.params["most"]), demand.bid)]


def test_service_classes_share_the_processor_by_the_price_paid():
    applications = {name: {"tasks": 1, "bid": bid, "task": "7s"} for name, bid in (("a", 30), ("b", 10), ("c", 1))}
    allocator = {"class": ByBid, "params": {"most": 1}}
    result = gridloom.run(market(applications, 1, prices=9, allocator=allocator, qos={"thresholds": [20, 5]}))
    # 70 % ends a at 10 s. Then b does its last 5 s at two thirds, and c ends when all 21 s are done.
    assert seconds_of_tasks(result) == pytest.approx([10, 17.5, 21])


def test_a_task_whose_class_is_full_drops_to_the_next_and_then_is_refused():
    qos = {"thresholds": [20, 5], "limits": [1, 1, 0]}
    allocator = {"class": ByBid, "params": {"most": 3}}
    result = gridloom.run(market({"tasks": 3, "bid": 30, "task": "7s"}, 1, prices=9, allocator=allocator, qos=qos))
    assert seconds_of_tasks(result)[0] == pytest.approx(9)
    assert [(row["slot"], row["generation"]) for row in runs(result)] == [(0, 0), (1, 0), (2, 1)]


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
def test_a_users_allocator_is_held_to_the_rules(choose, complaint):
    wrong = type("Wrong", (Allocator,), {"choose": staticmethod(choose)})
    with pytest.raises(gridloom.RunFailed, match=rf"(?s)Wrong\.choose.*{complaint}"):
        gridloom.run(market({"tasks": 3, "bid": 5, "task": "1s"}, prices=2, allocator={"class": wrong}))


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


def test_prices_come_from_the_model_a_benchmark_or_a_groups_own_key():
    scenario = market({"tasks": 1, "bid": 9, "task": "1s"}, 1, host={"speed": "3Gf", "cores": 2})
    scenario["hosts"]["measured"] = {"speed": "3Gf", "latency": "30ms", "raap": {"prices": "benchmark"}}
    scenario["raap"]["workers"] = ["workers", "measured"]
    prices = column(gridloom.run(scenario), "raap_workers", "initial_price")
    assert prices == pytest.approx([(6**2 + 1) ** 0.5, (3**2 + (10 / 40) ** 2) ** 0.5])


def test_live_workers_price_the_real_machine_and_settle_every_task():
    host = {"speed": "1000Gf", "latency": 0}
    scenario = market({"tasks": 6, "bid": 500}, 4, host=host, prices="benchmark", task_time=3, beat=2)
    result = gridloom.run(scenario, live=True, nodes=2, speedup=10)
    assert result.summary["raap"]["tasks_settled"] == 6
    prices = column(result, "raap_workers", "initial_price")
    assert min(prices) > 0.1
    assert max(prices) < 500, "the model's speed would give 1000"


def test_a_buddy_with_a_long_queue_is_not_taken_for_a_silent_one():
    scenario = market(
        {"copies": 40, "tasks": 10, "bid": 10}, 48, profile="thesis", prices=FIVE, task_time=10.5, groups=4
    )
    raap = gridloom.run(scenario).summary["raap"]
    assert raap["buddy_fraction"] > 0
    assert (raap["finished"], raap["duplicate_runs"]) == (40, 0)


def test_a_huge_request_is_a_small_message():
    def sent(tasks):
        scenario = market({"tasks": tasks, "bid": 9}, 4, prices=2, groups=2, group_min="off", task_time=5, duration=60)
        return gridloom.run(scenario).summary["bytes"]

    assert sent(50_000) < 1.1 * sent(500)


def test_an_application_whose_time_the_clients_clock_has_passed_at_the_start_arrives_then():
    scenario = market({"tasks": 2, "bid": 10, "at": 0}, prices=10, task_time=10, faults=[{"skew": 30}])
    arrivals = [gridloom.run(scenario, seed=seed).tables["raap_applications"][0]["arrival_s"] for seed in range(1, 7)]
    assert (min(arrivals), 0 < max(arrivals) <= 30) == (0, True)  # Some clocks are ahead, and some behind.


def test_times_do_not_depend_on_the_clients_clock():
    scenario = market({"tasks": 2, "bid": 10, "at": 60}, prices=10, task_time=10, faults=[{"skew": 30}])
    raap = gridloom.run(scenario, seed=2).summary["raap"]
    assert (raap["placement_mean_s"], raap["completion_mean_s"]) == pytest.approx((0, 10), abs=0.2)


def test_an_application_that_comes_before_any_worker_is_not_dropped():
    scenario = market({"tasks": 2, "bid": 10, "at": 0}, task_time=1, on_rejected="drop")
    assert gridloom.run(scenario).summary["raap"]["finished"] == 1


@pytest.mark.parametrize(
    "away",
    [
        [{"pause": "workers-*", "for": 900}],
        [{"crash": "workers-*", "for": 500}, {"suspend": "workers-*", "at": 400, "for": 500}],
        [{"pause": "workers-*", "at": 1101}],
    ],
)
def test_utilisation_is_of_the_cores_on_offer_while_there_is_work(away):
    scenario = market({"tasks": 2, "bid": 1.5, "at": 1000}, 4, away, prices=1.5, task_time=100)
    assert gridloom.run(scenario).summary["raap"]["utilisation"] == pytest.approx(2 / 4, abs=0.01)
