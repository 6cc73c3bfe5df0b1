"""One allocation attempt. `Allocator` is RAAP, and the base of every other policy."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any, NamedTuple

from gridloom.coordinator.allocation.prices import TOLERANCE, Row, task_cap


@dataclass(frozen=True)
class Rules:
    """The scenario's keys of these names. The defaults are the `live` profile."""

    market_step: float = 0.1
    streak_down: int = 3
    streak_up: int = 3
    performance_factor: float = 0.2
    host_cap: bool = True
    trim: bool = True
    k_min: int | None = -13
    k_max: int | None = 65


class Demand(NamedTuple):
    tasks: int
    bid: float
    priority: str = "time"


class Award(NamedTuple):
    row: Row
    tasks: int
    price: float
    """For each task."""


class Allocator:
    """A coordinator builds its own, and calls `choose` and then `adjust` for each attempt.

    Both see the table as it was before the attempt. Neither is called while the group is overloaded.
    """

    def __init__(self, rules: Rules, params: Mapping[str, Any], random: Random) -> None:
        self.rules = rules
        self.params = params
        self.random = random

    def market_price(self, row: Row) -> float:
        return row.load_price * (1 - self.rules.market_step) ** row.exponent

    def room(self, row: Row) -> float:
        """How many more tasks the worker may get in this attempt; infinite if there is no cap."""
        if not row.eligible:
            return 0
        return task_cap(row.initial_price) - row.tasks if self.rules.host_cap else math.inf

    def choose(self, rows: Sequence[Row], demand: Demand) -> Sequence[Award]:
        """Who gets how many of the tasks. What is left over goes to the buddies."""
        chosen, offered = self.gather(rows, demand)
        left = tasks = self._worth_placing(rows, demand, offered)
        awards = []
        for row, price in chosen:
            share = math.ceil(tasks * row.load_price / offered - TOLERANCE)
            count = int(min(share, left, self.room(row)))
            if count > 0:
                awards.append(Award(row, count, price))
                left -= count
        return awards

    def adjust(self, rows: Sequence[Row], demand: Demand, awards: Sequence[Award]) -> None:
        """Raises the price of a worker that keeps winning, and lowers that of one that keeps being too dear."""
        rules = self.rules
        winners = {award.row.worker for award in awards}
        for row in rows:
            if row.worker in winners:
                row.losses = 0
                row.wins += 1
                if row.wins >= rules.streak_up:
                    row.wins = 0
                    if rules.k_min is None or row.exponent > rules.k_min:
                        row.exponent -= 1
            elif row.eligible and self.market_price(row) > demand.bid + TOLERANCE:
                row.wins = 0
                row.losses += 1
                if row.losses >= rules.streak_down:
                    row.losses = 0
                    if rules.k_max is None or row.exponent < rules.k_max:
                        row.exponent += 1

    def affordable(self, rows: Sequence[Row], bid: float) -> list[tuple[Row, float]]:
        """The eligible workers whose market price is within the bid, each with that price."""
        priced = ((row, self.market_price(row)) for row in rows if row.eligible)
        return [(row, price) for row, price in priced if price <= bid + TOLERANCE]

    def gather(self, rows: Sequence[Row], demand: Demand) -> tuple[list[tuple[Row, float]], float]:
        """The chosen workers in order, and the sum of their load prices."""
        sign = 1 if demand.priority == "time" else -1
        affordable = self.affordable(rows, demand.bid)
        affordable.sort(key=lambda pair: (-sign * round(pair[1], 9), pair[0].tasks, sign * pair[0].worker))
        offered = 0.0
        for count, (row, _) in enumerate(affordable, start=1):
            offered += row.load_price
            if offered >= demand.tasks * demand.bid - TOLERANCE:
                return affordable[:count], offered
        return affordable, offered

    def _worth_placing(self, rows: Sequence[Row], demand: Demand, offered: float) -> int:
        """The performance test."""
        factor = self.rules.performance_factor
        if not self.rules.trim:
            return demand.tasks if offered >= factor * demand.tasks * demand.bid - TOLERANCE else 0
        bid = min(demand.bid, max(row.initial_price for row in rows))
        return min(demand.tasks, math.floor(offered / (factor * bid) + TOLERANCE))
