"""Tide: each epoch, records sweep up a tree and back down within seconds, and a hash then redraws the tree.

It uses nothing of `Peer` that a user's policy could not.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Annotated

from gridloom.agents.discovery.directory import Array, Directory
from gridloom.agents.discovery.keys import Keys, Period
from gridloom.agents.discovery.messages import Poll, Records
from gridloom.agents.discovery.peer import Peer
from gridloom.agents.discovery.sweep import Sweep, slots_needed, sweep_of
from gridloom.model.errors import InputError
from gridloom.model.settings import Read, whole
from gridloom.protocol.agent import handles
from gridloom.protocol.message import Message

VIEW_EPOCHS = 2.5
"""How long a peer stays a candidate. At 1.5, one missed sweep would empty the view."""


class HeldPoll(Message):
    """On the way up. It is answered when its receiver releases the epoch."""

    epoch: int
    records: Records


class Release(Message):
    """On the way down."""

    epoch: int
    records: Records


class TideKeys(Keys):
    epoch: Period = 50.0
    """The time from one sweep, and one tree, to the next."""
    branching: Annotated[int, Read(whole(2, 1_000_000))] = 8
    """k: the factor between a peer's key and its parent's."""
    slot: Period = 0.5
    """The time for one level of the tree."""

    def periods(self) -> tuple[float, ...]:
        return (self.epoch,)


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
        """The children that wait, and the epoch that each asked in."""
        self.failed: dict[int, float] = {}
        self.was_off = False

    async def run(self) -> None:
        if self.incarnation or self.now > 0:
            self.join()
        epoch = math.floor(self.now / self.keys.epoch)
        while True:
            await self.take_part(epoch)
            # After a pause or a jump of the clock, the next epoch is not the one after this.
            epoch = max(math.floor(self.now / self.keys.epoch), min(epoch + 1, math.ceil(self.now / self.keys.epoch)))

    def on_pause(self, kind: str) -> None:
        self.was_off = kind == "pause"

    def on_resume(self) -> None:
        if self.was_off:
            self.join()

    def join(self) -> None:
        self.send(self.address_of(self.random_peer()), Poll(self.own_record()))

    async def take_part(self, epoch: int) -> None:
        keys = self.keys
        sweep = sweep_of(self.directory.seed, epoch, self.directory.size, keys.branching)
        self.epoch, self.released = epoch, epoch - 1
        if await self.reach(sweep.fire_slot(self.index)):
            self.fired = epoch
            parent = sweep.parent(self.index, self.candidates())
            self.log("fires", epoch=epoch, parent=None if parent is None else self.directory.hosts[parent])
            if parent is None:
                self.send(self.address_of(self.random_peer()), Poll(self.live_records()))
                await self.sleep(keys.slot)
            else:
                self.send(self.address_of(parent), HeldPoll(epoch, self.live_records(keys.epoch / 2)))
                if await self.reach(sweep.repair_slot(self.index)) and self.released < epoch:
                    await self.repair(sweep, parent)
        self.release()

    async def reach(self, slot: float) -> bool:
        """Waits for a slot of the epoch. False if the peer was off until it had passed, or its clock has jumped."""
        time = self.epoch * self.keys.epoch + slot * self.keys.slot
        if time > self.now + 2 * self.keys.epoch:
            return False
        await self.sleep(max(0.0, time - self.now))
        return bool(self.now < time + self.keys.slot)

    async def repair(self, sweep: Sweep, parent: int) -> None:
        self.failed[parent] = self.now
        self.record("polls_failed", 1)
        lowest = sweep.lowest(self.index, self.candidates())
        if lowest is not None:
            self.send(self.address_of(lowest), Poll(self.live_records(self.keys.epoch / 2)))
        await self.sleep(self.keys.slot / 2)

    def candidates(self) -> Array:
        stamps = self.table.stamps
        candidates: Array = stamps > self.now - VIEW_EPOCHS * self.keys.epoch
        self.failed = {peer: time for peer, time in self.failed.items() if candidates[peer] and stamps[peer] <= time}
        for peer in self.failed:
            candidates[peer] = False
        return candidates

    def release(self) -> None:
        self.released = self.epoch
        if self.held:
            records = self.live_records()
            for child, epoch in self.held.items():
                self.send(child, Release(epoch, records))
            self.held.clear()

    @handles(HeldPoll)
    def hold(self, poll: HeldPoll, sender: str) -> Release | None:
        if self.merge(poll.records):
            if poll.epoch == self.fired:
                self.record("polls_late", 1)  # Its records have missed the way up.
            if poll.epoch <= self.released:
                return Release(poll.epoch, self.live_records())
            self.held[sender] = poll.epoch
        return None

    @handles(Release)
    def take_release(self, release: Release, sender: str) -> None:
        if self.merge(release.records) and release.epoch == self.epoch > self.released:
            self.release()
