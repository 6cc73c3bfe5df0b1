"""Dependencies, and jobs that come during the run. Every run also checks that no task starts before its parents end."""

import pytest
from outside import data_file

import gridloom

BOTH = pytest.mark.parametrize("scheduler", ["grouping", "eager"])


@BOTH
def test_a_child_starts_at_once_when_its_parents_output_has_come_through_the_server(run_jobs, scheduler):
    chain = {"shape": "chain", "tasks": 3, "task": "100s", "output": "10MB"}
    result = run_jobs({"a": {"count": 2, "bandwidth": "1MB/s"}}, chain, scheduler=scheduler, beat=20)
    times = [row["time_s"] for row in result.tables["workload_runs"] if row["event"] == "start"]
    assert [time - times[0] for time in times] == pytest.approx([0, 120, 240], abs=0.1)


@BOTH
def test_a_server_that_crashes_neither_repeats_nor_loses_a_task(run_jobs, scheduler):
    crashes = {"crash": "server-0", "at": 50, "every": 110, "for": 30, "times": 3}
    workflow = {"shape": "fork_join", "tasks": 9, "width": 3, "task": "100s"}
    result = run_jobs({"a": {"cores": 2}, "c": {}}, workflow, crashes, scheduler=scheduler)
    assert result.figures("accepted", "copies_per_task", "lost_flop") == (9, 1, 0)


def test_an_undecided_task_fails_those_that_depend_on_it_and_they_are_never_lent(run_jobs):
    chain = {"shape": "chain", "tasks": 4, "task": "100s"}
    result = run_jobs({"a": {"count": 3}}, chain, votes=3, errors=1, collude=False)
    assert [row["cause"] or "" for row in result.tables["workload_tasks"]] == ["", *["task 0 of job 0"] * 3]
    assert result.figures("undecided", "cohort_tasks", "copies_per_task", "makespan_s") == (1, 1, 3, None)
    assert result.summary["end_s"] < 200


@pytest.mark.parametrize(("duration", "figures"), [(1000, (3, 3, 600)), (550, (1, 3, None))])
def test_the_figures_count_the_jobs_that_come_later(run_jobs, duration, figures):
    jobs = {"task": "100s", "later": {"more": {"at": 500, "tasks": 2, "task": "200s", "threads": 2}}}
    result = run_jobs({"a": {"cores": 4}}, jobs, duration=duration, scheduler="eager")
    assert result.figures("accepted", "cohort_tasks", "makespan_s") == pytest.approx(figures)


@BOTH
def test_epigenomics_ends_close_to_its_critical_path(scheduler):
    workload = {"scheduler": scheduler, "server": "server", "workers": "workers"}
    workload["file"] = str(data_file("workflows/epigenomics_100.dax.xml"))
    scenario = {"duration": "1d", "hosts": {"server": {}, "workers": {"count": 128}}, "workload": workload}
    assert 29_873.25 <= gridloom.run(scenario).summary["workload"]["makespan_s"] < 1.01 * 29_873.25
