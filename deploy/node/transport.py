"""Carries messages between nodes: batches of msgpack, over one TLS connection for each pair.

Each frame has a serial number and is kept until the peer acknowledges it. After a broken connection the node with the
lower number connects again and both resend what is left, so a message crosses once and in order, or is counted as
lost. In a fleet, a silent peer is cut off: messages to it are lost, as in a partition, until it answers again.
"""

from __future__ import annotations

import asyncio
import struct
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress

import msgspec

from gridloom.deploy import tls
from gridloom.deploy.control import Partition, Peer
from gridloom.deploy.frames import BadFrame, FrameStream
from gridloom.deploy.node.channel import Batch as Batch
from gridloom.deploy.node.channel import Channel
from gridloom.protocol.codec import MAX_MESSAGE_BYTES

MAX_QUEUED_BYTES = 256 * 1024 * 1024
"""The run fails if more than this is waiting for one peer."""
HEARTBEAT_S = 1.0
MAX_MISSED_HEARTBEATS = 4
"""Heartbeats are counted rather than seconds, so a node that was itself held up blames no peer."""

_FRAME_BYTES = 1 << 20
MAX_FRAME_BYTES = MAX_MESSAGE_BYTES + _FRAME_BYTES
_ACKNOWLEDGE_BYTES = 1 << 16
_RECONNECT_S = 0.05, 0.5
_HELLO = struct.Struct("<4Q")
"""A connection's first frame: each end's node and generation, so that a replaced process reaches nobody."""
_HEADER = struct.Struct("<QQ")
"""The frame's serial number, or 0 if it only acknowledges; and the last serial number received."""

_BATCHES = msgspec.msgpack.Decoder(Batch)


class Transport:
    def __init__(
        self,
        node: int,
        generation: int,
        credentials: tls.Credentials,
        receive: Callable[[int, Batch], None],
        now: Callable[[], float],
    ) -> None:
        self.received = 0
        self.lost = 0
        """Messages to peers that were down or cut off."""
        self.slow: Collection[int] = ()
        """Peers that are slow to answer the launcher too, so their silence is not a partition."""
        self._node = node
        self._generation = generation
        self._client_context = tls.make_context(credentials, server=False)
        self._receive = receive
        self._now = now
        self._channels: dict[int, Channel] = {}
        self._partitions: list[Partition] = []
        self._encode = msgspec.msgpack.Encoder().encode
        self._server = tls.TlsServer(tls.make_context(credentials, server=True), self._accept)
        self._heartbeats: asyncio.Task[None] | None = None

    @property
    def refused(self) -> int:
        return self._server.refused

    @property
    def unsent_bytes(self) -> int:
        """Sent, but not known to have arrived."""
        return sum(channel.queued_bytes for channel in self._channels.values())

    @property
    def overflowing(self) -> bool:
        return any(channel.queued_bytes > MAX_QUEUED_BYTES for channel in self._channels.values())

    @property
    def delivered(self) -> bool:
        """Whether all messages are known to have arrived. Null messages do not count."""
        return not any(channel.has_undelivered() for channel in self._channels.values())

    def peers(self) -> list[int]:
        """The peers that are up, and not cut off."""
        return [number for number, channel in self._channels.items() if channel.partition is None]

    async def listen(self, address: str, ports: Sequence[int]) -> int:
        for port in ports[:-1]:
            with suppress(OSError):
                return await self._server.listen(address, port)
        return await self._server.listen(address, ports[-1])

    def set_peers(self, peers: Sequence[Peer | None]) -> None:
        for number, peer in enumerate(peers):
            known = self._channels.get(number)
            if number == self._node or peer == (known and known.peer):
                continue
            if known is not None:
                self._drop(number)
            if peer is not None:
                channel = self._channels[number] = Channel(number, peer)
                channel.received_at_s = self._now()
                if number > self._node:
                    channel.connector = asyncio.create_task(self._connect(channel))

    async def unreachable(self, timeout: float) -> list[int]:
        """The peers that are not connected within the time."""
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                for channel in list(self._channels.values()):
                    await channel.connected.wait()
        return [number for number, channel in self._channels.items() if not channel.connected.is_set()]

    def start_heartbeats(self) -> None:
        """From now on, silent peers are cut off."""
        for channel in self._channels.values():
            channel.received_at_s = self._now()
        self._heartbeats = asyncio.create_task(self._send_heartbeats())

    def partitions(self) -> list[Partition]:
        """The partitions that still last, and those that have ended since the last call."""
        partitions = self._partitions
        self._partitions = [partition for partition in partitions if partition.until_s is None]
        return partitions

    async def close(self) -> None:
        tasks = [self._heartbeats, *(task for c in self._channels.values() for task in (c.connector, c.reader))]
        for task in filter(None, tasks):
            task.cancel()
        await asyncio.gather(*filter(None, tasks), return_exceptions=True)
        await self._server.close()

    def send(self, peer: int, batch: Batch) -> None:
        self._queue(peer, batch)

    def _queue(self, peer: int, batch: Batch) -> None:
        channel = self._channels.get(peer)
        messages = batch.messages
        if channel is None or channel.partition is not None:
            self.lost += batch.count()
        elif len(body := self._encode(batch)) > _FRAME_BYTES and len(messages) > 1:
            self._queue(peer, Batch(messages[: len(messages) // 2]))
            self._queue(peer, Batch(messages[len(messages) // 2 :], batch.null))
        else:
            channel.last_serial += 1
            if messages:
                channel.last_with_messages = channel.last_serial
            channel.unsent.append((channel.last_serial, batch.count(), body))
            channel.queued_bytes += len(body)
            channel.has_work.set()

    def acknowledge(self) -> None:
        """Acknowledges now what has been received, where no frame has done so yet."""
        for channel in self._channels.values():
            if channel.bytes_to_ack:
                channel.send_ack()

    def _drop(self, number: int) -> None:
        channel = self._channels.pop(number)
        self._abandon(channel)
        self._partitions = [partition for partition in self._partitions if partition is not channel.partition]
        if channel.connector is not None:
            channel.connector.cancel()

    async def _send_heartbeats(self) -> None:
        while True:
            await asyncio.sleep(HEARTBEAT_S)
            for channel in self._channels.values():
                self._beat(channel)

    def _beat(self, channel: Channel) -> None:
        channel.send_ack()
        channel.missed_heartbeats = 0 if channel.number in self.slow else channel.missed_heartbeats + 1
        if channel.missed_heartbeats > MAX_MISSED_HEARTBEATS:
            channel.missed_heartbeats = 0
            self._abandon(channel)
            if channel.partition is None:
                channel.partition = Partition(channel.number, channel.peer.generation, max(0.0, channel.received_at_s))
                self._partitions.append(channel.partition)

    def _abandon(self, channel: Channel) -> None:
        self.lost += channel.abandon()

    async def _accept(self, stream: tls.TlsStream) -> None:
        hello = await stream.frames(MAX_FRAME_BYTES).receive()
        self._server.admit(stream)
        for number, channel in self._channels.items():
            if hello == _HELLO.pack(number, channel.peer.generation, self._node, self._generation):
                await self._exchange(channel, stream)
                return

    async def _connect(self, channel: Channel) -> None:
        peer = channel.peer
        pause = _RECONNECT_S[0]
        while True:
            with suppress(OSError):
                async with tls.connect(peer.address, peer.port, self._client_context) as stream:
                    pause = _RECONNECT_S[0]
                    hello = _HELLO.pack(self._node, self._generation, channel.number, peer.generation)
                    await stream.frames(MAX_FRAME_BYTES).send(hello)
                    await self._exchange(channel, stream)
            await asyncio.sleep(pause)
            pause = min(2 * pause, _RECONNECT_S[1])

    async def _exchange(self, channel: Channel, stream: tls.TlsStream) -> None:
        """Sends and receives frames. Returns when the connection breaks, is replaced or is abandoned."""
        frames = stream.frames(MAX_FRAME_BYTES)
        stream.on_data = channel.heard  # On a slow link, one large frame can outlast the heartbeats.
        if channel.reader is not None:
            channel.reader.cancel()
        channel.unsent.extendleft(reversed(channel.unacknowledged))
        channel.unacknowledged.clear()
        channel.send_ack()
        reader = channel.reader = asyncio.create_task(self._read(channel, frames))
        writer = asyncio.create_task(self._write(channel, frames, reader))
        try:
            await asyncio.wait([reader])
        finally:
            reader.cancel()
            writer.cancel()
        if not reader.cancelled():
            reader.result()

    async def _read(self, channel: Channel, frames: FrameStream) -> None:
        try:
            while True:
                self._on_frame(channel, await frames.receive())
                await asyncio.sleep(0)  # However fast frames come, agents and other peers get their turn.
        except (BadFrame, msgspec.DecodeError, UnicodeDecodeError, struct.error):
            self._server.refused += 1
        except OSError:
            pass

    def _on_frame(self, channel: Channel, frame: bytes) -> None:
        serial, acknowledged = _HEADER.unpack_from(frame)
        batch = _BATCHES.decode(memoryview(frame)[_HEADER.size :]) if serial > channel.last_received else None
        channel.heard()
        channel.received_at_s = self._now()
        channel.connected.set()
        if channel.partition is not None:
            channel.partition.until_s, channel.partition = channel.received_at_s, None
        while channel.unacknowledged and channel.unacknowledged[0][0] <= acknowledged:
            channel.queued_bytes -= len(channel.unacknowledged.popleft()[2])
        if serial:
            channel.bytes_to_ack += len(frame)
            if channel.bytes_to_ack >= _ACKNOWLEDGE_BYTES:
                channel.send_ack()
        if batch is not None:
            channel.last_received = serial
            self.received += len(batch.messages)
            self._receive(channel.number, batch)

    async def _write(self, channel: Channel, frames: FrameStream, reader: asyncio.Task[None]) -> None:
        with suppress(OSError):
            while channel.reader is reader:
                if not (channel.unsent or channel.ack_due):
                    channel.has_work.clear()
                    await channel.has_work.wait()
                    continue
                frame = channel.unsent.popleft() if channel.unsent else (0, 0, b"")
                if frame[0]:
                    channel.unacknowledged.append(frame)
                channel.bytes_to_ack, channel.ack_due = 0, False
                await frames.send(_HEADER.pack(frame[0], channel.last_received) + frame[2])
        reader.cancel()
