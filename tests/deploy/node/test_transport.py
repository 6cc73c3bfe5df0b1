import asyncio
import itertools
import struct
import zlib
from contextlib import suppress

import msgpack
import pytest
from relay import Relay, until

from gridloom.deploy import tls
from gridloom.deploy.addresses import LOOPBACK
from gridloom.deploy.certificates import make_credentials
from gridloom.deploy.control import Peer
from gridloom.deploy.node import transport
from gridloom.deploy.node.transport import MAX_FRAME_BYTES, Batch, Transport

CREDENTIALS = make_credentials()
HELLO = struct.pack("<4Q", 0, 0, 1, 0)


def message(number, size=0):
    return (0.0, 1, 0, 1, 0.0, number, 0, 0.0, "Note", bytes(size))


def numbers(inbox):
    return [item[5] for item in inbox]


@pytest.fixture
async def nodes():
    inboxes = [[], []]
    receivers = [lambda peer, batch, inbox=inbox: inbox.extend(batch.messages) for inbox in inboxes]
    pair = [Transport(node, 0, CREDENTIALS, receivers[node], asyncio.get_running_loop().time) for node in range(2)]
    yield pair, [Peer(LOOPBACK, await node.listen(LOOPBACK, [0]), 0) for node in pair], inboxes
    for node in pair:
        await node.close()


async def connect(pair, peers):
    for node in pair:
        node.set_peers(peers)
    assert await asyncio.gather(*(node.unreachable(30) for node in pair)) == [[], []]


async def test_messages_cross_once_and_in_order_through_broken_connections(nodes):
    pair, peers, inboxes = nodes
    async with Relay(peers[1].port, 200_000) as relay:
        await connect(pair, [peers[0], relay.peer])
        for k in range(1000):
            for node in range(2):
                pair[node].send(1 - node, Batch([message(k, 1000)]))
            await asyncio.sleep(0)
        await until(lambda: all(len(inbox) >= 1000 for inbox in inboxes))
    assert len(relay.tasks) > 3
    assert [numbers(inbox) for inbox in inboxes] == [list(range(1000))] * 2


async def test_an_eavesdropper_finds_no_message_and_no_key_in_the_bytes_between_two_nodes(nodes):
    pair, peers, inboxes = nodes
    secret = (*message(1)[:8], "Confidential", b"the plain content of a message " * 1000)
    async with Relay(peers[1].port) as relay:
        await connect(pair, [peers[0], relay.peer])
        for node in range(2):
            pair[node].send(1 - node, Batch([secret]))
        await until(lambda: all(inboxes))
    assert inboxes == [[secret]] * 2
    assert len(relay.seen) > 2 * 31_000
    for text in (b"Confidential", b"plain content", CREDENTIALS.password.encode(), CREDENTIALS.key[40:80].encode()):
        assert text not in relay.seen
    assert len(zlib.compress(relay.seen)) > 0.95 * len(relay.seen)  # A mask or an encoding would leave it repetitive.


async def test_a_batch_above_the_frame_limit_is_split(nodes):
    pair, peers, inboxes = nodes
    await connect(pair, peers)
    pair[0].send(1, Batch([message(k, size) for k, size in enumerate([16 << 20, 10, 10, 5 << 20])]))
    await until(lambda: len(inboxes[1]) == 4)
    assert numbers(inboxes[1]) == [0, 1, 2, 3]


async def test_a_frame_that_is_changed_on_its_way_is_refused_and_sent_again(nodes):
    pair, peers, inboxes = nodes
    async with Relay(peers[1].port) as relay:
        await connect(pair, [peers[0], relay.peer])
        relay.change = lambda data: data[:-1] + bytes([data[-1] ^ 1])
        pair[1].send(0, Batch([message(7)]))
        await until(lambda: pair[0].refused)
        relay.change = lambda data: data
        await until(lambda: inboxes[0])
    assert inboxes[0] == [message(7)]


@pytest.mark.parametrize("credentials", [None, make_credentials()], ids=["no certificate", "another run's"])
async def test_a_client_without_the_runs_certificate_is_refused(nodes, credentials):
    pair, peers, inboxes = nodes
    pair[1].set_peers(peers)
    context = tls.make_context(credentials, server=False, verify=False)
    with pytest.raises(ConnectionError):  # noqa: PT012
        async with tls.connect(LOOPBACK, peers[1].port, context) as stream:
            for data in (HELLO, struct.pack("<QQ", 1, 0) + msgpack.packb([[message(1)]])):
                await stream.frames(100).send(data)
            await stream.frames(100).receive()
    assert (pair[1].refused, inboxes[1]) == (1, [])


async def test_a_node_sends_nothing_to_a_server_without_the_runs_certificate(nodes):
    pair, peers, _ = nodes
    handled = []

    async def handle(stream):
        handled.append(stream)

    impostor = tls.TlsServer(tls.make_context(make_credentials(), server=True, verify=False), handle)
    pair[0].set_peers([peers[0], Peer(LOOPBACK, await impostor.listen(LOOPBACK, 0), 0)])
    await until(lambda: impostor.refused or handled)
    await impostor.close()
    assert handled == []


async def test_an_earlier_process_of_a_peer_is_ignored(nodes):
    pair, peers, inboxes = nodes
    pair[0].set_peers(peers)
    pair[1].set_peers([Peer(LOOPBACK, peers[0].port, 1), peers[1]])
    pair[0].send(1, Batch([message(1)]))
    assert (await pair[0].unreachable(0.5), inboxes[1]) == ([1], [])


@pytest.mark.parametrize(
    "frame",
    [
        b"short",
        struct.pack("<QQ", 1, 0) + b"\xc1",
        struct.pack("<QQ", 1, 0) + msgpack.packb([[[1, 2, 3]]]),
        struct.pack("<QQ", 1, 0) + msgpack.packb([[(float("nan"), *message(1)[1:])]]),
        struct.pack("<QQ", 1, 0) + b"\x91" * 100_000,
        bytes(MAX_FRAME_BYTES + 100),
    ],
    ids=["short", "no msgpack", "no message", "no time", "deep", "large"],
)
async def test_a_bad_frame_ends_its_connection_and_nothing_else(nodes, frame):
    pair, peers, inboxes = nodes
    pair[1].set_peers(peers)
    with suppress(ConnectionError):
        async with tls.connect(LOOPBACK, peers[1].port, tls.make_context(CREDENTIALS, server=False)) as stream:
            for data in (HELLO, frame):
                await stream.frames(100).send(data)
            await until(lambda: pair[1].refused)
    await connect(pair, peers)
    pair[0].send(1, Batch([message(5)]))
    await until(lambda: inboxes[1])
    assert (inboxes[1], pair[1].refused) == ([message(5)], 1)


async def test_strangers_are_limited_in_number_bytes_and_time(nodes, monkeypatch):
    pair, peers, inboxes = nodes
    await connect(pair, peers)
    monkeypatch.setattr(tls, "MAX_UNAUTHENTICATED", 10)
    monkeypatch.setattr(tls, "HANDSHAKE_S", 2)
    idle = [await asyncio.open_connection(LOOPBACK, peers[1].port) for _ in range(30)]
    await until(lambda: pair[1].refused >= 20)
    idle[-1][1].write(b"GET /" + b"a" * 10_000)
    await until(lambda: pair[1].refused == 30)
    monkeypatch.setattr(tls, "HANDSHAKE_S", 600)
    idle.append(await asyncio.open_connection(LOOPBACK, peers[1].port))
    idle[-1][1].write(b"\x16\x03\x01" + (16_000).to_bytes(2) + bytes(10_000))  # The start of a long TLS record.
    await until(lambda: pair[1].refused == 31)
    pair[0].send(1, Batch([message(5)]))
    await until(lambda: inboxes[1])
    for reader, writer in idle:
        with suppress(ConnectionError):
            assert await reader.read() == b""
        writer.close()


async def test_a_silent_peer_is_cut_off_and_what_is_sent_to_it_meanwhile_is_lost(nodes, monkeypatch):
    monkeypatch.setattr(transport, "HEARTBEAT_S", 0.05)
    monkeypatch.setattr(tls, "HANDSHAKE_S", 0.5)
    pair, peers, inboxes = nodes
    async with Relay(peers[1].port) as relay:
        await connect(pair, [peers[0], relay.peer])
        relay.change = lambda data: b""
        for node in pair:
            node.start_heartbeats()
        pair[0].send(1, Batch([message(1), message(2)]))
        await until(pair[0].partitions)
        pair[0].send(1, Batch([message(3)]))
        relay.change = lambda data: data
        await until(lambda: not pair[0].partitions())
        pair[0].send(1, Batch([message(4)]))
        await until(lambda: inboxes[1])
    assert (numbers(inboxes[1]), pair[0].lost) == ([4], 3)


async def test_a_peer_is_not_cut_off_while_one_large_frame_is_arriving(nodes):
    """A heartbeat is due for every 40 kB that cross."""
    pair, peers, inboxes = nodes
    async with Relay(peers[1].port) as relay:
        await connect(pair, [peers[0], relay.peer])
        beats = itertools.count()

        def beat_now_and_then(data):
            if next(beats) % 10 == 0:
                pair[1]._beat(pair[1]._channels[0])
            return data

        relay.change = beat_now_and_then
        pair[0].send(1, Batch([message(1, 1_000_000)]))
        await until(lambda: inboxes[1] or pair[1].partitions())
    assert (numbers(inboxes[1]), pair[1].partitions()) == ([1], [])


async def test_a_queue_above_its_limit_is_noticed_and_empties_as_the_peer_acknowledges(nodes, monkeypatch):
    monkeypatch.setattr(transport, "MAX_QUEUED_BYTES", 1_000_000)
    pair, peers, inboxes = nodes
    pair[0].set_peers(peers)
    for k in range(15):
        pair[0].send(1, Batch([message(k, 100_000)]))
    assert (pair[0].overflowing, pair[0].delivered) == (True, False)
    await connect(pair, peers)
    await until(lambda: pair[0].delivered)
    assert (pair[0].overflowing, pair[0].unsent_bytes) == (False, 0)
    pair[0].send(1, Batch([message(99)]))
    await until(lambda: len(inboxes[1]) > 15)
    assert numbers(inboxes[1]) == [*range(15), 99]
