"""Volunteers with several cores, and tasks with threads and memory."""

import random
from collections import defaultdict

import pytest

import gridloom

BOTH = pytest.mark.parametrize("scheduler", ["grouping", "eager"])


def starts(result):
    return [(time, host, task) for time, host, _, task in result.copy_events("started")]


def test_all_copies_of_a_host_migrate_and_each_pays_the_cost(run_grid):
    result = run_grid("aa", {"pause": "a-0", "at": 60}, tasks=4, hosts={"a": {"cores": 4}})
    assert result.copy_events("finished") == [(105, "a-1", "finished", task) for task in range(4)]
    assert result.figures("migrations", "useful_flop", "lost_flop") == (4, 400e9, pytest.approx(20e9))


def test_a_crash_loses_all_copies_of_a_host_and_a_suspension_keeps_them(run_grid):
    crashed, suspended = (
        run_grid("a", {kind: "a-0", "at": 60, "for": 5}, scheduler="eager", tasks=3, hosts={"a": {"cores": 4}})
        for kind in ("crash", "suspend")
    )
    assert crashed.figures("copies_per_task", "lost_flop") == (2, pytest.approx(180e9, rel=0.01))
    assert suspended.figures("copies_per_task", "lost_flop", "makespan_s") == (1, 0, pytest.approx(105, abs=0.5))


def test_the_open_work_at_the_end_is_that_of_all_cores(run_grid):
    result = run_grid("a", duration=150, hosts={"a": {"cores": 8}})
    assert result.figures("accepted", "open", "open_flop") == (8, 8, pytest.approx(8 * 50e9, rel=0.01))


@pytest.mark.parametrize("redundancy", [{"copies": 3}, {"votes": 3}, {"duplicate_last": True}])
def test_no_host_gets_two_copies_of_a_task(run_grid, redundancy):
    result = run_grid("aac", tasks=2, hosts={"a": {"cores": 8}, "c": {"cores": 8}}, **redundancy)
    pairs = [(host, task) for _, host, task in starts(result)]
    assert len(pairs) == len(set(pairs)) >= 4
    assert result.figures("accepted", "makespan_s") == (2, pytest.approx(100, abs=3))


@BOTH
@pytest.mark.parametrize(
    ("job", "makespan_s"),
    [
        ("0,4,400 Gflop,4,0", 200),  # Two at a time, each on four cores.
        ("0,1,800 Gflop,32,0", 100),  # It has only eight.
        ("0,6,100 Gflop,1,3GB", 300),  # Two at a time.
    ],
)
def test_threads_and_memory_limit_what_runs_at_once(run_jobs, scheduler, job, makespan_s):
    result = run_jobs({"a": {"cores": 8, "memory": "8GB"}}, [job], scheduler=scheduler)
    assert result.figures("makespan_s", "lost_flop") == (pytest.approx(makespan_s, abs=0.5), 0)


@BOTH
@pytest.mark.parametrize("wide", ["400 Gflop,4,0", "100 Gflop,1,8GB"])
@pytest.mark.parametrize("copies", [1, 2])
def test_a_wide_task_does_not_starve_behind_narrow_ones(run_jobs, scheduler, wide, copies):
    narrow = [f"0,1,{20 + 7 * k} Gflop,1,1GB" for k in range(8)]
    jobs = [*narrow, f"0,1,{wide}", "0,100,50 Gflop,1,1GB"]
    result = run_jobs(
        {"a": {"count": 2, "cores": 4, "memory": "8GB"}}, jobs, scheduler=scheduler, copies=copies, duration=300
    )
    assert min(time for time, _, task in starts(result) if task == 8) <= 69 * copies


@BOTH
def test_small_hosts_pass_over_tasks_that_only_a_large_one_can_hold(run_jobs, scheduler):
    hosts = {"a": {"count": 3, "memory": "2GB"}, "c": {"memory": "16GB"}}
    result = run_jobs(hosts, ["0,5,100 Gflop,1,10GB", "0,15,100 Gflop,1,1GB"], scheduler=scheduler)
    assert {host for _, host, task in starts(result) if task < 5} == {"c-0"}
    assert result.figures("makespan_s", "copies_per_task") == (pytest.approx(500, abs=10), 1)


def test_class_d_runs_a_task_that_no_a_or_c_can_hold_and_then_only_tests_again(run_jobs):
    hosts = {"a": {"memory": "2GB"}, "d": {"memory": "16GB"}}
    result = run_jobs(hosts, ["0,1,100 Gflop,1,10GB", "200,2,100 Gflop,1,1GB"])
    assert [host for _, host, _ in starts(result)] == ["d-0", "a-0", "a-0"]


def test_a_task_with_threads_is_short_enough_for_short_windows(run_jobs):
    result = run_jobs({"b-one": {}, "b-many": {"cores": 8}}, ["0,1,100 Gflop,8,0"])
    assert [row["class"] for row in result.tables["grouping_volunteers"]] == ["B", "A"]


def test_more_votes_than_hosts_with_the_memory_are_refused(run_jobs):
    hosts = {"a": {"count": 3, "memory": ["2GB", "16GB", "16GB"]}}
    with pytest.raises(gridloom.InputError, match="10 GB of memory, which only 2 volunteers have"):
        run_jobs(hosts, ["0,1,100 Gflop,1,10GB"], votes=3)


@pytest.mark.parametrize("seed", range(6))
def test_under_churn_no_host_is_overcommitted_and_every_task_is_done(run_jobs, seed):
    draw = random.Random(seed)
    needs = [(draw.choice((1, 1, 2, 8)), draw.choice((0, 1, 1, 3, 7))) for _ in range(40)]
    churn = {"availability": {"on": {"exponential": 150}, "off": {"exponential": 30}}}
    sizes = {"a": (4, 8, "pause"), "b": (8, 16, "pause"), "c": (2, 4, "crash"), "a-small": (1, 2, "suspend")}
    hosts = {
        name: churn | {"count": 3, "cores": cores, "memory": f"{memory}GB", "outage": outage}
        for name, (cores, memory, outage) in sizes.items()
    }
    jobs = [f"0,1,60 Gflop,{threads},{memory}GB" for threads, memory in needs]
    redundancy = ({}, {"copies": 2}, {"duplicate_last": True})[seed % 3]
    result = run_jobs(hosts, jobs, {"loss": 0.05}, scheduler=("grouping", "eager")[seed % 2], beat=4, **redundancy)
    assert result.figures("accepted") == (40,)
    running = defaultdict(set)
    for row in result.tables["grouping_copies"]:
        tasks = running[row["agent"], row["incarnation"]]
        (tasks.add if row["event"] in ("started", "resumed") else tasks.remove)(row["task"])
        cores, memory, _ = sizes[row["agent"].partition("@")[2].rpartition("-")[0]]
        assert sum(min(needs[task][0], cores) for task in tasks) <= cores
        assert sum(needs[task][1] for task in tasks) <= memory
