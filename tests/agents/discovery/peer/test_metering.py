import pytest
from discovery_scenarios import peer_scenario, run_figures

import gridloom
from gridloom import Message, handles
from gridloom.agents.discovery import Peer, Push, Records

pytestmark = pytest.mark.quick


class Ask(Message):
    tables: tuple[Push, ...] = ()


class Answer(Message):
    records: Records


class Requester(Peer):
    async def run(self):
        if self.index == 0:
            await self.request(self.address_of(1), Ask((Push(self.own_record()),) * 2))

    @handles(Ask)
    async def answer(self, ask, sender):
        await self.sleep(1)
        return Answer(self.own_record())


def test_a_policys_own_messages_are_charged():
    rows = gridloom.run(peer_scenario(Requester, 2, 60)).tables["discovery_peers"]
    assert [row["model_bytes"] for row in rows] == [24 + 2 * 12, 24 + 12]


def test_a_lost_message_is_charged_to_its_sender():
    found = run_figures("random", 10, 600, faults=[{"loss": 1}])
    assert found["messages_per_host_minute"] == pytest.approx(2, abs=0.05)
    assert found["polls_failed"] == pytest.approx(100, abs=3)


@pytest.mark.parametrize(
    "send",
    [
        lambda peer, *message: peer.request(*message, resend=1),
        lambda peer, *message: peer.context().request(*message, None, None),
    ],
)
def test_a_way_of_sending_that_would_not_be_counted_is_refused(send):
    class Uncounted(Peer):
        async def run(self):
            await send(self, self.address_of(self.random_peer()), Push(self.own_record()))

    with pytest.raises(gridloom.RunFailed, match="would not be counted"):
        gridloom.run(peer_scenario(Uncounted, 2, 60))
