"""Jobs that arrive during a run: submitted by an agent, or listed in the scenario."""

import asyncio

import pytest
from workflow_grids import SCHEDULERS, faulty_grid, grid

import gridloom
from gridloom.systems import Task, close_workload, submit

DIAMOND = [Task("1m", 0, "1kB", name="split"), 60e9, Task(240e9, threads=2, memory_bytes="1GB"), Task("1m", "2kB")]
PARENTS = {1: ["split"], 2: [0], 3: [1, 2]}
OPEN = {"open": True, "jobs": 0, "task": "1m"}


class Rounds(gridloom.Agent):
    async def run(self):
        for number in range(self.store.get("rounds", 0), self.params["rounds"]):
            ended = await submit(self, DIAMOND, PARENTS, name=f"round {number}")
            self.store["rounds"] = number + 1
            self.row("rounds", job=ended.job, response_s=ended.response_s, done=ended.done)
        await close_workload(self)


def with_agent(scenario, cls, **params):
    scenario["hosts"]["laptop"] = {"latency": "1ms"}
    return scenario | {"agents": {"user": {"class": cls, "on": "laptop", "params": params}}}


@pytest.mark.parametrize("scheduler", SCHEDULERS)
def test_each_round_runs_once_and_after_the_last_through_crashes_of_everything(scheduler):
    scenario = with_agent(faulty_grid(scheduler, 2, 600, **OPEN), Rounds, rounds=3)
    scenario["faults"].append({"crash": "laptop-0", "every": 200, "for": 70, "at": 30, "until": 2000})
    result = gridloom.run(scenario, encode=True)
    rounds, jobs = result.tables["rounds"], result.tables["workload_jobs"]
    assert [(row["job"], row["done"]) for row in rounds] == [(0, True), (1, True), (2, True)]
    assert [row["response_s"] for row in rounds] == pytest.approx([row["response_s"] for row in jobs])
    assert [(row["name"], row["tasks_done"]) for row in jobs] == [(f"round {k}", 4) for k in range(3)]
    assert all(job["arrival_s"] > before["time_s"] for before, job in zip(rounds, jobs[1:], strict=False))
    assert result.summary["end_s"] < scenario["duration"] / 4
    assert result.tables["hosts"][0]["crashes"] > 0


@pytest.mark.parametrize("scheduler", ["boinc", "raap", "grouping", "discovery"])
def test_a_live_run_has_the_virtual_rounds(scheduler):
    scenario = with_agent(grid(scheduler, 2, {"speed": "20Gf", "cores": 2}, "10m", **OPEN), Rounds, rounds=2)
    virtual, live = gridloom.run(scenario), gridloom.run(scenario, live=True, nodes=2, speedup=200)
    for key in ("tasks_done", "makespan_s", "critical_path_s", "bytes_moved"):
        assert live.summary["workload"][key] == pytest.approx(virtual.summary["workload"][key])
    assert live.summary["workload"]["critical_path_s"] == 3 + 6 + 3


@pytest.mark.parametrize("scheduler", SCHEDULERS)
def test_a_listed_job_changes_nothing_before_it_comes_and_the_run_waits_for_it(scheduler):
    keys = {"jobs": 2, "every": "10m", "tasks": 3, "task": {"uniform": ["1m", "3m"]}, "open": True}
    later = {"big": {"at": "8m", "task": "20m", "tasks": 2, "shape": "chain"}}
    alone = gridloom.run(grid(scheduler, duration="9m", **keys))
    both = gridloom.run(grid(scheduler, **keys | {"open": False}, later=later))
    assert list(both.tables["workload_tasks"])[:3] == list(alone.tables["workload_tasks"])
    assert both.summary["workload"]["beat_s"] == alone.summary["workload"]["beat_s"]
    assert [(row["name"], row["tasks_done"]) for row in both.tables["workload_jobs"]] == [
        (None, 3),
        (None, 3),
        ("big", 2),
    ]
    assert 48 * 60 < both.summary["end_s"] < 55 * 60


def test_a_listed_job_that_a_crashed_server_never_took_is_counted():
    scenario = grid("boinc", duration="1h", task="1m", later={"late": {"at": "30m", "task": "1m", "tasks": 2}})
    scenario["faults"] = [{"crash": "server-0", "at": "20m"}]
    found = gridloom.run(scenario).summary["workload"]
    assert (found["tasks_done"], found["tasks_unfinished"], found["makespan_s"]) == (1, 2, None)


@pytest.mark.parametrize("scheduler", SCHEDULERS)
def test_an_open_workload_that_gets_no_job_says_so(scheduler):
    summary = gridloom.run(grid(scheduler, duration="1m", **OPEN)).summary
    assert (summary["end_s"], summary["workload"]["tasks"]) == (60, 0)
    assert "No job was submitted" in summary["null_reasons"]["workload.makespan_s"]


MISTAKES = {
    "there are no tasks": ([],),
    "must be a list": ("1m",),
    "task 1 is not valid": (["1m", -1],),
    "task 0 is not valid: 'parsec'": (["1 parsec"],),
    "needs at least one thread": ([Task(1, threads=0)],),
    "task '0' depends on '1', which depends on '0'": ([1, 1], {0: [1], 1: [0]}),
    "Did you mean 'split'": (DIAMOND, {1: ["splt"]}),
    "indexes go from 0 to 1": ([1, 1], {1: [2]}),
    "parents has 0.5": ([1, 1], {1: [0.5]}),
    "the tasks must be a list": ({"1m": "a"},),
    "parents must map": ([1, 1], {1: None}),
    "must map a task to a list": ([1, 1], {1: 0}),
    "no worker has more than 2 GB": ([Task(1, memory_bytes=3e9)],),
    "other tasks under that name": ([2], None, "taken"),
    "the workload is closed": ([1],),
}


class Mistaken(gridloom.Agent):
    async def run(self):
        ended = await asyncio.gather(submit(self, [1], name="taken"), submit(self, [1]), submit(self, [1]))
        self.record("jobs", len({one.job for one in ended}))
        for text, arguments in MISTAKES.items():
            if "closed" in text:
                await close_workload(self)
            with pytest.raises(gridloom.InputError, match=text):
                await submit(self, *arguments)
            self.row("refused", text=text)


def test_a_bad_job_raises_in_the_agent_and_reaches_no_scheduler():
    result = gridloom.run(with_agent(grid("boinc", host={"memory": "2GB"}, **OPEN), Mistaken))
    assert len(result.tables["refused"]) == len(MISTAKES)
    assert result.summary["workload"]["jobs_done"] == result.summary["workload"]["jobs"] == 3


def test_submitting_to_a_workload_that_is_not_open_names_the_key():
    with pytest.raises(gridloom.RunFailed, match="open = true"):
        gridloom.run(with_agent(grid("boinc", task="1m"), Rounds, rounds=1))
