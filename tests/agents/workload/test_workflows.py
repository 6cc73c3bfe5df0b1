"""Dependencies under every scheduler, and their figures. benchmarks/workflows.py runs more seeds and larger sizes."""

import random
from pathlib import Path

import pytest
from outside import data_file
from workflow_grids import LINK_BPS, REAL, SCHEDULERS, early_starts, faulty_grid, grid

import gridloom
from gridloom.agents.workload import shapes
from gridloom.model.workload import Bag, Task
from gridloom.readers.jobs.job_file import read_jobs

JOBS = """name,arrival,tasks,work,input,output,depends_on
last,0,1,10m,2MB,1kB,left right
first,5m,2,20m,1MB,3MB,
left,0,3,30m,6MB,0,first
right,0,1,1h,0,2MB,first
"""


def starts(result):
    return [row["task"] for row in result.tables["workload_runs"] if row["event"] == "start"]


@pytest.mark.parametrize("scheduler", SCHEDULERS)
def test_jobs_wait_for_each_other_and_the_figures_are_those_worked_by_hand(scheduler):
    Path("jobs.csv").write_text(JOBS)
    result = gridloom.run(grid(scheduler, host={"speed": "2Gf"}, file="jobs.csv"))
    found = result.summary["workload"]
    assert (found["critical_path_s"], found["makespan_lower_bound_s"]) == (45 * 60, 50 * 60)
    assert found["makespan_over_bound"] == found["makespan_s"] / 3000
    assert 1 <= found["makespan_over_bound"] < 1.15
    assert found["bytes_moved"] == 2_001_000 + 2 * 4e6 + 3 * 6e6 + 2e6 < found["bytes"]
    path = [row["name"] for row in result.tables["workload_critical_path"]]
    assert path == ["task 0 of job first", "job right", "job last"]
    assert result.summary["warnings"] == []


@pytest.mark.parametrize("scheduler", SCHEDULERS)
def test_no_task_starts_before_its_files_could_have_arrived_through_churn_and_crashes(scheduler):
    keys = {"shape": "fork_join", "tasks": 14, "width": 4, "task": "2m", "input": "50MB", "output": "100MB"}
    result = gridloom.run(faulty_grid(scheduler, 1, 600, **keys), encode=True)
    bag = shapes.shaped(Bag.of([Task(120e9, 50e6, 100e6)] * 14), shapes.fork_join(14, 4))
    assert result.summary["workload"]["tasks_done"] == 14
    assert result.tables["hosts"][0]["crashes"] > 0
    assert early_starts(result, bag, LINK_BPS) == []
    assert early_starts(result, bag, LINK_BPS / 1000) != []


@pytest.mark.parametrize(("name", "scheduler"), [*zip([*REAL, *REAL], SCHEDULERS, strict=False)])
def test_real_workflows_keep_their_order(name, scheduler):
    file = data_file(f"workflows/{name}")
    result = gridloom.run(grid(scheduler, 3, {"cores": 8, "bandwidth": f"{LINK_BPS}Bps"}, file=str(file)))
    found = result.summary["workload"]
    assert (found["tasks_done"], found["critical_path_s"]) == (REAL[name][0], pytest.approx(REAL[name][3]))
    assert early_starts(result, read_jobs(file).jobs()[0], LINK_BPS) == []


@pytest.mark.parametrize(("order", "expected"), [({}, [1, 2, 0]), ({"order": "arrival"}, [0, 1, 2])])
def test_one_core_takes_the_longest_path_first_unless_told_otherwise(order, expected):
    Path("jobs.csv").write_text("name,work,depends_on\nalone,30m,\nparent,10m,\nchild,1h,parent\n")
    assert starts(gridloom.run(grid("boinc", 1, file="jobs.csv", **order))) == expected


def test_the_bound_counts_all_cores_threads_and_the_work_after_each_arrival():
    keys = {"jobs": 2, "every": "1h", "tasks": [1, 16], "task": "2h", "threads": 4}
    found = gridloom.run(grid("boinc", 2, {"cores": [2, 8], "speed": ["3Gf", "1Gf"]}, **keys)).summary["workload"]
    assert found["critical_path_s"] == 7200 / 6
    assert found["makespan_lower_bound_s"] == pytest.approx(3600 + 16 * 7200 / 14)


def test_figures_that_an_unfinished_run_cannot_tell_are_null_with_a_reason():
    summary = gridloom.run(grid("boinc", duration="90m", shape="chain", tasks=3, task="1h", output=1000)).summary
    found = summary["workload"]
    assert (found["critical_path_s"], found["makespan_over_bound"], found["bytes_moved"]) == (3 * 3600, None, None)
    assert found["bytes_moved_at_least"] == 2000
    assert "2 of 3 tasks not done" in summary["null_reasons"]["workload.makespan_over_bound"]


def test_rounding_never_takes_the_makespan_below_its_bound():
    scenario = grid("discovery", 2, {"speed": "2.3Gf", "latency": 0}, shape="chain", tasks=3, task="7m", at=0.1)
    scenario["hosts"]["server"] = {}
    assert gridloom.run(scenario).summary["workload"]["makespan_over_bound"] == 1


@pytest.mark.parametrize(
    ("scheduler", "section"),
    [
        (
            "raap",
            {"raap": {"allocator": "fixed-prices", "prices": 4, "bid": 2, "max_rounds": 2, "on_partial": "abort"}},
        ),
        ("grouping", {"grouping": {"votes": 3, "errors": 1, "collude": False}}),
        ("eager", {"grouping": {"votes": 3, "errors": 1, "collude": False}}),
    ],
)
def test_a_task_that_is_given_up_fails_its_dependants_and_ends_the_run(scheduler, section):
    Path("jobs.csv").write_text("name,work,depends_on\na,20m,\nb,10m,a\nc,1m,b\n")
    result = gridloom.run(grid(scheduler, 3, duration="9h", file="jobs.csv") | section)
    assert [row["cause"] for row in result.tables["workload_tasks"]] == [None, "job a", "job a"]
    assert "job a was given up, so what depends on it failed: job b, job c." in result.summary["warnings"]
    assert result.summary["workload"]["makespan_over_bound"] is None
    assert result.summary["end_s"] < 2 * 3600


@pytest.mark.parametrize(
    ("allocator", "hosts"), [("fixed-prices", {"workers-1"}), ("raap", {"workers-0", "workers-1"})]
)
def test_under_raap_a_wide_task_reserves_only_a_worker_that_it_can_afford(allocator, hosts):
    """The first worker is wider and dearer. Later narrow tasks would keep the second busy for an hour."""
    narrow = "".join(f"{150 * k},5m,1\n" for k in range(24))
    Path("jobs.csv").write_text(f"arrival,work,threads\n{narrow}200,20m,4\n")
    market = {"raap": {"allocator": allocator, "prices": [4, 1], "bid": 2}}
    result = gridloom.run(grid("raap", 2, {"cores": [4, 2]}, "3h", file="jobs.csv") | market)
    assert result.tables["workload_jobs"][2]["response_s"] < 300 + 600 + 60
    assert {row["agent"].partition("@")[2] for row in result.tables["workload_runs"]} == hosts


def test_a_run_that_beats_the_bound_gives_no_bound():
    scenario = grid("boinc", 1, {"cores": 4}, task="1h") | {"boinc": {"projects": {"workload": {"threads": 4}}}}
    reasons = gridloom.run(scenario).summary["null_reasons"]
    for key in ("critical_path_s", "makespan_lower_bound_s", "makespan_over_bound"):
        assert "beat the bound" in reasons[f"workload.{key}"]


def test_a_file_s_run_times_scale_with_its_reference_speed():
    Path("jobs.csv").write_text("runtime\n100\n")
    found = gridloom.run(grid("boinc", file="jobs.csv", reference_speed="3Gf")).summary["workload"]
    assert found["useful_flop"] == 300e9


def test_a_dependency_on_a_record_that_is_not_taken_is_dropped_with_a_warning():
    Path("jobs.csv").write_text("name,work,depends_on\na,1m,b\nb,1m,\n")
    summary = gridloom.run(grid("boinc", file="jobs.csv", jobs=1)).summary
    assert summary["workload"]["tasks_done"] == 1
    assert "1 dependency on records that are skipped or not taken" in summary["warnings"][0]


def test_shapes():
    assert shapes.chain(3) == [(), (0,), (1,)]
    assert [list(own) for own in shapes.fork_join(7, 3)] == [[], [0], [0], [0], [1, 2, 3], [4], [5]]
    assert [list(own) for own in shapes.fork_join(5, 2)] == [[], [0], [0], [1, 2], [3]]
    layers = shapes.layered(10, 4, 3, random.Random(1))
    assert [len(set(own)) for own in layers] == [0] * 4 + [3] * 6
    assert all(parent // 4 == task // 4 - 1 for task, own in enumerate(layers) for parent in own)


@pytest.mark.parametrize(
    ("keys", "text"),
    [
        ({"shape": "chain"}, "workload.shape: a job of one task has no shape"),
        ({"shape": "ring", "tasks": 3}, "workload.shape: 'ring' is not known"),
        ({"shape": "chain", "tasks": 3, "width": 2}, "workload.width: only the shape fork_join or layered"),
        ({"shape": "layered", "tasks": 100_000, "width": 9000, "fan_in": 9000}, "up to 900,000,000 dependencies"),
        ({"memory": "9GB"}, "job 0 needs 9 GB of memory, and no worker has more than 8 GB"),
        ({"threads": 0}, "workload.threads"),
        ({"reference_speed": "2Gf"}, "workload.reference_speed: it scales a file's run times"),
        ({"jobs": 0}, "workload.jobs: there are no jobs"),
        ({"later": {"more": {"task": "1h", "at": "1y"}}}, "workload.later.more.at: the first job would arrive after"),
        ({"later": {"more": {"task": "1h", "memory": "1TB"}}}, "workload.later.more: job more needs 1 TB"),
    ],
)
def test_bad_keys_are_refused_with_their_place(keys, text):
    with pytest.raises(gridloom.InputError, match=text):
        gridloom.run(grid("boinc", host={"memory": "8GB"}, task="1h", **keys))
