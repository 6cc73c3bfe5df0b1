"""The allocators to set beside RAAP, which show what its market adds."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

from gridloom.coordinator.allocation.allocator import Allocator, Award, Demand
from gridloom.coordinator.allocation.prices import Row


class FixedPrices(Allocator):
    """RAAP with a market step of 0: load prices alone."""

    def adjust(self, rows: Sequence[Row], demand: Demand, awards: Sequence[Award]) -> None:
        pass


class Moneyless(FixedPrices):
    """Places tasks one by one on workers with room, free of charge and whatever the bid."""

    def choose(self, rows: Sequence[Row], demand: Demand) -> Sequence[Award]:
        given: Counter[Row] = Counter()
        for row in islice(self.picks([row for row in rows if self.room(row) > 0], given), demand.tasks):
            given[row] += 1
        return [Award(row, count, 0.0) for row, count in given.items()]

    def picks(self, rows: list[Row], given: Counter[Row]) -> Iterator[Row]:
        """The worker for each task in turn. `given` counts the picks so far."""
        raise NotImplementedError


class _Ranked(Moneyless):
    def rank(self, row: Row, tasks: int) -> float:
        """The lowest gets the next task."""
        raise NotImplementedError

    def picks(self, rows: list[Row], given: Counter[Row]) -> Iterator[Row]:
        heap = sorted((self.rank(row, row.tasks), row.worker, row) for row in rows)
        while heap:
            row = heapq.heappop(heap)[2]
            yield row
            if given[row] < self.room(row):
                heapq.heappush(heap, (self.rank(row, row.tasks + given[row]), row.worker, row))


class EqualCounts(_Ranked):
    """JoiN's own rule: the worker with the fewest tasks."""

    def rank(self, row: Row, tasks: int) -> float:
        return tasks


class Greedy(_Ranked):
    """The worker on which the task gets the largest share."""

    def rank(self, row: Row, tasks: int) -> float:
        return -row.initial_price / (tasks + 1)


class AtRandom(Moneyless):
    choices = 1

    def picks(self, rows: list[Row], given: Counter[Row]) -> Iterator[Row]:
        def share(place: int) -> float:
            row = rows[place]
            return row.initial_price / (row.tasks + given[row] + 1)

        while rows:
            place = max(self.random.sample(range(len(rows)), min(self.choices, len(rows))), key=share)
            yield rows[place]
            if given[rows[place]] >= self.room(rows[place]):
                rows[place] = rows[-1]
                rows.pop()


class TwoChoices(AtRandom):
    """Of two workers drawn at random, the one on which the task gets the larger share."""

    choices = 2


ALLOCATORS: dict[str, type[Allocator]] = {
    "raap": Allocator,
    "fixed-prices": FixedPrices,
    "equal": EqualCounts,
    "random": AtRandom,
    "two-choices": TwoChoices,
    "greedy": Greedy,
}
