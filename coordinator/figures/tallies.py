# Compiled with mypyc.
"""Adds up a run's rows, as they come, into one tally for each application and worker, and checks invariants."""

from __future__ import annotations

import math
from collections import Counter, defaultdict, deque
from typing import Any

from gridloom.coordinator.figures.invariants import Entry, Invariants
from gridloom.coordinator.figures.takeovers import Takeovers
from gridloom.coordinator.figures.utilisation import BusyTime
from gridloom.coordinator.settings.applications import Application, Batching, batch_application
from gridloom.protocol.output import Rows
from gridloom.protocol.packing import Shape


class ApplicationTally:
    def __init__(self) -> None:
        self.turn_s = math.inf
        """When the client submitted it, under `start = "sequential"`, or when the gateway made it as a batch."""
        self.accepted_s: float | None = None
        self.placed_s = math.inf
        self.paid_s: float | None = None
        """The time of its latest payment."""
        self.closed_s: float | None = None
        """When it was closed, or finally rejected."""
        self.rejection: str | None = None
        self.rounds = 0
        self.settled = 0
        self.abandoned = 0
        self.spent = 0
        self.runs = 0
        self.started = 0
        """A bit for each slot that has run."""
        self.mothers = 1
        self.groups = 0
        self.workers = 0


class WorkerTally:
    def __init__(self) -> None:
        self.runs = 0
        self.paid = 0
        self.earned = 0
        self.rewards = 0
        self.task_rewards = 0
        """The part of `rewards` that is not for availability."""
        self.from_phantoms: dict[str, int] = {}
        """The part of `earned` that phantoms paid, by their table."""
        self.most_running = 0
        self.final: tuple[object, ...] = (None,) * 5
        """Its group, tasks, load price, market price and exponent at the end."""


class Tallies:
    def __init__(
        self, batching: Batching | None, submitted: list[Application], invariants: Invariants, busy: BusyTime
    ) -> None:
        self.batching = batching
        self.submitted = submitted
        """The scenario's applications, or a workflow's batches so far."""
        self.invariants = invariants
        self.busy = busy
        self.applications: defaultdict[int, ApplicationTally] = defaultdict(ApplicationTally)
        self.workers: defaultdict[int, WorkerTally] = defaultdict(WorkerTally)
        self.prices: dict[str, float] = {}
        """Each worker's latest initial price, by address."""
        self.events: Counter[str] = Counter()
        self.takeovers = Takeovers()
        self.placed: Counter[bool] = Counter()
        """The number of tasks placed, by whether a buddy placed them."""
        self._used: defaultdict[int, tuple[set[int | None], set[int]]] = defaultdict(lambda: (set(), set()))
        """The groups and workers that each open application has paid."""
        self._entries: deque[Entry] = deque()
        """The ledger's rows that have come before the row of their batch."""

    def on_rows(self, rows: Rows) -> None:
        if rows.table == "raap_ledger":
            self._entries.extend([Entry(cells) for cells in rows.rows])
            self._replay_ledger()
        elif rows.table == "raap_batches" and self.batching is not None:
            for time_s, number, threads, tasks in rows.pick("time_s", "application", "threads", "tasks"):
                self.submitted.append(batch_application(self.batching, len(tasks.split()), Shape(threads), time_s))
                self.applications[number].turn_s = time_s
            self._replay_ledger()
        elif rows.table == "raap_tasks":
            self._on_task_rows(rows)
        elif rows.table == "raap_attempts":
            for application, round_number, placed in rows.pick("application", "round", "placed"):
                self.applications[application].rounds += round_number is not None
                self.placed[round_number is None] += placed
        elif rows.table == "raap_events":
            for cells in rows.pick("time_s", "agent", "event", "group", "application", "value"):
                self._on_event(*cells)
        elif rows.table == "raap_final_prices":
            names = "initial_price", "group", "tasks", "load_price", "market_price", "exponent"
            for worker, quiet, initial_price, *final in rows.pick("worker", "quiet", *names):
                self.workers[worker].final = tuple(final)
                if quiet:
                    self.invariants.check_idle(worker, int(final[1]), initial_price, final[2])

    def _on_task_rows(self, rows: Rows) -> None:
        self.busy.read_faults()
        names = "time_s", "incarnation", "computing", "event", "worker", "application", "slot", "running"
        time_s, incarnation, computing, event, worker, application, slot, running = map(rows.columns.index, names)
        price = rows.columns.index("initial_price")
        for row in rows.rows:
            self.busy.add_change(row[worker], row[time_s], row[incarnation], row[computing])
            if row[event] == "start":
                self._on_start(row[worker], row[application], row[slot], row[running], row[price])

    def _replay_ledger(self) -> None:
        entries = self._entries
        while entries and ((application := entries[0].application) is None or application < len(self.submitted)):
            self._on_entry(entries.popleft())

    def _on_entry(self, entry: Entry) -> None:
        time_s = entry.time_s
        self.invariants.check_entry(entry)
        if entry.application is None:
            rewarded = self.workers[_worker_of(entry.payee)]
            rewarded.rewards += entry.amount
            rewarded.task_rewards += entry.amount * (entry.slot is not None)
            return
        tally = self.applications[entry.application]
        if entry.kind == "escrow":
            tally.accepted_s = time_s
        elif entry.kind == "payment":
            worker = _worker_of(entry.payee)
            groups, workers = self._used[entry.application]
            groups.add(entry.group)
            workers.add(worker)
            tally.groups, tally.workers, tally.paid_s = len(groups), len(workers), time_s
            tally.settled += 1
            self.busy.settled_s = time_s
            tally.spent += entry.amount
            own = self.workers[worker]
            own.paid += 1
            own.earned += entry.amount
            if (application := self.submitted[entry.application]).phantom:
                own.from_phantoms[application.name] = own.from_phantoms.get(application.name, 0) + entry.amount
        else:
            tally.closed_s, tally.abandoned = time_s, entry.abandoned or 0
            self._used.pop(entry.application, None)

    def _on_start(self, worker: int, application: int, slot: int, running: int, initial_price: float) -> None:
        self.invariants.check_cap(worker, running, initial_price)
        tally, own = self.applications[application], self.workers[worker]
        tally.runs += 1
        tally.started |= 1 << slot
        own.runs += 1
        own.most_running = max(own.most_running, running)

    def _on_event(self, time_s: float, agent: str, event: str, group: Any, application: Any, value: Any) -> None:
        """Each of the last three is None in the events that do not use it."""
        self.events[event] += 1
        if event == "started":
            self.prices[agent] = value
        elif event == "money":
            self.invariants.check_total(value)
            self.takeovers.stopped_s = time_s  # The gateway writes this row in `on_end`.
        elif event == "booked_after_settling":
            self.invariants.report_leak(value)
        elif event == "coordinator_lost":
            self.takeovers.begin(group, time_s - value)
        elif event == "takeover":
            self.takeovers.end(group, time_s, value)
        elif event == "dissolved":
            self.takeovers.cancel(group)
        elif event == "turn":
            self.applications[application].turn_s = min(self.applications[application].turn_s, time_s)
        elif event == "placed":
            self.applications[application].placed_s = min(self.applications[application].placed_s, time_s)
        elif event == "mother_replaced":
            self.applications[application].mothers += 1
        elif event.startswith("rejected_"):
            self.applications[application].rejection = event.removeprefix("rejected_")
            self.applications[application].closed_s = time_s


def _worker_of(account: str) -> int:
    return int(account.partition(":")[2])
