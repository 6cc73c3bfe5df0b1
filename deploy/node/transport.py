"""Messages between nodes: msgpack in batches, over one TLS connection for each pair.

Each frame has a serial number and is kept until the peer acknowledges it. After a broken connection the lower node
dials again and both resend what is left, so a message crosses once and in order, or is counted as lost. In a fleet, a
peer that stays silent is cut off, and messages to it are lost, as in a partition, until it is heard again.
"""

from __future__ import annotations

import asyncio
import struct
from collections import deque
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import Annotated

import msgspec

from gridloom.deploy import tls
from gridloom.deploy.control import Cut, Peer
from gridloom.deploy.frames import BadFrame, FrameStream
from gridloom.deploy.node.sync import NullMessage
from gridloom.kernel.messaging.envelope import DUPLICATE
from gridloom.protocol.codec import MAX_MESSAGE_BYTES

MAX_QUEUED_BYTES = 256 * 1024 * 1024
"""For each peer. More fails the run."""
BEAT_S = 1.0
SILENT_BEATS = 4
"""Beats are counted rather than seconds, so a node that was itself held up blames no peer."""

_FRAME_BYTES = 1 << 20
MAX_FRAME_BYTES = MAX_MESSAGE_BYTES + _FRAME_BYTES
_ACKNOWLEDGE_BYTES = 1 << 16
_REDIAL_S = 0.05, 0.5
_HELLO = struct.Struct("<4Q")
"""A connection's first frame: the number and life of each end, so a process that was given up reaches nobody."""
_HEAD = struct.Struct("<QQ")
"""The frame's serial number, or 0 if it only acknowledges; and the last serial number received."""

_Amount = Annotated[float, msgspec.Meta(ge=0)]
_Number = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]


class Batch(msgspec.Struct, array_like=True):
    parcels: list[tuple[_Amount, _Number, _Number, _Number, _Amount, _Number, _Number, _Amount, str, bytes]]
    null: NullMessage | None = None

    def messages(self) -> int:
        """As `messages_lost` counts them."""
        return sum(1 for parcel in self.parcels if parcel[8] and not parcel[6] & DUPLICATE)


_BATCHES = msgspec.msgpack.Decoder(Batch)

Frame = tuple[int, int, bytes]
"""Its serial number, how many messages it holds, and its batch."""


class Channel:
    """What is owed to one life of one peer, across connections."""

    def __init__(self, number: int, peer: Peer) -> None:
        self.number = number
        self.peer = peer
        self.unsent: deque[Frame] = deque()
        self.unacknowledged: deque[Frame] = deque()
        self.queued_bytes = 0
        self.last_made = 0
        self.last_with_messages = 0
        self.last_received = 0
        self.owed_bytes = 0
        self.must_speak = False
        self.silent_beats = 0
        self.heard_s = 0.0
        self.cut: Cut | None = None
        self.has_work = asyncio.Event()
        self.connected = asyncio.Event()
        self.talk: asyncio.Task[None] | None = None
        self.dialer: asyncio.Task[None] | None = None

    def speak(self) -> None:
        self.must_speak = True
        self.has_work.set()

    def owes_messages(self) -> bool:
        oldest = self.unacknowledged or self.unsent
        return bool(oldest) and oldest[0][0] <= self.last_with_messages

    def abandon(self) -> int:
        """Ends the connection, and returns how many messages were still on their way."""
        if self.talk is not None:
            self.talk.cancel()
        messages = sum(frame[1] for frames in (self.unsent, self.unacknowledged) for frame in frames)
        self.unsent.clear()
        self.unacknowledged.clear()
        self.queued_bytes = 0
        return messages


class Transport:
    def __init__(
        self,
        node: int,
        life: int,
        credentials: tls.Credentials,
        receive: Callable[[int, Batch], None],
        now: Callable[[], float],
    ) -> None:
        self.received = 0
        self.lost = 0
        """To peers that were down or cut off."""
        self.slow: Collection[int] = ()
        """Peers whose silence is not held against them."""
        self._bad_frames = 0
        self._node = node
        self._life = life
        self._client_context = tls.make_context(credentials, server=False)
        self._receive = receive
        self._now = now
        self._channels: dict[int, Channel] = {}
        self._cuts: list[Cut] = []
        self._encode = msgspec.msgpack.Encoder().encode
        self._listener = tls.TlsServer(tls.make_context(credentials, server=True), self._answer)
        self._watch: asyncio.Task[None] | None = None

    @property
    def refused(self) -> int:
        return self._listener.refused + self._bad_frames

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
        return not any(channel.owes_messages() for channel in self._channels.values())

    def peers(self) -> list[int]:
        """Those that are up, and not cut off."""
        return [number for number, channel in self._channels.items() if channel.cut is None]

    async def listen(self, address: str, ports: Sequence[int]) -> int:
        for port in ports[:-1]:
            with suppress(OSError):
                return await self._listener.listen(address, port)
        return await self._listener.listen(address, ports[-1])

    def meet(self, peers: Sequence[Peer | None]) -> None:
        for number, peer in enumerate(peers):
            known = self._channels.get(number)
            if number == self._node or peer == (known and known.peer):
                continue
            if known is not None:
                self._drop(number)
            if peer is not None:
                channel = self._channels[number] = Channel(number, peer)
                channel.heard_s = self._now()
                if number > self._node:
                    channel.dialer = asyncio.create_task(self._dial(number, channel))

    async def missing(self, timeout: float) -> list[int]:
        """The peers that are not connected within the time."""
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                for channel in list(self._channels.values()):
                    await channel.connected.wait()
        return [number for number, channel in self._channels.items() if not channel.connected.is_set()]

    def watch(self) -> None:
        """From now on, silent peers are cut off."""
        for channel in self._channels.values():
            channel.heard_s = self._now()
        self._watch = asyncio.create_task(self._beat())

    def cuts(self) -> list[Cut]:
        """Those that last, and once more those that have ended."""
        cuts, self._cuts = self._cuts, [cut for cut in self._cuts if cut.until_s is None]
        return cuts

    async def close(self) -> None:
        tasks = [self._watch, *(task for c in self._channels.values() for task in (c.dialer, c.talk))]
        for task in filter(None, tasks):
            task.cancel()
        await asyncio.gather(*filter(None, tasks), return_exceptions=True)
        await self._listener.close()

    def send(self, peer: int, batch: Batch) -> None:
        channel = self._channels.get(peer)
        parcels = batch.parcels
        if channel is None or channel.cut is not None:
            self.lost += batch.messages()
        elif len(body := self._encode(batch)) > _FRAME_BYTES and len(parcels) > 1:
            self.send(peer, Batch(parcels[: len(parcels) // 2]))
            self.send(peer, Batch(parcels[len(parcels) // 2 :], batch.null))
        else:
            channel.last_made += 1
            if parcels:
                channel.last_with_messages = channel.last_made
            channel.unsent.append((channel.last_made, batch.messages(), body))
            channel.queued_bytes += len(body)
            channel.has_work.set()

    def acknowledge(self) -> None:
        for channel in self._channels.values():
            if channel.owed_bytes:
                channel.speak()

    def _drop(self, number: int) -> None:
        channel = self._channels.pop(number)
        self.lost += channel.abandon()
        self._cuts = [cut for cut in self._cuts if cut is not channel.cut]
        if channel.dialer is not None:
            channel.dialer.cancel()

    async def _beat(self) -> None:
        while True:
            await asyncio.sleep(BEAT_S)
            for number, channel in self._channels.items():
                channel.speak()
                channel.silent_beats = 0 if number in self.slow else channel.silent_beats + 1
                if channel.silent_beats > SILENT_BEATS:
                    channel.silent_beats = 0
                    self.lost += channel.abandon()
                    if channel.cut is None:
                        channel.cut = Cut(number, channel.peer.life, max(0.0, channel.heard_s))
                        self._cuts.append(channel.cut)

    async def _answer(self, stream: tls.TlsStream) -> None:
        line = stream.frames(MAX_FRAME_BYTES)
        hello = await line.receive()
        self._listener.admit(stream)
        for number, channel in self._channels.items():
            if hello == _HELLO.pack(number, channel.peer.life, self._node, self._life):
                await self._hold(channel, line)
                return

    async def _dial(self, number: int, channel: Channel) -> None:
        peer = channel.peer
        pause = _REDIAL_S[0]
        while True:
            with suppress(OSError):
                async with tls.connect(peer.address, peer.port, self._client_context) as stream:
                    pause, line = _REDIAL_S[0], stream.frames(MAX_FRAME_BYTES)
                    await line.send(_HELLO.pack(self._node, self._life, number, peer.life))
                    await self._hold(channel, line)
            await asyncio.sleep(pause)
            pause = min(2 * pause, _REDIAL_S[1])

    async def _hold(self, channel: Channel, line: FrameStream) -> None:
        """Returns when the connection breaks, is replaced or is abandoned."""
        if channel.talk is not None:
            channel.talk.cancel()
        channel.unsent.extendleft(reversed(channel.unacknowledged))
        channel.unacknowledged.clear()
        channel.speak()
        reader = channel.talk = asyncio.create_task(self._read(channel, line))
        writer = asyncio.create_task(self._write(channel, line, reader))
        try:
            await asyncio.wait([reader])
        finally:
            reader.cancel()
            writer.cancel()
        if not reader.cancelled():
            reader.result()

    async def _read(self, channel: Channel, line: FrameStream) -> None:
        try:
            while True:
                self._take(channel, await line.receive())
                await asyncio.sleep(0)  # However fast frames come, agents and other peers get their turn.
        except (BadFrame, msgspec.DecodeError, UnicodeDecodeError, struct.error):
            self._bad_frames += 1
        except OSError:
            pass

    def _take(self, channel: Channel, frame: bytes) -> None:
        serial, acknowledged = _HEAD.unpack_from(frame)
        batch = _BATCHES.decode(memoryview(frame)[_HEAD.size :]) if serial > channel.last_received else None
        channel.silent_beats = 0
        channel.heard_s = self._now()
        channel.connected.set()
        if channel.cut is not None:
            channel.cut.until_s, channel.cut = channel.heard_s, None
        while channel.unacknowledged and channel.unacknowledged[0][0] <= acknowledged:
            channel.queued_bytes -= len(channel.unacknowledged.popleft()[2])
        if serial:
            channel.owed_bytes += len(frame)
            if channel.owed_bytes >= _ACKNOWLEDGE_BYTES:
                channel.speak()
        if batch is not None:
            channel.last_received = serial
            self.received += len(batch.parcels)
            self._receive(channel.number, batch)

    async def _write(self, channel: Channel, line: FrameStream, reader: asyncio.Task[None]) -> None:
        with suppress(OSError):
            while channel.talk is reader:
                if not (channel.unsent or channel.must_speak):
                    channel.has_work.clear()
                    await channel.has_work.wait()
                    continue
                frame = channel.unsent.popleft() if channel.unsent else (0, 0, b"")
                if frame[0]:
                    channel.unacknowledged.append(frame)
                channel.owed_bytes, channel.must_speak = 0, False
                await line.send(_HEAD.pack(frame[0], channel.last_received) + frame[2])
        reader.cancel()
