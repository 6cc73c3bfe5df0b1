# Compiled with mypyc.
"""Checks the invariants of money and of the workers' load, by replaying the rows that the agents record."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

from gridloom.coordinator.allocation.prices import task_cap
from gridloom.coordinator.gateway.ledger import TREASURY, client_account
from gridloom.coordinator.settings.applications import Application
from gridloom.protocol.figures.means import Violations


class Entry:
    """A row of `raap_ledger`, whose cells are the time, the agent and those that the ledger gives."""

    def __init__(self, cells: list[Any]) -> None:
        self.time_s: float = cells[0]
        self.kind: str = cells[2]
        self.payer: str = cells[3]
        self.payee: str = cells[4]
        self.amount: int = cells[5]
        self.payer_balance: int = cells[6]
        self.payee_balance: int = cells[7]
        self.application: int | None = cells[8]
        self.slot: int | None = cells[9]
        self.group: int | None = cells[10]
        self.abandoned: int | None = cells[11]


class _OpenApplication:
    def __init__(self, application: Application) -> None:
        self.tasks = application.order.tasks
        self.task_bid = application.task_bid
        self.paid: set[int] = set()


class Invariants:
    def __init__(
        self, applications: Sequence[Application], funds: Mapping[str, int], host_cap: bool, cores: Sequence[int]
    ) -> None:
        self.violations = Violations()
        self._applications = applications
        self._host_cap, self._cores = host_cap, cores
        self._balances = {client_account(name): amount for name, amount in funds.items()}
        self._open: dict[int, _OpenApplication] = {}
        self._opened: set[int] = set()

    def check_entry(self, entry: Entry) -> None:
        balances = self._balances
        left = balances[entry.payer] = balances.get(entry.payer, 0) - entry.amount
        held = balances[entry.payee] = balances.get(entry.payee, 0) + entry.amount
        if left != entry.payer_balance or held != entry.payee_balance or entry.amount < 0:
            self.violations.add(
                f"the balances of {entry.payer} and {entry.payee} are not what their transfers add up to"
            )
            balances[entry.payer], balances[entry.payee] = entry.payer_balance, entry.payee_balance
        if left < 0 and entry.payer != TREASURY:
            self.violations.add(f"the account {entry.payer} is negative")
        if entry.application is None:
            return
        if entry.kind == "escrow":
            if entry.application in self._opened:
                self.violations.add(f"application {entry.application} was opened twice")
            self._opened.add(entry.application)
            self._open[entry.application] = _OpenApplication(self._applications[entry.application])
        elif entry.application not in self._open:
            self.violations.add(f"money moved for application {entry.application} while it was not open")
        elif entry.slot is not None:
            self._check_payment(entry.application, entry.slot, entry.amount)
        else:
            self._check_closing(entry.application, entry.abandoned or 0, balances.pop(entry.payer))

    def check_total(self, surplus: float) -> None:
        """`surplus` is what all balances together have gained since the start."""
        if surplus:
            self.violations.add(
                f"the accounts, escrows and treasury have together changed by {surplus:g} micro-credits"
            )

    def check_cap(self, worker: int, tasks: int, initial_price: float) -> None:
        if self._host_cap and tasks > task_cap(initial_price, self._cores[worker]):
            self.violations.add(f"worker {worker} ran {tasks} tasks at once, above its price of {initial_price:g}")

    def check_idle(self, worker: int, tasks: int, initial_price: float, load_price: float) -> None:
        if tasks or not math.isclose(load_price, initial_price):
            self.violations.add(f"worker {worker} has {tasks} tasks booked after every application has ended")

    def report_leak(self, worker: float) -> None:
        self.violations.add(f"a task of worker {worker:.0f} was still booked after it was settled")

    def _check_payment(self, application: int, slot: int, amount: int) -> None:
        own = self._open[application]
        if slot in own.paid:
            self.violations.add(f"slot {slot} of application {application} was paid twice")
        if amount > own.task_bid or not 0 <= slot < own.tasks:
            self.violations.add(f"slot {slot} of application {application} was paid more than was bid for it")
        own.paid.add(slot)

    def _check_closing(self, application: int, abandoned: int, left: int) -> None:
        own = self._open.pop(application)
        settled, tasks = len(own.paid), own.tasks
        if settled + abandoned != tasks:
            self.violations.add(f"application {application} closed with {settled} + {abandoned} of its {tasks} tasks")
        if left:
            self.violations.add(f"application {application} closed with money left in escrow")
