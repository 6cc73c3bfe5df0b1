# Compiled with mypyc.
"""An application's mother task: it requests the application's slots, and again any that are lost, until all end."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Final

from gridloom.coordinator.keepalive import Keepalive
from gridloom.coordinator.messages import applications as m
from gridloom.coordinator.messages.common import NOBODY
from gridloom.coordinator.messages.slot_ranges import SlotRanges, pack, unpack
from gridloom.coordinator.setup import JoinAgent
from gridloom.protocol.liveness import EpochFence, FailureDetector
from gridloom.protocol.retries import Outbox

CONFIRM_PROBES: Final = 0.8
"""A slot is lost if it is reported missing twice, this many `probe` periods apart. One report alone may only mean that
the slot has just been paid."""


class Mother:
    """Each unsettled slot is in one of four states: wanted, in a request, placed with a group, or given up."""

    def __init__(self, host: JoinAgent, start: m.StartMother) -> None:
        self._host = host
        self._context = host.context()
        self._settings = settings = host.settings
        self._terms = start.terms
        self._id = start.terms.application, start.mother
        self._strategy = None if host.setup.batching else host.setup.applications[start.terms.application].strategy
        self.home = start.home.group
        self._view_number = 0
        self._coordinators = {start.home.group: start.home}
        self._fence = EpochFence()
        self._generations = dict(unpack(start.slots))
        """The generation of each unsettled slot."""
        self._settled = start.settled
        self._wanted = list(self._generations)
        self._requests: dict[int, list[int]] = {}
        self._placed: dict[int, int] = {}
        """The group that holds each placed slot."""
        self._given_up: set[int] = set()
        self._missed_s: dict[int, float] = {}
        """When each slot was first reported missing."""
        self._groups_used: set[int] | None = None if start.mother else set()
        """Every group that may hold one of its tasks. None once it cannot be sure of that."""
        self._last_request = 0
        self._replied = False
        self._all_placed = False
        self._close: m.Close | None = None
        self._outbox: Outbox[int] = Outbox(self._context, settings.resend)
        self.detector: FailureDetector[int] = FailureDetector(settings.dead)
        self._keepalive = Keepalive(settings)
        self._timers = [
            host.every(settings.beat, self._tick, settings.beat),
            host.every(settings.probe, self._probe, settings.probe),
        ]
        self._tick()

    def stop(self) -> None:
        self._outbox.clear()
        for timer in self._timers:
            timer.cancel()

    def receive(self, message: m.ToMother) -> None:
        if self._close:
            return
        if isinstance(message, m.Progress):
            self._on_progress(message)
        elif isinstance(message, m.FromGroup) and self._fence.accept(message.origin, message.epoch):
            self._on_group_message(message)

    def _on_group_message(self, message: m.FromGroup) -> None:
        if isinstance(message, m.Busy) and message.request in self._requests:
            self.detector.heartbeat(message.request, self._context.now)
            if self._settings.keepalive > self._settings.resend:
                self._outbox.postpone(message.request, self._settings.keepalive)
        elif isinstance(message, m.Reply) and message.request in self._requests:
            self._on_reply(message)
        elif isinstance(message, m.Missing):
            self._on_missing(message.origin, unpack(message.slots))

    def _tick(self) -> None:
        if not self._close:
            for request in self.detector.pop_dead(self._context.now):
                self._groups_used = None
                self._retry(self._cancel_request(request))
                self._keepalive.note_news()  # Its view may be out of date.
            self._request_wanted()
        if self._keepalive.tick() or self._close:
            self.poll()

    def poll(self) -> None:
        """Sends the gateway a `Poll`, or repeats the `Close`."""
        self._keepalive.note_sent()
        poll = m.Poll(*self._id, self._view_number, self._settled, self._replied, self._is_waiting())
        self._context.send(self._host.gateway, self._close or poll)

    def _is_waiting(self) -> bool:
        return bool(self._wanted or self._requests)

    def _request_wanted(self) -> None:
        if not self._wanted:
            return
        self._wanted = [slot for slot in self._wanted if slot in self._generations]
        coordinator = self._coordinators[self.home]
        if self._wanted and coordinator.worker != NOBODY:
            self._last_request += 1
            self._wanted.sort()
            slots, pending = self._ranges(self._wanted), tuple(self._requests)
            self._requests[self._last_request], self._wanted = self._wanted, []
            self.detector.heartbeat(self._last_request, self._context.now)
            fields = self.home, (*self._id, self._last_request), self._terms, slots, pending
            request = m.StrategicRequest(*fields, self._strategy) if self._strategy else m.Request(*fields)
            self._outbox.put(self._last_request, self._host.workers[coordinator.worker], request)

    def _ranges(self, slots: Iterable[int]) -> SlotRanges:
        return pack((slot, self._generations[slot]) for slot in slots)

    def _cancel_request(self, request: int) -> list[int]:
        """Stops repeating a request, and returns those of its slots that are still unsettled."""
        self._outbox.cancel(request)
        self.detector.unwatch(request)
        return [slot for slot in self._requests.pop(request) if slot in self._generations]

    def _retry(self, slots: Iterable[int]) -> None:
        for slot in slots:
            self._generations[slot] += 1
            self._wanted.append(slot)

    def _on_reply(self, reply: m.Reply) -> None:
        asked = self._cancel_request(reply.request)
        for slot, group in unpack(reply.placed):
            if slot in self._generations:
                self._placed[slot] = group
        if self._groups_used is not None:
            self._groups_used.update([*reply.silent, *[group for _, _, group in reply.placed]])
        left = [slot for slot in asked if slot not in self._placed]
        moves = isinstance(reply, m.NoMemory)
        if moves and reply.origin == self.home:
            groups = list(self._coordinators)
            self.home = groups[(groups.index(self.home) + 1) % len(groups)]
        patient = self._strategy is None or not self._strategy.gives_up_at(self._context.now)
        if moves or (patient and self._settings.on_partial == "retry"):
            self._wanted += left
        else:
            self._given_up.update(left)
        if len(self._placed) == len(self._generations) and not self._all_placed:
            self._all_placed = True
            self._host.record_event("placed", self.home, self._terms.application)
        if not (self._replied and self._is_waiting()):
            self._replied = True
            self.poll()
        self._close_if_done(aborted=bool(left) and not moves and self._settings.on_partial == "abort")

    def _on_progress(self, progress: m.Progress) -> None:
        self._keepalive.note_answer()
        if (view := progress.view) is not None and view.number > self._view_number:
            self._view_number = view.number
            self._coordinators = {coordinator.group: coordinator for coordinator in view.coordinators}
            if self.home not in self._coordinators:
                self.home = view.coordinators[self._terms.application % len(view.coordinators)].group
            self._fence.accept(self.home, self._coordinators[self.home].epoch)  # Shuts out earlier epochs.
        self._settled = max(self._settled, progress.first + len(progress.slots))
        for slot in progress.slots:
            self._generations.pop(slot, None)
            self._placed.pop(slot, None)
            self._missed_s.pop(slot, None)
            self._given_up.discard(slot)
        self._close_if_done()

    def _close_if_done(self, aborted: bool = False) -> None:
        """Closes the application if it is aborted, or if every slot is settled or given up."""
        if aborted or len(self._given_up) == len(self._generations):
            groups = None if self._groups_used is None or self._requests else tuple(sorted(self._groups_used))
            abandoned = self._generations if aborted else self._given_up
            self._close = m.Close(*self._id, self.home, self._ranges(sorted(abandoned)), groups)
            self._outbox.clear()
            self.poll()

    def _probe(self) -> None:
        """Asks each group whether it still holds the slots that were placed there."""
        held: dict[int, list[tuple[int, int]]] = {}
        for slot, group in self._placed.items() if not self._close and self._view_number else ():
            held.setdefault(group, []).append((slot, self._generations[slot]))
        for group, slots in held.items():
            coordinator = self._coordinators.get(group)
            if coordinator is None or coordinator.worker == NOBODY:
                self._on_missing(group, slots)
            else:
                self._context.send(self._host.workers[coordinator.worker], m.Status(group, *self._id, pack(slots)))

    def _on_missing(self, group: int, slots: Iterable[tuple[int, int]]) -> None:
        now = self._context.now
        missed = {s for s, generation in slots if self._placed.get(s) == group and self._generations[s] == generation}
        for slot in [slot for slot in self._missed_s if self._placed[slot] == group and slot not in missed]:
            del self._missed_s[slot]
        for slot in sorted(missed):
            if now - self._missed_s.setdefault(slot, now) > CONFIRM_PROBES * self._settings.probe:
                del self._placed[slot], self._missed_s[slot]
                self._groups_used = None  # Its worker may have moved to another group, and still be running it.
                self._retry([slot])
        if missed:
            self._keepalive.note_news()  # A poll tells whether they have been paid.
            self._request_wanted()
