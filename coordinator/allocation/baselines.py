"""Baseline allocators. Comparing them with RAAP shows what its market adds."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

from gridloom.coordinator.allocation.allocator import Allocator
from gridloom.coordinator.allocation.auction import Auction
from gridloom.coordinator.allocation.prices import Row
from gridloom.coordinator.allocation.records import Award, Demand


class FixedPrices(Allocator):
    """RAAP with a market step of 0: load prices alone."""

    def adjust(self, rows: Sequence[Row], demand: Demand, awards: Sequence[Award]) -> None:
        pass

    def lowest_price(self, row: Row) -> float:
        return row.initial_price


class Moneyless(FixedPrices):
    """Places tasks one by one on workers with room, free of charge and whatever the bid."""

    def lowest_price(self, row: Row) -> float:
        return 0.0

    def choose(self, rows: Sequence[Row], demand: Demand) -> Sequence[Award]:
        given: Counter[Row] = Counter()
        for row in islice(self.picks([row for row in rows if self.room(row) > 0], given), demand.tasks):
            given[row] += 1
        return [Award(row, count, 0.0) for row, count in given.items()]

    def picks(self, rows: list[Row], given: Counter[Row]) -> Iterator[Row]:
        """Yields the worker for each task in turn. `given` counts the picks so far."""
        raise NotImplementedError

    def threads_after(self, row: Row, given: int) -> int:
        return row.threads + given * row.host.cores_for(self.shape)

    def share_after(self, row: Row, given: int) -> float:
        """The worker's load price once it has `given` more tasks."""
        return row.initial_price / (self.threads_after(row, given) // row.host.cores + 1)


class EqualCounts(Moneyless):
    """JoiN's rule before RAAP: each task goes to the worker with the fewest for each core."""

    def rank(self, row: Row, given: int) -> float:
        """The worker with the lowest rank gets the next task."""
        return self.threads_after(row, given) / row.host.cores

    def picks(self, rows: list[Row], given: Counter[Row]) -> Iterator[Row]:
        heap = sorted((self.rank(row, 0), row.worker, row) for row in rows)
        while heap:
            row = heapq.heappop(heap)[2]
            yield row
            if given[row] < self.room(row):
                heapq.heappush(heap, (self.rank(row, given[row]), row.worker, row))


class Greedy(EqualCounts):
    """Each task goes to the worker on which it gets the largest share."""

    def rank(self, row: Row, given: int) -> float:
        return -self.share_after(row, given)


class AtRandom(Moneyless):
    """Each task goes to a random worker."""

    choices = 1

    def picks(self, rows: list[Row], given: Counter[Row]) -> Iterator[Row]:
        def share(index: int) -> float:
            return self.share_after(rows[index], given[rows[index]])

        while rows:
            index = max(self.random.sample(range(len(rows)), min(self.choices, len(rows))), key=share)
            yield rows[index]
            if given[rows[index]] >= self.room(rows[index]):
                rows[index] = rows[-1]
                rows.pop()


class TwoChoices(AtRandom):
    """Of two workers drawn at random, the one on which the task gets the larger share."""

    choices = 2


ALLOCATORS: dict[str, type[Allocator]] = {
    "raap": Allocator,
    "auction": Auction,
    "fixed-prices": FixedPrices,
    "equal": EqualCounts,
    "random": AtRandom,
    "two-choices": TwoChoices,
    "greedy": Greedy,
}
