"""JoiN's entry server. It keeps the directory and the ledger, and both outlive its crashes."""

from __future__ import annotations

import math

from gridloom.coordinator.exchange import Exchange
from gridloom.coordinator.ledger import Entry, Ledger
from gridloom.coordinator.membership import Membership
from gridloom.coordinator.messages import CancelOk, Close, Join, Poll, Renew, Settle, Submit, WrongView
from gridloom.coordinator.setup import JoinAgent
from gridloom.protocol.agent import handles
from gridloom.protocol.file_transfer import Transfer

PATIENCE = 4
"""After the last application, the gateway waits so many times `dead` for all groups to have heard of it."""


class Gateway(JoinAgent):
    def __init__(self) -> None:
        super().__init__()
        self._ledger = Ledger(self.store, self.setup.funds, self._note)
        self._membership = Membership(self, self._ledger)
        self._exchange = Exchange(self, self._ledger, self._membership)
        self._over_s = math.inf
        self.every(self.settings.beat, self._tick, self.settings.beat)

    def on_resume(self) -> None:
        self._membership.pardon()
        self._exchange.pardon()

    def on_end(self) -> None:
        self._membership.reward_presence()
        self.event("money", value=self._ledger.total() - sum(self.setup.funds.values()))

    def snapshot(self) -> dict[str, int]:
        directory = self._membership.directory
        return {"groups": len(directory.groups), "open_applications": len(self._ledger.escrows)}

    @handles(Join)
    def join(self, message: Join, sender: str) -> None:
        self._membership.join(message)

    @handles(Renew)
    def renew(self, message: Renew, sender: str) -> None:
        self._membership.renew(message, sender)

    @handles(Submit)
    def submit(self, message: Submit, sender: str) -> None:
        self._exchange.submit(message)

    @handles(Poll)
    def poll(self, message: Poll, sender: str) -> None:
        self._exchange.poll(message, sender)

    @handles(Settle)
    def settle(self, message: Settle, sender: str) -> None:
        self._exchange.settle(message, sender)

    @handles(Close)
    def close(self, message: Close, sender: str) -> None:
        self._exchange.close(message, sender)

    @handles(CancelOk)
    def cancelled(self, message: CancelOk, sender: str) -> None:
        self._exchange.cancelled(message.application)

    @handles(Transfer)
    def transfer(self, message: Transfer, sender: str) -> Transfer:
        return message.answer()

    @handles(WrongView)
    def ignore(self, message: WrongView, sender: str) -> None:
        """The gateway's view is the true one: the sender has yet to hear of its appointment, or has crashed."""

    def _note(self, entry: Entry) -> None:
        self.row("raap_ledger", **entry._asdict())

    def _tick(self) -> None:
        self._membership.tick()
        self._exchange.tick()
        total = len(self.setup.applications)
        if self._ledger.ended.below == total:
            self._over_s = min(self._over_s, self.now)
            if self._membership.all_know(total) or self.now >= self._over_s + PATIENCE * self.settings.dead:
                self.finish()
