"""Figures of runs that stop early, lose applications or lose hosts, against values worked out by hand."""

import pytest
from markets import FIVE_PRICES, events, market

import gridloom
from gridloom.coordinator import Allocator
from gridloom.coordinator.figures.takeovers import Takeovers

NEED_EVERY_END = ("rounds_total", "rounds_min", "rounds_max", "rounds_mean", "rounds_std", "completion_mean_s")
OF_THE_GRID = ("makespan_s", "utilisation", "fairness", "buddy_fraction", "duplicate_runs")
SHORT_AND_LONG = {"short": {"tasks": 1, "bid": 9, "task": "10s"}, "long": {"tasks": 1, "bid": 9, "task": "200s"}}


def figures(*arguments, **keys):
    summary = gridloom.run(market(*arguments, **keys)).summary
    return summary["raap"], summary["null_reasons"]


def test_an_unfinished_application_leaves_lower_bounds_and_no_means():
    raap, reasons = figures(SHORT_AND_LONG, 2, prices=1.5, duration=65)
    null = [*NEED_EVERY_END, *OF_THE_GRID]
    assert [raap[key] for key in null] == [None] * len(null)
    assert set(reasons) == {f"raap.{key}" for key in null} | {f"raap.applications.long.{key}" for key in NEED_EVERY_END}
    assert set(reasons.values()) == {"1 of 2 RAAP applications had not ended when the run did. Raise duration."}
    assert (raap["finished"], raap["unfinished"], raap["makespan_at_least_s"]) == (1, 1, 60)
    assert raap["completion_mean_at_least_s"] == pytest.approx((10 + 60) / 2, abs=0.2)
    assert raap["applications"]["short"]["completion_mean_s"] == pytest.approx(10, abs=0.2)


def test_once_all_have_finished_each_lower_bound_is_its_figure():
    raap, reasons = figures(SHORT_AND_LONG, 2, prices=1.5)
    assert (raap["completion_mean_s"], raap["makespan_s"]) == pytest.approx((105, 200), abs=0.2)
    assert {key: raap[key.replace("_at_least", "")] for key in raap if "_at_least" in key}.items() <= raap.items()
    assert reasons == {}


def test_an_application_that_cannot_be_placed_is_not_left_out_of_the_mean_time_to_placement():
    applications = {"first": {"tasks": 1, "bid": 9}, "second": {"tasks": 2, "bid": 9, "at": 20}}
    raap, reasons = figures(applications, 1, prices=1, task_time=100, duration=60)
    assert (raap["placement_mean_s"], "raap.placement_mean_s" in reasons) == (None, True)
    assert raap["placement_mean_at_least_s"] == pytest.approx((0 + 40) / 2, abs=0.2)


@pytest.mark.parametrize(
    ("second", "keys"),
    [({"tasks": 3}, {"on_partial": "keep", "max_rounds": 1}), ({"tasks": 1, "funds": 1}, {})],
    ids=["abandoned", "rejected"],
)
def test_an_application_that_is_lost_does_not_drop_out_of_the_means(second, keys):
    applications = {"first": {"tasks": 1, "bid": 2}, "second": {"bid": 2, "at": 30, **second}}
    raap, reasons = figures(applications, 1, prices=2, task_time=10, **keys)
    assert (raap["placement_mean_s"], raap["completion_mean_s"], raap["makespan_s"]) == (None, None, None)
    assert reasons["raap.completion_mean_s"].startswith("1 of 2 RAAP applications ended abandoned or rejected.")
    assert raap["rounds_max"] == 1
    assert raap["applications"]["first"]["completion_mean_s"] == pytest.approx(10, abs=0.2)


def test_the_wait_for_a_turn_is_no_part_of_a_lower_bound():
    keys = {"prices": 1, "task_time": 100, "start": "sequential", "duration": 35}
    raap, _ = figures({"copies": 3, "tasks": 2, "bid": 1}, 1, **keys)
    assert raap["completion_mean_at_least_s"] == pytest.approx((30 + 0 + 0) / 3)


@pytest.mark.parametrize(("duration", "utilisation"), [(50, None), (320, 15 / 20 / 2)])
def test_a_stream_has_time_averages_once_it_is_long_beside_its_applications(duration, utilisation):
    raap, reasons = figures({"tasks": 1, "bid": 1, "every": 20}, 2, prices=1, task_time=15, duration=duration)
    assert raap["utilisation"] == pytest.approx(utilisation, abs=0.01)
    assert raap["fairness"] == (utilisation and 0.5)
    assert "until" in reasons["raap.completion_mean_s"]


def test_a_crash_loses_none_of_the_busy_time_however_long_the_beat():
    # Worker 1 computes for 50 s and crashes. Worker 0 is too expensive, and only coordinates.
    faults = [{"crash": "workers-1", "at": 1050, "for": 20}]
    app = {"tasks": 1, "bid": 1, "at": 1000}
    raap, _ = figures(app, 2, faults, "2h", prices=[9, 1], task_time=100, beat=200, allocator="fixed-prices")
    assert raap["utilisation"] * (2 * raap["makespan_s"] - 20) == pytest.approx(50 + 100, abs=0.3)


@pytest.mark.parametrize("fault", [[], [{"skew": 300, "hosts": "workers-*", "at": 12, "for": 6}]])
def test_utilisation_leaves_out_transfers_and_pauses_whatever_the_clocks_show(fault):
    app = {"tasks": 1, "bid": 9, "task": "20s", "input": "5MB", "output": "3MB"}
    faults = [{"suspend": "workers-0", "at": 20, "for": 2}, *fault]
    result = gridloom.run(market(app, 1, faults, prices=4, host={"bandwidth": "1MBps"}, dead=2000, probe=2000))
    raap = result.summary["raap"]
    assert raap["utilisation"] * (raap["makespan_s"] - 2) == pytest.approx(20)
    assert all(row["min"] >= 0 for row in result.tables["records"])


def test_a_second_run_that_outlasts_the_last_payment_counts_only_until_then():
    # Worker 1 is slow and cut off, and computes to the end. Worker 0 runs its task again, in 100 s.
    faults, host = [{"partition": "workers-1", "at": 10}], {"speed": ["1Gf", "0.01Gf"]}
    raap, _ = figures({"tasks": 1, "bid": 2, "task": "100s"}, 2, faults, host=host, prices=[1, 2], mother="outside")
    assert raap["duplicate_runs"] == 1
    assert raap["utilisation"] * 2 * raap["makespan_s"] == pytest.approx(raap["makespan_s"] + 100, abs=0.2)


def test_fairness_without_a_sample_has_a_reason():
    raap, reasons = figures({"tasks": 1, "bid": 9, "at": 6}, prices=2, task_time=1)
    assert (raap["fairness"], reasons) == (None, {"raap.fairness": "No sample found a task running. Lower raap.probe."})


def test_a_takeover_that_outlasts_the_run_is_not_left_out():
    faults = [{"crash": "workers-0", "at": 10, "for": 30}, {"crash": "workers-*", "at": 100}]
    raap, reasons = figures({"tasks": 1, "bid": 9}, 2, faults, 400, prices=9, task_time=1000)
    assert (raap["takeovers"], raap["takeover_mean_s"], "raap.takeover_mean_s" in reasons) == (1, None, True)
    assert raap["takeover_mean_at_least_s"] == pytest.approx((2 * 8 + 300) / 2, abs=2)


def test_a_takeover_is_timed_across_a_crash_of_the_gateway():
    faults = [{"crash": "workers-0", "at": 10}, {"crash": "gateway-0", "at": 21, "for": 60}]
    result = gridloom.run(market({"tasks": 1, "bid": 9}, 3, faults, prices=9, task_time=200))
    assert (len(events(result, "coordinator_lost")), result.summary["raap"]["takeovers"]) == (1, 1)
    assert result.summary["raap"]["takeover_mean_s"] == pytest.approx(81 - 10, abs=2)


def test_a_takeover_under_way_is_taken_to_last_as_long_as_the_longer_ones():
    takeovers = Takeovers()
    for group, seconds in enumerate((10, 20, 40)):
        takeovers.end(group, 50, seconds)
    takeovers.begin(3, 85)
    assert takeovers.mean_s(100) == pytest.approx((10 + 20 + 40 + (20 + 40) / 2) / 4)


@pytest.mark.parametrize("duration", [30, 90, 150])
def test_each_figure_of_a_table_of_a_short_run_is_null_or_that_of_the_long_run(duration):
    applications = {name: {"copies": 2, "tasks": 6, "bid": 3, "task": f"{name}s"} for name in ("2", "15", "40")}
    (short, _), (long, _) = (figures(applications, 8, prices=4, duration=limit) for limit in (duration, "1h"))
    tables = [(short, long), *((short["applications"][name], long["applications"][name]) for name in applications)]
    for own, whole in tables:
        for key in (*NEED_EVERY_END, *OF_THE_GRID, "placement_mean_s"):
            assert own.get(key) in (None, whole.get(key)), key
        assert all(own[key] <= whole[key] for key in own if "_at_least" in key and own[key] is not None)


class FailsLate(Allocator):
    def choose(self, rows, demand):
        raise RuntimeError("a mistake in an allocator")


def test_a_run_that_stops_early_keeps_its_warnings_and_reasons():
    applications = {"broke": {"tasks": 1, "bid": 9, "funds": 1}, "late": {"tasks": 1, "bid": 9, "at": 20}}
    with pytest.raises(gridloom.RunFailed) as failure:
        gridloom.run(market(applications, task_time=1, allocator={"class": FailsLate}))
    summary = failure.value.result.summary
    assert "raap.applications.broke.funds did not cover tasks x bid for 1 application." in summary["warnings"]
    assert summary["null_reasons"]["raap.utilisation"].endswith("Let the run go on to its end.")


@pytest.mark.parametrize("duration", ["1m", "1y"])
def test_fairness_is_jains_index_of_tasks_over_price(duration):
    raap = gridloom.run(market({"tasks": 7, "bid": 25}, prices=FIVE_PRICES, task_time=20, duration=duration)).summary[
        "raap"
    ]
    loads = [3 / 24, 3 / 18, 1 / 12]
    assert raap["fairness"] == pytest.approx(sum(loads) ** 2 / (5 * sum(load**2 for load in loads)))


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
