"""The launcher's tie to one machine: it surveys the machine, follows its clock, and gets it back when it is lost."""

from __future__ import annotations

import asyncio
import math
import time
from collections import deque
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import msgspec

from gridloom.deploy.frames import FrameStream
from gridloom.deploy.machines import messages
from gridloom.deploy.machines.spec import Machine, MachineError

_FIRST_PINGS = 8
_PINGS_KEPT = 30
_PING_S = 1.0
_RETRY_S = 1.0


@dataclass(frozen=True)
class Opening:
    line: FrameStream
    address: str
    """The machine's, as the line reached it."""
    own_address: str = ""
    """The launcher's, as the machine sees it."""
    name: str = ""
    shipped_bytes: int = 0


class Way(Protocol):
    def open(self) -> AbstractAsyncContextManager[Opening]:
        """A line to a new steward. Raises `MachineError`, or one of `messages.BROKEN`."""


class Reading(NamedTuple):
    """Of a machine's clocks. Each is right to within half the round trip."""

    round_trip_s: float
    counter_offset_s: float
    unix_offset_s: float


@dataclass(frozen=True)
class Ready:
    facts: messages.Facts


@dataclass(frozen=True)
class Lost:
    error: MachineError


class Link:
    def __init__(
        self,
        machine: Machine,
        way: Way,
        survey: messages.Survey,
        inputs: Mapping[str, Path],
        tell: Callable[[Link, Any], Awaitable[None]],
    ) -> None:
        self.machine = machine
        self.name = machine.name
        self.seat = survey.seat
        self.persistent = False
        """Whether to try again when it is lost."""
        self.opening: Opening | None = None
        self.reading = Reading(math.inf, 0.0, 0.0)
        """The sharpest of the recent ones."""
        self._way = way
        self._survey = survey
        self._inputs = inputs
        self._tell = tell
        self._outbox: asyncio.Queue[messages.Order] | None = None
        self._leaving = False

    def send(self, order: messages.Order) -> None:
        if self._outbox is not None:
            self._outbox.put_nowait(order)

    def leave(self) -> bool:
        """Returns whether there is a steward to say so to."""
        self._leaving = True
        self.send(messages.Leave())
        return self._outbox is not None

    async def tend(self) -> None:
        while True:
            try:
                async with self._way.open() as opening:
                    self.opening, self.name = opening, opening.name or self.name
                    await self._hold(opening)
                return
            except MachineError as error:
                await self._tell(self, Lost(error))
            except messages.BROKEN as error:
                cause = "fell silent" if isinstance(error, TimeoutError) else "closed the connection"
                await self._tell(self, Lost(MachineError(f"it {cause}", "Check its power and its network.")))
            if self._leaving or not self.persistent:
                return
            await asyncio.sleep(_RETRY_S)

    async def _hold(self, opening: Opening) -> None:
        outbox: asyncio.Queue[messages.Order] = asyncio.Queue()
        self._outbox = outbox
        try:
            await messages.first_to_end(self._write(opening.line, outbox), self._read(opening), self._ping())
        finally:
            self._outbox = None

    async def _write(self, line: FrameStream, outbox: asyncio.Queue[messages.Order]) -> None:
        while True:
            order = await outbox.get()
            if isinstance(order, messages.Piece):
                with self._inputs[order.sha256].open("rb") as file:
                    while data := file.read(messages.PIECE_BYTES):
                        await line.send(messages.encode(messages.Piece(order.sha256, data)))
                        ping = messages.Ping(time.perf_counter())  # Its answer is a sign of life.
                        await line.send(messages.encode(ping))
            await line.send(messages.encode(order))
            if isinstance(order, messages.Leave):
                return

    async def _ping(self) -> None:
        while True:
            self.send(messages.Ping(time.perf_counter()))
            await asyncio.sleep(_PING_S)

    async def _read(self, opening: Opening) -> None:
        readings: deque[Reading] = deque(maxlen=_PINGS_KEPT)
        while True:
            async with asyncio.timeout(None if self.machine.way == "local" else messages.LEASE_S):
                notice = messages.decode_notice(await opening.line.receive())
            if isinstance(notice, messages.Pong):
                readings.append(_reading(notice))
                self.reading = Reading(0.0, 0.0, 0.0) if self.machine.way == "local" else min(readings)
                if len(readings) < _FIRST_PINGS:
                    self.send(messages.Ping(time.perf_counter()))
                elif len(readings) == _FIRST_PINGS:
                    self.send(msgspec.structs.replace(self._survey, address=self.machine.listen or opening.address))
            elif isinstance(notice, messages.Wanted):
                for sha256 in filter(self._inputs.__contains__, notice.sha256s):
                    self.send(messages.Piece(sha256, b""))
            elif isinstance(notice, messages.Unfit):
                raise MachineError(notice.problem, notice.remedy)
            else:
                await self._tell(self, Ready(notice) if isinstance(notice, messages.Facts) else notice)


def _reading(pong: messages.Pong) -> Reading:
    round_trip_s = time.perf_counter() - pong.sent
    middle = round_trip_s / 2
    return Reading(round_trip_s, pong.counter - (pong.sent + middle), pong.unix_time - (time.time() - middle))
