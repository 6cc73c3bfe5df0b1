"""A worker's price, how it runs tasks, and how it leaves and returns."""

import pytest
from markets import column, market, run_seven_tasks, runs

import gridloom
from gridloom.coordinator import Allocator, Award

pytestmark = pytest.mark.quick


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


def test_prices_come_from_the_model_a_benchmark_or_a_groups_own_key():
    scenario = market({"tasks": 1, "bid": 9, "task": "1s"}, 1, host={"speed": "3Gf", "cores": 2})
    scenario["hosts"]["measured"] = {"speed": "3Gf", "latency": "30ms", "raap": {"prices": "benchmark"}}
    scenario["raap"]["workers"] = ["workers", "measured"]
    prices = column(gridloom.run(scenario), "raap_workers", "initial_price")
    assert prices == pytest.approx([(3**2 + 1) ** 0.5, (3**2 + (10 / 40) ** 2) ** 0.5])


def test_live_workers_price_the_real_machine_and_settle_every_task():
    host = {"speed": "1000Gf", "latency": 0}
    scenario = market({"tasks": 6, "bid": 500}, 4, host=host, prices="benchmark", task_time=3, beat=2)
    result = gridloom.run(scenario, live=True, nodes=2, speedup=10)
    assert result.summary["raap"]["tasks_settled"] == 6
    prices = column(result, "raap_workers", "initial_price")
    assert min(prices) > 0.1
    assert max(prices) < 500, "the model's speed would give 1000"


def test_a_worker_wrongly_declared_dead_comes_back_with_its_tasks():
    result = run_seven_tasks({"partition": "workers-2", "at": 10, "for": 10})
    assert len(runs(result)) == 7
    assert result.tables["raap_workers"][2]["earned"] == 54


def test_a_suspended_worker_leaves_and_its_tasks_wait():
    result = run_seven_tasks({"suspend": "workers-3", "at": 11, "for": 3})
    assert sorted(round(row["time_s"]) for row in runs(result, "done")) == [45] * 6 + [48]
