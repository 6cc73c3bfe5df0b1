"""A user's scheduler on a ready queue, and what a run says when a scheduler breaks the order."""

import asyncio
from pathlib import Path

import pytest

import gridloom
from gridloom.systems import SchedulerAgent, record_computed, record_start, record_task, submit

JOBS = "name,work,input,depends_on\na,1m,0,\nb,2m,1kB,a\nc,1m,0,b\nd,1m,0,\n"


class Serial(SchedulerAgent):
    """It computes the tasks itself. `mistake` makes it break one rule."""

    def __init__(self):
        self.ready = asyncio.Event()
        self.queue = self.open_queue(self.params["workload"], self.ready.set)

    async def run(self):
        mistake = self.params["mistake"]
        if mistake == "early":
            record_start(self, 1, 1000)
        while True:
            while not self.queue:
                self.ready.clear()
                await self.ready.wait()
            number = self.queue.take()
            task = self.queue.task(number)
            if mistake != "silent":
                record_start(self, number, 0 if mistake == "no input" else task.input_bytes)
            if mistake == "never accepts":
                record_computed(self, number, 0)
                record_start(self, 1, 1000)
                return
            if mistake == "accepts first":
                self.queue.end(number)
                self.at(self.now + 500, lambda number=number: record_computed(self, number, 0))
                await self.sleep(400)
                continue
            await self.compute(task.flop)
            record_computed(self, number, task.output_bytes)
            self.queue.end(number, done=mistake != "gives up" or task.name == "d" or number == 3)


class Bags(gridloom.Agent):
    async def run(self):
        for job in range(len(self.params["workload"].bags)):
            record_task(self, job, 0)


class Own(gridloom.System):
    schedulers = ("own",)

    class Settings(gridloom.System.Settings):
        mistake: str = ""

    def placements(self):
        return [self.place("own", Bags if self.settings.mistake == "bags" else Serial, self.context.submission.server)]


def scenario(mistake, **keys):
    Path("jobs.csv").write_text(JOBS)
    workload = {"scheduler": "own", "server": "hub", "workers": "hub"} | (keys or {"file": "jobs.csv"})
    return {"duration": "1h", "hosts": {"hub": {}}, "workload": workload, "systems": [Own], "own": {"mistake": mistake}}


def test_a_scheduler_on_the_queue_runs_a_workflow():
    summary = gridloom.run(scenario("")).summary
    assert (summary["workload"]["makespan_s"], summary["workload"]["bytes_moved"]) == (300, 1000)
    assert summary["warnings"] == []


@pytest.mark.parametrize(
    ("mistake", "text"),
    [
        ("early", "job b started at 0 s, but it depends on job a, which ended at 60 s"),
        ("never accepts", "job b started at 0 s, but it depends on job a, which was never done"),
        ("no input", "job b started with 0 B of its 1 kB of input"),
        ("accepts first", "job b started at 400 s, but it depends on job a, which ended at 500 s"),
    ],
)
def test_an_early_start_fails_the_run(mistake, text):
    with pytest.raises(gridloom.RunFailed, match=text):
        gridloom.run(scenario(mistake))


def test_an_early_start_within_a_job_fails_the_run():
    with pytest.raises(gridloom.RunFailed, match="task 1 of job 0 started at 0 s, but it depends on task 0 of job 0"):
        gridloom.run(scenario("early", shape="chain", tasks=2, task="1m"))


def test_workers_that_record_no_start_give_a_warning_and_no_bytes_moved():
    summary = gridloom.run(scenario("silent")).summary
    assert summary["warnings"] == ["no worker recorded the start of 4 tasks, so an early start could go unnoticed."]
    assert "record_start" in summary["null_reasons"]["workload.bytes_moved"]


def test_a_task_that_is_given_up_fails_its_dependants_by_name():
    result = gridloom.run(scenario("gives up"))
    found = result.summary["workload"]
    assert (found["tasks_done"], found["tasks_failed"], found["makespan_s"]) == (1, 3, None)
    assert result.summary["warnings"] == ["job a was given up, so what depends on it failed: job b, job c."]
    assert "gave up 1 task, so 3 jobs" in result.summary["null_reasons"]["workload.makespan_s"]


class Submitter(gridloom.Agent):
    async def run(self):
        ended = await submit(self, ["1m", "1m", gridloom.systems.Task("1m", name="d")], {1: [0]})
        self.row("ended", failed=str(ended.failed), done=ended.done)


def test_a_submitted_job_returns_its_failed_tasks():
    agents = {"agents": {"user": {"class": Submitter, "on": "hub"}}}
    result = gridloom.run(scenario("gives up", open=True, jobs=0, task="1m") | agents)
    assert [(row["failed"], row["done"]) for row in result.tables["ended"]] == [("(0, 1)", False)]


@pytest.mark.parametrize(
    ("keys", "needs"),
    [
        ({}, "dependencies"),
        ({"task": "1m", "open": True}, "jobs that come later"),
        ({"task": "1m", "threads": 2}, "threads or memory"),
    ],
)
def test_a_scheduler_without_a_queue_is_refused_what_needs_one(keys, needs):
    with pytest.raises(gridloom.InputError, match=f"workload.scheduler: own cannot run a workload with {needs}"):
        gridloom.run(scenario("bags", **keys))


def test_a_scheduler_without_a_queue_is_refused_memory_only_if_a_worker_limits_it():
    unlimited = scenario("bags", task="1m", memory="1GB")
    assert gridloom.run(unlimited).summary["workload"]["tasks_done"] == 1
    with pytest.raises(gridloom.InputError, match="own cannot run a workload with threads or memory"):
        gridloom.run(unlimited | {"hosts": {"hub": {"memory": "2GB"}}})
