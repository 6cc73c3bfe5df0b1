"""What peers send to one another."""

from __future__ import annotations

from gridloom.protocol.message import Message


class Records(Message):
    """Part of a table, as little-endian binary columns. `Table` makes and reads it."""

    count: int
    origins: bytes | None
    """32-bit numbers of peers. None if the columns have a place for every peer, as is shorter for a full table."""
    stamps: bytes
    values: tuple[bytes, ...] = ()
    """One column of 32-bit floats for each of the policy's `columns`."""


class Poll(Message):
    """Answered at once, with a `Reply`."""

    records: Records


class Reply(Message):
    """Answers a `Poll`, with all live records."""

    records: Records


class Push(Message):
    """Records that nobody has asked for. It gets no answer."""

    records: Records
