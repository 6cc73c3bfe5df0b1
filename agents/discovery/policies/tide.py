"""Tide: each epoch, records sweep up a tree and back down within seconds, and a hash then redraws the tree.

It uses only what `Peer` offers to any policy, so a copy of this file runs as a user's own.
"""

from __future__ import annotations

import hashlib
import math
from collections.abc import Callable
from functools import lru_cache
from typing import Annotated

import numpy as np

from gridloom.agents.discovery.messages import Poll, Records
from gridloom.agents.discovery.peer.agent import Peer
from gridloom.agents.discovery.peer.directory import Array, Directory, read_only
from gridloom.agents.discovery.peer.keys import Keys, Period
from gridloom.model.errors import InputError
from gridloom.model.settings import Read, whole
from gridloom.protocol.agent import handles
from gridloom.protocol.message import Message

LAST_FIRE_SLOT = 8
CANDIDATE_EPOCHS = 2.5
"""A peer is a candidate parent while its record is younger than this. At 1.5, one missed sweep would leave none."""


class HeldPoll(Message):
    """Carries a subtree's records up to the parent, which holds back its answer until it releases the epoch."""

    epoch: int
    records: Records


class Release(Message):
    """Answers a `HeldPoll`, and carries all the parent's live records down the tree."""

    epoch: int
    records: Records


class TideKeys(Keys):
    epoch: Period = 50.0
    """The time from one sweep to the next. Each sweep has a new tree."""
    branching: Annotated[int, Read(whole(2, 1_000_000))] = 8
    """Roughly how many children a parent has. A peer looks for a parent whose key is this many times smaller."""
    slot: Period = 0.5
    """The time that a sweep allows for each level of the tree."""

    def periods(self) -> tuple[float, ...]:
        return (self.epoch,)


class Sweep:
    """The tree and the timetable of one epoch. Every peer computes the same keys, so no messages are needed."""

    def __init__(self, seed: int, epoch: int, size: int, branching: float) -> None:
        self.keys = read_only(_hashed_keys(seed, epoch, size))
        """Each peer's key, in (0, 1]. Keys get smaller towards the root."""
        self._order = read_only(self.keys.argsort(kind="stable"))
        self._sorted = read_only(self.keys[self._order])
        self._level_below: list[int] = self._sorted.searchsorted(self.keys / branching, "right").tolist()
        """For each peer, how many keys are at least a level lower."""
        levels = math.log(size, branching)
        heights = np.array([-math.log(key, branching) for key in self.keys.tolist()])
        fires = np.minimum(LAST_FIRE_SLOT, heights)
        repairs = np.maximum(fires + 1, levels + 3) + np.maximum(0.0, levels - heights)
        self.fire_slots: list[float] = fires.tolist()
        self.repair_slots: list[float] = repairs.tolist()
        """When a peer gives up on its parent. Those near the root do so first, so that their repair serves the rest."""

    def parent(self, peer: int, candidates: Array) -> int | None:
        """The candidate with the largest key at least a level lower, or else `lowest`. None for a root."""
        below = self._level_below[peer]
        if below and candidates[nearest := self._order.item(below - 1)]:  # The usual case needs no search.
            return int(nearest)
        lower = self._order[:below]
        found = lower[candidates[lower]]
        return int(found[-1]) if len(found) else self.lowest(peer, candidates)

    def lowest(self, peer: int, candidates: Array) -> int | None:
        """The candidate with the smallest key, if that is below the peer's own."""
        lower = self._order[: self._sorted.searchsorted(self.keys[peer], "left")]
        found = lower[candidates[lower]]
        return int(found[0]) if len(found) else None


sweep_of = lru_cache(maxsize=8)(Sweep)
"""The peers of one process share each `Sweep`, as it never changes."""


def slots_needed(size: int, branching: float) -> float:
    """The latest slot at which any peer can release."""
    return max(LAST_FIRE_SLOT + 1, 2 * math.log(size, branching) + 3) + 0.5


def _hashed_keys(seed: int, epoch: int, size: int) -> Array:
    """SplitMix64, started from a hash of the run and the epoch."""
    start = int.from_bytes(hashlib.sha256(f"tide {seed} {epoch}".encode()).digest()[:8], "little")
    mixed = np.arange(size, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(start)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return ((mixed >> np.uint64(11)) + np.uint64(1)) * 2.0**-53


class Tide(Peer):
    Keys = TideKeys

    @classmethod
    def lay_out(cls, keys: TideKeys, directory: Directory, warn: Callable[[str], None]) -> None:
        needed_s = keys.slot * slots_needed(directory.size, keys.branching)
        if needed_s >= keys.epoch:
            problem = f"a sweep with its repair can take {needed_s:.3g} s, and must end within the epoch"
            raise InputError(problem, "Lengthen the epoch, or shorten the slot.", place="epoch")

    def __init__(self) -> None:
        self.epoch = 0
        self.fired: int | None = None
        self.released = -math.inf
        self.held: dict[str, int] = {}
        """The children that wait for an answer, and the epoch of each one's poll."""
        self.failed_at: dict[int, float] = {}
        self.was_paused = False

    async def run(self) -> None:
        if self.incarnation or self.now > 0:
            self.join()
        epoch = math.floor(self.now / self.keys.epoch)
        while True:
            await self.run_epoch(epoch)
            # After a pause or a jump of the clock, the next epoch is not the one after this.
            epoch = max(math.floor(self.now / self.keys.epoch), min(epoch + 1, math.ceil(self.now / self.keys.epoch)))

    def on_pause(self, kind: str) -> None:
        self.was_paused = kind == "pause"

    def on_resume(self) -> None:
        if self.was_paused:
            self.join()

    def join(self) -> None:
        self.send(self.address_of(self.random_peer()), Poll(self.own_record()))

    async def run_epoch(self, epoch: int) -> None:
        keys, directory, index = self.keys, self.directory, self.index
        sweep = sweep_of(directory.seed, epoch, directory.size, keys.branching)
        self.epoch, self.released = epoch, epoch - 1
        if await self.wait_for_slot(sweep.fire_slots[index]):
            self.fired = epoch
            parent = sweep.parent(index, self.candidates())
            self.log("fires", epoch=epoch, parent=None if parent is None else directory.hosts[parent])
            if parent is None:
                self.send(self.address_of(self.random_peer()), Poll(self.live_records()))
                await self.sleep(keys.slot)
            else:
                self.send(self.address_of(parent), HeldPoll(epoch, self.live_records(keys.epoch / 2)))
                if await self.wait_for_slot(sweep.repair_slots[index]) and self.released < epoch:
                    await self.repair(sweep, parent)
        self.release()

    async def wait_for_slot(self, slot: float) -> bool:
        """False if the peer has missed the slot, because it was off or its clock has jumped."""
        keys, now = self.keys, self.now
        time = self.epoch * keys.epoch + slot * keys.slot
        if time > now + 2 * keys.epoch:
            return False
        await self.sleep(max(0.0, time - now))
        return bool(self.now < time + keys.slot)

    async def repair(self, sweep: Sweep, parent: int) -> None:
        self.failed_at[parent] = self.now
        self.record("polls_failed", 1)
        lowest = sweep.lowest(self.index, self.candidates())
        if lowest is not None:
            self.send(self.address_of(lowest), Poll(self.live_records(self.keys.epoch / 2)))
        await self.sleep(self.keys.slot / 2)

    def candidates(self) -> Array:
        stamps = self.table.stamps
        candidates: Array = stamps > self.now - CANDIDATE_EPOCHS * self.keys.epoch
        for peer, time in list(self.failed_at.items()):
            if candidates[peer] and stamps[peer] <= time:
                candidates[peer] = False
            else:
                del self.failed_at[peer]
        return candidates

    def release(self) -> None:
        self.released = self.epoch
        if self.held:
            answer = Release(self.epoch, self.live_records())  # One object is checked and encoded only once.
            for child, epoch in self.held.items():
                self.send(child, answer if epoch == answer.epoch else Release(epoch, answer.records))
            self.held.clear()

    @handles(HeldPoll)
    def hold_poll(self, poll: HeldPoll, sender: str) -> Release | None:
        if self.merge(poll.records):
            if poll.epoch == self.fired:
                self.record("polls_late", 1)  # Its records have missed the way up.
            if poll.epoch <= self.released:
                return Release(poll.epoch, self.live_records())
            self.held[sender] = poll.epoch
        return None

    @handles(Release)
    def merge_release(self, release: Release, sender: str) -> None:
        if self.merge(release.records) and release.epoch == self.epoch > self.released:
            self.release()
