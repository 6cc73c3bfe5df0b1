"""Length-prefixed frames: a byte stream cut into messages, each after its size in four bytes."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator
from typing import Any

import msgspec

_MAX_DECODED_BYTES = 1 << 30


class BadFrame(ConnectionError):
    """The other end broke the protocol or a limit, or its bytes were changed on the way."""


def with_length(data: bytes) -> bytes:
    return len(data).to_bytes(4) + data


class FrameStream:
    """Frames over asyncio's streams, or over anything with their methods: an SSH channel or a `TlsStream`.

    Both `send` and `receive` raise `OSError` once the connection is broken.
    """

    def __init__(self, reader: Any, writer: Any, max_bytes: int) -> None:
        self._reader = reader
        self._writer = writer
        self._max_bytes = max_bytes

    def send_nowait(self, data: bytes) -> None:
        self._writer.write(with_length(data))

    async def send(self, data: bytes) -> None:
        """Waits while the other end is behind with its reading."""
        self.send_nowait(data)
        await self._writer.drain()

    async def receive(self) -> bytes:
        try:
            size = int.from_bytes(await self._reader.readexactly(4))
            if size > self._max_bytes:
                raise BadFrame(f"a frame of {size:,} bytes is above the limit of {self._max_bytes:,}")
            return bytes(await self._reader.readexactly(size))
        except asyncio.IncompleteReadError:
            raise ConnectionResetError("the connection was closed") from None


class FrameDecoder:
    """Decodes frames of msgpack from bytes that arrive in chunks. It does no I/O."""

    def __init__(self, types: Any) -> None:
        self._decoder = msgspec.msgpack.Decoder(types)
        self._buffer = bytearray()

    def feed(self, data: bytes) -> Iterator[Any]:
        """Raises `ValueError` for a frame that is too large or not of the types."""
        buffer = self._buffer
        buffer += data
        while len(buffer) >= 4:
            size = int.from_bytes(buffer[:4])
            if size > _MAX_DECODED_BYTES:
                raise ValueError(f"a frame of {size:,} bytes is above the limit of {_MAX_DECODED_BYTES:,}")
            if len(buffer) < 4 + size:
                return
            message = self._decoder.decode(buffer[4 : 4 + size])
            del buffer[: 4 + size]
            yield message
