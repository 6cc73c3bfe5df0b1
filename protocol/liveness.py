"""Failure detection, leases, sequence numbers and fencing. None of it does I/O."""

from __future__ import annotations

import math
from collections import OrderedDict
from collections.abc import Hashable
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)


class FailureDetector(Generic[K]):
    """Declares a peer dead after `dead_s` without a heartbeat. A check takes time only for the dead peers."""

    def __init__(self, dead_s: float) -> None:
        self._dead_s = dead_s
        self._heard: OrderedDict[K, float] = OrderedDict()

    def __contains__(self, peer: K) -> bool:
        return peer in self._heard

    def heard(self, peer: K, now: float) -> None:
        """Records a heartbeat. A new peer is watched from then on."""
        self._heard[peer] = now
        self._heard.move_to_end(peer)

    def forget(self, peer: K) -> None:
        self._heard.pop(peer, None)

    def pardon(self, now: float) -> None:
        """Restarts every peer's timeout, for use after a time in which this agent could not receive."""
        self._heard = OrderedDict.fromkeys(self._heard, now)

    def dead(self, now: float) -> list[K]:
        """The peers that have been silent too long. They are no longer watched."""
        silent = []
        for peer, heard_s in self._heard.items():
            if now - heard_s < self._dead_s:
                break
            silent.append(peer)
        for peer in silent:
            del self._heard[peer]
        return silent


class Lease:
    """The right to act, counted from when a renewal was *sent*.

    The grantor counts silence from when that renewal arrived, so a lease shorter than its `dead_s` always lapses
    before it appoints another holder, however slow the messages are.
    """

    def __init__(self, length_s: float) -> None:
        self._length_s = length_s
        self._until_s = -math.inf

    def extend(self, asked_s: float) -> None:
        self._until_s = max(self._until_s, asked_s + self._length_s)

    def holds(self, now: float) -> bool:
        return now < self._until_s


class SequenceNumbers:
    """The incarnation and number of each peer's latest message, by which old messages are recognised."""

    def __init__(self) -> None:
        self._latest: dict[int, tuple[int, int]] = {}

    def is_news(self, peer: int, incarnation: int, number: int) -> bool:
        """Whether the message is newer than all before it. If so, it becomes the peer's latest."""
        if (incarnation, number) <= self._latest.get(peer, (-1, 0)):
            return False
        self._latest[peer] = incarnation, number
        return True


class EpochFence:
    """Fencing: the highest epoch seen for each role, so that messages from the role's earlier holders are rejected."""

    def __init__(self) -> None:
        self._highest: dict[int, int] = {}

    def admits(self, role: int, epoch: int) -> bool:
        if epoch < self._highest.get(role, 0):
            return False
        self._highest[role] = epoch
        return True
