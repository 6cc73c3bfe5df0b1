"""The gateway agent: it accepts applications, keeps a mother task alive for each, pays for results and closes them."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Container
from functools import partial

import msgspec

from gridloom.coordinator.allocation.prices import to_micro
from gridloom.coordinator.gateway.backlog import Backlog, Kind
from gridloom.coordinator.gateway.ledger import Ledger
from gridloom.coordinator.gateway.membership import Membership
from gridloom.coordinator.messages import applications as m
from gridloom.coordinator.messages.common import NOBODY, CoordinatorId, Grant, Terms, WrongView
from gridloom.coordinator.messages.membership import Join, Renew
from gridloom.coordinator.messages.slot_ranges import pack, unpack
from gridloom.coordinator.messages.tasks import Settle, Settled
from gridloom.coordinator.setup import CLIENT, JoinAgent, Sample
from gridloom.protocol.agent import handles
from gridloom.protocol.file_transfer import FileServer
from gridloom.protocol.liveness import FailureDetector
from gridloom.protocol.message import Message
from gridloom.protocol.retries import Outbox

SHUTDOWN_TIMEOUTS = 4
"""After the last application, the gateway waits at most this many times `dead` for all groups to learn of the end."""


class MotherRecord(Message):
    """What the gateway stores about the mother task of an open application."""

    terms: Terms
    incarnation: int = 0
    home: int = NOBODY
    """The group to which the gateway sent it, or -1 while the application is in the backlog."""
    address: str = ""
    """The address that first polled with this incarnation. A repeated `HostMother` may have started a second one."""
    replied: bool = False


class Gateway(JoinAgent, FileServer):
    """JoiN's entry server. Its ledger, directory and mother records are in `store`, so they survive a crash."""

    def __init__(self) -> None:
        super().__init__()
        self._client = self.peers(CLIENT)[0]
        self._ledger = Ledger(self.context(), self.setup.funds)
        self._membership = Membership(self, self._ledger)
        self._directory = self._membership.directory
        self._mother_detector: FailureDetector[int] = FailureDetector(self.settings.dead)
        self._mother_starts: Outbox[int] = Outbox(self.context(), self.settings.resend)
        self._cancels: Outbox[int] = Outbox(self.context(), self.settings.resend)
        self._batches = 0
        self._all_ended_s = math.inf
        self._backlog = Backlog(self.settings.max_waiting, partial(self._membership.next_home, False), self._start_held)
        for application in self._ledger.escrows:
            if self._mother(application).home == NOBODY:
                self._backlog.add(application, self._kind_of(application))
            else:
                self._mother_detector.heartbeat(application, self.now)
                self._set_waiting(application, True)
        self.every(self.settings.beat, self._tick, self.settings.beat)

    def on_resume(self) -> None:
        self._membership.detector.reset_all(self.now)
        self._mother_detector.reset_all(self.now)

    def on_end(self) -> None:
        self._membership.reward_availability()
        self._ledger.open_accounts()
        self.record_event("money", value=self._ledger.total() - sum(self.setup.funds.values()))

    def snapshot(self) -> tuple[None, list[Sample]]:
        return None, [("groups", "", len(self._directory.groups)), ("open_applications", "", len(self._ledger.escrows))]

    @handles(Join)
    def on_join(self, join: Join, sender: str) -> None:
        self._membership.join(join)

    @handles(Renew)
    def on_renew(self, renewal: Renew, sender: str) -> None:
        self._membership.renew(renewal, sender)

    @handles(m.Submit)
    def on_submit(self, submit: m.Submit, sender: str) -> None:
        ledger, application = self._ledger, submit.terms.application
        bid = to_micro(submit.terms.bid) * submit.terms.shape.threads
        if application in ledger.ended or application in ledger.escrows:
            replied = application in ledger.ended or self._mother(application).replied
            self.send(self._client, m.Accepted(application, replied))
        elif not ledger.can_afford(submit.account, submit.tasks * bid):
            self._reject(application, "no_funds", not (submit.will_retry and ledger.awaits_refund(submit.account)))
        elif not ((submit.will_retry and self.settings.max_waiting) or self._membership.has_home()):
            self._reject(application, "overloaded", not submit.will_retry and self._membership.any_group_ready())
        else:
            ledger.open(application, submit.account, submit.tasks, bid)
            self.store[f"mother/{application}"] = MotherRecord(submit.terms)
            self._backlog.add(application, self._kind_of(application))
            self.send(self._client, m.Accepted(application, False))

    @handles(m.Poll)
    def on_poll(self, poll: m.Poll, sender: str) -> None:
        application = poll.application
        if self._dismiss_if_stale(application, poll.mother, sender):
            return
        self._mother_detector.heartbeat(application, self.now)
        self._mother_starts.cancel(application)
        known = self._mother(application)
        if not known.address or poll.replied > known.replied:
            replied = poll.replied or known.replied
            self.store[f"mother/{application}"] = msgspec.structs.replace(known, address=sender, replied=replied)
            if poll.replied and self.settings.start == "sequential":
                self.send(self._client, m.Accepted(application, True))
        self._set_waiting(application, poll.waiting)
        slots = tuple(self._ledger.escrows[application].paid_order[poll.settled :])
        view = self._directory.view_if_changed(poll.view)
        self.send(sender, m.Progress(application, poll.mother, poll.settled, slots, view))

    @handles(Settle)
    def on_settle(self, settle: Settle, sender: str) -> None:
        ledger, rewards, grant = self._ledger, self.settings.rewards, settle.result.grant
        verdict = ledger.settle(grant, settle.result.digest)
        if verdict == "paid":
            self._record_paid_task(grant)
            if reward := rewards.task + rewards.on_time * settle.result.on_time:
                ledger.reward(grant.worker, to_micro(reward), grant.slot)
        elif verdict == "duplicate" and ledger.escrows[grant.application].paid[grant.slot].id == grant.id:
            verdict = "paid"  # The `Settle` was repeated, so it gets the same answer as before.
        self.send(sender, Settled(settle.group, grant.id, verdict))

    @handles(m.Close)
    def on_close(self, close: m.Close, sender: str) -> None:
        application = close.application
        if self._dismiss_if_stale(application, close.mother, sender):
            return
        self._set_waiting(application, False)
        self._record_unpaid_tasks(application, self._ledger.escrows[application].paid)
        self._ledger.close(application, (slot for slot, _ in unpack(close.abandoned)))
        del self.store[f"mother/{application}"]
        self._mother_detector.unwatch(application)
        self._mother_starts.cancel(application)
        self.send(sender, m.Dismissed(application, close.mother))
        if self.settings.start == "sequential":
            self.send(self._client, m.Accepted(application, True))
        # If the `Cancel` never arrives, the groups still learn of the end from `RenewOk.ended_below`.
        group = self._directory.groups.get(close.home)
        home = self._membership.next_home(even_if_overloaded=True) if group is None else group.coordinator
        if home is not None and home.worker != NOBODY:
            cancel = m.Cancel(home.group, application, close.groups)
            self._cancels.put(application, self.workers[home.worker], cancel, self.settings.sends_until_dead)

    @handles(m.CancelOk)
    def on_cancel_ok(self, answer: m.CancelOk, sender: str) -> None:
        self._cancels.cancel(answer.application)

    @handles(WrongView)
    def on_wrong_view(self, message: WrongView, sender: str) -> None:
        """Ignored: the gateway's view is the true one. The sender has yet to get its `Appoint`, or has crashed."""

    def _tick(self) -> None:
        self._membership.tick()
        for application in self._mother_detector.pop_dead(self.now):
            self._mother_detector.heartbeat(application, self.now)
            if home := self._membership.next_home(even_if_overloaded=True):
                silent = self._mother(application)
                self.record_event("mother_replaced", home.group, application)
                self._start_mother(silent.terms, silent.incarnation + 1, home, silent.replied)
        if self._membership.has_home():
            self._backlog.start_all()
        applications = self._batches + len(self.setup.applications)
        if self._ledger.ended.below < applications:
            self._all_ended_s = math.inf
        elif self._has_all_applications():
            self._all_ended_s = min(self._all_ended_s, self.now)
            timed_out = self.now >= self._all_ended_s + SHUTDOWN_TIMEOUTS * self.settings.dead
            if timed_out or self._membership.all_know_ended(applications):
                self.finish()

    def _has_all_applications(self) -> bool:
        return True

    def _mother(self, application: int) -> MotherRecord:
        record: MotherRecord = self.store[f"mother/{application}"]
        return record

    def _dismiss_if_stale(self, application: int, incarnation: int, sender: str) -> bool:
        """Dismisses the sender and returns True, unless it is the current mother task of an open application."""
        known = self._mother(application) if application in self._ledger.escrows else None
        if known is not None and known.incarnation == incarnation and known.address in ("", sender):
            return False
        self.send(sender, m.Dismissed(application, incarnation))
        return True

    def _kind_of(self, application: int) -> Kind:
        """Without `trim`, a group may place a small application where it cannot place a large one."""
        escrow, terms = self._ledger.escrows[application], self._mother(application).terms
        too_small = bisect_left(self.setup.worker_memories, terms.shape.memory_bytes)
        return (escrow.account, terms.bid, terms.priority, too_small, self.settings.trim or escrow.tasks), terms.shape

    def _set_waiting(self, application: int, waiting: bool) -> None:
        """An application that has stopped waiting at a group makes room there for the next, even under overload."""
        if waiting != self._backlog.is_waiting(application):
            kind, home = self._kind_of(application), self._mother(application).home
            if waiting:
                self._backlog.begin_wait(application, kind, home)
            else:
                self._backlog.end_wait(application)
                self._backlog.start_next(kind[0], otherwise=self._membership.ready_coordinator(home))

    def _start_held(self, application: int, home: CoordinatorId) -> None:
        self._start_mother(self._mother(application).terms, 0, home)

    def _start_mother(self, terms: Terms, incarnation: int, home: CoordinatorId, replied: bool = False) -> None:
        application = terms.application
        self.store[f"mother/{application}"] = MotherRecord(terms, incarnation, home.group, replied=replied)
        self._mother_detector.heartbeat(application, self.now)
        self._backlog.begin_wait(application, self._kind_of(application), home.group)
        escrow = self._ledger.escrows[application]
        unsettled = pack((slot, incarnation) for slot in range(escrow.tasks) if slot not in escrow.paid)
        start = m.StartMother(terms, incarnation, home, unsettled, len(escrow.paid))
        if self.settings.mother == "outside":
            self._mother_starts.put(application, self._client, start)
        else:
            self._mother_starts.put(application, self.workers[home.worker], m.HostMother(home.group, start, ()))

    def _reject(self, application: int, reason: str, final: bool) -> None:
        if final:
            self._record_unpaid_tasks(application, ())
            self._ledger.mark_ended(application)
            self.record_event(f"rejected_{reason}", application=application)
        self.send(self._client, m.Rejected(application, reason, final))

    def _record_paid_task(self, grant: Grant) -> None:
        """The gateways of a `[workload]` report to it here."""

    def _record_unpaid_tasks(self, application: int, paid: Container[int]) -> None:
        """The same for the tasks that are given up when an application ends."""
