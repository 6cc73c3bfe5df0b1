"""TLS 1.3 connections that carry frames, and a server that limits what unauthenticated clients can cost.

The nodes of a run all hold one certificate and its key, and each end accepts only that certificate.
`machines/join.py` authenticates machines that join in another way, as they have no certificate yet.
"""

from __future__ import annotations

import asyncio
import ssl
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TypeVar

import msgspec

from gridloom.deploy.frames import BadFrame, FrameStream

MAX_UNAUTHENTICATED = 128
"""Connections that have yet to authenticate. One more closes the oldest."""
HANDSHAKE_S = 5.0
HANDSHAKE_BYTES = 8192
"""What a client may send before it has authenticated."""

_RECORD_BYTES = 1 << 14
_READ_BYTES = 1 << 18

T = TypeVar("T")


class Credentials(msgspec.Struct, frozen=True):
    """A certificate and its private key, in PEM. The key is encrypted with `password`, which stays in memory."""

    certificate: str
    key: str
    password: str


def make_context(credentials: Credentials | None, *, server: bool, verify: bool = True) -> ssl.SSLContext:
    """Presents the certificate, if there is one. With `verify`, the other end must present the same one."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if server else ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.check_hostname = False
    context.verify_mode = ssl.CERT_REQUIRED if verify else ssl.CERT_NONE
    if credentials is not None:
        context.load_verify_locations(cadata=credentials.certificate)
        # `ssl` loads keys only from files. This folder is the user's alone, and the key in it is encrypted.
        with tempfile.TemporaryDirectory(prefix="gridloom-") as folder:
            Path(folder, "pem").write_text(credentials.certificate + credentials.key)
            context.load_cert_chain(Path(folder, "pem"), password=credentials.password)
    return context


class TlsStream:
    """TLS over a TCP stream. asyncio's own would hide the handshake, whose bytes must be counted."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, context: ssl.SSLContext) -> None:
        self.transport = writer.transport
        self.bytes_allowed: int | None = None
        """How many more bytes the other end may send. None is no limit."""
        self.on_data: Callable[[], None] = lambda: None
        """Called for each record that has been decrypted."""
        self._reader, self._writer = reader, writer
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self.tls = context.wrap_bio(self._incoming, self._outgoing, context.protocol == ssl.PROTOCOL_TLS_SERVER)
        self._decrypted = bytearray()

    def frames(self, max_bytes: int) -> FrameStream:
        return FrameStream(self, self, max_bytes)

    async def handshake(self) -> None:
        try:
            await self._complete(self.tls.do_handshake)
        finally:
            self._flush()  # Its last message, or the alert that says why it failed.

    async def readexactly(self, size: int) -> bytearray:
        while len(self._decrypted) < size:
            if not (data := await self._complete(lambda: self.tls.read(_RECORD_BYTES))):
                raise ConnectionResetError("the connection was closed")
            self._decrypted += data
            self.on_data()
        wanted = self._decrypted[:size]
        del self._decrypted[:size]
        return wanted

    def write(self, data: bytes) -> None:
        self.tls.write(data)
        self._flush()

    async def drain(self) -> None:
        await self._writer.drain()

    async def _complete(self, operation: Callable[[], T]) -> T:
        """Repeats a TLS operation, with more bytes from the socket each time, until it has enough."""
        while True:
            try:
                return operation()
            except ssl.SSLWantReadError:
                self._flush()
            except ssl.SSLError as error:
                raise BadFrame(f"TLS failed: {error.reason}") from None
            if self.bytes_allowed == 0:
                raise BadFrame("it sent too much before it authenticated")
            if not (data := await self._reader.read(self.bytes_allowed or _READ_BYTES)):
                raise ConnectionResetError("the connection was closed")
            if self.bytes_allowed is not None:
                self.bytes_allowed -= len(data)
            self._incoming.write(data)

    def _flush(self) -> None:
        if (data := self._outgoing.read()) and not self.transport.is_closing():  # Or uvloop raises RuntimeError.
            self._writer.write(data)


@asynccontextmanager
async def connect(address: str, port: int, context: ssl.SSLContext) -> AsyncIterator[TlsStream]:
    """Raises `OSError` if there is no connection within a few seconds."""
    async with asyncio.timeout(HANDSHAKE_S):
        stream = TlsStream(*await asyncio.open_connection(address, port), context)
    try:
        async with asyncio.timeout(HANDSHAKE_S):
            await stream.handshake()
        yield stream
    finally:
        stream.transport.abort()  # An orderly close would wait for a peer that may be gone.


class TlsServer:
    """Calls `handle` for each client after its handshake. The limits above hold until `handle` calls `admit`."""

    def __init__(self, context: ssl.SSLContext, handle: Callable[[TlsStream], Awaitable[None]]) -> None:
        self.refused = 0
        """Connections that were closed for breaking the protocol or a limit."""
        self._context = context
        self._handle = handle
        self._server: asyncio.Server | None = None
        self._tasks: dict[TlsStream, asyncio.Task[None]] = {}
        self._unauthenticated: dict[TlsStream, asyncio.TimerHandle] = {}

    async def listen(self, address: str, port: int) -> int:
        self._server = await asyncio.start_server(self._accept, address, port, backlog=1024)
        return int(self._server.sockets[0].getsockname()[1])

    async def close(self) -> None:
        if self._server is not None:
            self._server.close()
        for stream, task in self._tasks.items():
            stream.transport.abort()
            task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)

    def admit(self, stream: TlsStream) -> None:
        """Lifts the limits on a client."""
        stream.bytes_allowed = None
        if timer := self._unauthenticated.pop(stream, None):
            timer.cancel()

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        stream = TlsStream(reader, writer, self._context)
        stream.bytes_allowed = HANDSHAKE_BYTES
        self._tasks[stream] = asyncio.create_task(self._serve(stream))
        self._unauthenticated[stream] = asyncio.get_running_loop().call_later(HANDSHAKE_S, self._refuse, stream)
        if len(self._unauthenticated) > MAX_UNAUTHENTICATED:
            self._refuse(next(iter(self._unauthenticated)))

    def _refuse(self, stream: TlsStream) -> None:
        self.refused += 1
        self._unauthenticated.pop(stream).cancel()
        stream.transport.abort()

    async def _serve(self, stream: TlsStream) -> None:
        try:
            await stream.handshake()
            await self._handle(stream)
        except OSError as error:
            if isinstance(error, BadFrame) and stream in self._unauthenticated:
                self._refuse(stream)
        finally:
            self.admit(stream)  # Only to cancel its timer.
            stream.transport.abort()
            del self._tasks[stream]
