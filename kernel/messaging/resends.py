"""Drops the repeats of a message while an earlier copy is still crossing the links: that one is slow, not lost."""

from __future__ import annotations

import math
from collections import deque

from gridloom.kernel.messaging.envelope import REPLY, Envelope


class ResendFilter:
    def __init__(self) -> None:
        self._blocked_until: dict[tuple[int, int, int, int], float] = {}
        self._by_expiry: deque[tuple[int, int, int, int]] = deque()

    def admit(self, envelope: Envelope, now: float) -> bool:
        """Whether this copy may start its transfer. If so, later ones may not until `arrived`."""
        key = _key(envelope)
        if now < self._blocked_until.get(key, 0.0):
            return False
        self._blocked_until[key] = math.inf
        return True

    def arrived(self, envelope: Envelope, now: float) -> None:
        """Blocks repeats for one more round trip: one that was sent before this arrival can take so long to start."""
        order = self._by_expiry
        while order and self._blocked_until.get(order[0], 0.0) <= now:
            self._blocked_until.pop(order.popleft(), None)
        key = _key(envelope)
        self._blocked_until[key] = now + 2 * envelope.latency_at(now)
        order.append(key)


def _key(envelope: Envelope) -> tuple[int, int, int, int]:
    return envelope.source.number, envelope.target.number, envelope.request_id, envelope.flags & REPLY
