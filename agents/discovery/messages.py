"""The messages that peers exchange under every policy."""

from __future__ import annotations

from gridloom.protocol.message import Message

PEER_AGENTS = "discovery:peer"


class Records(Message):
    """Some records of a peer's table, as little-endian binary columns. `Table` packs and unpacks them."""

    count: int
    origins: bytes | None
    """Each record's origin, in 32 bits. None if the columns have an entry for every peer, when that is shorter."""
    stamps: bytes
    values: tuple[bytes, ...] = ()
    """One column of 32-bit floats for each of the policy's `columns`."""


class Poll(Message):
    """Asks a peer for its table, and brings it some records. The peer sends a `Reply` at once."""

    records: Records


class Reply(Message):
    """Answers a `Poll` with all the live records of the polled peer."""

    records: Records


class Push(Message):
    """Brings a peer records that it has not asked for. It gets no answer."""

    records: Records
