"""Collects the messages that a live node must send to other nodes. `deploy/node/` sends them."""

from __future__ import annotations

import math

from gridloom.kernel.messaging.envelope import Envelope
from gridloom.protocol.codec import pack

RemoteMessage = tuple[float, int, int, int, float, int, int, float, str, bytes]
"""When its latency ends and in which delta cycle; its source, target, size, request id and flags; when it was sent;
and its type and fields. The last two are empty for a node that only needs it to share the links."""


class Forwarder:
    def __init__(self, node: int) -> None:
        self.other_nodes: list[int] = []
        self.outgoing: dict[int, list[RemoteMessage]] = {}
        """By node, what must be given to `Router.accept` there."""
        self.first_due = math.inf, 0
        """The time and delta cycle of the earliest outgoing message."""
        self.modelled_only_bytes = 0.0
        """By how much the modelled size of the messages exceeds their encoded length."""
        self._node = node

    def forward(self, envelope: Envelope, due: float) -> bool:
        """Queues the message for each node that needs it. Returns whether this node needs it too."""
        target_node = int(envelope.target.node)
        shared = envelope.shares_links()
        if target_node != self._node:
            name, body = pack(envelope.message)
            self.modelled_only_bytes += max(0.0, envelope.size - float(len(body)))
            self._queue(envelope, due, target_node, name, body)
        if shared:
            for node in self.other_nodes:
                if node != target_node:
                    self._queue(envelope, due, node, "", b"")
        return shared or target_node == self._node

    def _queue(self, envelope: Envelope, due: float, node: int, name: str, body: bytes) -> None:
        queue = self.outgoing.get(node)
        if queue is None:
            queue = self.outgoing[node] = []
        delta, source, target = int(envelope.delta), int(envelope.source.number), int(envelope.target.number)
        queue.append(
            (due, delta, source, target, envelope.size, envelope.request_id, envelope.flags, envelope.sent, name, body)
        )
        first_s, first_delta = self.first_due
        if due < first_s or (due == first_s and delta < first_delta):
            self.first_due = due, delta
