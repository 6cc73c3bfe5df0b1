# Compiled with mypyc.
"""The ledger holds all the money of a run: accounts and escrows, in whole micro-credits."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Final

from gridloom.coordinator.ended_applications import EndedApplications
from gridloom.coordinator.messages.common import Grant
from gridloom.protocol.context import AgentContext

TREASURY: Final = "treasury"
_COLUMNS: Final[tuple[str, ...]] = (
    *("kind", "payer", "payee", "amount", "payer_balance", "payee_balance"),
    *("application", "slot", "group", "abandoned"),
)
"""Those of `raap_ledger`, whose rows are transfers, each with the two balances after it."""


def client_account(name: str) -> str:
    return f"client:{name}"


def worker_account(worker: int) -> str:
    return f"worker:{worker}"


def escrow_account(application: int) -> str:
    return f"escrow:{application}"


class Escrow:
    """An open application's account, its number of tasks, and the grant that was paid for each slot."""

    def __init__(self, account: str, tasks: int) -> None:
        self.account = account
        self.tasks = tasks
        self.paid: dict[int, Grant] = {}
        self.paid_order: list[int] = []
        """The paid slots in the order of payment, so that a `Poll` gets only the new ones."""


class Ledger:
    """Writes each change to `store` before the gateway answers, so a new ledger on that store loses nothing."""

    def __init__(self, context: AgentContext, funds: Mapping[str, int]) -> None:
        self._context = context
        self._store = store = context.store
        self.escrows: dict[int, Escrow] = {}
        self.ended = EndedApplications(store.get("ended_below", 0))
        self._funds = funds
        self.open_accounts()
        payments = []
        for key, value in store.items():
            kind, _, number = key.partition("/")
            if kind == "open":
                self.escrows[int(number)] = Escrow(*value)
            elif kind == "ended":
                self.ended.add(int(number))
            elif kind == "paid":
                payments.append(value)
        self.escrows = dict(sorted(self.escrows.items()))
        for _, grant, _ in sorted(payments, key=lambda payment: payment[0]):
            self._add_payment(grant)

    def open_accounts(self) -> None:
        """`funds` gains an account for jobs that are added during a run."""
        for name, amount in self._funds.items():
            self._store.setdefault(f"balance/{client_account(name)}", amount)

    def balance(self, account: str) -> int:
        return int(self._store.get(f"balance/{account}", 0))

    def total(self) -> int:
        return sum(value for key, value in self._store.items() if key.startswith("balance/"))

    def can_afford(self, account: str, amount: int) -> bool:
        if f"balance/{client_account(account)}" not in self._store:
            self.open_accounts()
        return self.balance(client_account(account)) >= amount

    def awaits_refund(self, account: str) -> bool:
        return any(escrow.account == account for escrow in self.escrows.values())

    def open(self, application: int, account: str, tasks: int, bid: int) -> None:
        self._store[f"open/{application}"] = account, tasks
        self.escrows[application] = Escrow(account, tasks)
        self._transfer("escrow", client_account(account), escrow_account(application), tasks * bid, application)

    def settle(self, grant: Grant, digest: int) -> str:
        """Pays the first result of a slot, and no other. Returns "paid", "duplicate" or "closed"."""
        application, slot = grant.application, grant.slot
        escrow = self.escrows.get(application)
        if escrow is None:
            return "closed"
        if slot in escrow.paid:
            return "duplicate"
        self._store[f"paid/{application}/{slot}"] = len(escrow.paid_order), grant, digest
        self._add_payment(grant)
        payer, payee = escrow_account(application), worker_account(grant.worker)
        self._transfer("payment", payer, payee, grant.price, application, slot, grant.id[0])
        return "paid"

    def reward(self, worker: int, amount: int, slot: int | None = None) -> None:
        """A reward for a task has its `slot`, and one for availability has none."""
        if amount > 0:
            self._transfer("reward", TREASURY, worker_account(worker), amount, None, slot)

    def close(self, application: int, abandoned_slots: Iterable[int]) -> None:
        """Refunds what is left in escrow. A slot that the mother task gave up may have been paid since."""
        escrow = self.escrows.pop(application)
        abandoned = sum(slot not in escrow.paid for slot in abandoned_slots)
        held, owner = escrow_account(application), client_account(escrow.account)
        self._transfer("refund", held, owner, self.balance(held), application, None, None, abandoned)
        for key in (f"balance/{held}", f"open/{application}", *(f"paid/{application}/{slot}" for slot in escrow.paid)):
            del self._store[key]
        self.mark_ended(application)

    def mark_ended(self, application: int) -> None:
        self._store[f"ended/{application}"] = True
        self.ended.add(application)
        if passed := self.ended.advance():
            for number in passed:
                del self._store[f"ended/{number}"]
            self._store["ended_below"] = self.ended.below

    def _add_payment(self, grant: Grant) -> None:
        escrow = self.escrows[grant.application]
        escrow.paid[grant.slot] = grant
        escrow.paid_order.append(grant.slot)

    def _transfer(
        self,
        kind: str,
        payer: str,
        payee: str,
        amount: int,
        application: int | None,
        slot: int | None = None,
        group: int | None = None,
        abandoned: int | None = None,
    ) -> None:
        left, held = self._add(payer, -amount), self._add(payee, amount)
        cells: list[object] = [kind, payer, payee, amount, left, held, application, slot, group, abandoned]
        self._context.row("raap_ledger", _COLUMNS, cells)

    def _add(self, account: str, amount: int) -> int:
        key = f"balance/{account}"
        balance: int = self._store.get(key, 0) + amount
        self._store[key] = balance
        return balance
