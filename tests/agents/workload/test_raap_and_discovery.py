"""Threads, memory and workflows under the two schedulers in which many agents place tasks at once."""

from pathlib import Path

import pytest
from outside import data_file

import gridloom

pytestmark = pytest.mark.parametrize("scheduler", ["raap", "discovery"])


def run(scheduler, hosts, jobs="", faults=(), sections=None, **workload):
    """`hosts` has the groups of workers. `jobs` is a table with the columns below, and makes one job of each row."""
    if jobs:
        Path("jobs.csv").write_text("name,arrival,tasks,work,threads,memory,depends_on\n" + jobs)
        workload |= {"file": "jobs.csv", "at": "2min"}  # By then the workers know each other.
    groups = {name: {"latency": "5ms"} | keys for name, keys in {"server": {}, **hosts}.items()}
    section = {"scheduler": scheduler, "server": "server", "workers": list(hosts)} | workload
    sections = {"discovery": {"sample": 997}} | (sections or {})
    result = gridloom.run({"duration": "1d", "hosts": groups, "workload": section, "faults": list(faults)} | sections)
    assert result.summary["workload"]["tasks_done"] == result.summary["workload"]["tasks"]
    return result


def spans(result):
    """The host, task, start and end of each copy that was computed to its end."""
    started, found = {}, []
    for row in result.tables["workload_runs"]:
        key = row["agent"].partition("@")[2], row["task"]
        if row["event"] == "start":
            started[key] = row["time_s"]
        else:
            found.append((*key, started[key], row["time_s"]))
    return found


def responses(result):
    return [row["response_s"] for row in result.tables["workload_jobs"]]


@pytest.mark.parametrize(
    ("host", "workload", "makespan_s"),
    [
        ({"cores": 64, "speed": "0.5Gf"}, {"tasks": 64, "task": "30s"}, 60),
        ({"cores": 4}, {"tasks": 4, "task": "2min", "threads": 2}, 120),
        ({"cores": 4}, {"tasks": 2, "task": "4min", "threads": 16}, 120),
        ({"cores": 4, "memory": 3e9 + 3}, {"tasks": 6, "task": "1min", "memory": 1e9 + 1}, 120),
    ],
)
def test_a_host_runs_all_that_its_cores_and_memory_hold(scheduler, host, workload, makespan_s):
    result = run(scheduler, {"w": host}, **workload)
    assert makespan_s <= result.summary["workload"]["makespan_s"] < makespan_s + 5
    assert {round(end_s - start_s, 6) for _, _, start_s, end_s in spans(result)} == {60}
    assert result.summary["warnings"] == []


def test_a_wide_task_prefers_the_host_with_cores_for_all_its_threads(scheduler):
    result = run(scheduler, {"small": {"count": 3}, "large": {"cores": 4}}, task="4min", threads=4, at="5min")
    assert [host for host, *_ in spans(result)] == ["large-0"]


@pytest.mark.parametrize("needs", ["4,0", "1,4GB"])
def test_a_wide_task_does_not_starve_behind_later_narrow_ones(scheduler, needs):
    # A narrow task arrives every 5 s and takes about 20 s, so without a reservation the host would never be empty.
    narrow = "".join(f"n{k},{5 * k},1,{20 + k % 3}s,1,1GB,\n" for k in range(24))
    result = run(scheduler, {"w": {"cores": 4, "memory": "4GB"}}, f"wide,17,1,20s,{needs},\n" + narrow)
    (start_s,) = (start_s - 120 for _, task, start_s, _ in spans(result) if task == 4)
    assert 35 < start_s < 50


def test_a_waiting_task_takes_whichever_host_is_free_first(scheduler):
    jobs = "long,0,1,20min,1,3GB,\nshort,5,1,2min,1,3GB,\nwaits,10,1,1min,1,3GB,\n"
    for hosts in ({"a": {"cores": 8}, "b": {"cores": 2}}, {"a": {"cores": 2}, "b": {"cores": 8}}):
        result = run(scheduler, {name: keys | {"memory": "4GB"} for name, keys in hosts.items()}, jobs)
        assert responses(result)[2] < 6 * 60


def test_large_tasks_find_their_only_host_and_keep_no_other_idle(scheduler):
    hosts = {"small": {"count": 7, "memory": "1GB"}, "large": {"memory": "8GB"}}
    jobs = "first,0,1,1s,1,0,\nlarge,0,40,10s,1,5GB,first\nsmall,0,70,5s,1,0,first\n"
    result = run(scheduler, hosts, jobs, sections={"raap": {"groups": 4, "group_min": "off"}})
    assert {host for host, task, *_ in spans(result) if 1 <= task <= 40} == {"large-0"}
    assert responses(result)[2] < 200 < 400 < responses(result)[1]


def test_memory_is_never_overcommitted_through_faults(scheduler):
    churn = {"on": {"exponential": "5min"}, "off": {"exponential": "30s"}}
    hosts = {"w": {"count": 4, "cores": 4, "speed": "3Gf", "memory": "4GB", "availability": churn, "outage": "crash"}}
    faults = [
        {"loss": 0.1},
        {"duplicate": 0.1},
        {"delay": {"exponential": 0.3}},
        {"crash": "server-0", "at": 60, "for": 20},
    ]
    sizes = [3e9, 1e9, 0, 2e9, 1e9]
    keys = {"shape": "layered", "tasks": 60, "width": 20, "task": "1min", "threads": [1, 2, 4], "memory": sizes}
    found = spans(run(scheduler, hosts, faults=faults, **keys))
    peaks = [
        sum(sizes[task % 5] for other, task, start_s, end_s in found if other == host and start_s <= time_s < end_s)
        for host, _, time_s, _ in found
    ]
    assert max(peaks) == 4e9


@pytest.mark.parametrize(("order", "first"), [("longest_path", "parent"), ("arrival", "alone")])
def test_one_core_takes_ready_tasks_in_the_workloads_order(scheduler, order, first):
    result = run(
        scheduler, {"w": {}}, "alone,0,1,3min,1,0,\nparent,0,1,1min,1,0,\nchild,0,1,5min,1,0,parent\n", order=order
    )
    assert spans(result)[0][1] == ["alone", "parent"].index(first)


def test_a_chain_of_short_tasks_waits_for_no_beat_of_a_long_one(scheduler):
    chain = "".join(f"c{k},0,1,1s,1,0,{f'c{k - 1}' if k else ''}\n" for k in range(20))
    result = run(scheduler, {"w": {"count": 4}}, chain + "long,0,1,3h,1,0,\n")
    assert result.summary["workload"]["beat_s"] > 10
    assert responses(result)[19] < 25


def test_messages_grow_no_faster_than_a_wide_workflow_of_small_jobs(scheduler):
    def messages(count):
        jobs = "root,0,1,5s,1,0,\n" + "".join(f"j{k},0,1,5s,1,0,root\n" for k in range(count))
        return run(scheduler, {"w": {"count": 2, "cores": 2}}, jobs).summary["messages"]

    assert messages(300) < 12 * messages(30)


def test_epigenomics_ends_near_its_critical_path(scheduler):
    file = str(data_file("workflows/epigenomics_100.dax.xml"))
    result = run(scheduler, {"w": {"count": 4, "cores": 16}}, file=file)
    assert 29_873.25 <= result.summary["workload"]["makespan_s"] < 1.15 * 29_873.25
