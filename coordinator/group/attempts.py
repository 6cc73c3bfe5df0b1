# Compiled with mypyc.
"""Carries out an allocator's choice. It checks, books and sends in one step, so that nothing is booked twice."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import islice
from typing import Any, Final

from gridloom.coordinator.allocation.prices import MICRO, TOLERANCE, to_micro
from gridloom.coordinator.allocation.records import Award, Demand, Rival
from gridloom.coordinator.group.price_table import PriceTable, WorkerRow
from gridloom.coordinator.group.reservations import Reservations
from gridloom.coordinator.messages.common import CoordinatorId, Grant, GrantId, Terms
from gridloom.coordinator.messages.slot_ranges import SlotRanges, count_slots, unpack
from gridloom.coordinator.messages.tasks import Start
from gridloom.coordinator.setup import JoinAgent
from gridloom.protocol.packing import SERIAL, Shape
from gridloom.protocol.retries import Outbox

_ATTEMPT_COLUMNS: Final[tuple[str, ...]] = (
    *("group", "attempt", "application", "round"),
    *("asked", "placed", "cost", "overloaded"),
)
_PRICES: Final = "worker", "tasks", "initial_price", "load_price", "market_price", "exponent"
_PRICE_COLUMNS: Final[tuple[str, ...]] = "group", "attempt", *_PRICES
_FINAL_PRICE_COLUMNS: Final[tuple[str, ...]] = "group", "quiet", *_PRICES


class Placer:
    """Makes a coordinator's attempts, and turns their awards into grants."""

    def __init__(
        self,
        agent: JoinAgent,
        identity: CoordinatorId,
        table: PriceTable,
        starts: Outbox[GrantId],
        waiting: Callable[[], Iterable[tuple[Terms, int]]],
    ) -> None:
        self.allocator: Any = agent.setup.make_allocator(agent.stream("allocator"))
        """Untyped, or compiled code would check the exact types of what a user's methods return."""
        self._agent = agent
        self._context = agent.context()
        self._group, self._epoch = identity.group, identity.epoch
        self._table = table
        self._starts = starts
        self._waiting = waiting
        lasts_s = agent.settings.dead + agent.settings.retry_gap
        self.reservations = Reservations(table, lasts_s, self.allocator.lowest_price)
        self._attempts = 0
        self._grants = 0

    def attempt(self, terms: Terms, slots: SlotRanges, round_number: int | None) -> int:
        """Returns how many slots were placed, counted from the first. `round_number` is None at a buddy."""
        table, shape, asked = self._table, terms.shape, count_slots(slots)
        self.allocator.shape = shape
        # The gateway has just tested a new batch for overload. Its ready tasks thus fare like those of one large job.
        overloaded = table.overloaded and not (round_number == 1 and self._agent.setup.batching is not None)
        placed = cost = 0
        unplaced = unpack(slots)
        for rows in self._candidates(terms.application, shape, overloaded):
            if placed == asked:
                break
            demand = Demand(asked - placed, terms.bid, terms.priority)
            self.allocator.rivals = partial(self._rivals, terms.application, rows)
            awards = self._checked(self.allocator.choose(rows, demand), demand)
            self.allocator.adjust(rows, demand, awards)
            for row, count, price in awards:
                amount = min(to_micro(price), to_micro(terms.bid)) * min(shape.threads, row.cores)
                for slot, generation in islice(unplaced, count):
                    self._grant(table.members[row.worker], terms, slot, generation, amount)
                placed += count
                cost += count * amount
        if shape != SERIAL:
            self.reservations.update(terms, placed, asked, self._context.now)
        self._attempts += 1
        cells: list[object] = [self._group, self._attempts, terms.application, round_number]
        self._context.row("raap_attempts", _ATTEMPT_COLUMNS, [*cells, asked, placed, cost / MICRO, overloaded])
        for member in table.rows:
            if member.recorded_tasks != member.tasks or member.recorded_exponent != member.exponent:
                member.recorded_tasks, member.recorded_exponent = member.tasks, member.exponent
                self._context.row("raap_prices", _PRICE_COLUMNS, self._price_cells(member, self._attempts))
        return placed

    def record_final_prices(self, member: WorkerRow, quiet: bool) -> None:
        self._context.row("raap_final_prices", _FINAL_PRICE_COLUMNS, self._price_cells(member, quiet))

    def _price_cells(self, row: WorkerRow, second: object) -> list[object]:
        price = float(self.allocator.market_price(row))
        return [self._group, second, row.worker, row.tasks, row.initial_price, row.load_price, price, row.exponent]

    def _candidates(self, application: int, shape: Shape, overloaded: bool) -> list[Sequence[WorkerRow]]:
        """The sets of workers that the allocator is offered in turn.

        Tasks with threads or memory are offered the worker reserved for them, even in an overloaded group, and then
        the others by how many of their threads they can run at once. One that only seems to have room is left out.
        """
        own, unreserved = self.reservations.split(application, self._context.now)
        others = [] if overloaded else unreserved
        if shape == SERIAL:
            return [tuple(others)] if others else []
        tiers: dict[float, list[WorkerRow]] = {}
        for row in (*own, *others):
            if self.allocator.room(row) > 0 or (not row.eligible and row.host.fits_when_idle(shape)):
                tiers.setdefault(math.inf if row in own else float(min(shape.threads, row.cores)), []).append(row)
        return [tuple(tiers[width]) for width in sorted(tiers, reverse=True)]

    def _rivals(self, application: int, rows: Sequence[WorkerRow]) -> list[Rival]:
        """No later application competes for the worker that this one has reserved."""
        reserved = rows[0] in self.reservations.split(application, self._agent.now)[0]
        return [
            Rival(tasks, terms.shape.threads, terms.bid, terms.application < application, terms.shape.memory_bytes)
            for terms, tasks in self._waiting()
            if terms.application < application or (terms.application > application and not reserved)
        ]

    def _grant(self, member: WorkerRow, terms: Terms, slot: int, generation: int, price: int) -> None:
        self._grants += 1
        grant_id: GrantId = self._group, self._epoch, self._grants
        required = terms.requirement
        if not isinstance(required, tuple):
            required += self._context.now
        grant = Grant(grant_id, terms.application, slot, generation, member.worker, price, required)
        self._table.book(grant)
        self._starts.put(grant_id, self._agent.workers[member.worker], Start(grant, member.incarnation))

    def _checked(self, chosen: Any, demand: Demand) -> list[Award]:
        """Checks the awards of a user's allocator here, where the error can name its class."""
        try:
            offered = [(row, count, float(price)) for row, count, price in chosen]
            known = all(self._table.members.get(row.worker) is row for row, _, _ in offered)
        except (TypeError, ValueError, AttributeError):
            problem = f"must return a list of Award(row, tasks, price), not {repr(chosen)[:100]}"
            raise TypeError(self._blame(problem)) from None
        awards = []
        given: dict[int, int] = {}
        total = 0
        for row, count, price in offered:
            if not (known and isinstance(count, int) and count >= 0):
                raise ValueError(self._blame("must give a whole number of tasks to rows that were passed to it"))
            total += count
            own = given[row.worker] = given.get(row.worker, 0) + count
            if count and not 0 <= price <= demand.bid + TOLERANCE:
                raise ValueError(self._blame(f"set a price of {price:g}, where the bid is {demand.bid:g}"))
            if own > self.allocator.room(row):
                raise ValueError(self._blame(f"gave worker {row.worker} more tasks than room(row) allows"))
            if count:
                awards.append(Award(row, count, price))
        if total > demand.tasks:
            raise ValueError(self._blame(f"placed {total} tasks, where {demand.tasks} were asked for"))
        return awards

    def _blame(self, problem: str) -> str:
        return f"{type(self.allocator).__name__}.choose {problem}"
