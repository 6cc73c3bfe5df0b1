"""WebSockets that carry nothing without a secret, and never the secret itself.

The caller proves that it knows the secret in its request, and the listener in its answer. Each adds a random number,
and from those both make a key for each direction. Every frame ends in an HMAC of its number and content, so none can be
forged, changed, replayed or reordered. Nothing is encrypted.
"""

from __future__ import annotations

import asyncio
import hmac
import logging
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

import aiohttp
from aiohttp import web

from gridloom.deploy.addresses import authority

MAX_STRANGERS = 128
"""Connections that have proved nothing yet. One more ends the oldest."""
STRANGER_S = 5.0
STRANGER_BYTES = 8192

_PROOF = "Gridloom-Proof"
_SEAL_BYTES = 32
_SILENT = logging.Logger("gridloom.sealed", logging.CRITICAL)
"""aiohttp would print a traceback for each malformed request."""

Socket = web.WebSocketResponse | aiohttp.ClientWebSocketResponse


class WrongSecret(ConnectionError):
    pass


class BadFrame(ConnectionError):
    pass


def derive(secret: str, *words: str) -> str:
    return hmac.digest(secret.encode(), "\n".join(words).encode(errors="replace"), "sha256").hex()


class Sealed:
    """Both `send` and `receive` raise `ConnectionError` once it is broken."""

    def __init__(self, socket: Socket, own_key: str, other_key: str, remote: str = "", local: str = "") -> None:
        self.remote = remote
        self.local = local
        self._socket = socket
        self._own_key, self._other_key = own_key.encode(), other_key.encode()
        self._sent = self._received = 0

    async def send(self, data: bytes) -> None:
        self._sent += 1
        await self._socket.send_bytes(data + _seal(self._own_key, self._sent, data))

    async def receive(self) -> bytes:
        frame = await self._socket.receive()
        if frame.type is aiohttp.WSMsgType.TEXT or isinstance(frame.data, aiohttp.WebSocketError):
            raise BadFrame("a frame is too large, or of the wrong kind")
        if frame.type is not aiohttp.WSMsgType.BINARY:
            raise ConnectionResetError("the connection was closed")
        self._received += 1
        data: bytes = frame.data[:-_SEAL_BYTES]
        if not hmac.compare_digest(frame.data[-_SEAL_BYTES:], _seal(self._other_key, self._received, data)):
            raise BadFrame("a frame has a false seal")
        return data


def _seal(key: bytes, number: int, data: bytes) -> bytes:
    return hmac.digest(key, number.to_bytes(8) + data, "sha256")


def _same(offered: str, expected: str) -> bool:
    return hmac.compare_digest(offered.encode(errors="replace"), expected.encode())


@asynccontextmanager
async def dial(address: str, port: int, path: str, secret: str, max_bytes: int) -> AsyncIterator[Sealed]:
    """Raises `OSError` if there is no connection within a few seconds."""
    mine = secrets.token_hex(16)
    headers = {_PROOF: f"{mine} {derive(secret, 'call', path, mine)}"}
    async with aiohttp.ClientSession(headers=headers) as session:
        try:
            async with asyncio.timeout(STRANGER_S):
                socket = await session.ws_connect(
                    f"http://{authority(address, port)}{path}", max_msg_size=max_bytes + _SEAL_BYTES + 1
                )
        except aiohttp.ClientError as error:
            if isinstance(error, aiohttp.WSServerHandshakeError) and error.status == 403:
                raise WrongSecret("the secret was refused") from None
            raise error if isinstance(error, OSError) else ConnectionError(str(error)) from None
        try:
            async with asyncio.timeout(STRANGER_S):
                theirs = (await socket.receive()).data
            if not isinstance(theirs, str):
                raise ConnectionResetError("the connection was closed")
            line = Sealed(socket, derive(secret, "caller", mine, theirs), derive(secret, "listener", mine, theirs))
            line.local = socket.get_extra_info("sockname", [""])[0]
            await line.send(b"")
            async with asyncio.timeout(STRANGER_S):
                await line.receive()
            yield line
        finally:
            # A polite close would wait for a peer that may be gone.
            with suppress(TimeoutError):
                async with asyncio.timeout(0.05):
                    await socket.close()


class Listener:
    """Calls `serve` with the path and the socket of each caller that has the secret."""

    def __init__(self, secret: str, max_bytes: int, serve: Callable[[str, Sealed], Awaitable[None]]) -> None:
        self.refused = 0
        self._secret = secret
        self._max_bytes = max_bytes
        self._serve = serve
        self._server: asyncio.Server | None = None
        self._gates: dict[Any, _Gate] = {}
        self._strangers: dict[_Gate, asyncio.TimerHandle] = {}

    async def listen(self, address: str, port: int) -> int:
        self._web = web.Server(self._answer, access_log=None, logger=_SILENT, handler_cancellation=True)
        loop = asyncio.get_running_loop()
        self._server = await loop.create_server(lambda: _Gate(self, self._web()), address, port, backlog=1024)
        return int(self._server.sockets[0].getsockname()[1])

    async def close(self) -> None:
        if self._server is not None:
            self._server.close()
            for transport in list(self._gates):
                transport.abort()
            await self._web.shutdown(0.1)

    def admit(self, gate: _Gate) -> None:
        self._gates[gate.transport] = gate
        self._strangers[gate] = asyncio.get_running_loop().call_later(STRANGER_S, self.expel, gate)
        if len(self._strangers) > MAX_STRANGERS:
            self.expel(next(iter(self._strangers)))

    def expel(self, gate: _Gate) -> None:
        self.refused += 1
        self._trust(gate)
        gate.transport.abort()

    def forget(self, gate: _Gate) -> None:
        self._trust(gate)
        del self._gates[gate.transport]

    def _trust(self, gate: _Gate) -> None:
        if gate in self._strangers:
            self._strangers.pop(gate).cancel()

    async def _answer(self, request: web.BaseRequest) -> web.StreamResponse:
        theirs, _, proof = request.headers.get(_PROOF, "").partition(" ")
        gate = self._gates.get(request.transport)
        if gate is None or not _same(proof, derive(self._secret, "call", request.path, theirs)):
            self.refused += 1
            refusal = web.Response(status=403)
            refusal.force_close()
            return refusal
        socket = web.WebSocketResponse(max_msg_size=self._max_bytes + _SEAL_BYTES + 1, compress=False, timeout=0.1)
        mine = secrets.token_hex(16)
        keys = derive(self._secret, "listener", theirs, mine), derive(self._secret, "caller", theirs, mine)
        try:
            await socket.prepare(request)
            await socket.send_str(mine)
            line = Sealed(socket, *keys, request.remote or "", gate.transport.get_extra_info("sockname")[0])
            await line.receive()  # The request alone could have been overheard and repeated.
            gate.allowance = None
            self._trust(gate)
            await line.send(b"")
            await self._serve(request.path, line)
        except BadFrame:
            self.refused += 1
        except ConnectionError:
            pass
        finally:
            gate.transport.abort()
        return socket


class _Gate(asyncio.Protocol):
    """Stands before aiohttp's protocol, and limits what a caller can cost before it has proved anything."""

    def __init__(self, listener: Listener, inner: Any) -> None:
        self.transport: Any = None
        self.allowance: int | None = STRANGER_BYTES
        self._listener = listener
        self._inner = inner

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = transport
        self._inner.connection_made(transport)
        self._listener.admit(self)

    def data_received(self, data: bytes) -> None:
        if self.allowance is not None:
            self.allowance -= len(data)
            if self.allowance < 0:
                self._listener.expel(self)
                return
        self._inner.data_received(data)

    def connection_lost(self, error: Exception | None) -> None:
        self._listener.forget(self)
        self._inner.connection_lost(error)

    def pause_writing(self) -> None:
        self._inner.pause_writing()

    def resume_writing(self) -> None:
        self._inner.resume_writing()
