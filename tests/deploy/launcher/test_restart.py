"""Nodes that die in a fleet. It is this machine alone, so these need no root."""

import os
import random
import signal
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
import tomli_w
from contract_agents import Actor, Note, pair
from fleets import assert_counted_exactly, counters, local_fleet, result_in, wait_for
from grids import figures, small_grid

import gridloom
from gridloom import handles
from gridloom.deploy.launcher import restart
from gridloom.kernel.stdlib.patches import unpatched


def counted():
    return Path("out/counted.csv").read_text().count("\n") if Path("out/counted.csv").exists() else 0


def test_stores_rows_and_records_agree_however_often_a_busy_node_is_killed(background):
    hosts = {"hub": {}, "edge": {"count": 7}}
    scenario = {"duration": "1h", "sample": 0.5, "hosts": hosts, "agents": counters(".", "hub", "edge", 2e6, 0.2)}
    Path("s.toml").write_text(tomli_w.dumps(scenario))
    run = background("run", "s.toml", "--fleet", local_fleet(), "--out", "out")
    for kill in range(4):
        wait_for(lambda enough=counted() + 300: counted() > enough, 60)  # noqa: B008
        time.sleep(random.Random(kill).random() / 10)
        os.kill(int(Path("out/starts.csv").read_text().splitlines()[-1].split(",")[3]), signal.SIGKILL)
        wait_for(lambda k=kill: run.errors().count("is back") > k, 60)
    wait_for(lambda enough=counted() + 300: counted() > enough, 60)  # noqa: B008
    run.terminate()
    assert run.wait(60) == 130
    result = result_in(Path("out"))
    assert_counted_exactly(result)
    assert [row["incarnation"] for row in result.tables["starts"]] == [0, 1, 2, 3, 4]
    assert [row["crashes"] for row in result.tables["hosts"]] == [4, 0] * 4
    outages = result.summary["fleet"]["outages"]
    assert [outage["store"] for outage in outages] == ["intact"] * 4
    down_s = sum(outage["until_s"] - outage["from_s"] for outage in outages)
    assert result.tables["hosts"][0]["on_s"] == pytest.approx(result.summary["end_s"] - down_s, abs=0.3)
    busy_s = sum(row["busy_core_s"] for row in result.tables["hosts"])
    assert 0 <= busy_s - result.summary["records"]["busy_s"]["sum"] <= 0.002 * (3 * 4 + 7)  # A job for each crash.
    sampled = [row["time_s"] for row in result.tables["series"] if row["name"] == "busy_s.count"]
    assert sampled == sorted(sampled)
    assert any(outage["from_s"] < time_s < outage["until_s"] for outage in outages for time_s in sampled)


class DiesOnce(Actor):
    """The model crashes its host at 2 s, and then its process dies."""

    async def run(self):
        self.note(self.incarnation)
        self.send(self.other, Note(str(self.incarnation)))
        if self.incarnation == 1:
            await self.sleep(3)
            self.store["unsaved"] = True
            self.note("unsaved")
            os._exit(3)
        self.note(sorted(self.store))


class HandlesOnce(Actor):
    @handles(Note, once=True)
    def handle(self, note, sender):
        self.note(note.text)


def test_incarnations_and_request_ids_go_on_rising_and_the_end_waits_for_the_node():
    scenario = pair(DiesOnce, HandlesOnce, faults=[{"crash": "x-0", "at": 2, "for": 1}])
    result = gridloom.run(scenario, fleet=local_fleet(), speedup=4)
    notes = {name: [row["what"] for row in result.tables["notes"] if row["agent"][0] == name] for name in "ab"}
    assert notes == {"a": ["0", "[]", "1", "2", "[]"], "b": ["0", "1", "2"]}
    assert result.summary["fleet"]["outages"][0]["cause"] == "its process ended with status 3"
    assert result.tables["hosts"][0]["crashes"] == 2


class AlwaysDies(Actor):
    async def run(self):
        await self.sleep(0.1)
        os._exit(3)


def test_a_node_that_crashes_at_every_start_fails_a_run_that_has_no_duration(monkeypatch):
    monkeypatch.setattr(restart, "_MAX_BACKOFF_S", 0)
    scenario = {"hosts": {"h": {}}, "agents": {"a": {"class": AlwaysDies, "on": "h"}}}
    with pytest.raises(gridloom.RunFailed, match=r"node 0 on here crashed 5 times in a row.*with status 3") as failed:
        gridloom.run(scenario, fleet=local_fleet(1))
    assert failed.value.result.summary["fleet"]["node_crashes"] == 5


class Ticks(Actor):
    async def run(self):
        while True:
            await self.sleep(1)


def test_a_node_that_stays_down_fails_a_run_that_nothing_else_would_end(monkeypatch):
    monkeypatch.setattr(restart, "LONGEST_OUTAGE", 0)
    agents = {"a": {"class": AlwaysDies, "on": "x"}, "b": {"class": Ticks, "on": "y"}}
    with pytest.raises(gridloom.RunFailed, match=r"node 0 on here has been down for .* no duration"):
        gridloom.run({"hosts": {"x": {}, "y": {}}, "agents": agents}, fleet=local_fleet())


class DestroysStore(Actor):
    """Ends its node at a time, and destroys the store that the next process needs."""

    async def run(self):
        if self.incarnation == 0:
            await self.sleep(self.params["at"])
            for file in Path("out/stores").glob(f"node-{self.params['node']}.*"):
                file.unlink()
            if self.params["for_good"]:
                Path(f"out/stores/node-{self.params['node']}.sqlite").mkdir()
            os._exit(3)


def run_with_destroyed_store(node, for_good):
    scenario = small_grid({"p": {"task": "20min", "deadline": "1h"}}, "24h", {"count": 5})
    scenario["hosts"] = {"server": {}, "vandal": {}, "other": {}, "volunteers": {"count": 6}}
    params = {"at": 3 * 3600, "node": node, "for_good": for_good}
    scenario["agents"] = {"a": {"class": DestroysStore, "on": "vandal" if node else "other", "params": params}}
    return gridloom.run(scenario, fleet=local_fleet(top='patience = "1s"'), speedup=8000, out="out")


def test_a_node_that_never_returns_fails_the_run_and_leaves_its_figures():
    with pytest.raises(gridloom.RunFailed, match=r"node 1 on here was down from .* to the end") as failed:
        run_with_destroyed_store(1, for_good=True)
    result = failed.value.result
    summary = result.summary
    [outage] = summary["fleet"]["outages"]
    assert (summary["complete"], summary["end_s"], summary["fleet"]["records_complete"]) == (False, 86400, False)
    assert (outage["until_s"], outage["store"]) == (None, "unreached")
    assert [row["on_s"] for row in result.tables["hosts"]] == [86400, outage["from_s"]] * 4 + [86400]
    assert figures(result, "p")["units_done"] > 150
    assert any("It did not return" in text for text in summary["warnings"])


def test_a_server_that_has_lost_its_store_and_counts_work_twice_fails_the_run():
    with pytest.raises(gridloom.RunFailed, match=r"stores of here may be missing: .*done or failed twice") as failed:
        run_with_destroyed_store(0, for_good=False)
    summary = failed.value.result.summary
    assert (summary["complete"], summary["fleet"]["outages"][0]["store"]) == (False, "lost")


class Hangs(Actor):
    async def run(self):
        await self.sleep(1)
        if self.incarnation == 0:
            unpatched(time.sleep)(600)
        self.note("through")


def test_a_node_that_hangs_is_started_again(monkeypatch):
    monkeypatch.setattr(restart, "HUNG_S", 3)
    result = gridloom.run(pair(Hangs), fleet=local_fleet(), speedup=2)
    assert [row["what"] for row in result.tables["notes"]] == ["through"]
    assert result.summary["fleet"]["outages"][0]["cause"] == "it said nothing for 3 s"


class Works(Actor):
    async def run(self):
        began = self.now
        await self.compute(self.params["seconds"] * self.speed)
        self.record("took_s", self.now - began)


def test_real_compute_burns_real_cpu_and_jobs_are_slower_for_want_of_it():
    jobs, burnt, over = 2 * os.cpu_count(), {}, threading.Event()

    def watch():
        while not over.wait(0.1):
            for process in psutil.Process().children(recursive=True):
                with suppress(psutil.Error):
                    if process.ppid() != os.getpid():
                        burnt[process] = sum(process.cpu_times()[:2])

    threading.Thread(target=watch).start()
    agents = {"a": {"class": Works, "on": "h", "params": {"seconds": 1}}}
    try:
        summary = gridloom.run(
            {"hosts": {"h": {"count": jobs}}, "agents": agents}, fleet=local_fleet(1, 'compute = "real"')
        ).summary
    finally:
        over.set()
    assert summary["records"]["took_s"]["min"] > 1.5
    assert 0.6 * jobs < sum(burnt.values()) < 1.4 * jobs
    assert not any(process.is_running() for process in burnt)


class Times(Actor):
    async def run(self):
        for _ in range(200):
            began = self.now
            await self.request(self.other, Note())
            self.record("trip_s", self.now - began)


class Answers(Actor):
    @handles(Note)
    def answer(self, note, sender):
        return Large()


class Large(gridloom.Message):
    def wire_size(self):
        return 1_000_000


@pytest.mark.parametrize("nodes", [1, 2])
def test_without_shaping_a_message_takes_only_the_real_time(nodes):
    summary = gridloom.run(
        pair(Times, Answers, {"bandwidth": "1kBps"}), fleet=local_fleet(nodes, "shaping = false")
    ).summary
    trips = summary["records"]["trip_s"]
    assert (trips["count"], trips["min"] > 0, trips["mean"] < 0.5, summary["timing"]["late_s"]) == (200, True, True, 0)
