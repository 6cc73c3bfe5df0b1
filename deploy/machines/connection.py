"""The launcher's connection to one machine's supervisor: it sets the machine up, measures its clock and reconnects."""

from __future__ import annotations

import asyncio
import math
import time
from collections import deque
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from gridloom.deploy.frames import FrameStream
from gridloom.deploy.machines import messages
from gridloom.deploy.machines.spec import ConnectionLost, Machine, MachineError
from gridloom.deploy.package import source_hash

_FIRST_PINGS = 8
_PINGS_KEPT = 30
_PING_S = 1.0
_RETRY_S = 1.0


class Session(NamedTuple):
    """An open connection to a new supervisor."""

    frames: FrameStream
    address: str
    """The address at which the launcher reached the machine."""
    launcher_address: str = ""
    """The address at which the machine sees the launcher."""
    name: str = ""
    shipped_bytes: int = 0


Connector = Callable[[], AbstractAsyncContextManager[Session]]
"""Opens a session over SSH, by a join, or within this process. Raises `MachineError` or a connection error."""
Event = messages.Reply | MachineError
"""A `MachineError` says that the connection is lost, or could not be made."""


class ClockSample(NamedTuple):
    """How far a machine's clocks are ahead of the launcher's, to within half the round trip."""

    round_trip_s: float
    counter_offset_s: float
    unix_offset_s: float


class MachineConnection:
    def __init__(
        self,
        machine: Machine,
        connect: Connector,
        setup: messages.SetUp,
        files_by_hash: Mapping[str, Path],
        emit: Callable[[MachineConnection, Event], Awaitable[None]],
    ) -> None:
        self.machine = machine
        self.name = machine.name
        self.address = ""
        """Where its nodes listen."""
        self.reconnects = False
        """Whether it tries again after any error. A place is also offered again if its connection is only lost."""
        self.session: Session | None = None
        self.clock = ClockSample(math.inf, 0.0, 0.0)
        """The recent sample with the shortest round trip."""
        self.info: messages.MachineInfo | None = None
        self.problem = ""
        """Why the machine cannot be used now. The launcher's thread sets this and `info`, as it takes events."""
        self._connect = connect
        self._setup = setup
        self._files_by_hash = files_by_hash
        self._emit = emit
        self._closing = False
        self._outbox: asyncio.Queue[messages.Command] | None = None

    @property
    def ready(self) -> bool:
        return self.info is not None and not self.problem

    def send(self, command: messages.Command) -> None:
        """Any thread may call this. The command is dropped unless the machine is connected."""
        if (outbox := self._outbox) is not None:
            self._loop.call_soon_threadsafe(outbox.put_nowait, command)

    def shut_down(self) -> bool:
        """Returns whether there is a supervisor to tell."""
        self._closing = True
        self.send(messages.Shutdown())
        return self._outbox is not None

    async def run(self) -> None:
        self._loop = asyncio.get_running_loop()
        while True:
            try:
                async with self._connect() as session:
                    self.session, self.name = session, session.name or self.name
                    self.address = self.machine.listen or session.address
                    outbox = self._outbox = asyncio.Queue()
                    try:
                        await _race(self._write(session.frames, outbox), self._read(session.frames), self._ping())
                    except MachineError as error:
                        if self.machine.joins:  # Or it would take the place again and again.
                            session.frames.send_nowait(messages.encode(messages.Shutdown(str(error))))
                        raise
                    finally:
                        self._outbox = None
                return
            except MachineError as error:
                await self._emit(self, error)
                again = self.reconnects
            except messages.CONNECTION_ERRORS as error:
                cause = "stopped answering" if isinstance(error, TimeoutError) else "closed the connection"
                await self._emit(self, ConnectionLost(f"it {cause}", "Check its power and its network."))
                again = self.reconnects or self.machine.joins
            if again and not self.machine.joins:
                await asyncio.sleep(_RETRY_S)
            if self._closing or not again:
                return

    async def _write(self, frames: FrameStream, outbox: asyncio.Queue[messages.Command]) -> None:
        while True:
            command = await outbox.get()
            if isinstance(command, messages.FileChunk):  # The empty chunk that ends a file stands for all of it.
                with self._files_by_hash[command.sha256].open("rb") as file:
                    while data := file.read(messages.CHUNK_BYTES):
                        await frames.send(messages.encode(messages.FileChunk(command.sha256, data)))
                        await frames.send(messages.encode(messages.Ping(time.perf_counter())))  # Renews the lease.
            await frames.send(messages.encode(command))
            if isinstance(command, messages.Shutdown):
                return

    async def _ping(self) -> None:
        while True:
            self.send(messages.Ping(time.perf_counter()))
            await asyncio.sleep(_PING_S)

    async def _read(self, frames: FrameStream) -> None:
        samples: deque[ClockSample] = deque(maxlen=_PINGS_KEPT)
        local = self.machine.access == "local"
        while True:
            async with asyncio.timeout(None if local else messages.LEASE_S):
                reply = messages.decode_reply(await frames.receive())
            if isinstance(reply, messages.Pong):
                samples.append(_clock_sample(reply))
                self.clock = ClockSample(0.0, 0.0, 0.0) if local else min(samples)
                if len(samples) < _FIRST_PINGS:
                    self.send(messages.Ping(time.perf_counter()))
                elif len(samples) == _FIRST_PINGS:
                    self.send(msgspec.structs.replace(self._setup, address=self.address))
            elif isinstance(reply, messages.FilesWanted):
                for sha256 in filter(self._files_by_hash.__contains__, reply.sha256s):
                    self.send(messages.FileChunk(sha256, b""))
            elif isinstance(reply, messages.MachineFailed):
                raise MachineError(reply.problem, reply.remedy)
            elif isinstance(reply, messages.MachineInfo) and self.machine.joins and reply.source_hash != source_hash():
                raise MachineError("its gridloom is not the same as the launcher's", "Install the same one on both.")
            else:
                await self._emit(self, reply)


def _clock_sample(pong: messages.Pong) -> ClockSample:
    round_trip_s = time.perf_counter() - pong.sent
    middle = round_trip_s / 2
    return ClockSample(round_trip_s, pong.counter - (pong.sent + middle), pong.unix_time - (time.time() - middle))


async def _race(*coroutines: Any) -> None:
    """Runs the coroutines until one of them returns or raises, and cancels the rest."""
    tasks = [asyncio.ensure_future(coroutine) for coroutine in coroutines]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    next(task for task in tasks if task in done).result()
