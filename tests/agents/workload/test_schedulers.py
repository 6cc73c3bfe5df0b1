import re
from pathlib import Path

import pytest
from outside import data_file

import gridloom
from gridloom.runs.figures import RunFigures
from gridloom.scenario.systems import SYSTEMS

SCHEDULERS = ["boinc", "raap", "grouping", "eager", "discovery"]
CHURN = {"availability": {"on": {"exponential": "4h"}, "off": {"exponential": "1h"}}}


def scenario(scheduler, workers=4, host=None, duration="5d", sections=None, **workload):
    hosts = {"server": {"latency": "1ms"}, "workers": {"count": workers, "latency": "1ms"} | (host or {})}
    section = {"scheduler": scheduler, "server": "server", "workers": "workers"} | workload
    return {"duration": duration, "hosts": hosts, "workload": section} | (sections or {})


def figures(*arguments, **more):
    return gridloom.run(scenario(*arguments, **more)).summary["workload"]


class Sleeper(gridloom.Agent):
    async def run(self):
        await self.sleep(self.params["for_s"])


class Reporter(gridloom.Agent):
    async def run(self):
        self.row("workload_tasks", job=self.params["job"], task=self.params["task"], done=True, wrong=False)


def test_these_are_all_the_schedulers():
    offered = {name: section for section, system in SYSTEMS.items() for name in system.schedulers}
    assert list(SYSTEMS.schedulers().items()) == list(offered.items())
    assert sorted(offered) == sorted(SCHEDULERS)


@pytest.mark.parametrize("scheduler", SCHEDULERS)
@pytest.mark.parametrize(
    ("workload", "bound_h", "work_h"),
    [
        ({"tasks": 10, "task": "2h"}, 3, 20),  # Four hosts of 2 Gf need three waves of an hour.
        ({"tasks": 3, "task": ["1h", "12h", "1h"]}, 6, 14),  # The longest task.
        ({"jobs": 3, "every": "4h", "tasks": 8, "task": "1h"}, 9, 24),  # The last arrival, and two waves.
    ],
)
def test_on_an_ideal_grid_none_beats_the_bound_and_the_hosts_compute_exactly_the_workload(
    scheduler, workload, bound_h, work_h
):
    result = gridloom.run(scenario(scheduler, host={"speed": "2Gf"}, **workload))
    found = result.summary["workload"]
    assert bound_h * 3600 <= found["makespan_s"] < 2.5 * bound_h * 3600
    assert (found["useful_flop"], found["wasted_flop"]) == (work_h * 3600e9, 0)
    assert sum(row["busy_core_s"] for row in result.tables["hosts"]) == pytest.approx(work_h * 3600 / 2)
    assert (found["messages"], found["bytes"]) == (result.summary["messages"], pytest.approx(result.summary["bytes"]))
    assert result.summary["end_s"] < found["makespan_s"] + 3600
    assert result.summary["warnings"] == []


@pytest.mark.parametrize("scheduler", SCHEDULERS)
def test_every_task_is_done_once_through_churn_loss_and_a_server_crash(scheduler):
    faults = [{"loss": 0.05}, {"duplicate": 0.05}, {"crash": "server-0", "at": "2h", "for": "20m"}]
    Path("jobs.csv").write_text("arrival,tasks,work,input,output\n0,12,1h,2MB,1MB\n1h,3,0s,,\n130m,9,30m,0,1kB\n")
    result = gridloom.run(scenario(scheduler, 8, CHURN, sections={"faults": faults}, file="jobs.csv"))
    assert sorted((row["job"], row["task"]) for row in result.tables["workload_tasks"]) == [
        (bag, task) for bag, count in enumerate((12, 3, 9)) for task in range(count)
    ]
    assert result.summary["workload"]["bytes"] > 12 * 3e6


def test_all_schedulers_meet_the_same_hosts_and_the_same_jobs():
    def hosts_and_jobs(scheduler):
        speeds = {"speed": {"uniform": ["1Gf", "3Gf"]}}
        workload = {
            "jobs": 30,
            "every": {"exponential": "1h"},
            "tasks": {"uniform": [1, 4]},
            "task": {"exponential": "1h"},
        }
        tables = gridloom.run(scenario(scheduler, 5, CHURN | speeds, "6h", **workload)).tables
        return [(h["speed"], h["on_s"]) for h in tables["hosts"]], [
            (j["arrival_s"], j["tasks"]) for j in tables["workload_jobs"]
        ]

    first, *others = map(hosts_and_jobs, SCHEDULERS)
    assert others == [first] * 4


def test_response_times_and_the_busiest_host_by_hand():
    found = figures("eager", 1, at=100, jobs=10, task="100s", sections={"grouping": {"beat": 1}})
    times = [found[f"response_{name}_s"] for name in ("mean", "p50", "p90", "p99", "max")]
    assert [*times, found["makespan_s"]] == pytest.approx([550, 500, 900, 1000, 1000, 1000], abs=0.1)
    assert (found["busiest_message_fraction"], found["busiest_byte_fraction"]) == (1, 1)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_skew_moves_no_arrival(seed):
    skewed = scenario("eager", 1, at=100, task="20s", sections={"faults": [{"skew": 60, "at": 10}]})
    assert gridloom.run(skewed, seed=seed).summary["workload"]["makespan_s"] == pytest.approx(20, abs=0.1)


@pytest.mark.parametrize(("scheduler", "section"), [("eager", "grouping"), ("raap", "raap")])
def test_a_schedulers_own_makespan_is_the_workloads(scheduler, section):
    summary = gridloom.run(scenario(scheduler, at="1h", task="100s")).summary
    assert summary[section]["makespan_s"] == pytest.approx(summary["workload"]["makespan_s"])


def test_a_draw_above_the_limit_of_a_job_is_not_cut_silently():
    result = gridloom.run(scenario("eager", duration=10, task="1h", tasks={"uniform": [200_000, 300_000]}))
    assert "1 job drew over 100,000 tasks" in result.summary["warnings"][0]


def test_waste_is_measured_on_the_processors_whatever_their_speed():
    host = {"speed_profile": {"points": [[0, 2], [1000, 0.5]]}}
    crash = {"faults": [{"crash": "workers-0", "at": 130, "for": 1000}]}
    found = figures("eager", 1, host, at=100, task="100s", sections=crash)
    assert (found["wasted_flop"], found["waste"]) == pytest.approx((60e9, 60 / 160), rel=1e-3)


def test_what_is_not_done_is_accounted_for():
    result = gridloom.run(scenario("eager", 1, duration="90m", jobs=3, every="1h", tasks=2, task="1h"))
    found = result.summary["workload"]
    keys = "tasks", "tasks_done", "tasks_unfinished", "tasks_to_come", "makespan_s"
    assert [found[key] for key in keys] == [6, 1, 3, 2, None]
    assert "5 of 6 tasks not done. Lengthen duration" in result.summary["null_reasons"]["workload.makespan_s"]


def test_tasks_that_a_scheduler_gives_up_are_counted():
    raap = {"raap": {"on_partial": "keep", "max_rounds": 1}}
    found = figures("raap", 2, at="1h", tasks=5, task="1h", sections=raap)
    assert (found["tasks_done"], found["tasks_failed"], found["tasks_unfinished"]) == (2, 3, 0)
    assert (found["makespan_s"], found["response_mean_s"], found["waste"]) == (None, None, 0)


def test_a_schedulers_section_overrides_its_defaults_and_is_unused_while_another_is_chosen():
    sections = {"raap": {"bid": 0.5}, "grouping": {"copies": 2}, "boinc": {"buffer": "1h"}}
    raap = gridloom.run(scenario("raap", task="1h", sections=sections))
    eager = gridloom.run(scenario("eager", task="1h", sections=sections)).summary
    assert raap.tables["raap_applications"][0]["bid"] == 0.5
    assert (eager["grouping"]["copies_per_task"], eager["workload"]["waste"]) == (2, pytest.approx(0.5, abs=0.01))
    assert not {"raap", "boinc"} & set(eager)


@pytest.mark.parametrize(
    ("job", "task", "complaint"),
    [
        (0, 0, "task 0 of job 0 ended twice"),
        (0, 2, "there is no task 2 of job 0"),
        (1, -1, "there is no task -1 of job 1"),
        (2, 0, "there is no task 0 of job 2"),
        (-1, 0, "there is no task 0 of job -1"),
        ("0", 0, "there is no task 0 of job '0'"),
        (0, 0.5, "there is no task 0.5 of job 0"),
    ],
)
def test_a_report_of_a_task_that_is_not_open_fails_the_run(job, task, complaint):
    reporter = {"agents": {"reporter": {"class": Reporter, "on": "server", "params": {"job": job, "task": task}}}}
    with pytest.raises(gridloom.RunFailed, match=re.escape(complaint)):
        figures("eager", jobs=2, tasks=2, task="10s", sections=reporter)


def test_a_long_beat_is_not_refused_for_the_default_of_regroup():
    assert figures("grouping", task="10s", sections={"grouping": {"beat": 500}})["tasks_done"] == 1


def test_beside_another_system_costs_are_withheld():
    other = {
        "raap": {"gateway": "server", "workers": "workers", "applications": {"a": {"tasks": 1, "bid": 9, "task": "9s"}}}
    }
    summary = gridloom.run(scenario("eager", task="100s", sections=other)).summary
    assert (summary["workload"]["tasks_done"], summary["raap"]["tasks_settled"]) == (1, 1)
    assert (summary["workload"]["wasted_flop"], summary["workload"]["messages"]) == (None, None)
    assert "Another system shares the run" in summary["null_reasons"]["workload.waste"]


@pytest.mark.parametrize("scheduler", SCHEDULERS)
def test_the_time_after_the_workload_has_ended_is_in_no_figure(scheduler):
    Path("speed.txt").write_text("0 1\n3000 0.5\n90000 2\n")
    host = CHURN | {"cores": 2, "speed_profile": {"file": "speed.txt"}}
    faults = {"faults": [{"suspend": "workers-0", "at": "1h", "for": "3d"}]}
    sleeper = {"agents": {"sleeper": {"class": Sleeper, "on": "server", "params": {"for_s": 4 * 86400}}}}
    alone, beside = (
        gridloom.run(scenario(scheduler, host=host, sections=faults | other, jobs=2, every="3h", tasks=6, task="1h"))
        for other in ({}, sleeper)
    )
    assert beside.summary["end_s"] > 3 * alone.summary["end_s"]
    expected, found = (RunFigures(run.summary) for run in (alone, beside))
    own = [
        key for key in found.names() if key.partition(".")[0] in ("workload", "boinc", "raap", "grouping", "discovery")
    ]
    known = {key: found.value(key) for key in own if found.value(key) is not None}
    assert len(known) > 25
    assert known == pytest.approx({key: expected.value(key) for key in known})


@pytest.mark.parametrize("scheduler", SCHEDULERS)
def test_a_real_log(scheduler):
    found = figures(scheduler, 30, CHURN, "30d", file=str(data_file("swf/lcg_2005_first5000.swf")), jobs=25)
    assert (found["jobs_done"], found["tasks_done"], found["records_skipped"]) == (25, 25, {})


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"scheduler": "bonic"}, "workload.scheduler: 'bonic' is not known. Did you mean 'boinc'"),
        ({"every": "1h"}, "does not say how many jobs"),
        ({"file": "jobs.csv"}, "workload.task: it generates jobs"),
        ({"server": "workers"}, "workload.server: it takes one host"),
        ({"jobs": 200, "tasks": 100_000}, "The limits are"),
        ({"sections": {"grouping": {"tasks": 5}}}, "grouping.tasks: [workload] decides this"),
        ({"scheduler": "raap", "sections": {"raap": {"task_time": 5}}}, "raap.task_time: [workload] decides this"),
    ],
)
def test_a_bad_workload_is_refused(changes, complaint):
    with pytest.raises(gridloom.InputError, match=re.escape(complaint)):
        gridloom.run(scenario(**{"scheduler": "eager", "task": "1h"} | changes))


def test_a_replica_that_is_live_when_the_workload_ends_has_neither_met_nor_missed_its_deadline():
    # The slow host holds its task for 10 h, and the quick one does its own and then a replica of the other.
    boinc = {"boinc": {"projects": {"workload": {"extra_replicas": 1, "deadline": "20h", "send": "fixed"}}}}
    run = gridloom.run(scenario("boinc", 2, {"speed": ["1Gf", "0.1Gf"]}, sections=boinc, tasks=2, task="1h"))
    assert run.summary["boinc"]["projects"]["workload"]["tasks_live"] == 1
    slow = [row for row in run.tables["boinc_clients"] if row["client"].endswith("workers-1")]
    assert [(row["tasks_sent"], row["miss_rate"]) for row in slow] == [(1, None)]
