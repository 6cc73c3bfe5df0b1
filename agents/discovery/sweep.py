"""The tree and the timetable of one epoch of Tide, which every peer works out alike."""

from __future__ import annotations

import hashlib
import math
from functools import lru_cache

import numpy as np

from gridloom.agents.discovery.directory import Array, read_only

LAST_SLOT = 8


class Sweep:
    def __init__(self, seed: int, epoch: int, size: int, branching: float) -> None:
        self.keys = read_only(_keys(seed, epoch, size))
        """Each peer's, above 0 and up to 1. They fall towards the root."""
        self._order = read_only(self.keys.argsort(kind="stable"))
        self._sorted = read_only(self.keys[self._order])
        self._branching = branching
        self._levels = math.log(size, branching)

    def fire_slot(self, peer: int) -> float:
        return min(LAST_SLOT, self._height(peer))

    def repair_slot(self, peer: int) -> float:
        """Peers near the root give up first, so that their repair can still serve those below."""
        return max(self.fire_slot(peer) + 1, self._levels + 3) + max(0.0, self._levels - self._height(peer))

    def parent(self, peer: int, candidates: Array) -> int | None:
        """The candidate with the largest key at least a level lower, or else `lowest`. None for a root."""
        lower = self._order[: self._sorted.searchsorted(self.keys[peer] / self._branching, "right")]
        found = lower[candidates[lower]]
        return int(found[-1]) if len(found) else self.lowest(peer, candidates)

    def lowest(self, peer: int, candidates: Array) -> int | None:
        """The candidate with the smallest key, if that is below the peer's own."""
        lower = self._order[: self._sorted.searchsorted(self.keys[peer], "left")]
        found = lower[candidates[lower]]
        return int(found[0]) if len(found) else None

    def _height(self, peer: int) -> float:
        return -math.log(self.keys[peer], self._branching)


sweep_of = lru_cache(maxsize=8)(Sweep)
"""The peers of one process share the work, as the result never changes."""


def slots_needed(size: int, branching: float) -> float:
    """The latest slot at which any peer can release."""
    return max(LAST_SLOT + 1, 2 * math.log(size, branching) + 3) + 0.5


def _keys(seed: int, epoch: int, size: int) -> Array:
    """SplitMix64, started from a hash of the run and the epoch."""
    start = int.from_bytes(hashlib.sha256(f"tide {seed} {epoch}".encode()).digest()[:8], "little")
    mixed = np.arange(size, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(start)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return ((mixed >> np.uint64(11)) + np.uint64(1)) * 2.0**-53
