"""`socket.socket` for `SOCK_DGRAM`. Each datagram is one message, and suffers whatever faults do to messages."""

from __future__ import annotations

import errno
import socket
from collections import deque
from typing import Any

from gridloom.kernel.messaging.envelope import ORDERED, PACKET
from gridloom.kernel.sockets.addresses import ANY, Address, os_error, shown
from gridloom.kernel.sockets.base import Descriptors, ModelSocket
from gridloom.kernel.sockets.packets import Datagram

MAX_DATAGRAM = 65507


class DatagramSocket(ModelSocket):
    def _create(self, table: Descriptors, family: int, kind: int, proto: int) -> None:
        super()._create(table, family, kind, proto)
        self._queue: deque[Datagram] = deque()
        self._queued_bytes = 0
        self._error = 0

    def readable(self) -> bool:
        return bool(self._queue or self._error)

    def writable(self) -> bool:
        return True

    def take_error(self) -> int:
        error, self._error = self._error, 0
        return error

    def receive(self, datagram: Datagram) -> bool:
        """Returns whether the datagram is for this socket. If the buffer is full, it is lost."""
        if self.remote not in (None, (datagram.from_ip, datagram.from_port)):
            return False
        if self._queued_bytes < self.getsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF):
            self._queue.append(datagram)
            self._queued_bytes += len(datagram.data) + 1
            self.watches.notify()
        else:
            self._table.network.router.traffic.lost += 1
        return True

    def refused_by(self, address: Address) -> None:
        if address == self.remote:
            self._error = errno.ECONNREFUSED
            self.watches.notify()

    def _release(self) -> None:
        self._queue.clear()

    # The rest is the interface of socket.socket.

    def bind(self, address: Any) -> None:
        super().bind(address)
        if address[1]:
            self._serve()

    def connect(self, address: object) -> None:
        self.remote = self._destination(address)[0]
        if not self.local[1]:
            self.bind((ANY, 0))

    def send(self, data: Any, flags: int = 0) -> int:
        self._check_open()
        if self.remote is None:
            raise os_error(errno.EDESTADDRREQ)
        return self.sendto(data, self.remote)

    def sendto(self, data: Any, *flags_and_address: object) -> int:
        (ip, port), host = self._destination(flags_and_address[-1])
        payload = bytes(memoryview(data))
        if len(payload) > MAX_DATAGRAM:
            raise os_error(errno.EMSGSIZE)
        if self._error:
            raise os_error(self.take_error())
        if not self.local[1]:
            self.bind((ANY, 0))
        table, (own_ip, own_port) = self._table, self.local
        mailbox = table.owner.slot
        if (target := table.network.mailbox_on(host, mailbox.group.system)) is not None:
            datagram = Datagram(ip, port, table.source_ip(own_ip, ip), own_port, payload)
            table.network.router.send(mailbox, target, datagram, 0, PACKET | ORDERED)
        return len(payload)

    def recv(self, size: int, flags: int = 0) -> bytes:
        return self.recvfrom(size, flags)[0]

    def recvfrom(self, size: int, flags: int = 0) -> tuple[bytes, Any]:
        self._check_open()
        if self._error:
            raise os_error(self.take_error())
        if not self._queue:
            self._would_block("recvfrom")
        datagram = self._queue[0]
        if not (flags and flags & socket.MSG_PEEK):
            self._queued_bytes -= len(self._queue.popleft().data) + 1
        return datagram.data[:size], shown((datagram.from_ip, datagram.from_port), self.family)

    def shutdown(self, how: int) -> None:
        self.getpeername()
