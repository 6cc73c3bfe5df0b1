"""With `shaping = false`, messages cross a real link as they cross the model's."""

import shlex
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
import tomli_w
from fleets import local_fleet, result_in
from outside import may_make_namespaces, program
from real_network import BUCKET
from relay import Relay, until
from shell import COMMAND

import gridloom
from gridloom.deploy.addresses import LOOPBACK
from gridloom.deploy.certificates import make_credentials
from gridloom.deploy.control import Peer
from gridloom.deploy.node import transport
from gridloom.deploy.node.transport import Batch
from gridloom.deploy.node.unshaped import StreamingTransport

AGENTS = """
from gridloom import Agent, Message, handles

class File(Message):
    name: str
    size: int
    reply_size: int = 0
    data: bytes = b""

    def wire_size(self):
        return self.size

DATA = bytes(range(250)) * 1300

class Receiver(Agent):
    @handles(File)
    def take(self, file, sender):
        self.row("arrived", name=file.name, whole=file.data in (b"", DATA))
        return File("reply", file.reply_size) if file.reply_size else None

class Sender(Agent):
    async def run(self):
        steady, flaky = self.peers("receiver")
        await self.sleep(1)
        if self.index:
            return self.send(steady, File("sender off", 10**10))
        self.send(steady, File("long", 2_000_000))
        self.send(flaky, File("receiver off", 1_000_000))
        self.send(steady, File("fields", 1_000_000, data=DATA))
        await self.sleep(0.5)
        self.send(steady, File("small", 100))
        await self.sleep(5.5)
        await self.request(steady, File("request", 100, 2_000_000), resend=0.3)
        self.row("arrived", name="reply", whole=True)
        self.send(steady, File("endless", 10**10))
        await self.sleep(1)
        self.send(steady, File("last", 100))
"""
EXPECTED_S = {"small": 1.5, "fields": 4.25, "long": 5.25, "request": 7, "reply": 9, "last": 10}
"""At 1 MB/s four flows have 0.25 MB each by 2 s. Then three share it until 4.25 s, and the long one has 1 MB left."""


def first_arrivals(result):
    assert all(row["whole"] for row in result.tables["arrived"])
    return {row["name"]: row["time_s"] for row in reversed(result.tables["arrived"])}


def test_transfers_share_a_limited_link_and_end_or_are_lost_as_in_the_model():
    """The link is the loopback of a namespace. Hosts go to the two nodes in turn."""
    if not may_make_namespaces():
        pytest.skip("needs root, to make network namespaces")
    Path("agents.py").write_text(AGENTS)
    hosts = {name: {} for name in ("one", "steady", "two", "flaky")}
    agents = {"sender": {"class": "agents.py:Sender", "on": ["one", "two"]}}
    agents["receiver"] = {"class": "agents.py:Receiver", "on": ["steady", "flaky"]}
    faults = [{"pause": host, "at": 2, "for": 1} for host in ("two-0", "flaky-0")]
    Path("s.toml").write_text(tomli_w.dumps({"duration": 13, "hosts": hosts, "agents": agents, "faults": faults}))
    Path("lab.toml").write_text('[measured.a]\nbandwidth = "1MBps"\n[measured.b]')
    virtual = gridloom.run("s.toml", set=["network.file=lab.toml"])
    assert first_arrivals(virtual) == pytest.approx(EXPECTED_S, abs=0.01)

    run = [*COMMAND, "run", "s.toml", "--fleet", local_fleet(2, "shaping = false"), "--speedup", "3", "--out", "out"]
    link = f"{program('ip')} link set lo mtu 1500 up && {program('tc')} qdisc add dev lo root tbf rate 9mbit {BUCKET}"
    subprocess.run(["unshare", "-n", "sh", "-c", f"{link} && exec {shlex.join(run)}"], timeout=120, check=False)
    real = result_in(Path("out"))  # On a busy machine it may have lagged, and so failed.
    arrivals = first_arrivals(real)
    assert sorted(arrivals, key=arrivals.get) == list(EXPECTED_S)
    assert all(0.9 * time_s < arrivals[name] < 1.3 * time_s for name, time_s in EXPECTED_S.items())
    assert (real.summary["messages_lost"], real.summary["fleet"]["partitions"]) == (2, [])
    assert real.summary["bytes"] == pytest.approx(virtual.summary["bytes"], abs=2000)  # Only small repeats may differ.


@pytest.fixture
async def nodes():
    """Two transports, what each has received, and what each has dropped."""
    credentials, inboxes, dropped, pair = make_credentials(), ([], []), [], []
    for node, inbox in enumerate(inboxes):
        router = SimpleNamespace(forwarder=SimpleNamespace(), clock=SimpleNamespace(pending=0))
        remote = SimpleNamespace(drop=lambda message, cause: dropped.append((message[5], cause)))
        ends = node, 0, credentials, lambda peer, batch, inbox=inbox: inbox.extend(batch.messages), lambda: 0.0
        pair.append(StreamingTransport(*ends, router, remote, 1.0, 100.0))
    yield pair, [Peer(LOOPBACK, await node.listen(LOOPBACK, [0]), 0) for node in pair], inboxes[1], dropped
    for node in pair:
        await node.close()


def message(number, size, fields=b""):
    return (0.0, 1, 0, 1, float(size), number, 0, 0.0, "File", fields)


async def test_flows_go_on_through_broken_connections(nodes):
    pair, peers, inbox, dropped = nodes
    fields = bytes(range(256)) * 2000
    async with Relay(peers[1].port, 400_000) as relay:
        for node in pair:
            node.set_peers([peers[0], relay.peer])
        pair[0].send(1, Batch([message(1, 1_500_000), message(2, 0, fields), message(3, 10)]))
        assert not pair[0].delivered
        await until(lambda: len(inbox) == 3)
    assert ([(own[5], own[9]) for own in inbox], dropped) == ([(3, b""), (2, fields), (1, b"")], [])
    assert (len(relay.tasks) > 4, len(relay.seen) > 2_012_000) == (True, True)


async def test_more_flows_than_fit_into_a_frame_end_together_and_cross_once(nodes):
    pair, peers, inbox, _ = nodes
    async with Relay(peers[1].port) as relay:
        for node in pair:
            node.set_peers([peers[0], relay.peer])
        pair[0].send(1, Batch([message(k, 2000, bytes(1000)) for k in range(1500)]))
        await until(lambda: len(inbox) == 1500)
    assert (len(relay.seen), [own[5] for own in inbox]) == (pytest.approx(3.1e6, abs=1e5), list(range(1500)))


async def test_a_partition_ends_the_flows_under_way_and_later_ones_cross(nodes, monkeypatch):
    monkeypatch.setattr(transport, "HEARTBEAT_S", 0.1)
    monkeypatch.setattr(transport.tls, "HANDSHAKE_S", 0.5)
    pair, peers, inbox, dropped = nodes
    async with Relay(peers[1].port) as relay:
        for node in pair:
            node.set_peers([peers[0], relay.peer])
        pair[0].send(1, Batch([message(1, 1e10, b"a" * 10**7)]))
        await until(lambda: len(relay.seen) > 100_000)
        relay.change = lambda data: b""
        for node in pair:
            node.start_heartbeats()
        await until(lambda: all(node.partitions() for node in pair))
        assert (dropped, pair[0].delivered) == ([(1, "node lost")], True)
        relay.change = lambda data: data
        monkeypatch.setattr(transport, "MAX_MISSED_HEARTBEATS", 1000)
        await until(lambda: not any(node.partitions() for node in pair))
        pair[0].send(1, Batch([message(2, 200_000, b"b" * 50_000)]))
        await until(lambda: inbox)
    assert [(own[5], own[9]) for own in inbox] == [(2, b"b" * 50_000)]
