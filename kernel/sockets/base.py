"""What TCP and UDP sockets share: an agent's table of descriptors, and the common part of `socket.socket`."""

from __future__ import annotations

import errno
import socket
import struct
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

from gridloom.kernel.hosts.context import KernelContext
from gridloom.kernel.sockets.addresses import ANY, LOOPBACK, Address, ip_of, is_loopback, os_error, shown
from gridloom.kernel.sockets.network import SocketNetwork
from gridloom.kernel.sockets.stream import WINDOW, Stream
from gridloom.kernel.sockets.watch import READ, WRITE, Watches
from gridloom.kernel.tasks.this_thread import refuse

_BUFFER_SIZES = (socket.SOL_SOCKET, socket.SO_RCVBUF), (socket.SOL_SOCKET, socket.SO_SNDBUF)
_Socket: Any = socket.socket


class Descriptors:
    """The sockets of one incarnation."""

    def __init__(self, network: SocketNetwork, owner: KernelContext) -> None:
        self.network = network
        self.owner = owner
        self.host: int = owner.slot.host_index
        self.sockets: dict[int, ModelSocket] = {}
        self.streams: dict[Stream, None] = {}
        """Also those that no socket has yet, or any more."""
        self.charges: dict[bytes, int] = {}
        """Data that is about to be sent, and counts as another size than its own."""
        self._connections = owner.number << 36
        self._servers = 0

    def new_connection(self) -> int:
        self._connections += 1
        return 2 * self._connections + 1

    def count_server(self, change: int) -> None:
        self._servers += change
        self.owner.set_serving(self._servers > 0)

    def source_ip(self, local_ip: str, remote_ip: str) -> str:
        return local_ip if local_ip != ANY else LOOPBACK if is_loopback(remote_ip) else ip_of(self.host)


class ModelSocket(_Socket):  # type: ignore[misc]
    """A `socket.socket` without a real descriptor. A call that would block the whole agent is refused."""

    family: Any = None
    type: Any = None
    proto: Any = None
    timeout: Any = None

    def __new__(cls, table: Descriptors, family: int, kind: int, proto: int) -> Any:
        self = socket.SocketType.__new__(cls)
        self._create(table, family, kind, proto)
        return self

    def __init__(self, *arguments: object, **options: object) -> None:
        """Python also calls it with the arguments that the agent gave to `socket.socket`, so `__new__` does all."""

    def _create(self, table: Descriptors, family: int, kind: int, proto: int) -> None:
        if table.owner.dead:
            raise os_error(errno.EBADF)
        self.family, self.type, self.proto = socket.AddressFamily(family), socket.SocketKind(kind), proto
        self._io_refs, self._closed = 0, False
        self._table = table
        self._fd = self._number = next(table.network.descriptors)
        self._options: dict[tuple[int, int], Any] = {}
        self._serves = False
        self.local: Address = ANY, 0
        self.remote: Address | None = None
        self.watches = Watches()
        table.sockets[self._fd] = self

    def __hash__(self) -> int:
        return self._number

    def readable(self) -> bool:
        raise NotImplementedError

    def writable(self) -> bool:
        raise NotImplementedError

    def readiness(self, direction: int) -> Callable[[], bool]:
        """The test of whether it is ready in that direction."""
        return self.readable if direction == READ else self.writable

    def take_error(self) -> int:
        raise NotImplementedError

    @property
    def ipv6_only(self) -> bool:
        return bool(self._options.get((socket.IPPROTO_IPV6, socket.IPV6_V6ONLY)))

    def _check_open(self) -> None:
        if self._fd < 0:
            raise os_error(errno.EBADF)

    def _would_block(self, call: str, code: int = errno.EAGAIN) -> NoReturn:
        if self.timeout != 0:
            refuse(f"socket.{call}() on a blocking socket", "Use asyncio's streams, or setblocking(False).")
        raise BlockingIOError(code, "Resource temporarily unavailable")

    def _serve(self) -> None:
        if not self._serves:
            self._serves = True
            self._table.count_server(1)

    def _destination(self, given: object) -> tuple[Address, int]:
        """The address, and the index of the host that has it."""
        self._check_open()
        resolver = self._table.network.resolver
        ip, port = resolver.address(given)
        host = resolver.host_at(ip, self._table.host)
        if host != self._table.host and is_loopback(self.local[0]):
            raise OSError(errno.EINVAL, "Invalid argument: a socket that is bound to loopback reaches no other host")
        return (LOOPBACK if ip == ANY else ip, port), host

    # The rest is the interface of socket.socket.

    def fileno(self) -> int:
        return self._fd

    def bind(self, address: object) -> None:
        self._check_open()
        if self.local[1]:
            raise os_error(errno.EINVAL)
        network = self._table.network
        self.local = network.bind(self, self._table.host, network.resolver.address(address))

    def getsockname(self) -> Any:
        self._check_open()
        ip, port = self.local
        return shown((ip if self.remote is None else self._table.source_ip(ip, self.remote[0]), port), self.family)

    def getpeername(self) -> Any:
        self._check_open()
        if self.remote is None:
            raise os_error(errno.ENOTCONN)
        return shown(self.remote, self.family)

    def connect_ex(self, address: object) -> int:
        try:
            self.connect(address)
        except socket.gaierror:
            raise
        except OSError as error:
            return error.errno or 0
        return 0

    def settimeout(self, timeout: float | None) -> None:
        self._check_open()
        self.timeout = None if timeout is None else float(timeout)

    def gettimeout(self) -> Any:
        return self.timeout

    def setblocking(self, flag: bool) -> None:
        self.settimeout(None if flag else 0)

    def getblocking(self) -> bool:
        return bool(self.timeout != 0)

    def setsockopt(self, level: int, option: int, value: Any, length: int = 0) -> None:
        self._check_open()
        if (level, option) == (socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP):
            refuse("socket.setsockopt(IP_ADD_MEMBERSHIP)", "There is no multicast. Send to each of the peers().")
        is_int = isinstance(value, bytes) and len(value) == 4
        self._options[level, option] = struct.unpack("i", value)[0] if is_int else value

    def getsockopt(self, level: int, option: int, length: int = 0) -> Any:
        self._check_open()
        value = self._options.get((level, option), WINDOW if (level, option) in _BUFFER_SIZES else 0)
        if (level, option) == (socket.SOL_SOCKET, socket.SO_ERROR):
            value = self.take_error()
        elif (level, option) == (socket.SOL_SOCKET, socket.SO_TYPE):
            value = self.type
        if not length:
            return int(value) if isinstance(value, int) else 0
        return (struct.pack("i", value) if isinstance(value, int) else bytes(value)).ljust(length, b"\0")[:length]

    def recv_into(self, buffer: Any, nbytes: int = 0, flags: int = 0) -> int:
        return self.recvfrom_into(buffer, nbytes, flags)[0]

    def recvfrom_into(self, buffer: Any, nbytes: int = 0, flags: int = 0) -> tuple[int, Any]:
        view = memoryview(buffer).cast("B")
        data, sender = self.recvfrom(nbytes or len(view), flags)
        view[: len(data)] = data
        return len(data), sender

    def recvmsg(self, size: int, ancillary_size: int = 0, flags: int = 0) -> Any:
        data, sender = self.recvfrom(size, flags)
        return data, [], 0, sender

    def sendmsg(self, buffers: Iterable[Any], ancillary: object = (), flags: int = 0, address: object = None) -> Any:
        return self.send(b"".join(buffers)) if address is None else self.sendto(b"".join(buffers), address)

    def sendall(self, data: Any, flags: int = 0) -> None:
        rest = memoryview(data).cast("B")
        while rest := rest[self.send(rest) :]:
            pass

    def sendfile(self, file: Any, offset: int = 0, count: int | None = None) -> NoReturn:
        refuse("socket.sendfile()", "Await loop.sock_sendfile().")

    def dup(self) -> NoReturn:
        refuse("socket.dup()", "Use the socket itself.")

    def detach(self) -> NoReturn:
        refuse("socket.detach()", "Use the socket itself.")

    def get_inheritable(self) -> bool:
        return False

    def set_inheritable(self, inheritable: bool) -> None:
        """No process can inherit it."""

    def _real_close(self) -> None:
        """`socket.socket.close` calls this once no file from `makefile` is open."""
        if self._fd >= 0:
            del self._table.sockets[self._fd]
            self._fd = -1
            self.watches.replace(READ, None)
            self.watches.replace(WRITE, None)
            self._table.network.unbind(self, self._table.host, self.local[1])
            if self._serves:
                self._table.count_server(-1)
            self._release()

    def _release(self) -> None:
        raise NotImplementedError
