"""`socket.socket` for `SOCK_STREAM`, with the errors that Linux gives."""

from __future__ import annotations

import errno
import socket
from collections import deque
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from gridloom.kernel.messaging.mailbox import Mailbox
from gridloom.kernel.sockets.addresses import ANY, LOOPBACK, os_error, shown
from gridloom.kernel.sockets.base import Descriptors, ModelSocket
from gridloom.kernel.sockets.packets import Accept, Connect
from gridloom.kernel.sockets.stream import WINDOW, Stream
from gridloom.kernel.sockets.watch import READ
from gridloom.kernel.tasks.this_thread import refuse
from gridloom.kernel.tasks.timers import AgentTimer

_RESET_ON_CLOSE = (1).to_bytes(4, "little") + bytes(4)
"""`SO_LINGER` on, with no time."""
_MIN_WINDOW = 2048


class StreamSocket(ModelSocket):
    _stream: Stream | None = None
    _backlog: deque[tuple[Stream, Connect]] | None = None
    """If it listens, the connections that wait for `accept`."""
    _error = 0

    @classmethod
    def pair(cls, table: Descriptors) -> tuple[StreamSocket, StreamSocket]:
        """Two sockets of one agent that are connected to each other."""
        connection = table.new_connection()
        ends = cls(table, socket.AF_INET, socket.SOCK_STREAM, 0), cls(table, socket.AF_INET, socket.SOCK_STREAM, 0)
        for side, end in enumerate(ends):
            end.local = end.remote = LOOPBACK, 0
            end._stream = end._new_stream(table.owner.slot, connection ^ side)
            end._stream.open(None, WINDOW)
        return ends

    def readable(self) -> bool:
        return bool(self._backlog or self._error) if self._stream is None else self._stream.readable()

    def writable(self) -> bool:
        return bool(self._error) if self._stream is None else self._stream.writable()

    def readiness(self, direction: int) -> Callable[[], bool]:
        """An established stream is never replaced, so it can be asked directly."""
        stream = self._stream
        if stream is None or not stream.established:
            return super().readiness(direction)
        return stream.readable if direction == READ else stream.writable

    def take_error(self) -> int:
        error, self._error = self._error, 0
        if self._stream is not None:
            error, self._stream.error = self._stream.error, 0
        return error

    def answer(self, request: Connect, client: Mailbox, connection: int) -> bool:
        """Begins to accept a connection, if it listens."""
        if self._backlog is None:
            return False
        stream = self._new_stream(client, connection ^ 1)
        stream.changed = partial(self._on_handshake, stream, request)
        stream.open(Accept(self._table.new_connection(), stream.window), request.limit)
        return True

    def _on_handshake(self, stream: Stream, request: Connect) -> None:
        stream.changed = _nothing
        if self._backlog is None:
            stream.reset()
        elif stream.established:
            self._backlog.append((stream, request))
            self.watches.notify()

    def _new_stream(self, peer: Mailbox, connection: int) -> Stream:
        table = self._table
        return Stream(table.network, table.owner, table.streams, peer, connection, self._window(), self.watches.notify)

    def _window(self) -> int:
        return max(_MIN_WINDOW, int(self._options.get((socket.SOL_SOCKET, socket.SO_RCVBUF), WINDOW)))

    def _refused(self) -> None:
        self._error = errno.ECONNREFUSED
        self.watches.notify()

    def _connected(self, code: int) -> Stream:
        if self._fd < 0 or self._stream is None:
            raise os_error(errno.EBADF if self._fd < 0 else code)
        return self._stream

    def _release(self) -> None:
        backlog, self._backlog = self._backlog, None
        for waiting, _ in backlog or ():
            waiting.reset()
        if self._stream is not None:
            self._stream.changed = _nothing
            if self._options.get((socket.SOL_SOCKET, socket.SO_LINGER)) == _RESET_ON_CLOSE:
                self._stream.reset()
            self._stream.close()

    # The rest is the interface of socket.socket.

    def listen(self, backlog: int = 0) -> None:
        self._check_open()
        if self.remote is not None:
            raise os_error(errno.EINVAL)
        if not self.local[1]:
            self.bind((ANY, 0))
        if self._backlog is None:
            self._backlog = deque()
            self._serve()

    def accept(self) -> tuple[StreamSocket, Any]:
        self._check_open()
        if self._backlog is None:
            raise os_error(errno.EINVAL)
        if not self._backlog:
            self._would_block("accept")
        stream, request = self._backlog.popleft()
        accepted = StreamSocket(self._table, self.family, self.type, self.proto)
        accepted.local, accepted.remote = (request.ip, request.port), (request.from_ip, request.from_port)
        accepted._options, accepted._stream = dict(self._options), stream
        stream.changed = accepted.watches.notify
        return accepted, shown(accepted.remote, self.family)

    def connect(self, address: object) -> None:
        remote, host = self._destination(address)
        if self._backlog is not None or (self._stream is not None and self._stream.established):
            raise os_error(errno.EISCONN)
        if self._stream is not None and not self._stream.ended:
            raise os_error(errno.EALREADY)
        if self.timeout == 0:
            table, network = self._table, self._table.network
            self.local = self.local[0], self.local[1] or network.free_port(table.host, self.type)
            self.remote = remote
            peer = network.mailbox_on(host, table.owner.slot.group.system)
            if peer is None:  # No agent is there to send the refusal.
                route = network.router.network.route
                round_trip_s = route(table.host, host).latency + route(host, table.host).latency
                AgentTimer(table.owner, self._refused).schedule(table.owner.clock.now + round_trip_s)
            else:
                stream = self._stream = self._new_stream(peer, table.new_connection())
                source = table.source_ip(self.local[0], remote[0])
                stream.open(Connect(*remote, source, self.local[1], stream.window), 0)
        self._would_block("connect", errno.EINPROGRESS)

    def getpeername(self) -> Any:
        stream = self._connected(errno.ENOTCONN)
        if stream.ended or not stream.established:
            raise os_error(errno.ENOTCONN)
        return super().getpeername()

    def setsockopt(self, level: int, option: int, value: Any, length: int = 0) -> None:
        super().setsockopt(level, option, value, length)
        if self._stream is not None:
            self._stream.window = self._window()

    def getsockopt(self, level: int, option: int, length: int = 0) -> Any:
        if (level, option) == (socket.SOL_SOCKET, socket.SO_ACCEPTCONN):
            self._options[level, option] = self._backlog is not None
        return super().getsockopt(level, option, length)

    def send(self, data: Any, flags: int = 0) -> int:
        stream = self._connected(errno.EPIPE)
        if stream.ended or stream.sent_eof:
            raise os_error(self.take_error() or errno.EPIPE)
        if flags and flags & socket.MSG_OOB:
            refuse("socket.send() with MSG_OOB", "Send the data in the stream.")
        room = stream.room()
        if room <= 0 or not stream.established:
            self._would_block("send")
        if type(data) is not bytes or len(data) > room:
            with memoryview(data) as view:
                data = bytes(view.cast("B")[:room])
        if self._table.charges and data in self._table.charges:
            stream.write_segment(data, self._table.charges.pop(data))
        else:
            stream.write(data)
        return len(data)

    def sendto(self, data: Any, *flags_and_address: object) -> int:
        return self.send(data)

    def sendmsg(self, buffers: Iterable[Any], ancillary: object = (), flags: int = 0, address: object = None) -> int:
        """Copies no more than can be sent, since asyncio offers all that it holds each time."""
        room, parts = self._connected(errno.EPIPE).room(), []
        for buffer in buffers:
            parts.append(memoryview(buffer).cast("B")[: max(0, room)])
            if (room := room - len(parts[-1])) <= 0:
                break
        return self.send(b"".join(parts), flags)

    def recv(self, size: int, flags: int = 0) -> bytes:
        stream = self._connected(errno.ENOTCONN)
        if size < 0:
            raise ValueError("negative buffersize in recv")
        if stream.chunks:
            return b"".join(stream.chunks)[:size] if flags and flags & socket.MSG_PEEK else stream.read(int(size))
        if stream.error and not stream.at_eof:
            raise os_error(self.take_error())
        if size and not stream.readable():
            self._would_block("recv")
        return b""

    def recvfrom(self, size: int, flags: int = 0) -> tuple[bytes, None]:
        return self.recv(size, flags), None

    def shutdown(self, how: int) -> None:
        stream = self._connected(errno.ENOTCONN)
        if stream.ended or not stream.established:
            raise os_error(errno.ENOTCONN)
        if how != socket.SHUT_RD:
            stream.write_eof()
        stream.reads_shut |= bool(how != socket.SHUT_WR)
        self.watches.notify()


def _nothing() -> None:
    pass
