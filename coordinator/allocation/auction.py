"""A repeated second-price auction, after the POPCORN market of Regev and Nisan (1998)."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from gridloom.coordinator.allocation.allocator import Allocator
from gridloom.coordinator.allocation.prices import TOLERANCE, Row
from gridloom.coordinator.allocation.records import Award, Demand, Rival


class Auction(Allocator):
    """Sells the idle cores, the most powerful first, to the highest bids that wait, at the highest bid that loses.

    A core runs one task at a time. An attempt takes only the demand's own share: the cores that higher bids win stay
    idle until their next attempts.
    """

    _last_price = 0.0

    def market_price(self, row: Row) -> float:
        """The price of the group's latest sale."""
        return max(self._last_price, self.rules.reserve_price)

    def lowest_price(self, row: Row) -> float:
        return self.rules.reserve_price

    def room(self, row: Row) -> float:
        room: float = super().room(row)
        return min(room, max(0, row.host.cores - row.threads) // row.host.cores_for(self.shape))

    def choose(self, rows: Sequence[Row], demand: Demand) -> Sequence[Award]:
        idle = [row for row in rows if self.room(row) > 0]
        if not idle or demand.bid < self.rules.reserve_price - TOLERANCE:
            return []
        higher: list[_Claim] = []
        lower: list[_Claim] = []
        for rival in sorted(self.rivals(), key=lambda rival: -rival.bid):
            outbids = rival.bid > demand.bid + TOLERANCE or (rival.earlier and rival.bid >= demand.bid - TOLERANCE)
            (higher if outbids else lower).append(_Claim(rival, rival.tasks * rival.threads))
        won, left = [], demand.tasks
        for row in sorted(idle, key=lambda row: -row.initial_price):
            cores, width = _sell(row, row.host.cores - row.threads, higher), row.host.cores_for(self.shape)
            if tasks := int(min(left, self.room(row), cores // width)):
                won.append((row, tasks))
            left -= tasks
            _sell(row, cores - tasks * width, lower)
        losers = (own.rival for own in lower if own.cores)
        losing = next((rival.bid for rival in losers if any(row.host.fits_when_idle(rival) for row, _ in won)), 0.0)
        return [Award(row, tasks, max(self.rules.reserve_price, losing)) for row, tasks in won]

    def adjust(self, rows: Sequence[Row], demand: Demand, awards: Sequence[Award]) -> None:
        if awards:
            self._last_price = awards[0].price


@dataclass(slots=True)
class _Claim:
    rival: Rival
    cores: int
    """The cores that it still wants."""


def _sell(row: Row, cores: int, claims: Iterable[_Claim]) -> int:
    """Gives a worker's cores to the first claims whose tasks fit in its memory. Returns the cores that are left."""
    for claim in claims:
        if not cores:
            break
        if claim.cores and row.host.fits_when_idle(claim.rival):
            sold = min(cores, claim.cores)
            claim.cores -= sold
            cores -= sold
    return cores
