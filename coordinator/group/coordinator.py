# Compiled with mypyc.
"""The coordinator of one group for one epoch: it holds a lease, tracks its workers, and gets their results paid."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any, Final

import msgspec

from gridloom.coordinator.allocation.prices import MICRO
from gridloom.coordinator.ended_applications import EndedApplications
from gridloom.coordinator.group.attempts import Placer
from gridloom.coordinator.group.overlay import Overlay
from gridloom.coordinator.group.price_table import PriceTable
from gridloom.coordinator.group.request_queue import RequestQueue
from gridloom.coordinator.messages.applications import (
    Cancel,
    CancelOk,
    HostMother,
    Missing,
    Request,
    Status,
    StrategicRequest,
)
from gridloom.coordinator.messages.common import CoordinatorId, Grant, GrantId, Terms
from gridloom.coordinator.messages.groups import Forward, ForwardReply, Hop, HopOk, State, StateOk
from gridloom.coordinator.messages.membership import Renew, RenewOk
from gridloom.coordinator.messages.slot_ranges import SlotRanges, pack, unpack
from gridloom.coordinator.messages.tasks import (
    Beat,
    BeatOk,
    DoneAck,
    Drop,
    Leave,
    Refused,
    Result,
    Settle,
    Settled,
    Started,
)
from gridloom.coordinator.setup import JoinAgent, Sample
from gridloom.protocol.liveness import EpochFence, FailureDetector, Lease, SequenceNumbers
from gridloom.protocol.retries import DecisionCache, Outbox

_FENCED: Final = {Forward, ForwardReply, State, Hop}
"""The messages from other coordinators that have an `origin` and its `epoch`."""


class Coordinator:
    """Places tasks only while it holds its lease. Without one, it still takes beats and settles results.

    After a takeover it places nothing for the time `dead`, while the workers' beats rebuild its price table.
    """

    def __init__(self, agent: JoinAgent, identity: CoordinatorId, rebuild: bool) -> None:
        settings = agent.settings
        self.id = identity
        self._group, self._epoch = identity.group, identity.epoch
        self._agent = agent
        self._context = context = agent.context()
        self._lease = Lease(settings.lease)
        self._rebuilt_s = agent.now + settings.dead if rebuild else -math.inf
        self._renewals = 0
        self._fence = EpochFence()
        self._sequence = SequenceNumbers()
        self._ended = EndedApplications()
        self.detector: FailureDetector[int] = FailureDetector(settings.dead)
        self._starts: Outbox[GrantId] = Outbox(context, settings.resend, self._has_lease)
        self._table = PriceTable(self._starts.cancel)
        self._placer = Placer(agent, identity, self._table, self._starts, self._waiting)
        self._overlay = overlay = Overlay(agent, identity, self._drop_application)
        self.requests = RequestQueue(agent, identity, overlay, self._table, self._attempt, self._ready)
        self._settles: Outbox[GrantId] = Outbox(context, settings.resend)
        self._settling: dict[GrantId, Grant] = {}
        self._settled: DecisionCache[GrantId, bool] = DecisionCache()
        self._mother_hosts: DecisionCache[tuple[int, int], int] = DecisionCache()
        self._cancels_seen: DecisionCache[int, bool] = DecisionCache()
        self._handlers: dict[type, Callable[[Any, str], object]] = {
            Beat: self._on_beat,
            Leave: self._on_leave,
            Started: self._on_started,
            Refused: self._on_refused,
            RenewOk: self._on_renew_ok,
            Settled: self._on_settled,
            HostMother: self._on_host_mother,
            Request: self._on_request,
            StrategicRequest: self._on_request,
            Status: self._on_status,
            Cancel: self._on_cancel,
            Forward: self.requests.on_forward,
            ForwardReply: self.requests.on_forward_reply,
            State: overlay.on_state,
            StateOk: overlay.on_state_ok,
            Hop: overlay.on_hop,
            HopOk: overlay.on_hop_ok,
        }
        self._timers = [agent.every(settings.beat, self._tick)]
        if settings.regulator is not None:
            self._timers.append(agent.every(settings.regulator, self._regulate, settings.regulator))

    def receive(self, message: Any, sender: str) -> bool:
        """Returns False if the message is for another group."""
        if message.group != self._group:
            return False
        kind = type(message)
        if kind not in _FENCED or self._fence.accept(message.origin, message.epoch):
            self._handlers[kind](message, sender)
        return True

    def stop(self) -> None:
        for timer in self._timers:
            timer.cancel()
        self._lease = Lease(0)
        self._starts.clear()
        self._settles.clear()
        self.requests.stop()
        self._overlay.stop()

    def samples(self) -> list[Sample]:
        """The group's size, load and mean prices, while it has workers and is allocating."""
        rows = self._table.rows
        if not (rows and self._ready()):
            return []
        values = {
            "workers": float(len(rows)),
            "tasks": float(sum(row.tasks for row in rows)),
            "load_price": math.fsum([row.load_price for row in rows]) / len(rows),
            "market_price": math.fsum([self._placer.allocator.market_price(row) for row in rows]) / len(rows),
            "overloaded": float(self._table.overloaded),
        }
        return [(name, f"group={self._group}", value) for name, value in values.items()]

    def record_final_prices(self) -> None:
        """A worker is `quiet` once both it and the coordinator know that every application has ended."""
        setup = self._agent.setup
        total = None if setup.batching else len(setup.applications)
        for member in self._table.rows if self._has_lease() else ():
            quiet = min(member.ended_below, self._ended.below) == total
            self._placer.record_final_prices(member, quiet)

    def _has_lease(self) -> bool:
        return self._lease.is_valid(self._context.now)

    def _ready(self) -> bool:
        return self._has_lease() and self._context.now >= self._rebuilt_s

    def _waiting(self) -> Iterator[tuple[Terms, int]]:
        return self.requests.waiting()

    def _attempt(self, terms: Terms, slots: SlotRanges, round_number: int | None) -> int:
        placed = 0 if terms.application in self._ended else self._placer.attempt(terms, slots, round_number)
        self._announce_overload()
        return placed

    def _announce_overload(self) -> None:
        if self._ready():
            self._overlay.announce_overload(self._table.overloaded)

    def _regulate(self) -> None:
        if self._ready():
            self._placer.allocator.regulate(self._table.rows)

    def _tick(self) -> None:
        table, now = self._table, self._context.now
        for worker in self.detector.pop_dead(now):
            table.remove(worker)
        self._announce_overload()
        self.requests.serve()
        self._renewals += 1
        members = tuple([row.worker for row in table.rows])
        ended_below = self._ended.below
        for row in table.rows:
            ended_below = min(ended_below, row.ended_below)
        state = members, now >= self._rebuilt_s, table.overloaded, ended_below
        self._context.send(self._agent.gateway, Renew(self.id, self._renewals, now, self._overlay.view.number, *state))

    def _on_renew_ok(self, answer: RenewOk, sender: str) -> None:
        if answer.epoch != self._epoch:
            return
        self._lease.extend(answer.sent_s)
        if answer.view is not None:
            self._overlay.update_view(answer.view)
        if self._ended.advance_to(answer.ended_below):
            for application in sorted({*self._table.applications(), *self.requests.applications()}):
                if application < answer.ended_below:
                    self._drop_application(application)
        self.requests.serve()

    def _on_beat(self, beat: Beat, sender: str) -> None:
        context, worker = self._context, beat.worker
        if not self._sequence.accept(worker, beat.incarnation, beat.number):
            return
        self.detector.heartbeat(worker, context.now)
        if self._table.apply_beat(beat):
            for result in beat.finished:
                self._settle(result, sender)
            self._announce_overload()
        if self._has_lease():
            context.send(sender, BeatOk(self._group, self._epoch, self._ended.below))
            if self._ended.above:
                ended = [grant.application for grant in beat.running if grant.application in self._ended.above]
                for application in sorted(set(ended)) if ended else ():
                    context.send(sender, Drop(application))

    def _settle(self, result: Result, sender: str) -> None:
        grant_id = result.grant.id
        if grant_id in self._settled:
            self._context.send(sender, DoneAck(grant_id))
        elif grant_id not in self._settling:
            self._settling[grant_id] = result.grant
            self._settles.put(grant_id, self._agent.gateway, Settle(self._group, result))

    def _on_started(self, answer: Started, sender: str) -> None:
        self._starts.cancel(answer.grant)

    def _on_leave(self, leave: Leave, sender: str) -> None:
        if self._sequence.accept(leave.worker, leave.incarnation, leave.number):
            self._table.remove(leave.worker)
            self.detector.unwatch(leave.worker)
            self._announce_overload()

    def _on_refused(self, refusal: Refused, sender: str) -> None:
        if refusal.grant.id in self._starts:
            self._table.free(refusal.grant)
            self._announce_overload()

    def _on_settled(self, answer: Settled, sender: str) -> None:
        grant_id = answer.grant
        if not self._settles.cancel(grant_id):
            return
        grant = self._settling.pop(grant_id)
        worker = grant.worker
        self._settled.put(grant_id, True)
        if (member := self._table.members.get(worker)) is not None:
            if answer.verdict == "paid":
                member.earned += grant.price / MICRO
            if grant_id in member.booked:
                self._agent.record_event("booked_after_settling", self._group, grant.application, worker)
        self._context.send(self._agent.workers[worker], DoneAck(grant_id))

    def _on_host_mother(self, message: HostMother, sender: str) -> None:
        """The gateway repeats this until the mother task polls. A repeat goes to the same worker, if it is there."""
        if not self._ready():
            return
        agent, start, rows = self._agent, message.start, self._table.rows
        key = start.terms.application, start.mother
        worker = self._mother_hosts.get(key)
        if worker not in self._table.members:
            affordable = [row for row, _ in self._placer.allocator.affordable(rows, start.terms.bid)]
            candidates = affordable or [row for row in rows if row.eligible]
            worker = min(candidates, key=lambda row: (row.tasks, -row.initial_price)).worker if candidates else None
        if worker is not None:
            self._mother_hosts.put(key, worker)
            agent.send(agent.workers[worker], msgspec.structs.replace(start, home=self.id))
            return
        for buddy in self._overlay.buddies():
            if buddy not in message.tried and (address := self._overlay.address_if_available(buddy)):
                agent.send(address, HostMother(buddy, start, (*message.tried, self._group)))
                return

    def _on_request(self, request: Request, sender: str) -> None:
        if self._ready() and request.terms.application not in self._ended:
            self.requests.on_request(request, sender)

    def _on_status(self, status: Status, sender: str) -> None:
        if self._ready():
            application = status.application
            held = {grant.slot for grant in self._table.grants_of(application)}
            held.update([grant.slot for grant in self._settling.values() if grant.application == application])
            missing = pack([(slot, generation) for slot, generation in unpack(status.slots) if slot not in held])
            self._context.send(sender, Missing(application, status.mother, self._group, self._epoch, missing))

    def _on_cancel(self, cancel: Cancel, sender: str) -> None:
        self._context.send(sender, CancelOk(cancel.application))
        if cancel.application not in self._cancels_seen:
            self._cancels_seen.put(cancel.application, True)
            self._drop_application(cancel.application)
            self._overlay.send_cancel(cancel.application, cancel.groups)

    def _drop_application(self, application: int) -> None:
        """A task that a worker has listed stays booked until a beat shows that it has stopped."""
        self._ended.add(application)
        self.requests.drop(application)
        self._placer.reservations.cancel(application)
        grants = self._table.grants_of(application)
        for grant in grants:
            if grant not in self._table.members[grant.worker].reported:
                self._table.free(grant)
        for worker in dict.fromkeys(grant.worker for grant in grants):
            self._context.send(self._agent.workers[worker], Drop(application))
        self._announce_overload()
