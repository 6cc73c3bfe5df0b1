# Compiled with mypyc.
"""Failure detection, leases, sequence numbers and fencing. None of it does I/O."""

from __future__ import annotations

import math
from collections.abc import Hashable
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)


class FailureDetector(Generic[K]):
    """Declares a peer dead after `dead_s` without a heartbeat. A check looks only at the dead peers."""

    def __init__(self, dead_s: float) -> None:
        self._dead_s = dead_s
        self._last_heartbeat_s: dict[K, float] = {}
        """The earliest first."""

    def __contains__(self, peer: K) -> bool:
        return peer in self._last_heartbeat_s

    def heartbeat(self, peer: K, now: float) -> None:
        """Records a heartbeat. A new peer is watched from then on."""
        self.unwatch(peer)
        self._last_heartbeat_s[peer] = now

    def unwatch(self, peer: K) -> None:
        if peer in self._last_heartbeat_s:
            del self._last_heartbeat_s[peer]

    def reset_all(self, now: float) -> None:
        """Restarts every peer's timeout, for use after a time in which this agent could not receive."""
        self._last_heartbeat_s = dict.fromkeys(self._last_heartbeat_s, now)

    def pop_dead(self, now: float) -> list[K]:
        """Returns the peers that have been silent for `dead_s`, and stops watching them."""
        silent = []
        for peer, last_s in self._last_heartbeat_s.items():
            if now - last_s < self._dead_s:
                break
            silent.append(peer)
        for peer in silent:
            del self._last_heartbeat_s[peer]
        return silent


class Lease:
    """The right to act for `length_s`, counted from when the holder *sent* its request for a renewal.

    The grantor counts silence from when that request arrived, so a lease shorter than its `dead_s` always lapses
    before it appoints another holder, however slow the messages are.
    """

    def __init__(self, length_s: float) -> None:
        self._length_s = length_s
        self._until_s = -math.inf

    def extend(self, sent_s: float) -> None:
        self._until_s = max(self._until_s, sent_s + self._length_s)

    def is_valid(self, now: float) -> bool:
        return now < self._until_s


class _Latest:
    def __init__(self) -> None:
        self.incarnation = -1
        self.number = 0


class SequenceNumbers:
    """The incarnation and number of each peer's latest message, by which old messages are recognised."""

    def __init__(self) -> None:
        self._latest: dict[int, _Latest] = {}

    def accept(self, peer: int, incarnation: int, number: int) -> bool:
        """Returns False for a stale or repeated message. Any other becomes the peer's latest."""
        latest = self._latest.get(peer)
        if latest is None:
            latest = self._latest[peer] = _Latest()
        if incarnation < latest.incarnation or (incarnation == latest.incarnation and number <= latest.number):
            return False
        latest.incarnation, latest.number = incarnation, number
        return True


class EpochFence:
    """Fencing: the highest epoch seen for each role, so that messages from the role's earlier holders are rejected."""

    def __init__(self) -> None:
        self._highest: dict[int, int] = {}

    def accept(self, role: int, epoch: int) -> bool:
        """Returns False for an epoch below the role's highest. Any other becomes the highest."""
        if epoch < self._highest.get(role, 0):
            return False
        self._highest[role] = epoch
        return True
