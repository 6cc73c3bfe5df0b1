"""The connections to all the machines of a run.

They have a thread and an event loop of their own. So leases are renewed whatever the launcher is busy with, and the
launcher works inside a notebook's running loop.
"""

from __future__ import annotations

import asyncio
import queue
import secrets
import socket
import threading
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gridloom.deploy.addresses import LOOPBACK
from gridloom.deploy.frames import FrameStream
from gridloom.deploy.machines import messages
from gridloom.deploy.machines.connection import Connector, Event, MachineConnection, Session
from gridloom.deploy.machines.join import JoinServer, Place
from gridloom.deploy.machines.spec import Fleet, Machine, MachineError
from gridloom.deploy.machines.supervisor import Supervisor, SupervisorConfig
from gridloom.deploy.machines.workdir import sha256_of

if TYPE_CHECKING:
    from gridloom.deploy.machines.slurm import SlurmJob

_MAX_QUEUED_EVENTS = 256
_SHUTDOWN_S = 3.0
_CLOSE_S = 60.0


class MachinePool:
    def __init__(self, fleet: Fleet, program: str, inputs: Mapping[str, Path]) -> None:
        """`inputs` are the scenario's files, by their paths on other machines."""
        self.fleet = fleet
        self._program = program
        self._events: queue.Queue[tuple[MachineConnection, Any]] = queue.Queue()
        """Not a SimpleQueue, whose `get` can overlook its timeout and wait for ever on Python 3.11."""
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._tasks: dict[MachineConnection, asyncio.Task[None]] = {}
        self._join_servers = {"join": JoinServer(fleet.join, self._names)} if fleet.join else {}
        self._slurm_job: SlurmJob | None = None
        if fleet.slurm:
            from gridloom.deploy.machines import slurm

            places = [machine for machine in fleet.machines if machine.access == "slurm"]
            self._slurm_job = slurm.SlurmJob(fleet.slurm, places, program, self._names)
            self._join_servers["slurm"] = self._slurm_job.server
        self._places: dict[str, Place] = {}
        self._closing = False
        run = secrets.token_hex(8)
        listed = [messages.InputFile(path, sha256_of(file)) for path, file in inputs.items()]
        files = {item.sha256: inputs[item.path] for item in listed}
        self.connections: list[MachineConnection] = []
        self.spares: list[MachineConnection] = []
        """The places that were vacant at the end of the check, which moves them here from `connections`."""
        for number, machine in enumerate(fleet.machines):
            setup = messages.SetUp(run, number, "", list(machine.ports), machine.nodes, listed)
            self.connections.append(MachineConnection(machine, self._connector(machine), setup, files, self._emit))

    def __enter__(self) -> MachinePool:
        self._thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._closing = True
        with suppress(TimeoutError):  # Nodes end by themselves once their pipes close.
            asyncio.run_coroutine_threadsafe(self._close(), self._loop).result(_CLOSE_S)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join(_SHUTDOWN_S)
        if not self._thread.is_alive():
            self._loop.close()

    @property
    def failure(self) -> str:
        """Why the fleet as a whole cannot go on. Empty if it can."""
        return self._slurm_job.failure if self._slurm_job else ""

    def connect(self) -> None:
        """Starts to connect to the machines. Each gives `MachineInfo` or `MachineError`; a vacant place, nothing."""
        asyncio.run_coroutine_threadsafe(self._open(), self._loop).result()

    def is_vacant(self, connection: MachineConnection) -> bool:
        return connection.machine.joins and not self._places[connection.machine.name].taken

    def waits_for_joins(self) -> bool:
        return any(server.is_waiting() for server in self._join_servers.values())

    def next_event(self, timeout: float) -> tuple[MachineConnection, Event] | None:
        try:
            connection, event = self._events.get(timeout=max(0.0, timeout))
        except queue.Empty:
            return None
        if isinstance(event, Exception) and not isinstance(event, MachineError):
            raise event
        if isinstance(event, messages.MachineInfo):
            connection.info, connection.problem = event, ""
        elif isinstance(event, MachineError):
            connection.problem = str(event)
        return connection, event

    def _names(self) -> set[str]:
        return {connection.name for connection in self._tasks}

    def _connector(self, machine: Machine) -> Connector:
        if machine.access == "ssh":
            from gridloom.deploy.machines.ssh import SshConnector  # asyncssh is slow to import.

            return SshConnector(machine, self._program, self.fleet.packages).open
        if machine.joins:
            place = self._places[machine.name] = self._join_servers[machine.access].new_place(machine)
            return place.open
        return self._open_local

    async def _open(self) -> None:
        for server in self._join_servers.values():
            await server.open()
        if self.fleet.join:
            self._join_servers["join"].expect()
        if self._slurm_job:
            await self._slurm_job.submit()
        self._tasks = {connection: asyncio.create_task(self._run(connection)) for connection in self.connections}

    async def _run(self, connection: MachineConnection) -> None:
        try:
            await connection.run()
        except Exception as error:  # A bug must not leave the launcher waiting.
            self._events.put((connection, error))

    async def _emit(self, connection: MachineConnection, event: Event) -> None:
        while self._events.qsize() > _MAX_QUEUED_EVENTS and not self._closing:
            await asyncio.sleep(0.002)
        self._events.put((connection, event))

    async def _close(self) -> None:
        if connected := [task for connection, task in self._tasks.items() if connection.shut_down()]:
            await asyncio.wait(connected, timeout=_SHUTDOWN_S)
        for task in self._tasks.values():
            task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)
        for server in self._join_servers.values():
            await server.close()
        if self._slurm_job:
            await self._slurm_job.release(orderly=bool(connected))
        await asyncio.sleep(0)

    @asynccontextmanager
    async def _open_local(self) -> AsyncIterator[Session]:
        """This machine's supervisor runs inside the launcher."""
        address = await self._own_address()
        ends = [await asyncio.open_connection(sock=end) for end in socket.socketpair()]
        near, far = (FrameStream(*end, messages.MAX_BYTES) for end in ends)
        serving = asyncio.create_task(Supervisor(far, SupervisorConfig(self._program)).serve())
        try:
            yield Session(near, address)
        finally:
            for _, writer in ends:
                writer.transport.abort()
            await serving  # Cancelling it could break off its reaping of the nodes.

    async def _own_address(self) -> str:
        """Where other machines reach this one: the local end of the first connection to one of them."""
        others = [connection for connection in self.connections if connection.machine.access != "local"]
        while True:
            for connection in others:
                if connection.session is not None:
                    return connection.session.launcher_address or LOOPBACK
            waiting = self.waits_for_joins() and not any(connection.problem for connection in others)
            if not waiting and all(self._tasks[c].done() or self.is_vacant(c) for c in others):
                return LOOPBACK
            await asyncio.sleep(0.02)
