"""Messages between nodes: msgpack in batches, over one WebSocket for each pair.

Each frame has a serial number and is kept until the peer acknowledges it. After a broken connection the lower node
dials again and both resend what is left, so a message crosses once and in order, or is counted as dropped.
"""

from __future__ import annotations

import asyncio
import hmac
import struct
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import aiohttp
import msgspec
from aiohttp import web

from gridloom.protocol.codec import MAX_MESSAGE_BYTES

LOOPBACK = "127.0.0.1"
MAX_QUEUED_BYTES = 256 * 1024 * 1024
"""For each peer. Messages beyond it are dropped."""

_FRAME_BYTES = 1 << 20
_MAX_FRAME_BYTES = MAX_MESSAGE_BYTES + 2 * _FRAME_BYTES
_ACKNOWLEDGE_BYTES = 1 << 16
_REDIAL_S = 0.05
_HEAD = struct.Struct("<QQ")
"""The frame's serial number, or 0 if it only acknowledges; and the last serial number received."""

Socket = web.WebSocketResponse | aiohttp.ClientWebSocketResponse


class Channel:
    """What is owed to one peer, across connections."""

    def __init__(self) -> None:
        self.batch = bytearray()
        self.batch_count = 0
        self.unsent: deque[tuple[int, bytes]] = deque()
        self.unacknowledged: deque[tuple[int, bytes]] = deque()
        self.queued_bytes = 0
        self.last_made = 0
        self.last_received = 0
        self.owed_bytes = 0
        self.has_work = asyncio.Event()
        self.connected = asyncio.Event()
        self.writer: asyncio.Task[None] | None = None

    def seal(self) -> None:
        self.last_made += 1
        self.unsent.append((self.last_made, b"\xdd" + self.batch_count.to_bytes(4) + self.batch))  # A msgpack array.
        self.queued_bytes += len(self.unsent[-1][1])
        self.batch.clear()
        self.batch_count = 0


class Transport:
    def __init__(self, node: int, nodes: int, secret: str, receive: Callable[[list[Any]], None]) -> None:
        self.sent = 0
        self.received = 0
        self.dropped = 0
        self._node = node
        self._credential = f"Bearer {secret}"
        self._receive = receive
        self._channels = {peer: Channel() for peer in range(nodes) if peer != node}
        self._encoder = msgspec.msgpack.Encoder()
        self._dialers: list[asyncio.Task[None]] = []
        application = web.Application()
        application.router.add_get(r"/from/{peer:\d{1,6}}", self._answer)
        self._runner = web.AppRunner(application, access_log=None, shutdown_timeout=0.1)

    async def listen(self) -> int:
        """Returns the port, which is on loopback."""
        await self._runner.setup()
        await web.TCPSite(self._runner, LOOPBACK, 0).start()
        return int(self._runner.addresses[0][1])

    async def connect(self, ports: Sequence[int]) -> None:
        """Returns once every peer is connected."""
        higher = [peer for peer in self._channels if peer > self._node]
        self._dialers = [asyncio.create_task(self._dial(peer, ports[peer])) for peer in higher]
        for channel in self._channels.values():
            await channel.connected.wait()

    async def close(self) -> None:
        for dialer in self._dialers:
            dialer.cancel()
        await asyncio.gather(*self._dialers, return_exceptions=True)
        await self._runner.cleanup()

    def put(self, peer: int, message: list[Any]) -> None:
        """Nothing leaves before `flush`."""
        channel = self._channels[peer]
        if channel.queued_bytes > MAX_QUEUED_BYTES:
            self.dropped += 1
            return
        self._encoder.encode_into(message, channel.batch, -1)
        channel.batch_count += 1
        self.sent += 1
        if len(channel.batch) >= _FRAME_BYTES:
            channel.seal()

    def flush(self) -> None:
        for channel in self._channels.values():
            if channel.batch_count:
                channel.seal()
            if channel.unsent:
                channel.has_work.set()

    async def _answer(self, request: web.Request) -> web.StreamResponse:
        offered = request.headers.get("Authorization", "").encode(errors="replace")
        channel = self._channels.get(int(request.match_info["peer"]))
        if not hmac.compare_digest(offered, self._credential.encode()) or channel is None:
            raise web.HTTPForbidden
        socket = web.WebSocketResponse(max_msg_size=_MAX_FRAME_BYTES, compress=False, timeout=0.1)
        await socket.prepare(request)
        await self._talk(channel, socket)
        return socket

    async def _dial(self, peer: int, port: int) -> None:
        address = f"http://{LOOPBACK}:{port}/from/{self._node}"
        async with aiohttp.ClientSession(headers={"Authorization": self._credential}) as session:
            while True:
                with suppress(aiohttp.ClientError, OSError):
                    async with session.ws_connect(address, max_msg_size=_MAX_FRAME_BYTES) as socket:
                        await self._talk(self._channels[peer], socket)
                await asyncio.sleep(_REDIAL_S)

    async def _talk(self, channel: Channel, socket: Socket) -> None:
        if channel.writer is not None:
            channel.writer.cancel()
        channel.unsent.extendleft(reversed(channel.unacknowledged))
        channel.unacknowledged.clear()
        writer = channel.writer = asyncio.create_task(self._write(channel, socket))
        channel.connected.set()
        try:
            async for frame in socket:
                if frame.type is not aiohttp.WSMsgType.BINARY or len(frame.data) < _HEAD.size:
                    break
                self._read(channel, frame.data)
        finally:
            writer.cancel()

    def _read(self, channel: Channel, frame: bytes) -> None:
        serial, acknowledged = _HEAD.unpack_from(frame)
        while channel.unacknowledged and channel.unacknowledged[0][0] <= acknowledged:
            channel.queued_bytes -= len(channel.unacknowledged.popleft()[1])
        if serial:
            channel.owed_bytes += len(frame)
            if channel.owed_bytes >= _ACKNOWLEDGE_BYTES:
                channel.has_work.set()
        if serial > channel.last_received:
            channel.last_received = serial
            messages = msgspec.msgpack.decode(memoryview(frame)[_HEAD.size :])
            self.received += len(messages)
            self._receive(messages)

    async def _write(self, channel: Channel, socket: Socket) -> None:
        with suppress(ConnectionError):
            while True:
                channel.has_work.clear()
                while channel.unsent or channel.owed_bytes >= _ACKNOWLEDGE_BYTES:
                    serial, body = channel.unsent.popleft() if channel.unsent else (0, b"")
                    if serial:
                        channel.unacknowledged.append((serial, body))
                    channel.owed_bytes = 0
                    await socket.send_bytes(_HEAD.pack(serial, channel.last_received) + body)
                await channel.has_work.wait()
