"""Length-prefixed frames: a byte stream cut into messages, each after its size in four bytes."""

from __future__ import annotations

import asyncio
from typing import Any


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

    async def send(self, data: bytes) -> None:
        self._writer.write(with_length(data))
        await self._writer.drain()

    async def receive(self) -> bytes:
        try:
            size = int.from_bytes(await self._reader.readexactly(4))
            if size > self._max_bytes:
                raise BadFrame(f"a frame of {size:,} bytes is above the limit of {self._max_bytes:,}")
            return bytes(await self._reader.readexactly(size))
        except asyncio.IncompleteReadError:
            raise ConnectionResetError("the connection was closed") from None
