# Compiled with mypyc.
"""Reserves workers for tasks with threads or memory, which smaller tasks would otherwise always get ahead of."""

from __future__ import annotations

from collections.abc import Callable

from gridloom.coordinator.allocation.prices import TOLERANCE, task_cap
from gridloom.coordinator.group.price_table import PriceTable, WorkerRow
from gridloom.coordinator.messages.common import Terms
from gridloom.protocol.packing import Shape


class Reservation:
    def __init__(self, application: int, until_s: float) -> None:
        self.application = application
        self.until_s = until_s


class Reservations:
    """An application whose tasks wait reserves one worker of the group, which gets no task of a later application.

    A reservation lapses unless an attempt renews it, since another group may have placed the tasks.
    """

    def __init__(self, table: PriceTable, lasts_s: float, lowest_price: Callable[[WorkerRow], float]) -> None:
        self._table = table
        self._lowest_price = lowest_price
        self._lasts_s = lasts_s
        self._by_worker: dict[int, Reservation] = {}

    def split(self, application: int, now: float) -> tuple[list[WorkerRow], list[WorkerRow]]:
        """The worker that is reserved for the application, if any, and the others that it may use."""
        if not self._by_worker:
            return [], self._table.rows
        members = self._table.members
        self._by_worker = {w: held for w, held in self._by_worker.items() if w in members and held.until_s >= now}
        own = [members[worker] for worker, held in self._by_worker.items() if held.application == application]
        barred = {worker for worker, held in self._by_worker.items() if held.application <= application}
        return own, [row for row in self._table.rows if row.worker not in barred]

    def update(self, terms: Terms, placed: int, asked: int, now: float) -> None:
        """After an attempt, keeps or takes a reservation if tasks are left, on the worker with the most free cores."""
        own, others = self.split(terms.application, now)
        self.cancel(terms.application)
        shape = terms.shape
        if placed == asked or all(_is_small(shape, row) for row in self._table.rows):
            return
        able = [
            row
            for row in (own if own and not placed else own + others)
            if row.host.fits_when_idle(shape)
            and task_cap(row.initial_price, 1)
            and self._lowest_price(row) <= terms.bid + TOLERANCE
        ]
        if able:
            best = min(
                able, key=lambda row: (-min(shape.threads, row.cores), row.worker in self._by_worker, row.per_core)
            )
            self._by_worker[best.worker] = Reservation(terms.application, now + self._lasts_s)

    def cancel(self, application: int) -> None:
        self._by_worker = {worker: held for worker, held in self._by_worker.items() if held.application != application}


def _is_small(shape: Shape, row: WorkerRow) -> bool:
    """Whether such a task takes no more than one of the worker's equal places."""
    places = task_cap(row.initial_price, row.cores)
    return min(shape.threads, row.cores) == 1 and shape.memory_bytes * places <= row.host.memory_bytes
