"""What a launcher and its nodes say to each other, over each node's standard input and output."""

from __future__ import annotations

from collections.abc import Iterator
from typing import IO, Any

import msgpack
import msgspec

from gridloom.deploy.skew import Skew
from gridloom.protocol.message import encode
from gridloom.protocol.plan import Options
from gridloom.protocol.results import Output, Report

MAX_RECORD_BYTES = 1 << 30


class Prepare(msgspec.Struct, tag=True):
    node: int
    nodes: int
    speedup: float
    secret: str
    scenario: str
    options: Options
    store: str


class Connect(msgspec.Struct, tag=True):
    ports: list[int]


class Start(msgspec.Struct, tag=True):
    unix_time: float
    """When model time is 0."""


class Poll(msgspec.Struct, tag=True):
    busy_until_s: float
    """Some node was busy up to this time, so the run lasts that long and an idle node must follow."""
    finished: list[str]
    """The systems that have declared their end on some node."""


class Stop(msgspec.Struct, tag=True):
    end_s: float | None
    """The end of a run that has finished. None stops the node where it is."""


Order = Prepare | Connect | Start | Poll | Stop


class Listening(msgspec.Struct, tag=True):
    port: int


class Refused(msgspec.Struct, tag=True):
    """The node could not build the plan."""

    text: str


class Connected(msgspec.Struct, tag=True):
    pass


class Status(msgspec.Struct, tag=True):
    now_s: float
    """The time of its last event."""
    reached_s: float
    """It has nothing left to do before this time."""
    idle: bool
    settled: bool
    """It will do nothing more unless a message reaches it."""
    sent: int
    received: int
    max_lag_s: float
    finished: list[str]


class Farewell(msgspec.Struct, tag=True):
    report: Report
    skew: Skew
    cpu_s: float
    peak_mb: float


Notice = Refused | Listening | Connected | Status | Farewell | Output


def write_record(stream: IO[bytes], record: Order | Notice) -> None:
    stream.write(encode(record))
    stream.flush()


def read_records(stream: IO[bytes], kinds: Any) -> Iterator[Any]:
    """Each record as it comes, until the stream ends. `stream` must be unbuffered."""
    unpacker = msgpack.Unpacker(max_buffer_size=MAX_RECORD_BYTES, strict_map_key=False)
    while chunk := stream.read(1 << 16):
        unpacker.feed(chunk)
        for plain in unpacker:
            yield msgspec.convert(plain, kinds)
