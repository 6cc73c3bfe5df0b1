# Compiled with mypyc.
"""The ports and connections of a node's hosts. It hands each packet that arrives to its socket."""

from __future__ import annotations

import errno
import itertools
import socket
from typing import Any

from gridloom.kernel.hosts.services import NodeServices
from gridloom.kernel.messaging.envelope import PACKET
from gridloom.kernel.messaging.mailbox import Mailbox
from gridloom.kernel.sockets.addresses import ANY, Address, Resolver, ip_of, is_loopback, os_error
from gridloom.kernel.sockets.packets import Ack, Connect, Datagram, Packet, Refuse, Reset, Unreachable

FIRST_FD = 1 << 30
"""Far above any real descriptor, so that a system call that is given one fails."""
_EPHEMERAL_PORTS = range(32768, 61000)


class SocketNetwork:
    """A packet's request id names its connection. The id is odd on the way to the server, and even on the way back."""

    def __init__(self, services: NodeServices) -> None:
        self.router = services.router
        self._host_names = services.host_names
        self._resolver = Resolver(self._host_names())
        self.streams: dict[tuple[int, int], Any] = {}
        """By the client's mailbox number and the id of the packets that it receives, each end of a connection."""
        self.descriptors = itertools.count(FIRST_FD)
        self._bound: dict[tuple[int, int, int], list[Any]] = {}
        """By host, type and port."""
        self._ports_given: dict[int, int] = {}
        self._mailboxes: dict[str, dict[int, Mailbox]] = {}

    @property
    def resolver(self) -> Resolver:
        if self._resolver.names is not self._host_names():  # Hosts have been added.
            self._resolver, self._mailboxes = Resolver(self._host_names()), {}
        return self._resolver

    def mailbox_on(self, host: int, system: str) -> Mailbox | None:
        """Where a packet for a port of a host goes: to its first agent, of the sender's system if it has any."""
        first = self._mailboxes.get(system)
        if first is None:
            mailboxes = sorted(self.router.mailboxes, key=lambda mailbox: mailbox.group.system != system)
            first = self._mailboxes[system] = {mailbox.host_index: mailbox for mailbox in reversed(mailboxes)}
        return first.get(host)

    def free_port(self, host: int, kind: int) -> int:
        for _ in _EPHEMERAL_PORTS:
            given = self._ports_given[host] = self._ports_given.get(host, -1) + 1
            port = _EPHEMERAL_PORTS[given % len(_EPHEMERAL_PORTS)]
            if (host, kind, port) not in self._bound:
                return port
        raise os_error(errno.EADDRINUSE)

    def bind(self, sock: Any, host: int, address: Address) -> Address:
        ip, port = address
        if not (ip == ANY or is_loopback(ip) or ip == ip_of(host)):
            raise os_error(errno.EADDRNOTAVAIL)
        port = port or self.free_port(host, sock.type)
        sharing = self._bound.setdefault((host, sock.type, port), [])
        if any(other.ipv6_only == sock.ipv6_only and (ip == ANY or other.local[0] in (ANY, ip)) for other in sharing):
            raise os_error(errno.EADDRINUSE)
        sharing.append(sock)
        return ip, port

    def unbind(self, sock: Any, host: int, port: int) -> None:
        sharing = self._bound.get((host, sock.type, port), [])
        if sock in sharing:
            sharing.remove(sock)
            if not sharing:
                del self._bound[host, sock.type, port]

    def receive(self, target: Mailbox, source: Mailbox, packet: Any, connection: int) -> None:
        kind = type(packet)
        if kind is Datagram:
            sock = self._socket_at(target, socket.SOCK_DGRAM, packet.ip, packet.port)
            if sock is None or not sock.receive(packet):
                self._answer(target, source, Unreachable(packet.ip, packet.port, packet.from_ip, packet.from_port), 0)
        elif kind is Unreachable:
            if (sock := self._socket_at(target, socket.SOCK_DGRAM, packet.from_ip, packet.from_port)) is not None:
                sock.refused_by((packet.ip, packet.port))
        else:
            stream = self.streams.get(((source if connection & 1 else target).number, connection))
            if stream is None or not stream.receive(packet, source):
                self._on_stray(target, source, packet, connection)

    def _on_stray(self, target: Mailbox, source: Mailbox, packet: Any, connection: int) -> None:
        """Takes a TCP packet that belongs to no open connection."""
        if type(packet) is Connect:
            sock = self._socket_at(target, socket.SOCK_STREAM, packet.ip, packet.port)
            if sock is None or not sock.answer(packet, source, connection):
                self._answer(target, source, Refuse(), connection ^ 1)
        elif type(packet) not in (Ack, Refuse, Reset):
            self._answer(target, source, Reset(packet.serial), connection ^ 1)

    def _socket_at(self, mailbox: Mailbox, kind: int, ip: str, port: int) -> Any:
        bound = self._bound.get((mailbox.host_index, kind, port), ())
        reached = [sock for sock in bound if sock.local[0] in (ANY, ip)]
        return min(reached, key=lambda sock: sock.ipv6_only, default=None)

    def _answer(self, source: Mailbox, target: Mailbox, packet: Packet, connection: int) -> None:
        self.router.send(source, target, packet, connection, PACKET)
