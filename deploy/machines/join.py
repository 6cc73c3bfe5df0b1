"""Machines without SSH: the launcher's door, and the program that joins through it."""

from __future__ import annotations

import asyncio
import re
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from gridloom.deploy.addresses import authority, cause_of
from gridloom.deploy.machines import messages
from gridloom.deploy.machines.connection import Opening
from gridloom.deploy.machines.spec import Door, MachineError
from gridloom.deploy.machines.supervisor import Steward, Terms
from gridloom.deploy.tls import Listener, Sealed, WrongSecret, dial

NAME = r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}"
_RETRY_S = 1.0
_WELCOME = b"welcome"


class Place:
    """For one machine. The first to come takes it, and only a machine of that name can have it again."""

    def __init__(self, door: Door) -> None:
        self.name = ""
        self.caller: asyncio.Future[tuple[Sealed, asyncio.Event]] | None = None
        self._door = door

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Opening]:
        self.caller = asyncio.get_running_loop().create_future()
        try:
            async with asyncio.timeout(None if self.name else self._door.wait_s):
                line, done = await self.caller
        except TimeoutError:
            command = f"gridloom node --join {authority(self._door.address, self._door.port)}"
            remedy = f"Run `{command}` there with the same secret, and let that port through the firewalls."
            raise MachineError(f"no machine took this place within {self._door.wait_s:g} s", remedy) from None
        try:
            await line.send(_WELCOME)
            yield Opening(line, line.remote, line.local, self.name)
            with suppress(*messages.BROKEN):
                async with asyncio.timeout(2):  # It closes the line once it has read the last order.
                    while True:
                        await line.receive()
        finally:
            done.set()


class Doorway:
    def __init__(self, door: Door) -> None:
        self._door = door
        self._places: list[Place] = []
        self._listener = Listener(door.secret, messages.MAX_BYTES, self._admit)

    def new_place(self) -> Place:
        self._places.append(Place(self._door))
        return self._places[-1]

    async def open(self) -> None:
        try:
            await self._listener.listen(self._door.address, self._door.port)
        except OSError as error:
            address = authority(self._door.address, self._door.port)
            problem = f"the launcher cannot listen at {address} ({cause_of(error)})"
            raise MachineError(problem, "Give `join.listen` an address of this machine and a free port.") from None

    async def close(self) -> None:
        await self._listener.close()

    async def _admit(self, path: str, line: Sealed) -> None:
        asked = re.fullmatch(rf"/join/({NAME})", path)
        if asked is None:
            return
        named = (place for name in (asked[1], "") for place in self._places if place.name == name)
        place = next(named, None)
        if place is None:
            await line.send(b"the run has all the machines that it wants")
        elif place.caller is None or place.caller.done():
            await line.send(b"a machine of this name is in the run; if that is another one, give this one a --name")
        else:
            done = asyncio.Event()
            place.name = asked[1]
            place.caller.set_result((line, done))
            await done.wait()
            return
        await asyncio.sleep(0.2)  # For the refusal to leave.


async def join(address: str, port: int, name: str, terms: Terms, stay: bool, say: Callable[[str], None]) -> None:
    """Serves one run, through any cuts, or with `stay` one run after another. Raises `WrongSecret` unless it stays."""
    said = ""
    while True:
        try:
            async with dial(address, port, f"/join/{name}", terms.secret, messages.MAX_BYTES) as line:
                async with asyncio.timeout(messages.LEASE_S):
                    answer = await line.receive()
                if answer != _WELCOME:
                    raise ConnectionRefusedError(answer.decode(errors="replace"))
                say(said := f"joined the run at {authority(address, port)} as {name}")
                over = await Steward(line, terms).serve()
            if over and not stay:
                say("the run is over")
                return
            text = "the run is over" if over else "the launcher is gone, so the nodes have been ended"
        except OSError as error:
            if isinstance(error, WrongSecret) and not stay:
                raise
            text = f"waiting for {authority(address, port)}: {cause_of(error)}"
        if text != said:
            say(said := text)
        await asyncio.sleep(_RETRY_S)
