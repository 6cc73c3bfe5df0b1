import pytest
from contract_agents import Actor, pair

import gridloom

pytestmark = pytest.mark.quick


class Ticks(Actor):
    def __init__(self):
        self.every(0.001, lambda: self.record("tick", self.now), phase=1e7)


def test_periodic_timers_do_not_drift():
    ticks = gridloom.run(pair(Ticks, duration=1e7 + 50.0005)).summary["records"]["tick"]
    assert (ticks["count"], ticks["max"]) == (50_001, 1e7 + 50)


class Punctual(gridloom.Agent):
    def __init__(self):
        for k in range(100):
            time = 3600 + 37.1 * k
            self.at(time, lambda time=time: self.record("late_s", self.now - time))


def test_no_timer_fires_before_its_time_on_a_skewed_clock():
    agents = {"a": {"class": Punctual, "on": "h"}}
    scenario = {"duration": "1d", "hosts": {"h": {"count": 50}}, "agents": agents, "faults": [{"skew": "1h"}]}
    late = gridloom.run(scenario).summary["records"]["late_s"]
    assert late["count"] == 5000
    assert 0 <= late["min"] <= late["max"] < 1e-9
