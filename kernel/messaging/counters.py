# Compiled with mypyc.
"""Counts messages and bytes: in all, by type and by agent."""

from __future__ import annotations

import math
import zlib
from collections.abc import Iterator
from hashlib import sha256
from typing import Any, Final

from mypy_extensions import i32, i64

from gridloom.protocol.message import Message, encode, encode_in_order
from gridloom.protocol.output import Traffic

_HOSTS_AT_ONCE: Final = 10_000
_HASHED_ABOVE: Final = 1024
"""A longer message that goes to many agents is then hashed for the digest only once."""
_encode_in_order: Final[Any] = encode_in_order


class TypeCounter:
    """The messages of one type that one system has sent."""

    def __init__(self, message_type: Any) -> None:
        self.count: i64 = 0
        self.bytes = 0.0
        self.type_id = float(zlib.crc32(message_type.__name__.encode()))
        self.has_wire_size: bool = message_type.wire_size is not Message.wire_size
        self.content = b""
        """Unless the type has its own `wire_size`: the encoding of the last message given to `size_of`, or its hash."""
        self._size = 0.0
        self._last: object = None

    def size_of(self, message: Any) -> float:
        if self.has_wire_size:
            size: float = message.wire_size()
            if not 0 <= size < math.inf:
                raise ValueError(
                    f"{type(message).__name__}.wire_size() returned {size:g}, which is not a number of bytes"
                )
            return float(size)
        if message is not self._last:
            try:
                encoded: bytes = _encode_in_order(message)
            except TypeError:  # It has a set that cannot be sorted, whose order may differ between equal runs.
                encoded = bytes(len(encode(message)))
            self._last, self._size = message, float(len(encoded))
            self.content = encoded if len(encoded) <= _HASHED_ABOVE else sha256(encoded).digest()
        return self._size


class AgentCounter:
    """One agent's traffic since the last report."""

    def __init__(self, host: i32) -> None:
        self.sent: i64 = 0
        self.sent_bytes = 0.0
        self.received: i64 = 0
        self.received_bytes = 0.0
        self.host = host
        self.unreported = False


class TrafficCounter:
    """A node's traffic. The copies that a `duplicate` fault makes count neither as sent nor as lost."""

    def __init__(self) -> None:
        self.messages: i64 = 0
        self.bytes = 0.0
        self.lost = 0
        self.by_system: dict[str, dict[type, TypeCounter]] = {}
        self._unreported: list[AgentCounter] = []
        self._local: dict[int, tuple[int, float]] = {}
        """By host, the count and bytes of the unreported messages between its own agents."""

    def add(self, sender: AgentCounter, receiver: AgentCounter, of_type: TypeCounter, count: i64, size: float) -> None:
        self.messages += count
        self.bytes += size
        of_type.count += count
        of_type.bytes += size
        self._mark_unreported(sender)
        sender.sent += count
        sender.sent_bytes += size
        self._mark_unreported(receiver)
        receiver.received += count
        receiver.received_bytes += size
        if sender.host == receiver.host:
            earlier = self._local.get(sender.host, (0, 0.0))
            self._local[sender.host] = earlier[0] + int(count), earlier[1] + size

    def report(self) -> Iterator[Traffic]:
        """What has been counted by type and by host since the last call."""
        types = []
        for system, by_type in self.by_system.items():
            types += [(system, cls.__name__, counter.count, counter.bytes) for cls, counter in by_type.items()]
            by_type.clear()
        agents, self._unreported = self._unreported, []
        local = [(host, count, size) for host, (count, size) in self._local.items()]
        self._local = {}
        for first in range(0, len(agents), _HOSTS_AT_ONCE):
            hosts = []
            for agent in agents[first : first + _HOSTS_AT_ONCE]:
                hosts.append((agent.host, agent.sent, agent.sent_bytes, agent.received, agent.received_bytes))
                agent.unreported, agent.sent, agent.sent_bytes, agent.received, agent.received_bytes = (
                    False,
                    0,
                    0.0,
                    0,
                    0.0,
                )
            yield Traffic([] if first else types, hosts, [] if first else local)

    def _mark_unreported(self, agent: AgentCounter) -> None:
        if not agent.unreported:
            agent.unreported = True
            self._unreported.append(agent)
