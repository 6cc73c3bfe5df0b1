"""`shaping = false`: the model has no links, and each message's `wire_size` crosses the real network instead.

The rules are those of the link model. Large messages are flows that share the network equally, and small ones pass
them. A repeat is discarded while an earlier copy is crossing, and a flow ends if its sender's host goes off.
"""

from __future__ import annotations

import asyncio
import math
from collections import defaultdict
from collections.abc import Callable

from gridloom.deploy import tls
from gridloom.deploy.frames import BadFrame
from gridloom.deploy.node.channel import Batch, Channel
from gridloom.deploy.node.flows import SMALL_BYTES, Flows
from gridloom.deploy.node.loop import perf_counter
from gridloom.deploy.node.transport import MAX_QUEUED_BYTES, Transport
from gridloom.kernel.messaging.envelope import FRAGMENTED, LOST, MAY_RESEND, SENDER_OFF
from gridloom.kernel.messaging.forwarding import RemoteMessage
from gridloom.kernel.messaging.remote import RemoteMessages
from gridloom.kernel.messaging.resends import ResendFilter, repeat_key
from gridloom.kernel.messaging.router import Router
from gridloom.model.network.routes import Network, Route
from gridloom.protocol.codec import MAX_MESSAGE_BYTES

_SMALL_BATCH_BYTES = 1 << 16
_FIRST_RECEIPTS = 3
"""So many heartbeats ask for a receipt, to find the delay of the idle network."""
_REPEAT_MARGIN_S = 0.02


class UnshapedNetwork(Network):
    def __init__(self) -> None:
        self._route = Route([])

    def route(self, source: int, target: int) -> Route:
        return self._route


class StreamingTransport(Transport):
    def __init__(
        self,
        node: int,
        generation: int,
        credentials: tls.Credentials,
        receive: Callable[[int, Batch], None],
        now: Callable[[], float],
        router: Router,
        remote: RemoteMessages,
        speedup: float,
        horizon_s: float,
    ) -> None:
        super().__init__(node, generation, credentials, self._on_batch, now)
        self.speedup = speedup
        """Sizes are divided by it, so that a transfer takes the same model time at any speedup."""
        self._deliver, self._clock, self._remote, self.horizon_s = receive, router.clock, remote, horizon_s
        router.real_time, router.forwarder.streams = now, True
        self._flows: defaultdict[int, Flows] = defaultdict(Flows)
        self._active: dict[int, Flows] = {}
        self._resends = ResendFilter()
        self._buffers: defaultdict[int, dict[int, bytearray]] = defaultdict(dict)
        """By peer and slot, the fields that are arriving in fragments."""
        self._receipts: dict[int, tuple[int, float, float]] = {}
        self._scheduled = False

    @property
    def overflowing(self) -> bool:
        return super().overflowing or any(flows.memory_bytes > MAX_QUEUED_BYTES for flows in self._active.values())

    @property
    def delivered(self) -> bool:
        """A flow does not outlast the run."""
        return super().delivered and (not self._active or self._now() > self.horizon_s)

    def send(self, peer: int, batch: Batch) -> None:
        flows, small, padding = self._flows[peer], [], 0.0
        reachable = peer in self._channels and self._channels[peer].partition is None
        for message in batch.messages:
            size = max(message[4] / self.speedup, len(message[9]))
            if message[6] == SENDER_OFF:
                self._cancel(peer, message[2])
            elif message[6] & LOST:
                if self._resends.blocks(_key_of(message), perf_counter()):
                    self._remote.discard_repeat(message)
                else:
                    self._remote.drop(message, "fault")
            elif reachable and (size > SMALL_BYTES or flows.must_wait(message)):
                self._add_flow(peer, message, size)
            else:
                small.append(message)
                padding += size - len(message[9])
        while reachable and padding > _SMALL_BATCH_BYTES:
            self._queue(peer, Batch([], padding=bytes(_SMALL_BATCH_BYTES)))
            padding -= _SMALL_BATCH_BYTES
        if padding >= 1:
            self._queue(peer, Batch([], padding=bytes(int(padding))))
        if small:
            self._queue(peer, Batch(small))

    def _add_flow(self, peer: int, message: RemoteMessage, size: float) -> None:
        flags, sent = message[6:8]
        if flags & MAY_RESEND and not self._resends.admit(_key_of(message), sent, flags, perf_counter()):
            self._remote.discard_repeat(message)
            return
        self._clock.pending += 1
        self._active[peer] = self._flows[peer]
        self._active[peer].add(message, size)
        self._schedule()

    def _cancel(self, peer: int, sender: int | None) -> None:
        """Ends the flows of a sender whose host has gone off, or with None all, as the peer is lost."""
        flows = self._flows[peer]
        for message in flows.cancel(lambda message: sender in (None, message[2])):
            self._clock.pending -= 1
            self._remote.drop(message, "node lost" if sender is None else "sender off")
            self._resends.arrived(_key_of(message), message[7], perf_counter(), 0.0)
        self._retire_if_done(peer)

    def _retire_if_done(self, peer: int) -> None:
        if not (flows := self._flows[peer]):
            flows.owed = 0.0
            self._active.pop(peer, None)

    def _abandon(self, channel: Channel) -> None:
        super()._abandon(channel)
        self._cancel(channel.number, None)
        window = self._flows[channel.number].window
        window.acknowledged = window.sent

    def _drop(self, number: int) -> None:
        super()._drop(number)
        for by_peer in (self._flows, self._buffers, self._receipts):
            by_peer.pop(number, None)

    def _beat(self, channel: Channel) -> None:
        """Also asks again for a receipt, which the peer may have dropped in a partition."""
        super()._beat(channel)
        window = self._flows[channel.number].window
        if window.in_flight or window.receipts < _FIRST_RECEIPTS:
            self._queue(channel.number, Batch([], mark=(window.sent, perf_counter())))

    def _schedule(self) -> None:
        if not self._scheduled:
            self._scheduled = True
            asyncio.get_running_loop().call_soon(self._pump)

    def _pump(self) -> None:
        """While any peer's window has room, every flow of this node gets the same number of bytes.

        A peer takes more than its window only up to a limit, so one with a slow link of its own holds up no other.
        """
        self._scheduled = False
        for peer, receipt in self._receipts.items():
            self._queue(peer, Batch([], receipt=receipt))
        self._receipts.clear()
        while self._now() <= self.horizon_s:
            for peer in list(self._active):
                self._send_owed(peer)
            with_room = (flows for flows in self._active.values() if flows.window.in_flight < flows.window.size)
            share = min(((flows.next_bytes() - flows.owed + 1) / len(flows) for flows in with_room), default=math.inf)
            if share == math.inf:
                return
            for flows in self._active.values():
                flows.owed = min(flows.owed + share * len(flows), flows.window.limit)

    def _send_owed(self, peer: int) -> None:
        flows = self._flows[peer]
        window = flows.window
        while flows and flows.owed >= flows.next_bytes() and window.in_flight < window.limit:
            budget, now = min(flows.owed, window.chunk), perf_counter()
            fragments, padding, messages = flows.take(budget)
            flows.owed -= budget
            window.on_send(padding + sum(len(data) for _, _, data in fragments), now)
            self._queue(peer, Batch([], mark=(window.sent, now), fragments=fragments, padding=bytes(padding)))
            if messages:
                self._queue(peer, Batch(messages))
                self._clock.pending -= len(messages)
            for message in messages:
                self._resends.arrived(_key_of(message), message[7], now, 2 * window.round_trip_s + _REPEAT_MARGIN_S)
        self._retire_if_done(peer)

    def _on_batch(self, peer: int, batch: Batch) -> None:
        if batch.mark is not None:
            self._receipts[peer] = (*batch.mark, perf_counter())
            self._schedule()
        if batch.receipt is not None:
            flows = self._flows[peer]
            flows.window.on_receipt(*batch.receipt, perf_counter(), len(flows))
            self._schedule()
        for slot, offset, data in batch.fragments:
            buffer = self._buffers[peer].setdefault(slot, bytearray())
            if offset + len(data) > MAX_MESSAGE_BYTES or offset not in (0, len(buffer)):
                raise BadFrame("a fragment does not fit its message")
            buffer[offset:] = data
        if batch.messages:
            whole = [self._joined(peer, item) if item[6] & FRAGMENTED else item for item in batch.messages]
            self._deliver(peer, Batch(whole))

    def _joined(self, peer: int, message: RemoteMessage) -> RemoteMessage:
        if (fields := self._buffers[peer].pop(int.from_bytes(message[9]), None)) is None:
            raise BadFrame("a message came without its fragments")
        return (*message[:6], message[6] & ~FRAGMENTED, message[7], message[8], bytes(fields))


def _key_of(message: RemoteMessage) -> object:
    _, _, source, target, _, request_id, flags = message[:7]
    return repeat_key(source, target, request_id, flags)
