"""Random and N-Random, and the round of one poll and one push that all the thesis's policies share."""

from __future__ import annotations

from typing import Annotated

from gridloom.agents.discovery.peer.agent import Peer
from gridloom.agents.discovery.peer.keys import Keys, Period
from gridloom.model.settings import Read, Time, choice, whole

MAX_FANOUT = 10_000

Payload = Annotated[str, Read(choice("own", "table", "none"))]


class _PushKeys(Keys):
    push: Payload = "own"
    """What a round pushes: the peer's own record, all its live records, or nothing."""
    push_offset: Time = 0.0
    """How long a peer waits between the end of its poll and its push."""


class RoundKeys(_PushKeys):
    period: Period = 60.0
    """The time from one of a peer's rounds to the next. A round is a poll and then a push."""

    def periods(self) -> tuple[float, ...]:
        return (self.period,)


class RoundPeer(Peer):
    """Once a period it polls a peer and then pushes to one. Subclasses choose the two targets."""

    Keys = RoundKeys

    async def run(self) -> None:
        self.periodically(self.keys.period, self.round)

    async def round(self) -> None:
        polled = self.poll_target()
        self.log("polls", peer=self.directory.hosts[polled])
        answered = await self.poll(polled)
        if not answered:
            self.on_failure(polled)
        if self.keys.push == "none":
            return
        if self.keys.push_offset:
            await self.sleep(self.keys.push_offset)
        # A push that directly follows an answered poll carries the same own record. A renewed one would include the
        # info that the reply has just brought, so every poller would score higher than the peer that it polled.
        renew = not answered or self.keys.push_offset > 0
        records = self.live_records(renew=renew) if self.keys.push == "table" else self.own_record(renew=renew)
        self.push(self.push_target(polled, answered), records)

    def poll_target(self) -> int:
        return self.random_peer()

    def push_target(self, polled: int, answered: bool) -> int:
        return self.random_peer()

    def on_failure(self, peer: int) -> None:
        """Runs when a poll has failed."""


class Random(RoundPeer):
    """Each poll and each push goes to a newly drawn peer."""


class NRandomKeys(_PushKeys):
    fanout: Annotated[int, Read(whole(1, MAX_FANOUT))] = 6
    """How many rounds a peer makes in a row."""
    refresh: Period = 60.0
    """The thesis's refresh time. A peer starts its `fanout` rounds once in twice this time."""

    def periods(self) -> tuple[float, ...]:
        return (2 * self.refresh,)


class NRandom(RoundPeer):
    """Makes `fanout` of Random's rounds in a row, once every two refresh times."""

    Keys = NRandomKeys  # type: ignore[assignment]

    async def run(self) -> None:
        self.periodically(2 * self.keys.refresh, self.rounds)

    async def rounds(self) -> None:
        for _ in range(self.keys.fanout):
            await self.round()
