"""What a launcher and a machine's steward say to each other, and the lines that carry it."""

from __future__ import annotations

import asyncio
from typing import Any

import msgspec

from gridloom.deploy.tls import Credentials

LEASE_S = 8.0
"""Either side gives the other up after so long without a word."""
PIECE_BYTES = 1 << 18
MAX_BYTES = 1 << 22


class Ping(msgspec.Struct, tag=True):
    sent: float


class Input(msgspec.Struct, array_like=True):
    """A file that the scenario needs."""

    path: str
    sha256: str


class Survey(msgspec.Struct, tag=True):
    run: str
    seat: int
    """The machine's place in the fleet. Machines may share a home folder."""
    credentials: Credentials
    address: str
    ports: list[int]
    nodes: int | None
    inputs: list[Input]


class Piece(msgspec.Struct, tag=True):
    """Of an input. An empty one ends it."""

    sha256: str
    data: bytes


class Reach(msgspec.Struct, tag=True):
    targets: list[tuple[str, int]]


class Spawn(msgspec.Struct, tag=True):
    node: int
    life: int
    stores: str
    """The run folder's `stores/`. Only the launcher's own machine uses it."""


class Relay(msgspec.Struct, tag=True):
    """Bytes for a node's input, or from its output."""

    node: int
    life: int
    data: bytes


class Kill(msgspec.Struct, tag=True):
    node: int
    life: int


class Leave(msgspec.Struct, tag=True):
    """The run is over, and its files can go."""


Order = Ping | Survey | Piece | Reach | Spawn | Relay | Kill | Leave


class Pong(msgspec.Struct, tag=True):
    sent: float
    counter: float
    unix_time: float


class Wanted(msgspec.Struct, tag=True):
    sha256s: list[str]


class Facts(msgspec.Struct, tag=True):
    python: str
    compiled: bool
    source: str
    """A hash of its gridloom's source."""
    nodes: int
    open_files: int
    address: str
    ports: list[int]
    """Free ones, one for each node. It listens on them until its first node starts."""


class Unfit(msgspec.Struct, tag=True):
    problem: str
    remedy: str


class Reached(msgspec.Struct, tag=True):
    failures: list[tuple[int, str]]
    """The place of each target that did not answer, and why."""


class Exited(msgspec.Struct, tag=True):
    node: int
    life: int
    status: int


Notice = Pong | Wanted | Facts | Unfit | Reached | Relay | Exited

encode = msgspec.msgpack.Encoder().encode
decode_order = msgspec.msgpack.Decoder(Order).decode
decode_notice = msgspec.msgpack.Decoder(Notice).decode

BROKEN = (OSError, EOFError, msgspec.DecodeError, UnicodeDecodeError)
"""What ends a line. A `TimeoutError` is among them."""


async def first_to_end(*jobs: Any) -> None:
    """Runs the coroutines until one of them returns or raises."""
    tasks = [asyncio.ensure_future(job) for job in jobs]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    next(task for task in tasks if task in done).result()
