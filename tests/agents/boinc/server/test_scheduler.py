"""Whole runs that try which unit a server sends, and its deadlines, against timelines worked out by hand."""

import math

import pytest
from grids import figures, hours_of, small_grid, task_rows

import gridloom

pytestmark = pytest.mark.quick

H = 3600


def test_sizes_drawn_from_a_distribution_keep_its_mean():
    project = {"task": {"lognormal": {"median": "1h", "sigma": 0.5}}, "deadline": "9d"}
    rows = gridloom.run(small_grid({"p": project}, "20d", {"cores": 2}, policy="rec")).tables["boinc_units"]
    assert len({row["flop"] for row in rows}) == len(rows)
    assert sum(row["flop"] for row in rows) / len(rows) == pytest.approx(math.exp(0.125) * H * 1e9, rel=0.05)


def test_the_availability_policy_spares_a_host_that_would_miss():
    host = {"availability": {"on": "1h", "off": "3h"}}
    projects = ({"task": "2h", "deadline": "4h", "send": send} for send in ("saturation", "availability"))
    runs = (gridloom.run(small_grid({"p": project}, "9d", host)) for project in projects)
    blind, aware = (figures(result, "p")["tasks_timed_out"] for result in runs)
    # It is fooled only at first, when little is known of the host.
    assert (blind > 20, aware) == (True, 2)


def test_each_task_has_its_own_size_and_deadline():
    project = {"task": ["1h", "3h"], "batch": 2, "every": "10h", "slack": 4}
    result = gridloom.run(small_grid({"p": project}, "20h", {"speed": "2Gf"}, buffer="6min"))
    # The second task is fetched when the first ends. The second batch is found at 10 h, after four reconnect delays.
    sent = [(0, 4 * H, 0.5 * H), (0.5 * H, 12.5 * H, 2 * H), (10 * H, 14 * H, 10.5 * H), (10.5 * H, 22.5 * H, 12 * H)]
    assert task_rows(result, "sent_s", "deadline_s", "ended_s") == sent
    own = figures(result, "p")
    assert (own["batch_response_mean_s"], own["cluster_equivalence"], own["batches_unfinished"]) == (2 * H, 2, 0)
    assert (own["units_per_day"], own["cpu_s"], result.summary["boinc"]["idle_s"]) == (4.8, 4 * H, 16 * H)


def test_a_result_exactly_at_its_deadline_is_on_time():
    result = gridloom.run(small_grid({"p": {"task": "1.5h", "batch": 1, "slack": 1}}, "3h"))
    assert task_rows(result, "outcome") == [("on_time",)]


def test_a_timed_out_unit_goes_to_another_host():
    scenario = small_grid({"p": {"task": "1h", "batch": 1, "deadline": "3h"}}, "6h", {"count": 2})
    result = gridloom.run(scenario | {"faults": [{"pause": "volunteers-0", "at": "30min"}]})
    clients = "boinc:client@volunteers-0", "boinc:client@volunteers-1"
    assert task_rows(result, "client", "sent_s", "outcome") == [
        (clients[0], 0, "timed_out"),
        (clients[1], 4 * H, "on_time"),
    ]
    assert figures(result, "p")["waste"] == figures(result, "p")["open_waste"] == 0.5


def test_replicas_go_out_only_when_every_unit_has_a_copy():
    project = {"task": "4h", "batch": 2, "deadline": "3h", "extra_replicas": 1, "send": "fixed"}
    result = gridloom.run(small_grid({"p": project}, "5h", {"count": 5, "speed": ["1Gf", "1Gf", "4Gf", "2Gf", "8Gf"]}))
    assert task_rows(result, "unit", "outcome") == [(0, "timed_out"), (1, "timed_out"), (0, "on_time"), (1, "on_time")]
    assert hours_of(result) == [1, 2]
    assert (figures(result, "p")["waste"], figures(result, "p")["open_waste"]) == (0.5, 0)


def test_fixed_sends_its_count_and_older_batches_go_first():
    project = {"task": "2h", "batch": 4, "every": "1h", "slack": 99, "send": "fixed(3)"}
    result = gridloom.run(small_grid({"p": project}, "13h"))
    assert task_rows(result, "sent_s")[:6] == [(0,)] * 3 + [(4 * H,)] * 3
    assert [row["batch"] for row in result.tables["boinc_units"]] == [0, 0, 0, 0, 1, 1]


def test_a_unit_that_no_host_can_do_blocks_no_other():
    sizes = {"task": ["9h", "1h"], "deadline": "5h"}
    burst = gridloom.run(small_grid({"p": sizes | {"batch": 4}}, "20h"))
    assert (figures(burst, "p")["units_done"], figures(burst, "p")["batches_unfinished"]) == (2, 1)
    continuous = gridloom.run(small_grid({"p": sizes}, "20h"))
    assert figures(continuous, "p")["units_done"] == 20
    assert any("not be a fair sample" in text for text in continuous.summary["warnings"])


def test_thousands_of_impossible_units_do_not_clog_the_search():
    project = {"task": ["9h", "1min", "9h"], "batch": 600, "deadline": "5h"}
    assert figures(gridloom.run(small_grid({"p": project}, "5d")), "p")["units_done"] == 5 * 200


def test_sizes_that_are_all_refused_are_counted():
    result = gridloom.run(small_grid({"p": {"task": ["1h"] + ["9h"] * 16, "deadline": "5h"}}, "2d"))
    assert figures(result, "p")["units_passed_over"] >= 16 * (figures(result, "p")["tasks_sent"] - 1) > 0


def test_tasks_of_a_lost_reply_are_sent_again_on_the_next_request():
    scenario = small_grid({"p": {"task": "1h", "batch": 1, "slack": 9}}, "9h", {"latency": "1s"})
    result = gridloom.run(scenario | {"faults": [{"loss": 1, "at": "0.5s", "for": "1h"}]})
    # Silence for the 5 min time-out, the reconnect delay, a round trip, the task, and the way of its result.
    assert task_rows(result, "sent_s", "ended_s") == [(1, 300 + 2 * H + 2 + H + 1)]
    assert figures(result, "p")["tasks_resent"] == 1
