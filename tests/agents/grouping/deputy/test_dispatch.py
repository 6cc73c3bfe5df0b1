"""Which volunteer gets which copy."""

from collections import Counter

import pytest

import gridloom

pytestmark = pytest.mark.quick


def test_only_a_and_c_get_real_work_and_the_others_get_tests(run_grid):
    result = run_grid("abcd", tasks=4)
    assert Counter(host for _, host, _, _ in result.copy_events("finished")) == {"a-0": 2, "c-0": 2}
    rows = {row["host"]: row for row in result.tables["grouping_volunteers"]}
    assert [(row["class"], row["team"]) for row in rows.values()] == [("A", 0), ("B", 1), ("C", 1), ("D", 0)]
    assert [row["correct"] > 15 for row in rows.values()] == [False, True, False, True]
    assert result.deputies() == [(0, 0, "a-0"), (0, 1, "c-0")]
    assert result.figures("accepted", "useful_flop", "lost_flop", "redundant_flop") == (4, 400e9, 0, 0)
    assert 200 < result.summary["grouping"]["makespan_s"] == result.summary["end_s"] < 202


def test_scarce_tasks_are_kept_for_the_first_group_and_go_to_its_best(declared):
    means = {"c": declared["c"], "good": declared["a"] | {"up": 50}, "best": declared["a"]}
    hosts = {"server": {}} | {name: {"grouping": {"declare": own}} for name, own in means.items()}
    workload = {"scheduler": "grouping", "server": "server", "workers": list(means), "task": "100s"}
    result = gridloom.run(
        {
            "duration": 900,
            "hosts": hosts,
            "workload": workload | {"at": 50, "tasks": [1, 2, 3], "jobs": 3, "every": 200},
        }
    )
    rows = [row for row in result.tables["grouping_copies"] if row["event"] == "started"]
    started = [(round(row["time_s"]), row["agent"].partition("@")[2]) for row in rows]
    assert [host for _, host in started][:3] == ["best-0", "best-0", "good-0"]
    assert {host for time, host in started if time == 450} == {"best-0", "good-0", "c-0"}


def test_eager_serves_everyone_in_order_of_arrival_and_may_duplicate_the_last(run_grid):
    late = {"crash": "a-0", "for": 3}
    assert [host for _, host, _, _ in run_grid("adb", late, scheduler="eager", tasks=2).copy_events("started")] == [
        "d-0",
        "b-0",
    ]
    slow = {"d": {"speed": "0.1Gf"}}
    ends = [
        run_grid("ad", scheduler="eager", tasks=2, duplicate_last=on, hosts=slow).summary["end_s"]
        for on in (False, True)
    ]
    assert ends == pytest.approx([1000, 200], abs=1)


def test_a_paused_copy_stays_and_past_the_limit_gets_a_spare(run_grid):
    fault = {"suspend": "a-0", "at": 10, "for": 500}
    assert run_grid("aa", fault, tasks=1).copy_events("finished") == [(600, "a-0", "finished", 0)]
    spared = run_grid("aa", fault, tasks=1, pause_limit=40)
    assert spared.copy_events("finished") == [(150, "a-1", "finished", 0)]


def test_groups_too_small_to_vote_alone_vote_together_and_fetch_few_tasks(run_grid):
    accepted, still_open = run_grid("aac", votes=3, duration=3000).figures("accepted", "open")
    assert (accepted > 20, still_open <= 6) == (True, True)
    assert run_grid("aaac", votes=3, tasks=6, hosts={"c": {"grouping": {"site": "far"}}}).figures("accepted") == (6,)


def test_work_that_a_team_has_nobody_for_goes_to_one_with_idle_volunteers(run_grid):
    result = run_grid("aaaa", {"pause": "a-0", "at": 10}, tasks=3, group_max=2)
    ((time, host, _, _),) = result.copy_events("resumed")
    assert (time <= 13, host) == (True, "a-3")
