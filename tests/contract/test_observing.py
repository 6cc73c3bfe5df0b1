import enum
import json
import time

import pytest
from contract_agents import Actor, Listener, Note, assert_notes, pair

import gridloom

Role = enum.Enum("Role", {"A": "a"}, type=str)
"""Its members are strings, but `str` gives their names."""


class NotesIdentity(Actor):
    def __init__(self):
        facts = self.address, self.host, self.index, self.speed, self.cores, self.incarnation, self.params["list"]
        self.at(self.index, lambda: self.note((*facts, self.peers(Role.A))))
        self.record("draw", self.random.random(), stream="main")
        self.record("draw", self.stream("other").random(), stream="other")


def test_an_agent_knows_its_identity_and_draws_the_same_on_both_clocks(run):
    scenario = pair(NotesIdentity, host_a={"count": 2, "speed": ["1Gf", "3Gf"], "cores": 2})
    scenario["agents"]["a"]["params"] = {"list": [1, 2]}
    result = run(scenario)
    peers = ("a@x-0", "a@x-1")
    facts = [("a@x-0", "x-0", 0, 1e9, 2, 0, (1, 2), peers), ("a@x-1", "x-1", 1, 3e9, 2, 0, (1, 2), peers)]
    assert_notes(result, "a", [(0, str(facts[0])), (1, str(facts[1]))])
    main, other = result.tables["records"]
    assert len({main["min"], main["max"], other["min"], other["max"]}) == 4
    assert result.tables["records"] == gridloom.run(scenario).tables["records"]


class RaisesLevel(Actor):
    level = 0

    def __init__(self):
        self.every(2, self.raise_level, phase=1)

    def raise_level(self):
        self.level += self.index + 1
        self.record("step", self.index + 1, host=self.host)

    def snapshot(self):
        return {"level": self.level}

    def on_end(self):
        self.record("final", self.level)


def test_observers_and_records_cover_all_nodes(run):
    scenario = pair(RaisesLevel, host_a={"count": 3}, duration=6, sample=4, faults=[{"crash": "x-2", "at": 4.5}])
    scenario["agents"]["a"]["sample"] = 3
    result = run(scenario)
    series = {(row["time_s"], row["name"], row["labels"]): row["value"] for row in result.tables["series"]}
    # The sample at 3 s comes after the events of 3 s, and that at 6 s leaves out the crashed agent.
    assert [series[time, "level.mean", "agents=a"] for time in (0, 3, 6)] == [0, 4, 4.5]
    assert [series[time, "level.count", "agents=a"] for time in (0, 3, 6)] == [3, 3, 2]
    assert [series[time, "step.sum", "host=x-1"] for time in (4, 6)] == [4, 6]
    assert result.summary["records"] == {
        "final": {"count": 2, "sum": 9, "mean": 4.5, "min": 3, "max": 6, "p50": 3, "p90": 6, "p99": 6},
        "step": {"count": 8, "sum": 15, "mean": 15 / 8, "min": 1, "max": 3, "p50": 2, "p90": 3, "p99": 3},
    }
    assert result.summary["messages"] == 0


def test_the_end_is_sampled_too(run):
    result = run(pair(RaisesLevel, duration=5.5, sample=4))
    assert [(row["time_s"], row["value"]) for row in result.tables["series"] if row["name"] == "level.sum"] == [
        (0, 0),
        (4, 2),
        (5.5, 3),
    ]


def test_the_end_is_sampled_once_whatever_the_rounding(run):
    times = [
        row["time_s"] for row in run(pair(RaisesLevel, duration=2.9)).tables["series"] if row["name"] == "level.sum"
    ]
    assert times == pytest.approx([k * 2.9 / 200 for k in range(201)])


class Talks(Actor):
    def __init__(self):
        self.every(2, self.talk)

    def talk(self):
        self.log("about to send", odd=object, keys={(1, 2): 3})
        self.send(self.other, Note("hi"))


def test_a_trace_has_the_matching_hosts_events_within_its_window(run):
    scenario = pair(Talks, duration=8, faults=[{"pause": "y-0", "at": 4.5, "for": 1}])
    for glob, expected in [
        ("y-*", [(3, "receive"), (4.5, "state"), (5, "lost"), (5.5, "state")]),
        ("x-0", [(2, "log"), (2, "send"), (4, "log"), (4, "send"), (5, "lost")]),
    ]:
        result = run(scenario, trace=glob, trace_from="1.5s", trace_until=5.75)
        lines = sorted(
            map(json.loads, (result.folder / "trace.jsonl").read_text().splitlines()), key=lambda e: e["time_s"]
        )
        assert [(line["time_s"], line["event"]) for line in lines] == [(pytest.approx(t), e) for t, e in expected]
    sent = {"from": "a@x-0", "to": "b@y-0", "type": "Note", "fields": {"text": "hi"}, "bytes": 4}
    assert lines[1] == {"time_s": 2, "host": "x-0", "event": "send", **sent}


class Finishes(Actor):
    def __init__(self):
        self.every(1, lambda: self.send(self.other, Note("tick")))
        self.at(2.5, self.finish)

    def on_end(self):
        self.note("end")


class TicksForEver(Listener):
    def __init__(self):
        self.every(1, lambda: None)

    def on_end(self):
        self.record("ended", 1)


def test_an_agent_can_finish_agents_whose_timers_never_stop(run):
    result = run(pair(Finishes, TicksForEver, duration=1000, faults=[{"crash": "y-0", "at": 500, "for": 1}]))
    assert_notes(result, "a", [(2.5, "end")])
    assert result.summary["records"]["ended"]["count"] == 1
    assert 2.5 <= result.summary["end_s"] < 30
    assert result.summary["messages_lost"] == 0


class TellsTime(Actor):
    async def run(self):
        self.at(8, lambda: self.row("clocks", shown=self.now))
        await self.sleep(25)
        self.row("clocks", shown=self.now)


def test_a_skewed_clock_moves_now_and_at_but_no_length_of_time(run):
    faults = [{"skew": 3, "hosts": "x-*", "for": 20}]
    rows = run(pair(TellsTime, TellsTime, host_a={"count": 8}, faults=faults)).tables["clocks"]
    assert sorted(row["shown"] for row in rows) == pytest.approx([8] * 9 + [25] * 9)
    offsets = {row["agent"]: 8 - row["time_s"] for row in rows if row["time_s"] != 25}
    assert offsets.pop("b@y-0") == 0
    assert -3 <= min(offsets.values()) < 0 < max(offsets.values()) <= 3


def short_work():
    time.sleep(0.01)


class MeasuresMachine(Actor):
    async def run(self):
        self.record("work_s", self.benchmark(short_work, 6e9))
        began = self.stopwatch()
        await self.sleep(2)
        self.record("sleep_s", self.stopwatch() - began)


def test_the_machine_underneath_is_the_modelled_one_or_the_real_one(run):
    summary = run(pair(MeasuresMachine, host_a={"speed": "2Gf"})).summary
    work_s, sleep_s = (summary["records"][name]["sum"] for name in ("work_s", "sleep_s"))
    if summary["mode"] == "virtual":
        assert (work_s, sleep_s) == (3, 2)
    else:
        assert 0.01 <= work_s != 3
        assert sleep_s == pytest.approx(2 / summary["speedup"], abs=0.45)
