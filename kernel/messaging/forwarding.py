# Compiled with mypyc.
"""Collects the messages that a live node must send to other nodes. `deploy/node/` sends them."""

from __future__ import annotations

import math

from gridloom.kernel.events.clock import LAST
from gridloom.kernel.messaging.envelope import SENDER_OFF, Envelope
from gridloom.protocol.codec import pack

RemoteMessage = tuple[float, int, int, int, float, int, int, float, str, bytes]
"""When its latency ends and in which delta cycle; its source, target, size, request id and flags; when it was sent;
and its type and fields. The last two are empty for a node that only needs it to share the links."""


class Forwarder:
    def __init__(self, node: int) -> None:
        self.other_nodes: list[int] = []
        self.outgoing: dict[int, list[RemoteMessage]] = {}
        """By node, what must be given to `RemoteMessages.accept` there."""
        self.first_due = math.inf, 0
        """The time and delta cycle of the earliest outgoing message."""
        self.streams = False
        """`shaping = false`: any message may take time on the real network."""
        self._node = node
        self._senders: set[int] = set()
        """The agents of which other nodes may have a transfer under way."""

    def forward(self, envelope: Envelope, due: float) -> bool:
        """Queues the message for each node that needs it. Returns whether this node needs it too."""
        target_node = int(envelope.target.node)
        shared = envelope.shares_links()
        if self.streams or (envelope.source.may_go_off and envelope.takes_time()):
            self._senders.add(int(envelope.source.number))
        if target_node != self._node:
            name, body = pack(envelope.message)
            self._queue(envelope, due, target_node, name, body)
        if shared:
            for node in self.other_nodes:
                if node != target_node:
                    self._queue(envelope, due, node, "", b"")
        return shared or target_node == self._node

    def sender_off(self, sender: int, now: float) -> None:
        """The other nodes need the news only one latency later, so it is in time whenever a message would be."""
        if sender in self._senders:
            self._senders.remove(sender)
            for node in self.other_nodes:
                self._append(node, (now, LAST, sender, sender, 0.0, 0, SENDER_OFF, now, "", b""))

    def _queue(self, envelope: Envelope, due: float, node: int, name: str, body: bytes) -> None:
        delta, source, target = int(envelope.delta), int(envelope.source.number), int(envelope.target.number)
        size, sent = envelope.size, envelope.sent
        self._append(node, (due, delta, source, target, size, envelope.request_id, envelope.flags, sent, name, body))

    def _append(self, node: int, message: RemoteMessage) -> None:
        queue = self.outgoing.get(node)
        if queue is None:
            queue = self.outgoing[node] = []
        queue.append(message)
        due, delta = message[0], message[1]
        first_s, first_delta = self.first_due
        if due < first_s or (due == first_s and delta < first_delta):
            self.first_due = due, delta
