"""The figures, tables and warnings of whole runs, against values worked out by hand."""

import math

import pytest
from grids import figures, small_grid

import gridloom
from gridloom.agents.boinc import DebtPolicy
from gridloom.agents.boinc.client.agent import Client

H = 3600


@pytest.mark.parametrize("days", [7, 14])
def test_waste_does_not_depend_on_how_many_deadlines_the_run_lasts(days):
    scenario = small_grid({"p": {"task": "10h", "deadline": f"{days}d"}}, "30d", {"count": 9}, policy="rec")
    scenario["hosts"]["leaky"] = {"boinc": {"loss_rate": 1}}
    scenario["boinc"]["clients"] = ["volunteers", "leaky"]
    result = gridloom.run(scenario)
    assert figures(result, "p")["waste"] == figures(result, "p")["miss_rate"] == pytest.approx(0.1)
    assert figures(result, "p")["cluster_equivalence"] == pytest.approx(9)
    assert result.summary["boinc"]["wasted_fraction"] == pytest.approx(0.1)
    assert [row["miss_rate"] for row in result.tables["boinc_groups"]] == [0, 1]
    assert [row["waste"] for row in result.tables["boinc_hosts"]] == [0] * 9 + [1]
    assert result.summary["warnings"] == []


@pytest.mark.parametrize("skew", [{"skew": "1h"}, {"skew": "10m", "at": "5.5h"}])
@pytest.mark.parametrize("seed", [1, 2])
def test_times_do_not_depend_on_the_servers_clock(seed, skew):
    project = {"task": "1h", "batch": 1, "offset": "5h", "deadline": "1d", "reconnect": 1}
    scenario = small_grid({"p": project}, "8h") | {"faults": [skew | {"hosts": "server-0"}]}
    own = figures(gridloom.run(scenario, seed=seed), "p")
    times = own["turnaround_p50_s"], own["unit_turnaround_p50_s"], own["batch_response_mean_s"]
    assert times == pytest.approx((H, H, H), abs=2)


def test_turnaround_percentiles_and_requests_a_second():
    hosts = {"count": 10, "speed": [f"{60 / minutes}Gf" for minutes in range(10, 110, 10)]}
    result = gridloom.run(small_grid({"p": {"task": "1h", "batch": 10, "slack": 9, "send": "fixed"}}, "2h", hosts))
    own = figures(result, "p")
    assert [own[f"turnaround_p{percent}_s"] / 60 for percent in (50, 90, 99)] == pytest.approx([50, 90, 100])
    # Each host asks twice at the start, and is then told to stay away until the last instant.
    assert (own["requests_per_second"], own["reports_per_second"]) == (30 / 7200, 10 / 7200)
    means = [row["turnaround_mean_s"] / 60 for row in result.tables["boinc_hosts"]]
    assert means == pytest.approx(list(range(10, 110, 10)))


def test_the_client_emulators_four_figures():
    projects = {
        "first": {"task": "3h", "batch": 1, "deadline": "2.5h", "send": "fixed"},
        "second": {"task": "1h", "batch": 1, "deadline": "9h"},
    }
    grid = gridloom.run(small_grid(projects, "10h")).summary["boinc"]
    # The first is urgent, runs 3 h and is late. The second then runs 1 h. Each should have had 2 h.
    assert (grid["idle_fraction"], grid["wasted_fraction"], grid["share_violation"]) == (0.6, 0.3, 0.5)
    # The first then waits 7 h. The second waits 3 h before, and 6 h after.
    waits_h = math.sqrt(7**3 / 3 / 10) + math.sqrt((3**3 + 6**3) / 3 / 10)
    assert grid["monotony"] == pytest.approx(1 - 1 / (1 + waits_h / 4))


def test_nothing_of_the_warm_up_is_in_a_figure():
    projects = {"p": {"task": "4h", "batch": 1, "every": "10h", "deadline": "5h"}}
    faults = {"faults": [{"pause": "volunteers-0", "at": "1h", "for": "8h"}]}
    whole, later = (gridloom.run(small_grid(projects, "40h", {"count": 1}, warmup=w) | faults) for w in (0, "12h"))
    assert (figures(whole, "p")["waste"], figures(whole, "p")["batches_unfinished"]) == (0.25, 1)
    assert whole.summary["boinc"]["wasted_fraction"] == 1 / 32
    # Tasks run from 11 to 15 h, 21 to 25 h and 31 to 35 h. The first was sent, and did 1 h, in the warm-up.
    own = figures(later, "p")
    assert (own["tasks_sent"], own["waste"], own["units_done"], own["units_per_day"]) == (
        2,
        0,
        3,
        pytest.approx(24 / 10),
    )
    assert (own["batches"], own["batch_response_mean_s"], own["cpu_s"], own["reports"]) == (2, 5 * H, 11 * H, 3)
    assert own["credit"] == pytest.approx(100)
    assert (later.summary["boinc"]["idle_fraction"], later.summary["boinc"]["wasted_fraction"]) == (17 / 28, 0)
    assert [row["warmup"] for row in later.tables["boinc_batches"]] == [True, True, False, False]
    assert later.tables["boinc_tasks"] == whole.tables["boinc_tasks"]


def test_a_host_that_is_gone_by_the_end_of_the_warm_up_adds_no_time():
    hosts = {"count": 3, "leaves": ["5h", "15h", "never"], "outage": "crash"}
    grid = gridloom.run(small_grid({"p": {"task": "2h"}}, "20h", hosts, warmup="10h")).summary["boinc"]
    # The second host takes the hour since its last result with it.
    assert (grid["cpu_s"], grid["idle_fraction"], grid["wasted_fraction"]) == (14 * H, 0, pytest.approx(1 / 15))


def test_crashes_in_the_warm_up_are_not_counted_after_it():
    host = {"availability": {"intervals": [[0, "115min"]], "period": "4h"}, "outage": "crash"}
    projects = {"p": {"task": "2h", "checkpoint": "10min", "deadline": "9d"}}
    grid = gridloom.run(small_grid(projects, "481h", host, warmup="18d")).summary["boinc"]
    assert grid["wasted_fraction"] == pytest.approx(5 / 115, rel=0.1)


def test_the_tables_by_project_group_and_host_add_up():
    projects = {"a": {"task": "5h", "quorum": 2, "copies": 2}, "b": {"task": "1h", "batch": 20, "slack": 3}}
    hosts = {"count": 10, "cores": [1, 4], "on_fraction": 0.6}
    scenario = small_grid(projects, "9d", hosts, policy="rec", clients=["volunteers", "others"], warmup="2d")
    scenario["hosts"]["others"] = hosts | {"boinc": {"policy": "debt", "error_rate": 0.2}}
    result = gridloom.run(scenario)
    for key in ("tasks_sent", "tasks_timed_out", "results_invalid", "credit", "cpu_s"):
        tables = "boinc_projects", "boinc_groups", "boinc_hosts", "boinc_clients"
        sums = [sum(row[key] for row in result.tables[table]) for table in tables]
        assert sums == pytest.approx([result.summary["boinc"][key]] * 4)
        assert sums[0] > 0
    assert {row["labels"] for row in result.tables["records"]} == {"project=a-0", "project=a-1", "project=b"}


def test_results_wait_out_a_servers_outage_while_other_projects_go_on():
    projects = {"down": {"task": "1h", "deadline": "3d", "server": "own"}, "up": {"task": "1h", "deadline": "3d"}}
    scenario = small_grid(projects, "5d", policy="rec")
    scenario["hosts"]["own"] = {"availability": {"intervals": [[0, "30min"], ["2d", math.inf]]}}
    result = gridloom.run(scenario)
    done = [row["time_s"] for row in result.tables["boinc_units"] if row["project"] == "down"]
    assert done[:15] == [48 * H] * 15
    assert (figures(result, "down")["waste"], result.summary["boinc"]["idle_fraction"] < 0.01) == (0, True)
    assert result.summary["messages"] < 4000


def test_the_availability_policy_spares_a_host_that_would_miss():
    host = {"availability": {"on": "1h", "off": "3h"}}
    projects = ({"task": "2h", "deadline": "4h", "send": send} for send in ("saturation", "availability"))
    runs = (gridloom.run(small_grid({"p": project}, "9d", host)) for project in projects)
    blind, aware = (figures(result, "p")["tasks_timed_out"] for result in runs)
    # It is fooled only at first, when little is known of the host.
    assert (blind > 20, aware) == (True, 2)


class Forgiving(DebtPolicy):
    def charge(self, on_s):
        super().charge(on_s)
        for project in self.holdings.projects:
            project.long_debt_s = max(0.0, project.long_debt_s)


def test_a_policy_of_ones_own_may_keep_its_debts_as_it_likes():
    scenario = small_grid({"p": {"task": "1h", "copies": 2}}, "5h", policy={"class": Forgiving})
    assert gridloom.run(scenario).tables["boinc_meters"][0]["debts_s"] > 0


def test_debts_that_do_not_sum_to_zero_fail_the_run(monkeypatch):
    on_end = Client.on_end

    def miscount(client):
        client.holdings.projects[0].long_debt_s += 7200
        on_end(client)

    monkeypatch.setattr(Client, "on_end", miscount)
    with pytest.raises(gridloom.RunFailed, match="long-term debts of volunteers-0 sum to 7200 s"):
        gridloom.run(small_grid({"p": {"task": "1h"}}, "2h"))


def test_cpu_time_that_goes_missing_fails_the_run(monkeypatch):
    monkeypatch.setattr(Client, "on_end", lambda self: None)
    with pytest.raises(gridloom.RunFailed, match="volunteers-0 charged 3600 core-seconds and idled 0, but was on"):
        gridloom.run(small_grid({"p": {"task": "1h"}}, "1.5h"))


def test_more_work_than_the_hosts_could_do_fails_the_run(monkeypatch):
    monkeypatch.setattr("gridloom.agents.boinc.client.work_fetch.draw_answer", lambda *_: ("right", 0.5))
    with pytest.raises(gridloom.RunFailed, match="flop are done, but the hosts could do"):
        gridloom.run(small_grid({"p": {"task": "1h"}}, "2h"), set={"boinc.cheat_rate": 1})


@pytest.mark.parametrize(
    ("project", "boinc", "words"),
    [
        ({"reconnect": "1h"}, {"policy": "rec"}, "reconnect has no effect on p"),
        ({}, {"extra_buffer": "1h"}, "extra_buffer has no effect"),
        ({}, {"collude": True}, "collude has no effect"),
        ({"homogeneous_redundancy": True, "quorum": 2}, {}, "its hosts have one platform"),
        ({"memory": "4GB"}, {}, "needs 4 GB of memory, and no host lets tasks use more than 3.6 GB"),
        ({}, {"buffer": 0.1}, 'buffer is 100 ms. For days, write "0.1d"'),
        ({"quorum": 2}, {}, "it can finish no unit"),
        ({}, {"attach": "q"}, "no client is attached to p"),
    ],
)
def test_a_setting_without_effect_is_pointed_out(project, boinc, words):
    scenario = small_grid({"p": {"task": "1h", **project}, "q": {"task": "1h"}}, "1h", {"memory": "4GB"}, **boinc)
    assert any(words in text for text in gridloom.run(scenario).summary["warnings"])
