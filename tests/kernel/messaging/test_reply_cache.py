import pytest
from contract_agents import Actor, Note, pair

import gridloom

pytestmark = pytest.mark.quick


class Flood(Actor):
    async def run(self):
        for _ in range(20_000):
            self.send(self.other, Note())
            await self.sleep(0.1)


class HandlesOnce(Actor):
    @gridloom.handles(Note, once=True)
    def count(self, note, sender):
        self.record("handled", 1)


@pytest.mark.parametrize("doubled_from", [0, 1900])
def test_copies_that_overtake_each_other_are_handled_once_also_after_the_cache_has_filled(doubled_from):
    faults = [{"duplicate": 1, "at": doubled_from}, {"delay": {"uniform": [0, 5]}}]
    result = gridloom.run(pair(Flood, HandlesOnce, faults=faults))
    assert result.summary["records"]["handled"]["count"] == 20_000
