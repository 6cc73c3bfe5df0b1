"""Whole runs that try the client: shares, cores, limits and checkpoints, against figures worked out by hand."""

import math

import pytest
from grids import figures, small_grid

import gridloom
from gridloom.agents.boinc import ClientPolicy

H = 3600
both = pytest.mark.parametrize("policy", ["rec", "debt"])


def most_at_once(result, project):
    """The most tasks of a project that were out at one time."""
    rows = [row for row in result.tables["boinc_tasks"] if row["project"] == project]
    edges = sorted([(row["sent_s"], 1) for row in rows] + [(row["ended_s"] or math.inf, -1) for row in rows])
    return max(sum(step for _, step in edges[: k + 1]) for k in range(len(edges)))


def cpu_h(result, *projects):
    return [figures(result, project)["cpu_s"] / H for project in projects]


def test_the_default_client_fills_both_buffers_once_it_runs_low():
    scenario = small_grid({"p": {"task": "1h", "deadline": "9d"}}, "20h")
    del scenario["boinc"]["policy"]
    # 14.4 h take 15 tasks. At 13 h, 2 h are left, which is under 2.4, and 12.4 h take 13 more.
    assert sorted(row["sent_s"] / H for row in gridloom.run(scenario).tables["boinc_tasks"]) == [0] * 15 + [13] * 13


def test_the_rec_client_backs_off_from_a_project_without_work():
    result = gridloom.run(small_grid({"p": {"task": "1h", "slack": 0.5}}, "100d", policy="rec"))
    # Eight doublings take 42.5 h on average, and each wait after them a day.
    assert figures(result, "p")["requests"] == pytest.approx(8 + 98, abs=9)


@both
@pytest.mark.parametrize("cores", [1, 4])
def test_unequal_shares_divide_the_cores(policy, cores):
    projects = {"big": {"task": "2h", "deadline": "9d", "share": 300}, "small": {"task": "1h", "deadline": "9d"}}
    projects["small"]["share"] = 100
    result = gridloom.run(small_grid(projects, "1000h", {"cores": cores}, policy=policy))
    assert cpu_h(result, "big", "small") == pytest.approx([750 * cores, 250 * cores], abs=15 * cores)
    assert result.summary["boinc"]["idle_fraction"] == 0
    assert result.summary["boinc"]["share_violation"] < 0.03


def test_a_group_attaches_to_some_projects_and_has_its_own_shares():
    projects = {"a": {"task": "1h", "slack": 99, "copies": 2}, "b": {"task": "1h", "slack": 99}}
    scenario = small_grid(projects, "400h", clients=["volunteers", "fans", "picky"], shares={"b": 2})
    scenario["hosts"]["fans"] = {"boinc": {"attach": "b"}}
    scenario["hosts"]["picky"] = {"boinc": {"attach": ["a", "b"], "shares": {"a-1": 0, "a": 6}}}
    rows = gridloom.run(scenario).tables["boinc_clients"]
    hours = {(row["client"].partition("@")[2], row["project"]): row["cpu_s"] / H for row in rows}
    expected = {("volunteers-0", "a-0"): 100, ("volunteers-0", "a-1"): 100, ("volunteers-0", "b"): 200}
    expected |= {("fans-0", "b"): 400, ("picky-0", "a-0"): 300, ("picky-0", "b"): 100}
    assert hours == pytest.approx(expected, abs=3)


@both
def test_a_project_limited_to_one_running_task_keeps_a_bounded_queue(policy):
    project = {"task": "1h", "deadline": "30d", "max_running": 1}
    result = gridloom.run(small_grid({"p": project}, "10d", {"cores": 8}, policy=policy, buffer="0.2d"))
    # One core's worth of the buffer: 4.8 h, and 12 h more under rec.
    assert most_at_once(result, "p") == {"rec": 17, "debt": 5}[policy]
    assert (figures(result, "p")["units_done"], result.summary["boinc"]["idle_fraction"]) == (240, 7 / 8)


@both
def test_the_cores_that_a_limited_project_cannot_fill_go_to_another(policy):
    projects = {"p": {"task": "1h", "deadline": "30d", "share": 9}, "q": {"task": "3h", "deadline": "30d"}}
    result = gridloom.run(small_grid(projects, "10d", {"cores": 4}, policy=policy, max_running={"p": 1}))
    # Under rec, p runs dry whenever q holds enough to fill the buffer.
    assert {"rec": 120, "debt": 230}[policy] < cpu_h(result, "p")[0] <= 240
    assert result.summary["boinc"]["idle_fraction"] == 0
    assert most_at_once(result, "p") <= 16


@both
def test_a_project_of_share_zero_is_asked_for_one_task_for_each_idle_core(policy):
    projects = {
        "main": {"task": "5h", "batch": 1, "every": "9d", "slack": 9},
        "backup": {"task": "2h", "slack": 9, "share": 0},
    }
    result = gridloom.run(small_grid(projects, "6.5h", {"cores": 4}, policy=policy, buffer=0))
    sent = sorted(row["sent_s"] / H for row in result.tables["boinc_tasks"] if row["project"] == "backup")
    assert sent == [0, 0, 0, 2, 2, 2, 4, 4, 4, 5, 6, 6, 6]
    assert result.summary["boinc"]["idle_fraction"] == 0


@both
@pytest.mark.parametrize("buffer", [0, "2.4h"])
def test_a_project_of_share_zero_is_never_asked_while_another_has_work(policy, buffer):
    projects = {"backup": {"task": "1h", "share": 0}, "main": {"task": "1.5h", "deadline": "9d"}}
    result = gridloom.run(small_grid(projects, "3d", {"cores": 2}, policy=policy, buffer=buffer))
    assert (figures(result, "backup")["requests"], figures(result, "main")["units_done"]) == (0, 96)


@both
def test_tasks_of_two_threads_and_of_one_leave_none_of_three_cores_idle(policy):
    projects = {"pairs": {"task": "5h", "threads": 2, "deadline": "9d"}, "singles": {"task": "1.3h", "deadline": "9d"}}
    result = gridloom.run(small_grid(projects, "30d", {"cores": 3}, policy=policy))
    assert result.summary["boinc"]["idle_fraction"] == 0
    assert result.tables["hosts"][1]["busy_core_s"] == pytest.approx(3 * 720 * H)
    assert cpu_h(result, "pairs", "singles") == pytest.approx([1080, 1080], rel=0.05)


@pytest.mark.parametrize(("cores", "done_at", "idle"), [(1, 8, 0.2), (2, 4, 0.6), (8, 2, 0.9)])
def test_a_task_takes_its_threads_or_all_the_cores(cores, done_at, idle):
    result = gridloom.run(small_grid({"p": {"task": "8h", "threads": 4, "batch": 1}}, "10h", {"cores": cores}))
    assert figures(result, "p")["batch_response_mean_s"] == done_at * H
    assert result.summary["boinc"]["idle_fraction"] == pytest.approx(idle)
    assert result.summary["boinc"]["capacity"] == cores


@both
def test_memory_limits_what_runs_at_once_and_what_is_sent(policy):
    hosts = {"count": 3, "cores": 4, "memory": ["2GB", "4GB", "8GB"]}
    projects = {"p": {"task": "1h", "deadline": "9d", "memory": "1.9GB"}}
    result = gridloom.run(small_grid(projects, "100h", hosts, policy=policy))
    # Tasks may use 90 %: 1.8, 3.6 and 7.2 GB.
    assert [row["cpu_s"] / H for row in result.tables["boinc_hosts"]] == [0, 100, 300]
    assert result.tables["boinc_hosts"][0]["tasks_sent"] == 0
    assert most_at_once(result, "p") <= 4 * 16


def test_two_projects_share_the_memory():
    projects = {"p": {"task": "1h", "deadline": "9d", "memory": "3GB", "copies": 2}}
    result = gridloom.run(small_grid(projects, "100h", {"cores": 4, "memory": "5GB"}, policy="rec"))
    assert (cpu_h(result, "p"), result.summary["boinc"]["idle_fraction"]) == ([100], 0.75)


@pytest.mark.parametrize(
    ("kind", "checkpoint", "done_at", "lost"),
    [
        ("suspend", "1h", 6, 0),
        ("pause", 0, 6, 0),
        ("pause", "1h", 6.5, 0.5),
        ("pause", "50min", 6, 0),
        ("pause", "9h", 8.5, 2.5),
        ("crash", "1h", 6.5, 0.5),
        ("crash", 0, 8.5, 2.5),
    ],
)
def test_turning_off_rolls_a_task_back_to_its_last_checkpoint(kind, checkpoint, done_at, lost):
    scenario = small_grid({"p": {"task": "4h", "batch": 1, "slack": 5, "checkpoint": checkpoint}}, "12h")
    result = gridloom.run(scenario | {"faults": [{kind: "volunteers-0", "at": "2.5h", "for": "2h"}]})
    assert figures(result, "p")["batch_response_mean_s"] / H == pytest.approx(done_at)
    assert result.summary["boinc"]["wasted_fraction"] == pytest.approx(lost / 10)
    assert result.summary["boinc"]["idle_fraction"] == pytest.approx((6 - lost) / 10)


def test_a_preempted_task_keeps_its_progress_until_the_host_goes_off():
    projects = {"p": {"task": "3h", "batch": 1, "slack": 9, "checkpoint": "2h", "copies": 2}}
    calm = gridloom.run(small_grid(projects, "12h"))
    assert cpu_h(calm, "p") == [6]
    # By 3.5 h one task has run 2 h and saved them, and the other has run 1.5 h.
    cut = gridloom.run(small_grid(projects, "12h") | {"faults": [{"pause": "volunteers-0", "at": "3.5h", "for": 1}]})
    assert cpu_h(cut, "p") == pytest.approx([7.5])


def test_a_host_that_is_never_on_for_a_checkpoint_period_finishes_nothing():
    host = {"availability": {"intervals": [[0, "50min"]], "period": "1h"}}
    result = gridloom.run(small_grid({"p": {"task": "2h", "checkpoint": "1h"}}, "10d", host))
    assert (figures(result, "p")["units_done"], result.summary["boinc"]["wasted_fraction"]) == (0, pytest.approx(1))


def test_sizes_drawn_from_a_distribution_keep_its_mean():
    project = {"task": {"lognormal": {"median": "1h", "sigma": 0.5}}, "deadline": "9d"}
    rows = gridloom.run(small_grid({"p": project}, "20d", {"cores": 2}, policy="rec")).tables["boinc_units"]
    assert len({row["flop"] for row in rows}) == len(rows)
    assert sum(row["flop"] for row in rows) / len(rows) == pytest.approx(math.exp(0.125) * H * 1e9, rel=0.05)


class Greedy(ClientPolicy):
    def choose(self, now):
        return self.holdings.tasks


def test_a_policy_that_breaks_a_limit_is_named():
    scenario = small_grid({"p": {"task": "1h", "max_running": 1}}, "2h", policy={"class": Greedy})
    with pytest.raises(gridloom.RunFailed, match=r"Greedy.choose\(\) must keep within"):
        gridloom.run(scenario)


def test_a_slow_link_delivers_files_in_turn():
    host = {"cores": 4, "bandwidth": "1Mbps", "availability": {"on": "8h", "off": "16h"}}
    project = {"task": "1h", "input": "100MB", "deadline": "7d"}
    assert figures(gridloom.run(small_grid({"p": project}, "2d", host, policy="rec")), "p")["units_done"] > 40


def test_no_task_overcommits_the_cores_beside_an_urgent_one():
    projects = {"wide": {"task": "800h", "threads": 8, "deadline": "30d"}}
    projects["burst"] = {"task": "1h", "batch": 7, "every": "6h", "slack": 1.5, "send": "edf"}
    own = figures(gridloom.run(small_grid(projects, "1d", {"cores": 8})), "burst")
    assert (own["miss_rate"], own["units_done"] >= 7) == (0, True)


@pytest.mark.parametrize(
    ("hosts", "keys", "need"),
    [
        ({}, {"policy": "debt"}, "10.77 MB"),  # 6,450 bytes a host, 80 a project, and 1,000 for a task of each.
        ({"cores": 8}, {"policy": "rec", "buffer": "30h", "extra_buffer": "30h"}, "22.77 MB"),  # Two tasks a core.
        ({}, {"policy": "rec", "buffer": "100d"}, "16.77 MB"),  # Only ten tasks fit before their deadline.
        ({"availability": {"intervals": [["2d", "3d"]]}}, {"policy": "debt"}, None),
    ],
)
def test_the_estimate_of_memory_counts_the_tasks_that_clients_will_hold(hosts, keys, need):
    scenario = small_grid({"p": {"task": "30h", "copies": 4}}, "1h", {"count": 1000, **hosts}, **keys)
    scenario["max_memory"] = "10MB"
    if need is None:
        assert gridloom.run(scenario).summary["complete"]
    else:
        with pytest.raises(gridloom.InputError, match=f"need about {need}"):
            gridloom.run(scenario)
