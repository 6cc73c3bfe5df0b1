import asyncio
from contextlib import suppress

import aiohttp
import pytest

from gridloom.deploy import transport
from gridloom.deploy.transport import LOOPBACK, Transport


class Relay:
    """Passes bytes on to a port, and breaks each connection after so many of them."""

    def __init__(self, port, budget):
        self.port, self.budget, self.connections, self.tasks = port, budget, 0, []

    async def serve(self, reader, writer):
        self.connections += 1
        self.tasks.append(asyncio.current_task())
        onward_reader, onward_writer = await asyncio.open_connection(LOOPBACK, self.port)
        pumps = [asyncio.create_task(self.pump(*ends)) for ends in ((reader, onward_writer), (onward_reader, writer))]
        await asyncio.wait(pumps, return_when=asyncio.FIRST_COMPLETED)
        for pump, end in zip(pumps, (writer, onward_writer), strict=True):
            pump.cancel()
            end.transport.abort()

    async def pump(self, reader, writer):
        left = self.budget
        with suppress(ConnectionError):
            while left > 0 and (data := await reader.read(min(left, 4096))):
                writer.write(data)
                left -= len(data)
                await asyncio.sleep(0)


@pytest.fixture
async def nodes():
    inboxes = [[], []]
    pair = [Transport(node, 2, "secret", inboxes[node].extend) for node in range(2)]
    yield pair, [await node.listen() for node in pair], inboxes
    for node in pair:
        await node.close()


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.005)


async def test_messages_cross_once_and_in_order_through_broken_connections(nodes):
    pair, ports, inboxes = nodes
    relay = Relay(ports[1], 200_000)
    async with await asyncio.start_server(relay.serve, LOOPBACK, 0) as server:
        ports[1] = server.sockets[0].getsockname()[1]
        await asyncio.gather(*(node.connect(ports) for node in pair))
        for k in range(1000):
            for node in range(2):
                pair[node].put(1 - node, [k, bytes(1000)])
                pair[node].flush()
            await asyncio.sleep(0)
        await until(lambda: all(len(inbox) >= 1000 for inbox in inboxes))
        await pair[0].close()
        await asyncio.gather(*relay.tasks)
    assert relay.connections > 3
    assert [[message[0] for message in inbox] for inbox in inboxes] == [list(range(1000))] * 2


@pytest.mark.parametrize("headers", [{}, {"Authorization": "Bearer wrong"}])
async def test_a_caller_without_the_secret_is_refused(nodes, headers):
    async with aiohttp.ClientSession(headers=headers) as session:
        with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
            await session.ws_connect(f"http://{LOOPBACK}:{nodes[1][1]}/from/0")


async def test_the_queue_is_bounded_and_empties_as_the_peer_acknowledges(nodes, monkeypatch):
    monkeypatch.setattr(transport, "MAX_QUEUED_BYTES", 1_000_000)
    pair, ports, inboxes = nodes
    for k in range(15):
        pair[0].put(1, [k, bytes(100_000)])
        pair[0].flush()
    assert (pair[0].sent, pair[0].dropped) == (10, 5)
    await asyncio.gather(*(node.connect(ports) for node in pair))

    def more_get_through():
        pair[0].put(1, [-1])
        pair[0].flush()
        return len(inboxes[1]) > 10

    await until(more_get_through)
    assert [message[0] for message in inboxes[1][:11]] == [*range(10), -1]
