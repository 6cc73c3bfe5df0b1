import asyncio

import pytest
from contract_agents import Actor, assert_notes, pair


class Timers(Actor):
    async def run(self):
        self.at(2, lambda: self.note("first at 2"))
        self.at(2, lambda: self.note("second at 2"))
        self.at(3, lambda: self.note("cancelled")).cancel()
        ticker = self.every(2.5, lambda: self.note("tick"), phase=1)
        self.at(4, self.later)
        await self.sleep(7)
        ticker.cancel()
        self.at(0, lambda: self.note("overdue"))

    async def later(self):
        await self.sleep(1)
        self.note("async action")


def test_timers_fire_in_order_and_the_run_ends_with_the_last(run):
    result = run(pair(Timers, duration=1000))
    ticks = [(1, "tick"), (2, "first at 2"), (2, "second at 2"), (3.5, "tick"), (5, "async action"), (6, "tick")]
    assert_notes(result, "a", [*ticks, (7, "overdue")])
    assert (result.summary["end_s"], result.summary["complete"]) == (7, True)


class Endless(Actor):
    def __init__(self):
        self.every(2, lambda: self.note("tick"))


def test_a_run_ends_at_its_duration_inclusive(run):
    result = run(pair(Endless, duration=4))
    assert_notes(result, "a", [(0, "tick"), (2, "tick"), (4, "tick")])
    assert result.summary["end_s"] == 4


class Sharing(Actor):
    async def run(self):
        for name, flop, cores, weight in [("capped", 6e9, 1, 3), ("light", 8e9, 4, 1), ("heavy", 4e9, 4, 2)]:
            job = self.start(flop, cores=cores, weight=weight)
            job.on_done(lambda name=name, job=job: self.note(f"{name} used {job.cpu_s:.6g}"))


def test_cores_are_shared_by_weight_up_to_each_cap(run):
    # Of 4 cores they get 1, 1 and 2. After heavy ends, light has 3 for its last 6 Gflop.
    result = run(pair(Sharing, host_a={"cores": 4}))
    assert_notes(result, "a", [(2, "heavy used 4"), (4, "light used 8"), (6, "capped used 6")])
    assert result.tables["hosts"][0]["busy_core_s"] == pytest.approx(18)


class SuspendsAndCancels(Actor):
    async def run(self):
        first, second = self.start(8e9), self.start(8e9)
        await self.sleep(2)
        second.suspend()
        self.note(f"{second.remaining:.6g} left after {second.cpu_s:.6g}")
        await first
        second.resume()
        await self.sleep(1)
        second.cancel()
        second.on_done(lambda: self.note("never"))
        try:
            await second
        except asyncio.CancelledError:
            self.note(f"cancelled with {second.remaining:.6g}")
        await first
        await self.compute(0)
        self.note(f"first has {first.remaining:.6g}")


def test_a_job_can_be_suspended_resumed_and_cancelled(run):
    result = run(pair(SuspendsAndCancels, host_a={"speed": "2Gf"}))
    assert_notes(result, "a", [(2, "6e+09 left after 1"), (6, "cancelled with 4e+09"), (6, "first has 0")])


class Computes(Actor):
    async def run(self):
        for flop in (3e9, 4e9):
            await self.compute(flop)
            self.note("done")


def test_a_speed_profile_is_integrated(run):
    # Each 4 s period gives 2 Gflop, then 0.5, then none.
    profile = {"points": [[0, 1], [2, 0.5], [3, 0]], "period": 4}
    assert_notes(run(pair(Computes, host_a={"speed_profile": profile})), "a", [(4.5, "done"), (10, "done")])


def test_agents_of_one_host_share_its_core(run):
    scenario = pair(Computes, Computes, duration=7)
    scenario["agents"]["b"]["on"] = "x"
    result = run(scenario)
    assert_notes(result, "a", [(6, "done")])
    assert_notes(result, "b", [(6, "done")])
