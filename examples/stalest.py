"""A discovery policy: of a few random peers, swap tables with the one whose record is oldest."""

from gridloom.agents.discovery import Peer


class Stalest(Peer):
    async def run(self) -> None:
        self.periodically(self.params["period"], self.swap)

    async def swap(self) -> None:
        drawn = [self.random_peer() for _ in range(self.params["choices"])]
        stalest = min(drawn, key=lambda peer: self.table.stamps[peer])
        if not await self.poll(stalest, self.live_records()):
            await self.poll(self.random_peer(), self.live_records())
