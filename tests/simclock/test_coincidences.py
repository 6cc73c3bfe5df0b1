"""Interruptions that end at one instant, and times that a skewed clock rounds."""

from itertools import permutations

import pytest

import gridloom


class Ticking(gridloom.Agent):
    async def run(self):
        while True:
            await self.sleep(1)
            self.record("tick_s", self.now)


class Punctual(gridloom.Agent):
    def __init__(self):
        for k in range(100):
            time = 3600 + 37.1 * k
            self.at(time, lambda time=time: self.record("late_s", self.now - time))


def records(agent, hosts, duration, faults, out):
    agents = {"a": {"class": f"{__file__}:{agent.__name__}", "on": "h"}}
    scenario = {"duration": duration, "hosts": {"h": {"count": hosts}}, "agents": agents, "faults": faults}
    return gridloom.run(scenario, out=out / "run", progress=False).summary["records"]


@pytest.mark.parametrize("kinds", list(permutations(["crash", "pause", "suspend"])), ids="-".join)
def test_an_agent_runs_on_after_interruptions_that_end_together(kinds, tmp_path):
    faults = [{kind: "h-0", "at": 10, "for": 10} for kind in kinds]
    ticks = records(Ticking, 1, 30, faults, tmp_path)["tick_s"]
    assert (ticks["count"], ticks["max"]) == (20, 30)


def test_no_timer_fires_before_its_time_on_a_skewed_clock(tmp_path):
    late = records(Punctual, 50, "1d", [{"skew": "1h"}], tmp_path)["late_s"]
    assert late["count"] == 5000
    assert 0 <= late["min"] <= late["max"] < 1e-9
