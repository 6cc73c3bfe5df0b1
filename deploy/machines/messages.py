"""The protocol between the launcher and a machine's supervisor."""

from __future__ import annotations

import msgspec

LEASE_S = 8.0
"""Each side takes the other to be gone after so long without a message."""
CHUNK_BYTES = 1 << 18
MAX_BYTES = 1 << 22


class Ping(msgspec.Struct, tag=True):
    sent: float


class InputFile(msgspec.Struct, array_like=True):
    path: str
    sha256: str


class SetUp(msgspec.Struct, tag=True):
    """Asks the machine to get ready for a run. It answers with `MachineInfo`, once it has the input files."""

    run: str
    machine: int
    """The machine's number, which keeps apart the files of machines that share a home folder."""
    address: str
    ports: list[int]
    nodes: int | None
    inputs: list[InputFile]


class FileChunk(msgspec.Struct, tag=True):
    """Part of an input file. An empty one ends it."""

    sha256: str
    data: bytes


class Probe(msgspec.Struct, tag=True):
    """Asks the machine to try the ports of other machines."""

    targets: list[tuple[str, int]]


class _ForProcess(msgspec.Struct, tag=True):
    node: int
    generation: int


class Spawn(_ForProcess):
    stores: str
    """The run folder's `stores/`. Only the launcher's own machine uses it."""
    store_generation: int = 0
    """The last of the node's processes to have opened its store. A store that only earlier ones had is out of date."""


class Relay(_ForProcess):
    """Bytes for a node's standard input, or from its standard output."""

    data: bytes


class Kill(_ForProcess):
    pass


class Shutdown(msgspec.Struct, tag=True):
    """The run is over, and its files can be removed."""

    refusal: str = ""
    """If it is given, the run goes on without this machine, for this reason."""


Command = Ping | SetUp | FileChunk | Probe | Spawn | Relay | Kill | Shutdown


class Pong(msgspec.Struct, tag=True):
    sent: float
    counter: float
    unix_time: float


class FilesWanted(msgspec.Struct, tag=True):
    sha256s: list[str]


class MachineInfo(msgspec.Struct, tag=True):
    python: str
    compiled: bool
    source_hash: str
    nodes: int
    open_files: int
    ports: list[int]
    """Free ones, one for each node. The supervisor listens on them until its first node starts."""


class MachineFailed(msgspec.Struct, tag=True):
    problem: str
    remedy: str


class ProbeResult(msgspec.Struct, tag=True):
    errors: list[str]
    """For each target, why it could not be reached. Empty if it could."""


class Exited(_ForProcess):
    status: int


Reply = Pong | FilesWanted | MachineInfo | MachineFailed | ProbeResult | Relay | Exited

encode = msgspec.msgpack.Encoder().encode
decode_command = msgspec.msgpack.Decoder(Command).decode
decode_reply = msgspec.msgpack.Decoder(Reply).decode

CONNECTION_ERRORS = (OSError, EOFError, msgspec.DecodeError, UnicodeDecodeError)
"""What ends a connection. `TimeoutError` is an `OSError`."""
