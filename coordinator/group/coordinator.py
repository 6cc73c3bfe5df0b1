"""A volunteer's part as the coordinator of its group, for one epoch."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import msgspec

from gridloom.coordinator.agent import JoinAgent, Sample
from gridloom.coordinator.allocation.prices import MICRO
from gridloom.coordinator.ended_applications import EndedApplications
from gridloom.coordinator.group.attempts import Placer
from gridloom.coordinator.group.overlay import Overlay
from gridloom.coordinator.group.price_table import Table
from gridloom.coordinator.group.request_queue import Rounds
from gridloom.coordinator.messages.applications import Cancel, CancelOk, HostMother, Missing, Request, Status
from gridloom.coordinator.messages.common import CoordinatorId, Grant, GrantId, Terms, ToGroup
from gridloom.coordinator.messages.groups import Forward, ForwardReply, FromPeer, Hop, HopOk, State, StateOk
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
from gridloom.protocol.liveness import EpochFence, FailureDetector, Lease, SequenceNumbers
from gridloom.protocol.retries import DecisionCache, Outbox


class Coordinator:
    """Without a lease it listens and settles, but places nothing. A successor first only collects beats, for `dead`."""

    def __init__(self, agent: JoinAgent, identity: CoordinatorId, rebuild: bool) -> None:
        settings = agent.settings
        self.id = identity
        self._agent = agent
        self._lease = Lease(settings.lease)
        self._rebuilt_s = agent.now + settings.dead if rebuild else -math.inf
        self._renewals = 0
        self._fence = EpochFence()
        self._latest = SequenceNumbers()
        self._ended = EndedApplications()
        self._silence: FailureDetector[int] = FailureDetector(settings.dead)
        self._starts: Outbox[GrantId] = Outbox(agent, settings.resend, self._leased)
        self._table = Table(self._starts.withdraw)
        self._placer = Placer(agent, identity, self._table, self._starts)
        self._overlay = overlay = Overlay(agent, identity, self._cancel)
        self._rounds = Rounds(agent, identity, overlay, self._attempt, self._ready)
        self._settles: Outbox[GrantId] = Outbox(agent, settings.resend)
        self._settling: dict[GrantId, Grant] = {}
        self._settled: DecisionCache[GrantId, bool] = DecisionCache()
        self._hosts: DecisionCache[tuple[int, int], int] = DecisionCache()
        self._spread_before: DecisionCache[int, bool] = DecisionCache()
        self._handlers: dict[type, Callable[[Any, str], object]] = {
            Beat: self._beat,
            Leave: self._leave,
            Started: lambda message, _: self._starts.withdraw(message.grant),
            Refused: self._refused,
            RenewOk: self._renew_ok,
            Settled: self._settle_answered,
            HostMother: self._host_mother,
            Request: self._request,
            Status: self._status,
            Cancel: self._spread,
            Forward: self._rounds.forward,
            ForwardReply: lambda message, _: self._rounds.forward_reply(message),
            State: overlay.state,
            StateOk: lambda message, _: overlay.state_ok(message),
            Hop: overlay.hop,
            HopOk: lambda message, _: overlay.hop_ok(message),
        }
        self._timer = agent.every(settings.beat, self._tick)

    def receive(self, message: ToGroup, sender: str) -> None:
        if not isinstance(message, FromPeer | ForwardReply) or self._fence.admits(message.origin, message.epoch):
            self._handlers[type(message)](message, sender)

    def stop(self) -> None:
        self._timer.cancel()
        self._lease = Lease(0)
        self._starts.clear()
        self._settles.clear()
        self._rounds.stop()
        self._overlay.stop()

    def pardon(self) -> None:
        self._silence.pardon(self._agent.now)

    def wrong_view(self, group: int) -> None:
        self._rounds.skip(group)

    def samples(self) -> list[Sample]:
        """The group's size, load and mean prices, while it has workers and is allocating."""
        rows = self._table.rows
        if not (rows and self._ready()):
            return []
        values = {
            "workers": len(rows),
            "tasks": sum(row.tasks for row in rows),
            "load_price": math.fsum(row.load_price for row in rows) / len(rows),
            "market_price": math.fsum(map(self._placer.allocator.market_price, rows)) / len(rows),
            "overloaded": self._table.overloaded,
        }
        return [(name, f"group={self.id.group}", float(value)) for name, value in values.items()]

    def note_end(self) -> None:
        """A worker is quiet once both it and the coordinator know that every application has ended."""
        total = len(self._agent.setup.applications)
        for member in self._table.rows if self._leased() else ():
            quiet = min(member.ended_below, self._ended.below) == total
            self._placer.note_prices("raap_final_prices", member, quiet=quiet)

    def _leased(self) -> bool:
        return self._lease.holds(self._agent.now)

    def _ready(self) -> bool:
        return self._leased() and self._agent.now >= self._rebuilt_s

    def _attempt(self, terms: Terms, slots: SlotRanges, round_number: int | None) -> int:
        placed = 0 if terms.application in self._ended else self._placer.attempt(terms, slots, round_number)
        self._announce()
        return placed

    def _announce(self) -> None:
        if self._ready():
            self._overlay.announce(self._table.overloaded)

    def _tick(self) -> None:
        agent, table = self._agent, self._table
        for worker in self._silence.dead(agent.now):
            table.remove(worker)
        self._announce()
        self._rounds.serve()
        self._renewals += 1
        members = tuple([row.worker for row in table.rows])
        mark = min([self._ended.below, *[row.ended_below for row in table.rows]])
        state = members, agent.now >= self._rebuilt_s, table.overloaded, mark
        agent.send(agent.gateway, Renew(self.id, self._renewals, agent.now, self._overlay.view.number, *state))

    def _renew_ok(self, answer: RenewOk, sender: str) -> None:
        if answer.epoch != self.id.epoch:
            return
        self._lease.extend(answer.sent_s)
        if answer.view is not None:
            self._overlay.see(answer.view)
        if self._ended.advance_to(answer.ended_below):
            for application in sorted({*self._table.applications(), *self._rounds.applications()}):
                if application < answer.ended_below:
                    self._cancel(application)
        self._rounds.serve()

    def _beat(self, beat: Beat, sender: str) -> None:
        agent = self._agent
        if not self._latest.is_news(beat.worker, beat.incarnation, beat.number):
            return
        self._silence.heard(beat.worker, agent.now)
        changed = self._table.hear(beat)
        for grant in beat.running if changed else ():
            self._starts.withdraw(grant.id)
        for result in beat.finished:
            self._settle(result, sender)
        if changed:
            self._announce()
        if self._leased():
            agent.send(sender, BeatOk(self.id.group, self.id.epoch, self._ended.below))
            if self._ended.above and beat.running:
                for application in sorted(self._ended.above.intersection([g.application for g in beat.running])):
                    agent.send(sender, Drop(application))

    def _leave(self, leave: Leave, sender: str) -> None:
        if self._latest.is_news(leave.worker, leave.incarnation, leave.number):
            self._table.remove(leave.worker)
            self._silence.forget(leave.worker)
            self._announce()

    def _refused(self, refusal: Refused, sender: str) -> None:
        if refusal.grant.id in self._starts:
            self._table.free([refusal.grant])
            self._announce()

    def _settle(self, result: Result, worker: str) -> None:
        name = result.grant.id
        if name in self._settled:
            self._agent.send(worker, DoneAck(name))
        elif name not in self._settling:
            self._settling[name] = result.grant
            self._settles.put(name, self._agent.gateway, Settle(self.id.group, result))

    def _settle_answered(self, answer: Settled, sender: str) -> None:
        if self._settles.withdraw(answer.grant):
            grant = self._settling.pop(answer.grant)
            self._settled.keep(grant.id, True)
            member = self._table.members.get(grant.worker)
            if member is not None and answer.verdict == "paid":
                member.earned += grant.price / MICRO
            if member is not None and grant.id in member.booked:
                self._agent.record_event("booked_after_settling", self.id.group, grant.application, grant.worker)
            self._agent.send(self._agent.workers[grant.worker], DoneAck(grant.id))

    def _host_mother(self, order: HostMother, sender: str) -> None:
        """The gateway repeats the order until she polls. It goes to the same worker while that one is here."""
        if not self._ready():
            return
        agent, start, rows = self._agent, order.start, self._table.rows
        key = start.terms.application, start.mother
        worker = self._hosts.get(key)
        if worker not in self._table.members:
            affordable = [row for row, _ in self._placer.allocator.affordable(rows, start.terms.bid)]
            candidates = affordable or [row for row in rows if row.eligible]
            worker = min(candidates, key=lambda row: (row.tasks, -row.initial_price)).worker if candidates else None
        if worker is not None:
            self._hosts.keep(key, worker)
            agent.send(agent.workers[worker], msgspec.structs.replace(start, home=self.id))
            return
        for buddy in self._overlay.buddies():
            if buddy not in order.tried and (address := self._overlay.address_if_willing(buddy)):
                agent.send(address, HostMother(buddy, start, (*order.tried, self.id.group)))
                return

    def _request(self, request: Request, sender: str) -> None:
        if self._ready() and request.terms.application not in self._ended:
            self._rounds.request(request, sender)

    def _status(self, status: Status, sender: str) -> None:
        if self._ready():
            grants = [*self._table.grants_of(status.application), *self._settling.values()]
            held = {grant.slot for grant in grants if grant.application == status.application}
            missing = pack(slot for slot in unpack(status.slots) if slot[0] not in held)
            signature = self.id.group, self.id.epoch
            self._agent.send(sender, Missing(status.application, status.mother, *signature, missing))

    def _spread(self, cancel: Cancel, sender: str) -> None:
        self._agent.send(sender, CancelOk(cancel.application))
        if cancel.application not in self._spread_before:
            self._spread_before.keep(cancel.application, True)
            self._cancel(cancel.application)
            self._overlay.spread(cancel.application, cancel.groups)

    def _cancel(self, application: int) -> None:
        """A task that a worker has listed stays booked until a beat shows that it has stopped."""
        self._ended.add(application)
        self._rounds.drop(application)
        grants = self._table.grants_of(application)
        self._table.free(grant for grant in grants if grant not in self._table.members[grant.worker].listed)
        for worker in dict.fromkeys(grant.worker for grant in grants):
            self._agent.send(self._agent.workers[worker], Drop(application))
        self._announce()
