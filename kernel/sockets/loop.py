"""asyncio's selector loop on one agent's modelled sockets.

Its servers, transports, `sock_*` calls and TLS are the standard library's own code, so they behave as on a real
network. Only the selector is replaced, and callbacks and tasks go to the loop that the agent runs on.
"""

from __future__ import annotations

import asyncio
import errno
import selectors
import socket
import weakref
from collections.abc import Callable
from contextvars import Context, copy_context
from typing import Any

from gridloom.kernel.hosts.context import KernelContext
from gridloom.kernel.sockets.addresses import os_error
from gridloom.kernel.sockets.base import Descriptors, ModelSocket
from gridloom.kernel.sockets.network import FIRST_FD, SocketNetwork
from gridloom.kernel.sockets.tcp import StreamSocket
from gridloom.kernel.sockets.udp import DatagramSocket
from gridloom.kernel.sockets.watch import READ, WRITE, Watch
from gridloom.kernel.tasks.this_thread import refuse, thread
from gridloom.kernel.tasks.timers import call_at, call_soon

_SelectorLoop: Any = asyncio.selector_events.BaseSelectorEventLoop
_SOCKETS: dict[int, type[ModelSocket]] = {socket.SOCK_STREAM: StreamSocket, socket.SOCK_DGRAM: DatagramSocket}
_NONBLOCK = getattr(socket, "SOCK_NONBLOCK", 0)
_TYPE_FLAGS = _NONBLOCK | getattr(socket, "SOCK_CLOEXEC", 0)
_ONLY_SOCKETS = "Only TCP and UDP sockets that this agent has made can be waited for."


class SocketLoop(_SelectorLoop):  # type: ignore[misc]
    _debug = _closed = False
    _selector = selectors.SelectSelector()
    """It stays empty. A transport's `repr` looks into it."""

    def __init__(self, loop: Any, network: SocketNetwork, owner: KernelContext) -> None:
        self.table = Descriptors(network, owner)
        self.exception_handler: Any = None
        self._owner = owner
        self._loop = loop
        self._transports: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self._tls_transports: weakref.WeakSet[Any] = weakref.WeakSet()

    def __del__(self) -> None:
        """It has nothing real to close."""

    def __repr__(self) -> str:
        return f"<the sockets of {self._owner.address}>"

    def socket(self, family: int, kind: int, proto: int) -> ModelSocket:
        family, kind = socket.AF_INET if family == -1 else family, socket.SOCK_STREAM if kind == -1 else kind
        cls = _SOCKETS.get(kind & ~_TYPE_FLAGS)
        if cls is None or family not in (socket.AF_INET, socket.AF_INET6):
            names = f"{socket.AddressFamily(family).name}, {socket.SocketKind(kind & ~_TYPE_FLAGS).name}"
            refuse(f"socket.socket({names})", "Use TCP or UDP. Agents of one host reach each other at localhost.")
        sock: ModelSocket = cls(self.table, family, kind & ~_TYPE_FLAGS, max(proto, 0))
        sock.timeout = 0.0 if kind & _NONBLOCK else socket.getdefaulttimeout()
        return sock

    def socketpair(self) -> tuple[ModelSocket, ModelSocket]:
        return StreamSocket.pair(self.table)

    def find(self, descriptor: Any) -> ModelSocket | None:
        return self.table.sockets.get(descriptor if isinstance(descriptor, int) else descriptor.fileno())

    def check_own(self, call: str, arguments: Any) -> None:
        for sock in arguments:
            if isinstance(sock, socket.socket) and getattr(sock, "_table", None) is not self.table:
                refuse(f"{call}() on a socket from outside the agent", "Make the socket in the agent that uses it.")

    def close_all(self) -> None:
        """As when a process exits: what it has written is still delivered."""
        for transport in [*self._transports.values(), *self._tls_transports]:
            # Otherwise each would warn that it was never closed, whenever it is freed.
            transport._closing = transport._closed = True
            transport._conn_lost, transport._sock = 1, None
        for sock in list(self.table.sockets.values()):
            sock._real_close()
        for stream in self.table.streams:
            stream.restart_timer()

    def kill(self, crashed: bool) -> None:
        for stream in list(self.table.streams):
            if crashed:
                stream.reset()
            stream.end(errno.ECONNABORTED)
        self.close_all()

    def _watch(self, direction: int, descriptor: Any, callback: Callable[..., object], arguments: Any) -> Watch:
        sock = self.find(descriptor)
        if sock is None:
            number = descriptor if isinstance(descriptor, int) else descriptor.fileno()
            if 0 <= number < FIRST_FD:
                refuse(f"loop.add_{('reader', 'writer')[direction]}() on a real descriptor", _ONLY_SOCKETS)
            raise os_error(errno.EBADF)
        watch = Watch(self._owner, sock.readiness(direction), callback, arguments)
        sock.watches.replace(direction, watch)
        watch.check()
        return watch

    def _unwatch(self, direction: int, descriptor: Any) -> bool:
        sock = self.find(descriptor)
        return sock is not None and sock.watches.replace(direction, None)

    # The rest overrides asyncio's loop.

    def _add_reader(self, descriptor: Any, callback: Callable[..., object], *arguments: object) -> Watch:
        return self._watch(READ, descriptor, callback, arguments)

    def _add_writer(self, descriptor: Any, callback: Callable[..., object], *arguments: object) -> Watch:
        return self._watch(WRITE, descriptor, callback, arguments)

    def _remove_reader(self, descriptor: Any) -> bool:
        return self._unwatch(READ, descriptor)

    def _remove_writer(self, descriptor: Any) -> bool:
        return self._unwatch(WRITE, descriptor)

    def _make_ssl_transport(self, *arguments: object, **options: object) -> Any:
        transport = super()._make_ssl_transport(*arguments, **options)
        self._tls_transports.add(transport)
        return transport

    async def start_tls(self, *arguments: object, **options: object) -> Any:
        transport = await super().start_tls(*arguments, **options)
        if transport is not None:
            self._tls_transports.add(transport)
        return transport

    async def create_server(self, *arguments: object, **options: object) -> Any:
        server = await super().create_server(*arguments, **options)
        server.get_loop = lambda: self._loop
        return server

    async def _sock_sendfile_native(self, *arguments: object) -> Any:
        return await self._sock_sendfile_fallback(*arguments)

    async def getaddrinfo(
        self, host: Any, port: Any, *, family: int = 0, type: int = 0, proto: int = 0, flags: int = 0
    ) -> Any:
        return self.table.network.resolver.getaddrinfo(host, port, family, type, proto, flags)

    def time(self) -> float:
        return self._owner.clock.now

    def call_soon(self, callback: Callable[..., object], *arguments: object, context: Context | None = None) -> Any:
        if thread.collecting and not self._owner.dead:
            text = f"the garbage collector closed a connection of {self._owner.address}, so equal seeds may give"
            self._owner.runner.warn("collected", f"{text} different runs. Close each connection that you open.")
        return call_soon(self._owner, callback, arguments, copy_context() if context is None else context)

    def call_at(
        self, when: float, callback: Callable[..., object], *arguments: object, context: Context | None = None
    ) -> Any:
        return call_at(self._owner, when, callback, arguments, copy_context() if context is None else context)

    def call_later(
        self, delay: float, callback: Callable[..., object], *arguments: object, context: Context | None = None
    ) -> Any:
        return self.call_at(self.time() + delay, callback, *arguments, context=context)

    def create_future(self) -> Any:
        return self._loop.create_future()

    def create_task(self, coroutine: Any, **options: object) -> Any:
        return self._loop.create_task(coroutine, **options)

    def run_in_executor(self, *arguments: object) -> Any:
        return self._loop.run_in_executor(*arguments)

    def call_exception_handler(self, context: dict[str, Any]) -> None:
        self._loop.call_exception_handler(context)
