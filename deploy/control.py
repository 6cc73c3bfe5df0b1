"""The control protocol between the launcher and a node, carried on the node's standard input and output.

    launcher: Prepare          PeerList          Start   Poll                         Stop
    node:            Listening         Connected              JournalEntry, Status         StoreChunk, Stopped

`Steer`, `Revise` and `Query` may come at any time after `Prepare`. The next `Status` has the serial of the last.
A node can have several processes in turn, if it is restarted. Its `generation` numbers them from 0.
"""

from __future__ import annotations

import hashlib
import math
from collections.abc import Iterator, Sequence
from typing import IO, Any

import msgspec

from gridloom.deploy.frames import FrameDecoder, with_length
from gridloom.deploy.tls import Credentials
from gridloom.protocol.message import encode
from gridloom.protocol.output import NodeReport, Observation, Progress, Rows, Totals, TraceLines, Traffic
from gridloom.protocol.plan import Options, Plan


class RunMode(msgspec.Struct, frozen=True):
    speedup: float = 1.0
    shaping: bool = True
    real_compute: bool = False
    fleet: bool = False
    """Whether the run goes on when a node or a connection fails."""

    @property
    def real_time(self) -> bool:
        """Whether the run is tied to real time, so that its clock cannot wait for a slow node."""
        return self.real_compute or not self.shaping


class Prepare(msgspec.Struct, tag=True):
    node: int
    generation: int
    nodes: int
    node_of_host: list[int]
    mode: RunMode
    scenario: str
    placements_hash: str
    options: Options
    acked_serial: int
    """The last journal entry that the launcher has from this node."""
    credentials: Credentials
    address: str
    ports: Sequence[int]
    """The ports to choose from. 0 is any."""
    revision: int = 0
    """The serial of the last `Revise`, which `scenario` already has."""


class Peer(msgspec.Struct, frozen=True, array_like=True):
    address: str
    port: int
    generation: int


class PeerList(msgspec.Struct, tag=True):
    peers: list[Peer | None]
    """By node. None for one that is down."""


class Start(msgspec.Struct, tag=True):
    origin: float
    """What the machine's `perf_counter` reads at model time 0."""
    delay_s: float = 0.0
    """The wall seconds that the run has lost to nodes that could not keep up."""
    finished: dict[str, float] = {}
    downtimes: list[tuple[float, float]] = []
    """When this node was down, and so its hosts too."""
    skipped_starts: int = 0


class Poll(msgspec.Struct, tag=True):
    origin: float
    delay_s: float
    busy_until_s: float
    """Some node was busy up to this time, so the run lasts that long and an idle node must follow."""
    finished: dict[str, float]
    """When each system that has declared its end, on any node, did so."""
    acked_serial: int
    slow: list[int]
    """Nodes that are not answering the launcher either, so their silence is not a partition."""


class Stop(msgspec.Struct, tag=True):
    end_s: float | None
    """The end of a run that has finished. None stops the node where it is."""
    send_store: bool = False


class Steer(msgspec.Struct, tag=True):
    serial: int
    origin: float
    speedup: float
    hold_s: float
    """The clock stands still just before this time."""
    followed: list[int]
    """The hosts whose trace lines are to come with each status."""


class Revise(msgspec.Struct, tag=True):
    """A scenario that gives the same run before `at_s`, where the clock is held."""

    serial: int
    at_s: float
    scenario: str
    placements_hash: str
    node_of_host: list[int]


class Query(msgspec.Struct, tag=True):
    serial: int
    address: str
    """Asks for this agent's state."""


Command = Prepare | PeerList | Start | Poll | Stop | Steer | Revise | Query


class Listening(msgspec.Struct, tag=True):
    port: int
    stored_serial: int
    """The last journal entry in the node's store."""
    machine_uptime_s: float


class StartFailed(msgspec.Struct, tag=True):
    text: str


class Connected(msgspec.Struct, tag=True):
    unreachable: list[int]


class Usage(msgspec.Struct):
    """One process's figures so far. Lag and lateness are model seconds; messages are those from or to other nodes."""

    max_lag_s: float = 0.0
    max_late_s: float = 0.0
    late_s: float = 0.0
    shortest_timeout_s: float = math.inf
    """The shortest timeout among the requests that timed out."""
    refused: int = 0
    """Connections, frames and messages that broke the protocol or a limit."""
    cpu_s: float = 0.0
    peak_mb: float = 0.0
    memory_bytes: int = 0


class Partition(msgspec.Struct, array_like=True):
    """A period in which a node received nothing from a peer."""

    peer: int
    generation: int
    from_s: float
    until_s: float | None = None


class Status(msgspec.Struct, tag=True):
    """The answer to a poll."""

    now_s: float
    """The time of the node's last event."""
    reached_s: float
    """It has nothing left to do before this time."""
    idle: bool
    settled: bool
    """It will do nothing more unless a message reaches it, and all that it sent has arrived."""
    received: int
    unsent_bytes: int
    delay_s: float
    lag_s: float
    """Its worst lag since its last status, in model seconds."""
    usage: Usage
    partitions: list[Partition]
    """Those that still last, or have ended since its last status."""
    serial: int = 0
    answer: bytes = b""
    """JSON, if there has been a `Query` since its last status."""
    followed: tuple[bytes, int] = b"", 0
    """The trace lines of the followed hosts since then, and the number that were left out."""


JournalOutput = Rows | TraceLines | Totals | Observation | Traffic
CpuLoad = tuple[float, float, float, float, float]
"""A host's load: since when, its busy core-seconds and flop until then, and its busy cores and speed since."""


class JournalEntry(msgspec.Struct, tag=True):
    """What the node has recorded since its last entry."""

    serial: int
    outputs: list[JournalOutput]
    progress: Progress
    loads: dict[int, CpuLoad]
    """For the hosts whose load has changed."""
    finished: dict[str, float]
    gpu_loads: dict[int, list[CpuLoad]] = {}
    """Like `loads`, for each kind of GPU, on the hosts whose GPUs have had a job."""


class StoreChunk(msgspec.Struct, tag=True):
    data: bytes


class Stopped(msgspec.Struct, tag=True):
    report: NodeReport
    usage: Usage


Reply = StartFailed | Listening | Connected | Status | JournalEntry | StoreChunk | Stopped


def placements_hash(plan: Plan) -> str:
    """Each node builds the plan anew, and must put every agent on the same host as the launcher."""
    placements = [(placement.name, list(map(int, placement.hosts))) for placement in plan.placements]
    return hashlib.sha256(encode(placements)).hexdigest()


def frame(message: Command | Reply) -> bytes:
    return with_length(encode(message))


def read_commands(stream: IO[bytes]) -> Iterator[Any]:
    """Yields each command as it comes, until the stream ends. `stream` must be unbuffered."""
    decoder = FrameDecoder(Command)
    while chunk := stream.read(1 << 16):
        yield from decoder.feed(chunk)
