"""What one node sends to another, and its queues for that peer."""

from __future__ import annotations

import asyncio
from collections import deque
from typing import Annotated

import msgspec

from gridloom.deploy.control import Partition, Peer
from gridloom.deploy.node.sync import NullMessage
from gridloom.kernel.messaging.envelope import DUPLICATE

_Amount = Annotated[float, msgspec.Meta(ge=0)]
_Number = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]

Fragment = tuple[_Number, _Number, bytes]
"""Part of a message's fields: the receiver's buffer for them, the offset there, and the bytes."""


class Batch(msgspec.Struct, array_like=True):
    """Each of `messages` is a `RemoteMessage`, here with the bounds that decoding checks."""

    messages: list[tuple[_Amount, _Number, _Number, _Number, _Amount, _Number, _Number, _Amount, str, bytes]]
    null: NullMessage | None = None
    receipt: tuple[_Number, float, float] | None = None
    """A `mark`, and when it arrived. From here on the fields are for `unshaped.py`, in batches without messages."""
    mark: tuple[_Number, float] | None = None
    """How many bytes of flows have been sent, and when."""
    fragments: list[Fragment] = []
    padding: bytes = b""

    def count(self) -> int:
        """Its messages as `messages_lost` counts them: no duplicates, and none that only shares links."""
        return sum(1 for message in self.messages if message[8] and not message[6] & DUPLICATE)


Frame = tuple[int, int, bytes]
"""Its serial number, how many messages it holds, and its batch."""


class Channel:
    """The queues and counters for one process of one peer. They outlast a connection."""

    def __init__(self, number: int, peer: Peer) -> None:
        self.number = number
        self.peer = peer
        self.unsent: deque[Frame] = deque()
        self.unacknowledged: deque[Frame] = deque()
        self.queued_bytes = 0
        self.last_serial = 0
        self.last_with_messages = 0
        self.last_received = 0
        self.bytes_to_ack = 0
        self.ack_due = False
        self.missed_heartbeats = 0
        self.received_at_s = 0.0
        self.partition: Partition | None = None
        self.has_work = asyncio.Event()
        self.connected = asyncio.Event()
        self.reader: asyncio.Task[None] | None = None
        self.connector: asyncio.Task[None] | None = None

    def heard(self) -> None:
        self.missed_heartbeats = 0

    def send_ack(self) -> None:
        self.ack_due = True
        self.has_work.set()

    def has_undelivered(self) -> bool:
        oldest = self.unacknowledged or self.unsent
        return bool(oldest) and oldest[0][0] <= self.last_with_messages

    def abandon(self) -> int:
        """Ends the connection, and returns how many messages were still on their way."""
        if self.reader is not None:
            self.reader.cancel()
        count = sum(frame[1] for frames in (self.unsent, self.unacknowledged) for frame in frames)
        self.unsent.clear()
        self.unacknowledged.clear()
        self.queued_bytes = 0
        return count
