"""The policies that Best-Neighbor is measured against."""

from __future__ import annotations

from collections.abc import Callable
from typing import Annotated

from gridloom.agents.discovery.directory import Directory
from gridloom.agents.discovery.keys import Keys, Period, Whom
from gridloom.agents.discovery.layouts import Tree, hierarchy, regions
from gridloom.agents.discovery.peer import Peer
from gridloom.model.errors import located
from gridloom.model.settings import Fraction, Read, Time, choice, whole

MAX_FANOUT = 10_000

Payload = Annotated[str, Read(choice("own", "table", "none"))]


class RoundKeys(Keys):
    period: Period = 60.0
    """The time between a peer's rounds."""
    push: Payload = "own"
    """What a round pushes: the peer's own record, all its live records, or nothing."""
    push_offset: Time = 0.0
    """A wait between poll and push."""

    def periods(self) -> tuple[float, ...]:
        return (self.period,)


class Rounds(Peer):
    """Once a period it polls a peer, and when that is over it pushes to one."""

    Keys = RoundKeys

    async def run(self) -> None:
        self.periodically(self.keys.period, self.round)

    async def round(self) -> None:
        polled = self.poll_target()
        self.log("polls", peer=self.directory.hosts[polled])
        answered = await self.poll(polled)
        if not answered:
            self.on_failure(polled)
        if self.keys.push != "none":
            await self._push_after(polled, answered)

    async def _push_after(self, polled: int, answered: bool) -> None:
        if self.keys.push_offset:
            await self.sleep(self.keys.push_offset)
        # A poll and the push right after it are one exchange, with one own record. A second record would claim the
        # info that the reply has just brought, so that every poller would outscore the peer that it polled.
        renew = not answered or self.keys.push_offset > 0
        records = self.live_records(renew=renew) if self.keys.push == "table" else self.own_record(renew=renew)
        self.push(self.push_target(polled, answered), records)

    def poll_target(self) -> int:
        return self.random_peer()

    def push_target(self, polled: int, answered: bool) -> int:
        return self.random_peer()

    def on_failure(self, peer: int) -> None:
        """Runs when a poll has failed."""


class Random(Rounds):
    """Each poll and each push goes to a newly drawn peer."""


class NRandomKeys(Keys):
    fanout: Annotated[int, Read(whole(1, MAX_FANOUT))] = 6
    """So many rounds in a row."""
    refresh: Period = 60.0
    """Half the time from one run of rounds to the next."""
    push: Payload = "own"
    """What a round pushes: the peer's own record, all its live records, or nothing."""
    push_offset: Time = 0.0
    """A wait between poll and push."""

    def periods(self) -> tuple[float, ...]:
        return (2 * self.refresh,)


class NRandom(Rounds):
    """Several of Random's rounds in a row, every second refresh time."""

    Keys = NRandomKeys  # type: ignore[assignment]

    async def run(self) -> None:
        self.periodically(2 * self.keys.refresh, self.rounds)

    async def rounds(self) -> None:
        for _ in range(self.keys.fanout):
            await self.round()


class _Child(Rounds):
    """Talks only to its parent in a `Tree`."""

    def poll_target(self) -> int:
        parent: int = self.layout.parents[self.index]
        return parent

    def push_target(self, polled: int, answered: bool) -> int:
        return polled


class HierarchicalKeys(RoundKeys):
    push: Payload = "table"
    root: Whom | None = None
    """A peer's number or host. Default: the peer with the least total distance to all."""


class Hierarchical(_Child):
    Keys = HierarchicalKeys

    @classmethod
    def lay_out(cls, keys: HierarchicalKeys, directory: Directory, warn: Callable[[str], None]) -> Tree:
        with located(place="root"):
            tree = hierarchy(directory, None if keys.root is None else directory.find(keys.root))
        if len(set(tree.parents)) == 1:
            warn("all peers are near the root, as on a star or a clique, so the hierarchy has two levels, not three.")
        return tree

    async def run(self) -> None:
        if self.index not in self.layout.tops:
            await super().run()


class SuperPeerKeys(RoundKeys):
    super_peers: Fraction = 0.05
    """The share of the peers that lead a part."""
    exchange: Period = 40.0
    """How often a super-peer polls another."""

    def periods(self) -> tuple[float, ...]:
        return self.period, self.exchange


class SuperPeer(_Child):
    Keys = SuperPeerKeys

    @classmethod
    def lay_out(cls, keys: SuperPeerKeys, directory: Directory, warn: Callable[[str], None]) -> Tree:
        wanted = max(1, round(keys.super_peers * directory.size))
        tree = regions(directory, wanted)
        if len(tree.tops) < wanted:
            warn(
                f"there are {len(tree.tops):,} super-peers, not {wanted:,}: "
                "the peers of one site stay together, and parts without peers are dropped."
            )
        return tree

    async def run(self) -> None:
        if self.layout.parents[self.index] != self.index:
            await super().run()
        elif len(self.layout.tops) > 1:
            self.periodically(self.keys.exchange, self.exchange, "exchange")

    async def exchange(self) -> None:
        *others, last = self.layout.tops
        peer = self.random.choice(others)
        await self.poll(last if peer == self.index else peer)
