# Compiled with mypyc.
"""Drops the repeats of a message while an earlier copy is still crossing the links: that one is slow, not lost."""

from __future__ import annotations

import math
from collections import deque
from typing import Final

from gridloom.kernel.messaging.envelope import DUPLICATE, LOST, REPLY, Envelope

_FEW: Final = 64


class ResendFilter:
    def __init__(self) -> None:
        self._blocked_until: dict[tuple[int, int, int, int], float] = {}
        self._admitted: dict[tuple[int, int, int, int], tuple[float, bool | None]] = {}
        """When the copy that blocks the others was sent, and whether it is a duplicate; None once both cross."""
        self._by_expiry: deque[tuple[int, int, int, int]] = deque()
        self._lost_until: dict[tuple[int, int, int, int], float] = {}
        """When the latest copy that was counted as lost would have crossed."""
        self._lost_limit = _FEW

    def admit(self, envelope: Envelope, now: float) -> bool:
        """Whether this copy may start its transfer. If so, later ones may not until `arrived`.

        A message and its duplicate both cross. The duplicate of a repeat that is dropped is dropped with it.
        """
        if envelope.flags & LOST:
            return False
        key, duplicate = _key(envelope), envelope.flags & DUPLICATE != 0
        if now < self._blocked_until.get(key, 0.0):
            sent, was_duplicate = self._admitted[key]
            if sent != envelope.sent or was_duplicate is None or was_duplicate == duplicate:
                return False
            self._admitted[key] = sent, None
            return True
        self._blocked_until[key] = math.inf
        self._admitted[key] = envelope.sent, duplicate
        return True

    def count_loss(self, envelope: Envelope, now: float) -> bool:
        """Whether a copy that was lost as it was sent counts: not while an earlier one crosses, or would have.

        Otherwise a file that takes an hour, and is asked for every second, would count 3,600 times in a partition.
        """
        key = _key(envelope)
        if now < self._blocked_until.get(key, 0.0) or now < self._lost_until.get(key, 0.0):
            return False
        if len(self._lost_until) > self._lost_limit:
            self._lost_until = {other: until for other, until in self._lost_until.items() if until > now}
            self._lost_limit = _FEW + 2 * len(self._lost_until)
        self._lost_until[key] = now + envelope.size / envelope.route.bandwidth
        return True

    def arrived(self, envelope: Envelope, now: float) -> None:
        """Blocks repeats for one more round trip: one that was sent before this arrival can take so long to start."""
        order = self._by_expiry
        while order and self._blocked_until.get(order[0], 0.0) <= now:
            expired = order.popleft()
            self._blocked_until.pop(expired, None)
            self._admitted.pop(expired, None)
        key = _key(envelope)
        if key in self._admitted and self._admitted[key][0] == envelope.sent:
            self._blocked_until[key] = now + 2 * envelope.latency_at(now)
            order.append(key)


def _key(envelope: Envelope) -> tuple[int, int, int, int]:
    return envelope.source.number, envelope.target.number, envelope.request_id, envelope.flags & REPLY
