"""RAAP's algorithm for one allocation attempt. `Allocator` is also the base class of every other allocator.

It is not compiled, so that the methods of a user's allocator may pass it any kind of number or sequence.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from random import Random
from typing import Any

from gridloom.coordinator.allocation.prices import TOLERANCE, Row, task_cap
from gridloom.coordinator.allocation.records import Award, Demand, Rival, Rules
from gridloom.protocol.packing import SERIAL


class Allocator:
    """Chooses workers for tasks, and moves their market prices. Each coordinator builds one of its own.

    An attempt calls `choose` and then `adjust`. Both see the table as it was before the attempt. Neither is called
    while the group is overloaded.
    """

    def __init__(self, rules: Rules, params: Mapping[str, Any], random: Random) -> None:
        self.rules = rules
        self.params = params
        self.random = random
        self.shape = SERIAL
        """The threads and memory of each task of the current attempt."""
        self.rivals: Callable[[], Iterable[Rival]] = tuple
        """Lists who else waits for the workers of the current call of `choose`."""

    def market_price(self, row: Row) -> float:
        return row.load_price * math.pow(1 - self.rules.market_step, row.exponent)

    def lowest_price(self, row: Row) -> float:
        """The lowest that the worker's market price can fall while it is idle."""
        k_max = self.rules.k_max
        return row.initial_price * math.pow(1 - self.rules.market_step, math.inf if k_max is None else float(k_max))

    def room(self, row: Row) -> Any:
        """How many more tasks the worker may get in this attempt: an `int`, or infinity if there is no cap."""
        if not row.eligible:
            return 0
        room: Any = math.inf
        if self.rules.host_cap:
            room = (task_cap(row.initial_price, row.cores) - row.threads) // min(self.shape.threads, row.cores)
        if self.shape.memory_bytes and row.host.memory_bytes < math.inf:
            used_bytes = 0.0
            for grant in row.booked.values():
                used_bytes += grant.shape.memory_bytes
            free_bytes = row.host.memory_bytes - used_bytes
            room = min(room, max(0, math.floor(free_bytes / self.shape.memory_bytes + TOLERANCE)))
        return room

    def choose(self, rows: Sequence[Row], demand: Demand) -> Sequence[Award]:
        """Decides which workers get how many tasks. The coordinator forwards the rest to its buddies."""
        chosen, offered = self.gather(rows, demand)
        left = tasks = self._performance_test(rows, demand, offered)
        awards = []
        for row, price in chosen:
            if not left:
                break
            share = math.ceil(tasks * row.offer(self.shape.threads) / offered - TOLERANCE)
            count = int(min(share, left, self.room(row)))
            if count > 0:
                awards.append(Award(row, count, price))
                left -= count
        return awards

    def adjust(self, rows: Sequence[Row], demand: Demand, awards: Sequence[Award]) -> None:
        """Raises the price of a worker that keeps winning, and lowers that of one that stays above the bid."""
        rules, streak_down, highest = self.rules, self.rules.streak_down, demand.bid + TOLERANCE
        winners = {award.row.worker for award in awards}
        for row in rows:
            if row.worker in winners:
                row.losses = 0
                row.wins += 1
                if row.wins >= rules.streak_up:
                    row.wins = 0
                    if rules.k_min is None or row.exponent > rules.k_min:
                        row.exponent -= 1
            elif row.eligible and self.market_price(row) > highest:
                row.wins = 0
                row.losses += 1
                if row.losses >= streak_down:
                    row.losses = 0
                    if rules.k_max is None or row.exponent < rules.k_max:
                        row.exponent += 1

    def regulate(self, rows: Sequence[Row]) -> None:
        """Moves each market price one step towards the load price. It is called once in each `regulator` period."""
        for row in rows:
            row.exponent -= (row.exponent > 0) - (row.exponent < 0)

    def affordable(self, rows: Sequence[Row], bid: float) -> list[tuple[Row, float]]:
        """The eligible workers whose market price is within the bid, each with that price."""
        affordable = []
        for row in rows:
            if row.eligible and (price := self.market_price(row)) <= bid + TOLERANCE:
                affordable.append((row, price))
        return affordable

    def gather(self, rows: Sequence[Row], demand: Demand) -> tuple[Sequence[tuple[Row, float]], float]:
        """The chosen workers in order of priority, each with its market price, and the sum of their offers."""
        sign = 1 if demand.priority == "time" else -1
        affordable = self.affordable(rows, demand.bid)
        rank = {price: -sign * round(price, 9) for price in {price for _, price in affordable}}
        affordable.sort(key=lambda pair: (rank[pair[1]], pair[0].per_core, sign * pair[0].worker))
        offered = 0.0
        for count, (row, _) in enumerate(affordable, start=1):
            offered += row.offer(self.shape.threads)
            if offered >= demand.tasks * demand.bid - TOLERANCE:
                return affordable[:count], offered
        return affordable, offered

    def _performance_test(self, rows: Sequence[Row], demand: Demand, offered: float) -> int:
        """How many tasks to place on workers that offer this much: all or none, or with `trim` a part."""
        factor = self.rules.performance_factor
        if not self.rules.trim:
            return demand.tasks if offered >= factor * demand.tasks * demand.bid - TOLERANCE else 0
        bid = min(demand.bid, max([row.initial_price for row in rows]))
        return min(demand.tasks, math.floor(offered / (factor * bid) + TOLERANCE))
