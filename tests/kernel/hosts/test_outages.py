from itertools import permutations

import pytest

import gridloom

pytestmark = pytest.mark.quick


class Ticking(gridloom.Agent):
    async def run(self):
        while True:
            await self.sleep(1)
            self.record("tick_s", self.now)


@pytest.mark.parametrize("kinds", list(permutations(["crash", "pause", "suspend"])), ids="-".join)
def test_an_agent_runs_on_after_interruptions_that_end_together(kinds):
    faults = [{kind: "h-0", "at": 10, "for": 10} for kind in kinds]
    agents = {"a": {"class": Ticking, "on": "h"}}
    result = gridloom.run({"duration": 30, "hosts": {"h": {"count": 1}}, "agents": agents, "faults": faults})
    ticks = result.summary["records"]["tick_s"]
    assert (ticks["count"], ticks["max"]) == (20, 30)
