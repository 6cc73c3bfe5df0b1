# Compiled with mypyc.
"""Drops the repeats of a message while an earlier copy is still crossing the links: that one is slow, not lost."""

from __future__ import annotations

import math
from collections import deque
from typing import Final

from gridloom.kernel.messaging.envelope import DUPLICATE, REPLY

_FEW: Final = 64


def repeat_key(source: int, target: int, request_id: int, flags: int) -> object:
    """What the copies of one message have in common."""
    return source, target, request_id, flags & REPLY


class _Admitted:
    """The copy that blocks the others."""

    def __init__(self, sent: float, duplicate: bool) -> None:
        self.sent = sent
        self.duplicate = duplicate
        self.both_cross = False
        """Whether both the message and its duplicate have been admitted."""
        self.blocks_until = math.inf


class ResendFilter:
    """Serves the link model, and the real network of `shaping = false`. Each key is a `repeat_key`."""

    def __init__(self) -> None:
        self._admitted: dict[object, _Admitted] = {}
        self._by_expiry: deque[object] = deque()
        self._lost_until: dict[object, float] = {}
        """When the latest copy that was counted as lost would have crossed."""
        self._lost_limit = _FEW

    def blocks(self, key: object, now: float) -> bool:
        earlier = self._admitted.get(key)
        return earlier is not None and now < earlier.blocks_until

    def admit(self, key: object, sent: float, flags: int, now: float) -> bool:
        """Whether this copy may start its transfer. If so, later ones may not until `arrived`.

        A message and its duplicate both cross. The duplicate of a repeat that is dropped is dropped with it.
        """
        earlier, duplicate = self._admitted.get(key), flags & DUPLICATE != 0
        if earlier is None or now >= earlier.blocks_until:
            self._admitted[key] = _Admitted(sent, duplicate)
            return True
        if earlier.sent != sent or earlier.both_cross or earlier.duplicate == duplicate:
            return False
        earlier.both_cross = True
        return True

    def count_loss(self, key: object, now: float, crossing_s: float) -> bool:
        """Whether a copy that was lost as it was sent counts: not while an earlier one crosses, or would have.

        Otherwise a file that takes an hour, and is asked for every second, would count 3,600 times in a partition.
        """
        if self.blocks(key, now) or now < self._lost_until.get(key, 0.0):
            return False
        if len(self._lost_until) > self._lost_limit:
            self._lost_until = {other: until for other, until in self._lost_until.items() if until > now}
            self._lost_limit = _FEW + 2 * len(self._lost_until)
        self._lost_until[key] = now + crossing_s
        return True

    def arrived(self, key: object, sent: float, now: float, round_trip_s: float) -> None:
        """Blocks repeats for one more round trip: one that was sent before this arrival can take so long to start."""
        order = self._by_expiry
        while order and not self.blocks(order[0], now):
            self._admitted.pop(order.popleft(), None)
        admitted = self._admitted.get(key)
        if admitted is not None and admitted.sent == sent:
            admitted.blocks_until = now + round_trip_s
            order.append(key)
