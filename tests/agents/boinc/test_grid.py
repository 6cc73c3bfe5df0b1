"""Whole runs of tiny grids, against timelines worked out by hand."""

import json
import math
import random

import pytest
from grids import figures, small_grid
from outside import data_file

import gridloom
from gridloom.agents.boinc import ClientPolicy, SendPolicy
from gridloom.agents.boinc.server.agent import Server

H = 3600


def tasks(result, *columns):
    rows = sorted(result.tables["boinc_tasks"], key=lambda row: (row["project"], row["task"]))
    return [tuple(row[column] for column in columns) for row in rows]


def hours(result, table="boinc_units"):
    return [row["time_s"] / H for row in result.tables[table]]


def test_each_task_has_its_own_size_and_deadline():
    project = {"task": ["1h", "3h"], "batch": 2, "every": "10h", "slack": 4}
    result = gridloom.run(small_grid({"p": project}, "20h", {"speed": "2Gf"}, buffer="6min"))
    # The second task is fetched when the first ends. The second batch is found at 10 h, after four reconnect delays.
    sent = [(0, 4 * H, 0.5 * H), (0.5 * H, 12.5 * H, 2 * H), (10 * H, 14 * H, 10.5 * H), (10.5 * H, 22.5 * H, 12 * H)]
    assert tasks(result, "sent_s", "deadline_s", "ended_s") == sent
    own = figures(result, "p")
    assert (own["batch_response_mean_s"], own["cluster_equivalence"], own["batches_unfinished"]) == (2 * H, 2, 0)
    assert (own["units_per_day"], own["cpu_s"], result.summary["boinc"]["idle_s"]) == (4.8, 4 * H, 16 * H)


def test_files_cross_the_links_and_a_download_longer_than_the_resend_period_is_sent_once():
    project = {"task": "1h", "batch": 1, "slack": 3, "input": "1800MB", "output": "360MB"}
    result = gridloom.run(small_grid({"p": project}, "3h", {"bandwidth": "1MBps"}))
    assert hours(result) == pytest.approx([0.5 + 1 + 0.1], abs=1e-6)
    assert result.summary["bytes"] == pytest.approx(2160e6, rel=1e-5)


@pytest.mark.parametrize(
    ("drop", "work", "done_at", "cpu"),
    [("late", "2.5h", [], 2), ("late", "1.8h", [1.8], 1.8), ("never", "2.5h", [2.5], 2.5), ("hopeless", "2.5h", [], 1)],
)
def test_a_task_past_its_deadline_is_a_miss_but_its_result_counts(drop, work, done_at, cpu):
    project = {"task": work, "batch": 1, "deadline": "1.5h", "send": "fixed"}
    result = gridloom.run(small_grid({"p": project}, "8h", drop=drop))
    own = figures(result, "p")
    assert (own["tasks_sent"], own["waste"], own["miss_rate"], own["cpu_s"] / H) == (1, 1, 1, pytest.approx(cpu))
    assert (own["units_done"], own["units_stranded"]) == (len(done_at), 1 - len(done_at))
    assert own["batch_response_mean_at_least_s"] / H == pytest.approx(done_at[0] if done_at else 8)
    assert own["batch_response_mean_s"] == (own["batch_response_mean_at_least_s"] if done_at else None)
    assert any("stranded" in text for text in result.summary["warnings"]) == (not done_at)


def test_a_result_exactly_at_its_deadline_is_on_time():
    result = gridloom.run(small_grid({"p": {"task": "1.5h", "batch": 1, "slack": 1}}, "3h"))
    assert tasks(result, "outcome") == [("on_time",)]


def test_a_timed_out_unit_goes_to_another_host():
    scenario = small_grid({"p": {"task": "1h", "batch": 1, "deadline": "3h"}}, "6h", {"count": 2})
    result = gridloom.run(scenario | {"faults": [{"pause": "volunteers-0", "at": "30min"}]})
    clients = "boinc:client@volunteers-0", "boinc:client@volunteers-1"
    assert tasks(result, "client", "sent_s", "outcome") == [
        (clients[0], 0, "timed_out"),
        (clients[1], 4 * H, "on_time"),
    ]
    assert figures(result, "p")["waste"] == figures(result, "p")["open_waste"] == 0.5


def test_replicas_go_out_only_when_every_unit_has_a_copy():
    project = {"task": "4h", "batch": 2, "deadline": "3h", "extra_replicas": 1, "send": "fixed"}
    result = gridloom.run(small_grid({"p": project}, "5h", {"count": 5, "speed": ["1Gf", "1Gf", "4Gf", "2Gf", "8Gf"]}))
    assert tasks(result, "unit", "outcome") == [(0, "timed_out"), (1, "timed_out"), (0, "on_time"), (1, "on_time")]
    assert hours(result) == [1, 2]
    assert (figures(result, "p")["waste"], figures(result, "p")["open_waste"]) == (0.5, 0)


def test_fixed_sends_its_count_and_older_batches_go_first():
    project = {"task": "2h", "batch": 4, "every": "1h", "slack": 99, "send": "fixed(3)"}
    result = gridloom.run(small_grid({"p": project}, "13h"))
    assert tasks(result, "sent_s")[:6] == [(0,)] * 3 + [(4 * H,)] * 3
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


@pytest.mark.parametrize("outage", ["suspend", "pause", "crash"])
@pytest.mark.parametrize(("speed", "task"), [("1Gf", "1h"), ("0.7Gf", "0.7h")])
def test_work_that_fits_an_available_period_exactly_is_reported_in_it(outage, speed, task):
    office = {"availability": {"intervals": [["9h", "17h"]], "period": "1d"}, "outage": outage, "speed": speed}
    project = {"task": task, "batch": 8, "offset": "9h", "deadline": "12h"}
    own = figures(gridloom.run(small_grid({"p": project}, "30d", office)), "p")
    assert (own["batch_response_mean_s"], own["waste"]) == (pytest.approx(8 * H), 0)


def test_a_host_that_is_never_free_to_compute_asks_for_nothing():
    scenario = small_grid({"p": {"task": "1h"}}, "2d", {"availability": {"on": "1h", "off": "1h"}})
    assert figures(gridloom.run(scenario | {"faults": [{"suspend": "volunteers-0"}]}), "p")["requests"] == 0


def test_dead_servers_do_not_starve_a_live_project():
    projects = {"alive": {"task": "1h"}, "dead": {"task": "1h", "copies": 9, "reconnect": "12min"}}
    scenario = small_grid(projects, "100h")
    scenario["hosts"]["server"]["count"] = 10
    result = gridloom.run(scenario | {"faults": [{"crash": "server-[1-9]"}]})
    assert figures(result, "alive")["units_done"] == 100


def test_a_request_cut_off_by_the_hosts_own_pause_is_made_again_at_once():
    scenario = small_grid({"p": {"task": "1h", "batch": 1, "slack": 2}}, "2h", {"latency": "1s"})
    result = gridloom.run(scenario | {"faults": [{"pause": "volunteers-0", "at": "0.5s", "for": "599.5s"}]})
    assert tasks(result, "ended_s") == [(600 + 2 + H + 1,)]


def test_a_reconnect_delay_survives_a_crash():
    volunteer = {"availability": {"on": "30min", "off": "30min"}, "outage": "crash"}
    result = gridloom.run(small_grid({"p": {"task": "1h", "slack": 0.5, "reconnect": "12h"}}, "23h", volunteer))
    assert figures(result, "p")["requests"] == 2


def test_a_file_that_ends_just_as_its_repeat_sets_out_is_sent_once():
    project = {"task": "1h", "batch": 1, "input": "60MB"}
    result = gridloom.run(small_grid({"p": project}, "2h", {"bandwidth": "1MBps", "latency": "20ms"}))
    assert result.summary["bytes"] == pytest.approx(60e6, rel=1e-4)


def test_shares_divide_the_cpu():
    projects = {"big": {"task": "1h", "slack": 99, "share": 3}, "small": {"task": "1h", "slack": 99}}
    result = gridloom.run(small_grid(projects, "400h"))
    assert figures(result, "small")["cpu_s"] / H == pytest.approx(100, abs=3)


@pytest.mark.parametrize(("kind", "done_at"), [("suspend", 5), ("pause", 5), ("crash", 6.5)])
def test_only_a_crash_costs_a_client_its_progress(kind, done_at):
    scenario = small_grid({"p": {"task": "3h", "batch": 1, "slack": 5}}, "9h")
    result = gridloom.run(scenario | {"faults": [{kind: "volunteers-0", "at": "1.5h", "for": "2h"}]})
    assert (hours(result), figures(result, "p")["tasks_sent"]) == ([done_at], 1)


def test_tasks_of_a_lost_reply_are_sent_again_on_the_next_request():
    scenario = small_grid({"p": {"task": "1h", "batch": 1, "slack": 9}}, "9h", {"latency": "1s"})
    result = gridloom.run(scenario | {"faults": [{"loss": 1, "at": "0.5s", "for": "1h"}]})
    # Silence for the 5 min time-out, the reconnect delay, a round trip, the task, and the way of its result.
    assert tasks(result, "sent_s", "ended_s") == [(1, 300 + 2 * H + 2 + H + 1)]
    assert figures(result, "p")["tasks_resent"] == 1


def test_a_servers_crash_changes_nothing_that_it_was_not_down_for():
    projects = {
        "burst": {"task": {"uniform": ["1h", "3h"]}, "batch": 12, "every": "9h", "deadline": "4h", "extra_replicas": 1},
        "steady": {"task": ["2h", "5h"], "deadline": "12h"},
    }
    churn = {"count": 8, "availability": {"on": {"exponential": "5h"}, "off": {"exponential": "3h"}}}
    scenario = small_grid(projects, "4d", churn)
    blinks = [{"crash": "server-0", "at": 1234.567 * k, "for": "1us"} for k in range(1, 270)]
    calm, crashed = gridloom.run(scenario), gridloom.run(scenario | {"faults": blinks})
    assert figures(calm, "burst")["tasks_timed_out"] > 10
    assert crashed.summary["boinc"] == calm.summary["boinc"]
    assert tasks(crashed, "unit", "client", "sent_s") == tasks(calm, "unit", "client", "sent_s")


def test_a_servers_crash_keeps_its_answers_and_its_shelf():
    project = {"task": ["9h", "10min", "20min"], "batch": 450, "every": "9d", "deadline": "5h", "quorum": 2}
    project |= {"homogeneous_redundancy": True}
    hosts = {"count": 8, "speed": {"uniform": ["0.8Gf", "1.2Gf"]}}
    scenario = small_grid({"p": project}, "60h", hosts, error_rate=0.1, platform=["a", "b"])
    scenario["boinc"]["clients"] = ["volunteers", "fast"]
    scenario["hosts"]["fast"] = {"count": 4, "speed": {"uniform": ["4Gf", "5Gf"]}, "joins": "15h"}
    blinks = [{"crash": "server-0", "at": 2345.678 * k, "for": "1us"} for k in range(1, 90)]
    calm, crashed = gridloom.run(scenario), gridloom.run(scenario | {"faults": blinks})
    # The long units go on the shelf, whose turning decides the order in which the fast hosts get them.
    long_ones = [unit for unit, flop in tasks(calm, "unit", "flop") if flop > 5 * H * 1e9]
    assert long_ones[0] > 0
    assert tasks(crashed, "unit", "client", "sent_s") == tasks(calm, "unit", "client", "sent_s")
    assert crashed.summary["boinc"] == calm.summary["boinc"]


def test_a_servers_crash_keeps_the_trust_that_hosts_have_earned():
    project = {"task": "1h", "quorum": 2, "adaptive_replication": True}
    blinks = [{"crash": "server-0", "at": 12345.678 * k, "for": "1us"} for k in range(1, 20)]
    result = gridloom.run(small_grid({"p": project}, "60h", {"count": 4}, warmup="20h") | {"faults": blinks})
    assert figures(result, "p")["tasks_per_unit"] < 1.2


@pytest.mark.parametrize("seed", range(25))
def test_every_unit_is_done_once_whatever_the_faults(seed):
    draw = random.Random(seed)
    faults = [{"loss": 0.3}, {"duplicate": 0.3}, {"delay": {"exponential": "3min"}}]
    for _ in range(12):
        victim = draw.choice(["server-0", "volunteers-[0-3]", "volunteers-[2-7]"])
        verb = draw.choice(["crash", "pause", "suspend", "partition"])
        faults.append({verb: victim, "at": draw.uniform(0, 20 * H), "for": draw.uniform(1, 3 * H)})
    project = {"task": {"uniform": ["10min", "2h"]}, "batch": 40, "every": "9d", "deadline": "6h", "input": "1MB"}
    project |= {"output": "1MB", "extra_replicas": seed % 3, "send": draw.choice(["fixed(2)", "saturation", "edf"])}
    scenario = small_grid({"p": project}, "5d", {"count": 8, "bandwidth": "20kBps", "latency": "1s"})
    result = gridloom.run(scenario | {"faults": faults}, seed=seed, encode=True)
    assert sorted(row["unit"] for row in result.tables["boinc_units"]) == list(range(40))
    pairs = tasks(result, "unit", "client")
    assert len(set(pairs)) == len(pairs) == figures(result, "p")["tasks_sent"]


def test_a_broken_invariant_fails_the_run(monkeypatch):
    class Miscounting(Server):
        def on_end(self):
            self.record("tasks_sent", 1, project="p")
            super().on_end()

    monkeypatch.setattr("gridloom.agents.boinc.system.Server", Miscounting)
    with pytest.raises(gridloom.RunFailed, match=r"invariant is broken: p: tasks sent differ .* by 1"):
        gridloom.run(small_grid({"p": {"task": "3h", "batch": 1, "deadline": "1h", "send": "fixed"}}, "5h"))


class OnlyProject(ClientPolicy):
    def fetch(self, now, askable):
        return super().fetch(now, [project for project in askable if project.name == self.params["name"]])


class FastOnly(SendPolicy):
    def accepts(self, offer, run_s, deadline):
        return offer.speed >= self.params["speed"]


def test_policies_can_be_replaced_also_for_one_group():
    send = {"class": FastOnly, "params": {"speed": 2e9}}
    scenario = small_grid(
        {"p": {"task": "1h"}, "q": {"task": "1h", "send": send}}, "10h", clients=["volunteers", "fans"]
    )
    scenario["hosts"]["fans"] = {"speed": "2Gf", "boinc": {"policy": {"class": OnlyProject, "params": {"name": "q"}}}}
    result = gridloom.run(scenario, trace="fans-0")
    assert set(tasks(result, "project", "client")) == {("p", "boinc:client@volunteers-0"), ("q", "boinc:client@fans-0")}
    lines = map(json.loads, (result.folder / "trace.jsonl").read_text().splitlines())
    assert {line["text"] for line in lines if line["event"] == "log"} == {"ask", "run", "finish"}


def test_grid5000_is_kept_busy_with_files_crossing_its_links():
    scenario = small_grid({"p": {"task": "10h", "deadline": "2d", "input": "5MB", "output": "100kB"}}, "2h")
    scenario["network"] = {"file": data_file("simgrid/g5k.xml")}
    scenario["hosts"] = {"server": {"match": "griffon-1.nancy.grid5000.fr"}, "volunteers": {"match": "*"}}
    result = gridloom.run(scenario)
    # Each host needs 2.4 h of tasks at the start. Its first two files share the server's link of 125 MB/s.
    files = sum(min(2, math.ceil(2.4 * host["speed"] / 10e9)) for host in result.tables["hosts"])
    longest_idle = max(host["on_s"] - host["busy_core_s"] for host in result.tables["hosts"])
    assert result.summary["hosts"] == 1528
    assert longest_idle == pytest.approx(files * 5e6 / 125e6, rel=0.02)


def test_measured_speeds_and_replayed_outages():
    volunteers = {
        "count": 1134,
        "speed": {"file": data_file("speeds/seti_speed_histogram.txt"), "unit": "Gf"},
        "availability": {"file": data_file("fta/reliablecloudsim_event_trace.tab"), "align": "each"},
    }
    result = gridloom.run(small_grid({"p": {"task": "72 Tflop", "deadline": "4d"}}, "3h", volunteers))
    hosts = result.tables["hosts"][1:]
    assert sum(host["speed"] for host in hosts) / 1134 == pytest.approx(5.92e9, rel=0.15)
    assert [host["on_s"] for host in hosts[:567]] == [host["on_s"] for host in hosts[567:]]
    assert sum(host["on_s"] == 0 for host in hosts) == 2 * 305
