import asyncio

import numpy as np
import pytest
from contract_agents import Actor, File, Listener, Note, assert_notes, pair

import gridloom


class Busy(Listener):
    async def run(self):
        self.every(2, lambda: self.note("tick"), phase=2)
        self.start(4e9).on_done(lambda: self.note("computed"))
        await asyncio.sleep(3.5)
        self.note("slept")

    def on_pause(self, kind):
        self.note(kind)
        self.send(self.other, Note("bye"))

    def on_resume(self):
        self.note("resume")


class Knocks(Listener):
    def __init__(self):
        for time in (4, 8):
            self.at(time, lambda: self.send(self.other, Note("knock")))


def outage(source, kind, start, end):
    """The same interruption of x-0, from either of its sources."""
    if source == "fault":
        return {"faults": [{kind: "x-0", "at": start, "for": end - start}]}
    spans = [[0, start], [end, float("inf")]]
    return {"host_a": {"availability": {"intervals": spans}, "outage": kind}}


@pytest.mark.parametrize("source", ["fault", "availability"])
def test_suspend_stops_only_computing(run, source):
    result = run(pair(Busy, Knocks, duration=9.5, **outage(source, "suspend", 3, 7.5)))
    during = [(3, "suspend"), (3.5, "slept"), (4, "tick"), (5, "knock"), (6, "tick"), (7.5, "resume")]
    assert_notes(result, "a", [(2, "tick"), *during, (8, "tick"), (8.5, "computed"), (9, "knock")])


@pytest.mark.parametrize("source", ["fault", "availability"])
def test_pause_postpones_timers_and_loses_messages(run, source):
    result = run(pair(Busy, Knocks, duration=9.5, **outage(source, "pause", 3, 7.5)))
    back = [(7.5, "resume"), (7.5, "slept"), (7.5, "tick")]
    assert_notes(result, "a", [(2, "tick"), (3, "pause"), *back, (8, "tick"), (8.5, "computed"), (9, "knock")])
    assert_notes(result, "b", [(4, "bye")])
    assert result.tables["hosts"][0]["on_s"] == 5


class LosesMemory(Listener):
    in_memory = 0

    async def run(self):
        self.in_memory += 1
        self.store["kept"] = self.store.get("kept", 0) + 1
        self.note(f"life {self.incarnation}, memory {self.in_memory}, store {self.store['kept']}")
        self.record("draw", self.random.random())
        self.at(self.now + 4, lambda: self.note("timer"))
        try:
            async with asyncio.TaskGroup() as group, asyncio.timeout(100):
                group.create_task(self.compute(3.5e9))
                async for _ in self.sleeps():
                    pass
        finally:
            self.store["kept"] = 100
            self.send(self.other, Note(f"finally {self.incarnation}"))
            await self.sleep(0)

    async def sleeps(self):
        yield await self.sleep(3.5)


@pytest.mark.parametrize("source", ["fault", "availability"])
def test_a_crash_leaves_only_the_store(run, source):
    result = run(pair(LosesMemory, Knocks, **outage(source, "crash", 3, 7.5)))
    lives = [(0, "life 0, memory 1, store 1"), (7.5, "life 1, memory 1, store 2")]
    assert_notes(result, "a", [*lives, (9, "knock"), (11.5, "timer")])
    assert_notes(result, "b", [(12, "finally 1")])
    assert result.summary["records"]["draw"]["min"] != result.summary["records"]["draw"]["max"]
    assert result.tables["hosts"][0]["crashes"] == 1


class StoresValues(Actor):
    def __init__(self):
        if self.incarnation == 0:
            array = np.arange(3).copy()
            array.setflags(write=False)
            self.store.update(gone=1, nested=(1, ("a", None), 2.0, True), big=2**80, set=frozenset({3}), array=array)
            self.store["message"] = (Note("kept"), b"\1")
            self.store["nested"] += (0,)
            del self.store["gone"]
        else:
            self.note(dict(self.store))


def test_stored_values_come_back_equal_and_a_start_to_come_keeps_the_run_going(run):
    result = run(
        pair(StoresValues, duration=100, faults=[{"crash": "x-0", "at": 2, "for": 1}, {"crash": "x-0", "at": 50}])
    )
    kept = {"nested": (1, ("a", None), 2.0, True, 0), "big": 2**80, "set": frozenset({3}), "array": np.arange(3)}
    assert_notes(result, "a", [(3, str(kept | {"message": (Note("kept"), b"\1")}))])
    assert result.summary["end_s"] == 3


class Hooks(Actor):
    async def run(self):
        self.note("run")
        await self.sleep(100)

    def on_pause(self, kind):
        self.note(kind)

    def on_resume(self):
        self.note("resume")


def test_a_host_that_starts_off_starts_its_agents_when_it_first_comes_on(run):
    availability = {"intervals": [[2, 3]], "period": 3}
    result = run(pair(Hooks, host_a={"availability": availability}, duration=7))
    assert_notes(result, "a", [(2, "run"), (3, "pause"), (5, "resume"), (6, "pause")])


def test_the_most_severe_of_overlapping_interruptions_counts(run):
    faults = [
        {"suspend": "x-0", "for": 7},
        {"pause": "x-0", "at": 1, "for": 2},
        {"pause": "x-0", "at": 2, "for": 2},
        {"crash": "x-0", "at": 5, "for": 1},
    ]
    result = run(pair(Hooks, faults=faults, duration=8))
    first_life = [(0, "run"), (0, "suspend"), (1, "pause"), (4, "resume"), (4, "suspend")]
    assert_notes(result, "a", [*first_life, (6, "run"), (6, "suspend"), (7, "resume")])


def test_an_interruption_starts_last_in_its_instant_and_touching_ones_leave_no_gap(run):
    faults = [{"pause": "x-0", "at": 4, "for": 1}, {"pause": "x-0", "at": 5, "for": 2}]
    result = run(pair(Busy, faults=faults, duration=7))
    at_four = [(4, "computed"), (4, "tick"), (4, "pause")]
    assert_notes(result, "a", [(2, "tick"), (3.5, "slept"), *at_four, (7, "resume"), (7, "tick")])


class Announces(Actor):
    def on_resume(self):
        self.send(self.other, Note("back"))


class Sleeps(Listener):
    async def run(self):
        await self.sleep(19)

    def on_end(self):
        self.note("end")


def test_hooks_run_on_a_node_with_nothing_pending_and_an_outage_at_the_very_end_does_not(run):
    faults = [{"pause": "y-0", "at": 1, "for": 1}, {"crash": "x-0", "at": 19}]
    assert_notes(run(pair(Sleeps, Announces, faults=faults)), "a", [(3, "back"), (19, "end")])


class SendsFiles(Actor):
    async def run(self):
        self.send(self.other, File(3000, "cut"))
        await self.sleep(4)
        self.send(self.other, File(1000, "whole"))


def test_a_transfer_is_lost_if_its_receiver_was_off_for_part_of_it(run):
    scenario = pair(SendsFiles, host_a={"bandwidth": 1000}, faults=[{"pause": "y-0", "at": 2, "for": 1}])
    assert_notes(run(scenario), "b", [(6, "whole")])


class NotesMayCrash(Actor):
    def __init__(self):
        self.note(self.may_crash)


@pytest.mark.parametrize("source", ["fault", "availability"])
def test_an_agent_whose_host_will_crash_knows_that_it_may(run, source):
    assert_notes(run(pair(NotesMayCrash, duration=2, **outage(source, "crash", 1, 9))), "a", [(0, "True")])


@pytest.mark.parametrize(("options", "may"), [({}, False), ({"encode": True}, True), ({"live": True}, True)])
def test_any_other_may_crash_only_live_or_in_a_run_that_checks_what_a_live_one_needs(options, may):
    result = gridloom.run(pair(NotesMayCrash, duration=0.2, **outage("fault", "pause", 0.1, 9)), **options)
    assert_notes(result, "a", [(0, str(may))])


class SaysGoodbye(Listener):
    async def run(self):
        await self.sleep(10)

    def on_pause(self, kind):
        for peer in (*self.peers("a"), *self.peers("b")):
            self.send(peer, Note(self.host))


def test_hosts_that_go_off_at_one_instant_reach_only_those_that_stay_on(run):
    hosts = {"x": {"count": 3}, "y": {}}
    agents = {"a": {"class": SaysGoodbye, "on": "x"}, "b": {"class": Listener, "on": "y"}}
    result = run({"duration": 4, "hosts": hosts, "agents": agents, "faults": [{"pause": "x-*", "at": 2, "for": 1}]})
    assert_notes(result, "a", [])
    assert_notes(result, "b", [(2, "x-0"), (2, "x-1"), (2, "x-2")])


class PutsAside(Listener):
    """Has nothing pending while its host is off, as a BOINC client."""

    def __init__(self):
        self.alarm = self.at(5, lambda: self.note("alarm"))

    def on_pause(self, kind):
        self.alarm.cancel()

    def on_resume(self):
        self.note("resume")


class IdleWithHook(Listener):
    def on_resume(self):
        self.note("resume")


@pytest.mark.parametrize("source", ["fault", "availability"])
@pytest.mark.parametrize("kind", ["suspend", "pause"])
def test_a_run_waits_for_the_resume_of_an_agent_that_was_busy(run, source, kind):
    result = run(pair(PutsAside, Actor, duration=100, **outage(source, kind, 3, 20)))
    assert_notes(result, "a", [(20, "resume")])
    assert result.summary["end_s"] == 20


@pytest.mark.parametrize(
    ("agent", "kind", "until", "end_s"),
    [(IdleWithHook, "suspend", 20, 20), (IdleWithHook, "pause", 20, 9), (PutsAside, "suspend", 200, 9)],
)
def test_a_run_waits_for_a_resume_after_a_message_but_not_for_one_past_its_duration(run, agent, kind, until, end_s):
    result = run(pair(agent, Knocks, duration=100, **outage("fault", kind, 3, until)))
    assert result.summary["end_s"] == end_s
