"""A TCP relay on loopback that can break or change a connection between two transports."""

import asyncio
from contextlib import suppress

from gridloom.deploy.addresses import LOOPBACK
from gridloom.deploy.control import Peer


class Relay:
    """Passes bytes on to a port, and breaks each connection after so many of them."""

    def __init__(self, port, budget=10**9):
        self.port, self.budget, self.tasks = port, budget, []
        self.seen = bytearray()
        self.change = lambda data: data

    async def __aenter__(self):
        self.server = await asyncio.start_server(self.serve, LOOPBACK, 0)
        self.peer = Peer(LOOPBACK, self.server.sockets[0].getsockname()[1], 0)
        return self

    async def __aexit__(self, *error):
        self.server.close()
        for task in self.tasks:
            task.cancel()
        await asyncio.gather(*self.tasks)

    async def serve(self, reader, writer):
        self.tasks.append(asyncio.current_task())
        ends, pumps = [writer], []
        with suppress(asyncio.CancelledError):
            onward_reader, onward_writer = await asyncio.open_connection(LOOPBACK, self.port)
            ends.append(onward_writer)
            pumps = [
                asyncio.create_task(self.pump(*pair)) for pair in ((reader, onward_writer), (onward_reader, writer))
            ]
            await asyncio.wait(pumps, return_when=asyncio.FIRST_COMPLETED)
        for pump in pumps:
            pump.cancel()
        for end in ends:
            end.transport.abort()

    async def pump(self, reader, writer):
        left = self.budget
        with suppress(ConnectionError):
            while left > 0 and (data := await reader.read(min(left, 4096))):
                self.seen += data
                writer.write(self.change(data))
                left -= len(data)
                await asyncio.sleep(0)


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.005)
