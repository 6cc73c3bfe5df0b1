"""Who is alive, and who is in charge: failure detection, leases and epochs. None of it sends or waits."""

from __future__ import annotations

import math
from collections import OrderedDict
from collections.abc import Hashable
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)


class FailureDetector(Generic[K]):
    """Takes a peer for dead after `dead_s` of silence. A look costs only the peers that it finds."""

    def __init__(self, dead_s: float) -> None:
        self._dead_s = dead_s
        self._heard: OrderedDict[K, float] = OrderedDict()

    def __contains__(self, peer: K) -> bool:
        return peer in self._heard

    def heard(self, peer: K, now: float) -> None:
        """Also starts the watch on a new peer."""
        self._heard[peer] = now
        self._heard.move_to_end(peer)

    def forget(self, peer: K) -> None:
        self._heard.pop(peer, None)

    def pardon(self, now: float) -> None:
        """Starts every silence afresh, for a watcher that could not listen."""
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
    """The incarnation and number of each peer's latest word, kept after it has left, so that no old word revives it."""

    def __init__(self) -> None:
        self._words: dict[int, tuple[int, int]] = {}

    def is_news(self, peer: int, incarnation: int, number: int) -> bool:
        """Asking counts as hearing it."""
        if (incarnation, number) <= self._words.get(peer, (-1, 0)):
            return False
        self._words[peer] = incarnation, number
        return True


class EpochFence:
    """The highest epoch seen of each office, which shuts out the office's earlier holders."""

    def __init__(self) -> None:
        self._highest: dict[int, int] = {}

    def admits(self, office: int, epoch: int) -> bool:
        if epoch < self._highest.get(office, 0):
            return False
        self._highest[office] = epoch
        return True
