# Compiled with mypyc.
"""One end of a TCP connection: an ordered, reliable stream over messages that may be lost, repeated or late.

The receiver acknowledges with its own data, when it has made room, and when it is asked. A sender that has waited too
long asks with a `Probe`, and resends only what the answer says is missing. So a slow transfer is never sent twice.
"""

from __future__ import annotations

import errno
from collections import deque
from collections.abc import Callable
from typing import Any, Final

from gridloom.kernel.hosts.context import KernelContext
from gridloom.kernel.messaging.envelope import ORDERED, PACKET
from gridloom.kernel.messaging.mailbox import Mailbox, route_between
from gridloom.kernel.sockets.network import SocketNetwork
from gridloom.kernel.sockets.packets import Accept, Ack, Close, Connect, Data, Packet, Probe, Refuse, Reset, Segment
from gridloom.kernel.tasks.timers import AgentTimer

WINDOW: Final = 4 << 20
MAX_SEGMENT: Final = 64 << 10
_MIN_WAIT_S: Final = 0.2
_CONNECT_S: Final = 127.0
_SILENCE_S: Final = 86400.0
_MIN_UNANSWERED: Final = 10
"""A connection times out once no probe was answered for so long, and so many were not."""


class Stream:
    """`connection` is the request id of the packets that it sends. `changed` is called when there is news."""

    def __init__(
        self,
        network: SocketNetwork,
        owner: KernelContext,
        open_streams: dict[Stream, None],
        peer: Mailbox,
        connection: int,
        window: int,
        changed: Callable[[], None],
    ) -> None:
        self.changed = changed
        self.window = window
        self.established = False
        self.ended = False
        """It was reset, timed out, or both ends have closed it."""
        self.error = 0
        """The `errno` that the socket has yet to report."""
        self.chunks: deque[bytes] = deque()
        self.at_eof = False
        self.sent_eof = False
        self.reads_shut = False
        self._closed = False
        self._network, self._router, self._owner, self._mailbox = network, network.router, owner, owner.slot
        self._peer, self._connection = peer, connection
        self._key = (owner.slot if connection & 1 else peer).number, connection ^ 1
        self._open_streams = open_streams
        network.streams[self._key] = self
        open_streams[self] = None

        self._greeting: Packet | None = None
        self._serial = 0
        self._sent = self._acked = self._limit = self._resends = 0
        self._unacked: dict[int, Segment] = {}
        self._timer = AgentTimer(owner, self._on_timer)
        self._first_wait_s = max(_MIN_WAIT_S, 4 * route_between(owner.slot, peer, self._router.network).latency)
        self._wait_s = self._waited_s = self._silent_s = 0.0
        self._unanswered = 0

        self._received = self._highest = self._buffered = 0
        self._early: dict[int, Segment] = {}
        self._advertised = window

    def open(self, greeting: Connect | Accept | None, limit: int) -> None:
        """Without a greeting, it is connected at once."""
        self._greeting, self._limit, self.established = greeting, limit, greeting is None
        if isinstance(greeting, Accept):
            self._serial = greeting.serial
        if greeting is not None:
            self._send(greeting)
        self.restart_timer()

    def readable(self) -> bool:
        return bool(self.chunks) or self.at_eof or self.ended or self.reads_shut

    def writable(self) -> bool:
        return self.ended or (self.established and (self.room() > 0 or self.sent_eof))

    def room(self) -> int:
        return self._limit - self._sent

    def write(self, data: bytes) -> None:
        for start in range(0, len(data), MAX_SEGMENT):
            part = data[start : start + MAX_SEGMENT]
            self.write_segment(part, len(part))

    def write_segment(self, data: bytes, size: int) -> None:
        """`size` is what the links are charged."""
        self._send_segment(Data(self._serial, self._sent, size, self._received, self._advertise(), data))

    def read(self, most: int) -> bytes:
        chunks = self.chunks
        data = chunks.popleft()
        if chunks and len(data) < most:
            parts, size = [data], len(data)
            while chunks and size < most:
                parts.append(chunks.popleft())
                size += len(parts[-1])
            data = b"".join(parts)
        if len(data) > most:
            chunks.appendleft(data[most:])
            data = data[:most]
        self._buffered -= len(data)
        gained = self._received - self._buffered + self.window - self._advertised
        if 4 * gained >= self.window and not (self.at_eof or self.ended):
            self._acknowledge()
        return data

    def write_eof(self) -> None:
        if not (self.sent_eof or self.ended):
            self.sent_eof = True
            self._send_segment(Close(self._serial, self._sent, 1, self._received, self._advertise()))

    def close(self) -> None:
        """What was written is still delivered, unless data is left unread."""
        self._closed = True
        if self.chunks or not self.established:
            self.reset(ORDERED)
        else:
            self.write_eof()
            self._end_if_done()

    def reset(self, flags: int = 0) -> None:
        if not self.ended:
            self._send(Reset(self._serial), flags)
            self.end(errno.ECONNRESET)

    def end(self, error: int) -> None:
        if not self.ended:
            self.ended, self.error = True, error
            self._timer.cancel()
            self._unacked.clear()
            self._early.clear()
            del self._network.streams[self._key], self._open_streams[self]
            self.changed()

    def receive(self, packet: Any, source: Mailbox) -> bool:
        """Returns whether the packet belongs to this connection."""
        kind = type(packet)
        if kind is Connect or kind is Refuse:
            if kind is Refuse and not self.established:
                self.end(errno.ECONNREFUSED)
            return True
        if kind is Accept and not self.established:
            self._serial, self._peer, self._limit = packet.serial, source, packet.limit
        if packet.serial != self._serial:
            return False
        self._unanswered, self._silent_s = 0, 0.0
        if not self.established and kind is not Reset:
            self.established = True
            self.restart_timer()
            self.changed()
        if not self.ended:  # Its listener may have closed during the handshake.
            self._handle(packet, kind, source)
        return True

    def _handle(self, packet: Any, kind: type, source: Mailbox) -> None:
        if kind is Reset:
            self.end(errno.EPIPE if self.at_eof else errno.ECONNRESET)
        elif kind is Data or kind is Close:
            self._on_ack(packet.acked, packet.limit)
            if not self.ended:
                self._on_segment(packet)
        elif kind is Ack:
            self._on_ack(packet.acked, packet.limit)
            if packet.missing and packet.resends in (None, self._resends) and not self.ended:
                self._resend(packet.missing)
        elif kind is Probe:
            crossing = (source.number, self._mailbox.number, self._connection ^ 1) in self._router.transfers.flows
            self._acknowledge(() if crossing else self._gaps(packet.sent), packet.resends)
        elif kind is Accept:
            self._acknowledge()

    def restart_timer(self) -> None:
        """The timer runs while the peer owes an answer: to the greeting, to data, or because it has no room."""
        self._waited_s = 0.0
        if self._unacked or (self._sent >= self._limit and not self.sent_eof) or not self.established:
            self._wait()
        else:
            self._timer.cancel()

    def _on_ack(self, acked: int, limit: int) -> None:
        if acked <= self._acked and limit <= self._limit:
            return
        was_full = self._sent >= self._limit
        self._limit = max(self._limit, limit)
        while self._acked < acked:
            self._acked += self._unacked.pop(self._acked).size
        self.restart_timer()
        if was_full:
            self.changed()
        if self._closed:
            self._end_if_done()

    def _end_if_done(self) -> None:
        if self._closed and self.at_eof and not self._unacked:
            self.end(0)

    def _on_segment(self, segment: Any) -> None:
        if segment.offset < self._received:
            return
        if self._closed and type(segment) is Data:
            self.reset(ORDERED)
            return
        highest, self._highest = self._highest, max(self._highest, segment.offset + segment.size)
        if segment.offset > self._received:
            self._early[segment.offset] = segment
            if segment.offset > highest:
                self._acknowledge(((highest, segment.offset),))
            return
        while segment is not None:
            self._received += segment.size
            if type(segment) is Data:
                self.chunks.append(segment.data)
                self._buffered += len(segment.data)
            else:
                self.at_eof = True
                self._acknowledge()
                self._end_if_done()
            segment = self._early.pop(self._received, None)
        self.changed()

    def _gaps(self, sent: int) -> tuple[tuple[int, int], ...]:
        offsets = sorted(self._early)
        starts = [self._received, *[offset + self._early[offset].size for offset in offsets]]
        return tuple((start, end) for start, end in zip(starts, [*offsets, sent], strict=True) if start < end)

    def _resend(self, missing: tuple[tuple[int, int], ...]) -> None:
        self._resends += 1
        for start, end in missing:
            offset = max(start, self._acked)
            while offset < end:
                self._send(self._unacked[offset], ORDERED)
                offset += self._unacked[offset].size

    def _on_timer(self) -> None:
        self._waited_s += self._wait_s
        self._silent_s += self._wait_s
        self._unanswered += 1
        silent = self._silent_s >= _SILENCE_S and self._unanswered > _MIN_UNANSWERED
        if silent or (not self.established and self._waited_s >= _CONNECT_S):
            self.end(errno.ETIMEDOUT)
        else:
            self._send(Probe(self._serial, self._sent, self._resends) if self.established else self._greeting)
            self._wait()

    def _wait(self) -> None:
        """The waits double up to a second, and then grow with the silence, so that a long one costs few probes."""
        self._wait_s = max(self._first_wait_s, min(self._waited_s, 1.0), self._waited_s / 8)
        self._timer.schedule(self._owner.clock.now + self._wait_s)

    def _advertise(self) -> int:
        self._advertised = max(self._advertised, self._received - self._buffered + self.window)
        return self._advertised

    def _acknowledge(self, missing: tuple[tuple[int, int], ...] = (), resends: int | None = None) -> None:
        self._send(Ack(self._serial, self._received, self._advertise(), missing, resends))

    def _send_segment(self, segment: Segment) -> None:
        self._unacked[segment.offset] = segment
        self._sent += segment.size
        self._send(segment, ORDERED)
        if not self._timer.active:
            self.restart_timer()

    def _send(self, packet: Any, flags: int = 0) -> None:
        self._router.send(self._mailbox, self._peer, packet, self._connection, PACKET | flags)
