"""What a launcher and a node say to each other, over the node's standard input and output."""

from __future__ import annotations

from collections.abc import Iterator
from typing import IO, Any

import msgspec

from gridloom.deploy.launcher.lag import Skew
from gridloom.deploy.node.journal import News
from gridloom.deploy.tls import Credentials
from gridloom.protocol.message import encode
from gridloom.protocol.output import NodeReport
from gridloom.protocol.plan import Options

MAX_RECORD_BYTES = 1 << 30


class Berth(msgspec.Struct, tag=True):
    """A node's first record. It comes from its machine's steward."""

    credentials: Credentials
    stores: str
    address: str
    ports: list[int]
    """To choose from. 0 is any."""


class Conditions(msgspec.Struct, frozen=True):
    speedup: float = 1.0
    shaping: bool = True
    real_compute: bool = False
    fleet: bool = False
    """Whether nodes and links may fail, and the run goes on."""

    @property
    def real_time(self) -> bool:
        """Whether the run is tied to real time, so that its clock cannot wait for a slow node."""
        return self.real_compute or not self.shaping


class Prepare(msgspec.Struct, tag=True):
    node: int
    life: int
    """How many processes this node has had before."""
    nodes: int
    homes: list[int]
    conditions: Conditions
    scenario: str
    options: Options
    heard: int
    """The serial number of the last news that the launcher has from this node."""


class Peer(msgspec.Struct, frozen=True, array_like=True):
    address: str
    port: int
    life: int


class Roster(msgspec.Struct, tag=True):
    peers: list[Peer | None]
    """None for a node that is down."""


class Start(msgspec.Struct, tag=True):
    origin: float
    """What the machine's `perf_counter` reads at model time 0."""
    delay_s: float = 0.0
    """The wall seconds that the run has lost to nodes that could not keep up."""
    finished: dict[str, float] = {}
    absences: list[tuple[float, float]] = []
    """When this node's hosts were down with it."""
    skipped_starts: int = 0


class Poll(msgspec.Struct, tag=True):
    origin: float
    delay_s: float
    busy_until_s: float
    """Some node was busy up to this time, so the run lasts that long and an idle node must follow."""
    finished: dict[str, float]
    """When each system that has declared its end, on any node, did so."""
    heard: int
    slow: list[int]
    """Nodes that are not answering the launcher either, so that their silence is no partition."""


class Stop(msgspec.Struct, tag=True):
    end_s: float | None
    """The end of a run that has finished. None stops the node where it is."""
    send_store: bool = False


Order = Berth | Prepare | Roster | Start | Poll | Stop


class Listening(msgspec.Struct, tag=True):
    port: int
    found: int
    """The serial number of the last news in the node's store."""
    uptime_s: float
    """Of its machine."""


class Refused(msgspec.Struct, tag=True):
    """The node could not start."""

    text: str


class Connected(msgspec.Struct, tag=True):
    missing: list[int]
    """The peers that it could not reach."""


class Usage(msgspec.Struct):
    """Of one process, so far."""

    skew: Skew = msgspec.field(default_factory=Skew)
    cpu_s: float = 0.0
    peak_mb: float = 0.0
    memory_bytes: int = 0


class Cut(msgspec.Struct, array_like=True):
    """A time in which a node heard nothing from a peer."""

    peer: int
    life: int
    from_s: float
    until_s: float | None = None


class Status(msgspec.Struct, tag=True):
    now_s: float
    """The time of its last event."""
    reached_s: float
    """It has nothing left to do before this time."""
    idle: bool
    settled: bool
    """It will do nothing more unless a message reaches it, and all that it sent has arrived."""
    received: int
    unsent_bytes: int
    delay_s: float
    lag_s: float
    """The worst since its last status."""
    usage: Usage
    cuts: list[Cut]
    """Those that last, or have ended since its last status."""


class StorePart(msgspec.Struct, tag=True):
    data: bytes


class Farewell(msgspec.Struct, tag=True):
    report: NodeReport
    usage: Usage


Notice = Refused | Listening | Connected | Status | News | StorePart | Farewell


def framed(record: msgspec.Struct) -> bytes:
    body = encode(record)
    return len(body).to_bytes(4) + body


class Records:
    """Finds the records in a stream that comes in pieces."""

    def __init__(self, kinds: Any) -> None:
        self._decoder = msgspec.msgpack.Decoder(kinds)
        self._buffer = bytearray()

    def feed(self, data: bytes) -> Iterator[Any]:
        """Raises `ValueError` for what is not such a record."""
        buffer = self._buffer
        buffer += data
        while len(buffer) >= 4:
            size = int.from_bytes(buffer[:4])
            if size > MAX_RECORD_BYTES:
                raise ValueError(f"a record of {size:,} bytes is above the limit of {MAX_RECORD_BYTES:,}")
            if len(buffer) < 4 + size:
                return
            record = self._decoder.decode(buffer[4 : 4 + size])
            del buffer[: 4 + size]
            yield record


def read_records(stream: IO[bytes], kinds: Any) -> Iterator[Any]:
    """Each record as it comes, until the stream ends. `stream` must be unbuffered."""
    records = Records(kinds)
    while chunk := stream.read(1 << 16):
        yield from records.feed(chunk)
