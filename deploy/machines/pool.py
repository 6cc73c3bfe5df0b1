"""All the machines of a run. Their lines live in a thread of their own, so leases are renewed whatever the launcher
is busy with, and the launcher itself works inside a notebook's running loop."""

from __future__ import annotations

import asyncio
import queue
import secrets
import socket
import threading
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from gridloom.deploy.addresses import LOOPBACK
from gridloom.deploy.certificates import make_credentials
from gridloom.deploy.frames import FrameStream
from gridloom.deploy.machines import messages
from gridloom.deploy.machines.connection import Link, Opening, Way
from gridloom.deploy.machines.join import JoinServer
from gridloom.deploy.machines.spec import Fleet, Machine
from gridloom.deploy.machines.supervisor import Steward, Terms
from gridloom.deploy.machines.workdir import sha256_of

_EVENTS_WAITING = 256
_GOODBYE_S = 3.0
_CLOSE_S = 60.0


class Crew:
    def __init__(self, fleet: Fleet, program: str, inputs: Mapping[str, Path]) -> None:
        """`inputs` are the scenario's files, by their places on other machines."""
        self.fleet = fleet
        self._program = program
        self._events: queue.Queue[tuple[Link, Any]] = queue.Queue()
        """Not a SimpleQueue, whose `get` can overlook its timeout and wait for ever on Python 3.11."""
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._tasks: dict[Link, asyncio.Task[None]] = {}
        self._doorway = fleet.door and JoinServer(fleet.door)
        self._home = _HomeWay(self, program)
        self._closing = False
        run = secrets.token_hex(8)
        credentials = make_credentials()
        listed = [messages.Input(place, sha256_of(file)) for place, file in inputs.items()]
        files = {item.sha256: inputs[item.path] for item in listed}
        self.links = []
        for seat, machine in enumerate(fleet.machines):
            survey = messages.Survey(run, seat, credentials, "", list(machine.ports), machine.nodes, listed)
            self.links.append(Link(machine, self._way(machine), survey, files, self._tell))

    def __enter__(self) -> Crew:
        self._thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._closing = True
        with suppress(TimeoutError):  # Nodes end by themselves once their pipes close.
            asyncio.run_coroutine_threadsafe(self._close(), self._loop).result(_CLOSE_S)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join(_GOODBYE_S)
        if not self._thread.is_alive():
            self._loop.close()

    def call(self) -> None:
        """Starts to reach the machines. Each then gives one event: `Ready` or `Lost`."""
        asyncio.run_coroutine_threadsafe(self._open(), self._loop).result()

    def send(self, link: Link, order: messages.Order) -> None:
        self._loop.call_soon_threadsafe(link.send, order)

    def next_event(self, timeout: float) -> tuple[Link, Any] | None:
        try:
            link, event = self._events.get(timeout=max(0.0, timeout))
        except queue.Empty:
            return None
        if isinstance(event, BaseException):
            raise event
        return link, event

    def _way(self, machine: Machine) -> Way:
        if machine.way == "ssh":
            from gridloom.deploy.machines.ssh import SshWay

            return SshWay(machine, self._program, self.fleet.packages)
        return self._doorway.new_slot() if self._doorway and machine.way == "join" else self._home

    async def _open(self) -> None:
        if self._doorway:
            await self._doorway.open()
        self._tasks = {link: asyncio.create_task(self._tend(link)) for link in self.links}

    async def _tend(self, link: Link) -> None:
        try:
            await link.tend()
        except Exception as error:  # A fault of ours must not leave the launcher waiting.
            self._events.put((link, error))

    async def _tell(self, link: Link, event: object) -> None:
        while self._events.qsize() > _EVENTS_WAITING and not self._closing:
            await asyncio.sleep(0.002)
        self._events.put((link, event))

    async def _close(self) -> None:
        if leaving := [task for link, task in self._tasks.items() if link.leave()]:
            await asyncio.wait(leaving, timeout=_GOODBYE_S)
        for task in self._tasks.values():
            task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)
        if self._doorway:
            await self._doorway.close()
        await asyncio.sleep(0)

    async def own_address(self) -> str:
        """Where other machines reach this one: the end of the first line to one of them."""
        others = [link for link in self.links if link.machine.way != "local"]
        while True:
            for link in others:
                if link.opening is not None:
                    return link.opening.own_address or LOOPBACK
            if all(self._tasks[link].done() for link in others):
                return LOOPBACK
            await asyncio.sleep(0.02)


class _HomeWay:
    """This machine's steward is part of the launcher."""

    def __init__(self, crew: Crew, program: str) -> None:
        self._crew = crew
        self._program = program

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Opening]:
        address = await self._crew.own_address()
        ends = [await asyncio.open_connection(sock=end) for end in socket.socketpair()]
        near, far = (FrameStream(*end, messages.MAX_BYTES) for end in ends)
        serving = asyncio.create_task(Steward(far, Terms(self._program)).serve())
        try:
            yield Opening(near, address)
        finally:
            serving.cancel()
            with suppress(asyncio.CancelledError):
                await serving
            for _, writer in ends:
                writer.transport.abort()
