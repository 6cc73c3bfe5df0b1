"""The gateway's dealings with applications: escrow, a living mother for each, payment and closing."""

from __future__ import annotations

import math
from collections.abc import Container

import msgspec

from gridloom.coordinator.ledger import Ledger
from gridloom.coordinator.membership import Membership
from gridloom.coordinator.messages import (
    NOBODY,
    Accepted,
    Cancel,
    Close,
    Dismissed,
    HostMother,
    Office,
    Poll,
    Progress,
    Rejected,
    Settle,
    Settled,
    StartMother,
    Submit,
    Terms,
)
from gridloom.coordinator.prices import micro
from gridloom.coordinator.setup import CLIENT, JoinAgent
from gridloom.coordinator.spans import pack, unpack
from gridloom.protocol.liveness import FailureDetector
from gridloom.protocol.message import Message
from gridloom.protocol.retries import Outbox
from gridloom.protocol.submission import record_task, record_unchecked_task


class Custody(Message):
    """An open application's mother, as the gateway stores her."""

    terms: Terms
    mother: int = -1
    address: str = ""
    """Of the first to poll under that incarnation: a repeated order may have started two."""
    replied: bool = False


class Exchange:
    def __init__(self, gateway: JoinAgent, ledger: Ledger, membership: Membership) -> None:
        self._gateway = gateway
        self._settings = settings = gateway.settings
        self._client = gateway.peers(CLIENT)[0]
        self._ledger = ledger
        self._membership = membership
        self._mothers: FailureDetector[int] = FailureDetector(settings.dead)
        self._hosting: Outbox[int] = Outbox(gateway, settings.resend)
        self._cancelling: Outbox[int] = Outbox(gateway, settings.resend)
        for application in ledger.escrows:
            self._mothers.heard(application, gateway.now)

    def pardon(self) -> None:
        self._mothers.pardon(self._gateway.now)

    def tick(self) -> None:
        for application in self._mothers.dead(self._gateway.now):
            self._mothers.heard(application, self._gateway.now)
            if home := self._membership.home(even_if_overloaded=True):
                self._host(self._custody(application), home)

    def submit(self, submit: Submit) -> None:
        ledger, application = self._ledger, submit.terms.application
        bid = micro(submit.terms.bid)
        if application in ledger.ended or application in ledger.escrows:
            replied = application in ledger.ended or self._custody(application).replied
            self._gateway.send(self._client, Accepted(application, replied))
        elif not ledger.affords(submit.account, submit.tasks * bid):
            self._reject(application, "no_funds", not (submit.patient and ledger.awaits_refund(submit.account)))
        elif (home := self._membership.home(even_if_overloaded=False)) is None:
            self._reject(application, "overloaded", not submit.patient and self._membership.is_open())
        else:
            ledger.open(application, submit.account, submit.tasks, bid)
            self._host(Custody(submit.terms), home)
            self._gateway.send(self._client, Accepted(application, False))

    def poll(self, poll: Poll, sender: str) -> None:
        application, view = poll.application, self._membership.directory.view
        if not self._is_mother(application, poll.mother, sender):
            return
        self._mothers.heard(application, self._gateway.now)
        self._hosting.withdraw(application)
        custody = self._custody(application)
        if not custody.address or poll.replied > custody.replied:
            self._keep(Custody(custody.terms, custody.mother, sender, poll.replied or custody.replied))
            if poll.replied and self._settings.start == "sequential":
                self._gateway.send(self._client, Accepted(application, True))
        slots = tuple(self._ledger.escrows[application].order[poll.settled :])
        fresh = view if view.number != poll.view else None
        self._gateway.send(sender, Progress(application, poll.mother, poll.settled, slots, fresh))

    def settle(self, settle: Settle, sender: str) -> None:
        ledger, rewards, grant = self._ledger, self._settings.rewards, settle.done.grant
        verdict = ledger.settle(grant, settle.done.digest)
        if verdict == "paid":
            if self._gateway.setup.posted:
                record_unchecked_task(self._gateway, grant.application, grant.slot, self._gateway.workers[grant.worker])
            ledger.reward(grant.worker, micro(rewards.task + rewards.on_time * settle.done.on_time))
        elif verdict == "duplicate" and ledger.escrows[grant.application].paid[grant.slot].id == grant.id:
            verdict = "paid"
        self._gateway.send(sender, Settled(settle.group, grant.id, verdict))

    def close(self, close: Close, sender: str) -> None:
        gateway, application = self._gateway, close.application
        if not self._is_mother(application, close.mother, sender):
            return
        self._give_up(application, self._ledger.escrows[application].paid)
        self._ledger.close(application, (slot for slot, _ in unpack(close.abandoned)))
        del gateway.store[f"mother/{application}"]
        self._mothers.forget(application)
        self._hosting.withdraw(application)
        gateway.send(sender, Dismissed(application, close.mother))
        if self._settings.start == "sequential":
            gateway.send(self._client, Accepted(application, True))
        # Should this fail, the groups still learn of the end from the mark on their leases.
        group = self._membership.directory.groups.get(close.home)
        home = self._membership.home(even_if_overloaded=True) if group is None else group.office
        if home is not None and home.coordinator != NOBODY:
            cancel = Cancel(home.group, application, close.groups)
            sends = math.ceil(self._settings.dead / self._settings.resend)
            self._cancelling.put(application, gateway.workers[home.coordinator], cancel, sends)

    def cancelled(self, application: int) -> None:
        self._cancelling.withdraw(application)

    def _is_mother(self, application: int, mother: int, sender: str) -> bool:
        """Dismisses her if not."""
        custody = self._custody(application) if application in self._ledger.escrows else None
        if custody is not None and custody.mother == mother and custody.address in ("", sender):
            return True
        self._gateway.send(sender, Dismissed(application, mother))
        return False

    def _host(self, custody: Custody, home: Office) -> None:
        gateway, application = self._gateway, custody.terms.application
        custody = msgspec.structs.replace(custody, mother=custody.mother + 1, address="")
        self._keep(custody)
        self._mothers.heard(application, gateway.now)
        if custody.mother:
            gateway.event("mother_replaced", home.group, application)
        escrow = self._ledger.escrows[application]
        unsettled = pack((slot, custody.mother) for slot in range(escrow.tasks) if slot not in escrow.paid)
        start = StartMother(custody.terms, custody.mother, home, unsettled, len(escrow.order))
        if self._settings.mother == "outside":
            self._hosting.put(application, self._client, start)
        else:
            self._hosting.put(application, gateway.workers[home.coordinator], HostMother(home.group, start, ()))

    def _reject(self, application: int, reason: str, final: bool) -> None:
        if final:
            self._give_up(application, ())
            self._ledger.end(application)
            self._gateway.event(f"rejected_{reason}", application=application)
        self._gateway.send(self._client, Rejected(application, reason, final))

    def _give_up(self, application: int, paid: Container[int]) -> None:
        setup = self._gateway.setup
        for slot in range(setup.applications[application].order.tasks if setup.posted else 0):
            if slot not in paid:
                record_task(self._gateway, application, slot, done=False)

    def _custody(self, application: int) -> Custody:
        custody: Custody = self._gateway.store[f"mother/{application}"]
        return custody

    def _keep(self, custody: Custody) -> None:
        self._gateway.store[f"mother/{custody.terms.application}"] = custody
