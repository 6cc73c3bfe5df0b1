"""The only money in a run: accounts and escrows in whole micro-credits, written down before anything is answered."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, MutableMapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from gridloom.coordinator.ended import Ended
from gridloom.coordinator.messages import Grant

TREASURY = "treasury"


def client_account(name: str) -> str:
    return f"client:{name}"


def worker_account(worker: int) -> str:
    return f"worker:{worker}"


def escrow_account(application: int) -> str:
    return f"escrow:{application}"


class Entry(NamedTuple):
    """One transfer, with the two balances after it."""

    kind: str
    payer: str
    payee: str
    amount: int
    payer_balance: int
    payee_balance: int
    application: int | None = None
    slot: int | None = None
    group: int | None = None
    abandoned: int | None = None


@dataclass
class Escrow:
    account: str
    tasks: int
    paid: dict[int, Grant] = field(default_factory=dict)
    order: list[int] = field(default_factory=list)
    """The paid slots, first paid first."""


class Ledger:
    """All that it knows is in `book`, so one built on the same book carries on where the last one stopped."""

    def __init__(self, book: MutableMapping[str, Any], funds: Mapping[str, int], note: Callable[[Entry], None]) -> None:
        self._book = book
        self._note = note
        self.escrows: dict[int, Escrow] = {}
        self.ended = Ended()
        self.ended.raise_to(book.get("ended_below", 0))
        for name, amount in funds.items():
            book.setdefault(f"balance/{client_account(name)}", amount)
        payments = []
        for key, value in book.items():
            kind, _, number = key.partition("/")
            if kind == "open":
                self.escrows[int(number)] = Escrow(*value)
            elif kind == "ended":
                self.ended.add(int(number))
            elif kind == "paid":
                payments.append(value)
        self.escrows = dict(sorted(self.escrows.items()))
        for _, grant, _ in sorted(payments, key=lambda payment: payment[0]):
            self._enter(grant)

    def balance(self, account: str) -> int:
        return int(self._book.get(f"balance/{account}", 0))

    def total(self) -> int:
        return sum(value for key, value in self._book.items() if key.startswith("balance/"))

    def affords(self, account: str, amount: int) -> bool:
        return self.balance(client_account(account)) >= amount

    def awaits_refund(self, account: str) -> bool:
        return any(escrow.account == account for escrow in self.escrows.values())

    def open(self, application: int, account: str, tasks: int, bid: int) -> None:
        self._book[f"open/{application}"] = account, tasks
        self.escrows[application] = Escrow(account, tasks)
        self._move("escrow", client_account(account), escrow_account(application), tasks * bid, application)

    def is_paid(self, grant: Grant) -> bool:
        """Whether its slot is, through any grant. This check alone keeps a slot from being paid twice."""
        return grant.slot in self.escrows[grant.application].paid

    def settle(self, grant: Grant, digest: int) -> str:
        """Pays the first result of a slot. Returns "paid", "duplicate" or "closed"."""
        application = grant.application
        escrow = self.escrows.get(application)
        if escrow is None:
            return "closed"
        if self.is_paid(grant):
            return "duplicate"
        self._book[f"paid/{application}/{grant.slot}"] = len(escrow.order), grant, digest
        self._enter(grant)
        accounts = escrow_account(application), worker_account(grant.worker)
        self._move("payment", *accounts, grant.price, application, grant.slot, grant.id[0])
        return "paid"

    def reward(self, worker: int, amount: int) -> None:
        if amount > 0:
            self._move("reward", TREASURY, worker_account(worker), amount)

    def close(self, application: int, given_up: Iterable[int]) -> None:
        """Returns what is left in escrow. A slot that the mother has given up may have been paid since."""
        escrow = self.escrows.pop(application)
        abandoned = sum(slot not in escrow.paid for slot in given_up)
        held = escrow_account(application)
        self._move(
            "refund", held, client_account(escrow.account), self.balance(held), application, None, None, abandoned
        )
        for key in (f"balance/{held}", f"open/{application}", *(f"paid/{application}/{slot}" for slot in escrow.paid)):
            del self._book[key]
        self.end(application)

    def end(self, application: int) -> None:
        self._book[f"ended/{application}"] = True
        self.ended.add(application)
        if passed := self.ended.close_up():
            for number in passed:
                del self._book[f"ended/{number}"]
            self._book["ended_below"] = self.ended.below

    def _enter(self, grant: Grant) -> None:
        escrow = self.escrows[grant.application]
        escrow.paid[grant.slot] = grant
        escrow.order.append(grant.slot)

    def _move(self, kind: str, payer: str, payee: str, amount: int, *about: int | None) -> None:
        left = self._book[f"balance/{payer}"] = self.balance(payer) - amount
        held = self._book[f"balance/{payee}"] = self.balance(payee) + amount
        self._note(Entry(kind, payer, payee, amount, left, held, *about))
