"""A coordinator's queue: each request gets an attempt at home, then goes round the buddies, until it is placed."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice
from typing import TYPE_CHECKING

from gridloom.coordinator.agent import JoinAgent
from gridloom.coordinator.group.overlay import Overlay
from gridloom.coordinator.messages.applications import Busy, Reply, Request, RequestId
from gridloom.coordinator.messages.common import CoordinatorId, Terms
from gridloom.coordinator.messages.groups import Forward, ForwardReply
from gridloom.coordinator.messages.slot_ranges import SlotRanges, drop_first, pack, unpack
from gridloom.protocol.retries import DecisionCache, Outbox

if TYPE_CHECKING:
    from gridloom.protocol.context import Timer


@dataclass
class Open:
    """A request that has not been answered yet."""

    request: Request
    mother: str
    left: SlotRanges
    rounds: int = 0
    placed: list[tuple[int, int]] = field(default_factory=list)
    buddies: list[int] = field(default_factory=list)
    """Those still to ask in this round."""
    silent: set[int] = field(default_factory=set)
    dropped: bool = False

    def place(self, count: int, group: int) -> None:
        self.placed += [(slot, group) for slot, _ in islice(unpack(self.left), count)]
        self.left = drop_first(self.left, count)


class Rounds:
    """It never waits for a buddy: meanwhile it serves the rest of the queue, that buddy's requests too."""

    def __init__(
        self,
        agent: JoinAgent,
        coordinator: CoordinatorId,
        overlay: Overlay,
        attempt: Callable[[Terms, SlotRanges, int | None], int],
        ready: Callable[[], bool],
    ) -> None:
        self._agent = agent
        self._settings = agent.settings
        self._signature = coordinator.group, coordinator.epoch
        self._overlay = overlay
        self._attempt = attempt
        self._ready = ready
        self._queue: deque[Open | tuple[Forward, str]] = deque()
        self._open: dict[int, dict[RequestId, Open]] = {}
        self._replies: DecisionCache[RequestId, Reply] = DecisionCache()
        self._forward_replies: DecisionCache[tuple[int, int, int], ForwardReply] = DecisionCache()
        self._forwards: Outbox[int] = Outbox(agent, agent.settings.resend)
        self._asking: dict[int, tuple[Open, int]] = {}
        self._forwarded = 0
        self._tick = -1
        self._timer: Timer | None = None

    def applications(self) -> list[int]:
        return list(self._open)

    def stop(self) -> None:
        for application in self.applications():
            self.drop(application)
        self._queue.clear()
        self._forwards.clear()

    def drop(self, application: int) -> None:
        for name in list(self._open.get(application, ())):
            self._forget(name).dropped = True

    def request(self, request: Request, sender: str) -> None:
        application, mother, number = request.id
        if reply := self._replies.get(request.id):
            self._agent.send(sender, reply)
        elif request.id in self._open.get(application, ()):
            self._agent.send(sender, Busy(application, mother, *self._signature, number))
        elif all(name[1] <= mother for name in self._open.get(application, ())):
            for name in list(self._open.get(application, ())):
                if name < request.id and (name[1] < mother or name[2] not in request.pending):
                    self._forget(name).dropped = True
            entry = self._open.setdefault(application, {})[request.id] = Open(request, sender, request.slots)
            self._enqueue(entry)

    def forward(self, forward: Forward, sender: str) -> None:
        key = forward.origin, forward.epoch, forward.number
        if reply := self._forward_replies.get(key):
            if reply.placed is not None or self._ready():
                self._agent.send(sender, reply)
        elif self._ready():
            self._note(forward, None)
            self._enqueue((forward, sender))
        else:
            self._agent.send(sender, self._note(forward, 0))

    def forward_reply(self, reply: ForwardReply) -> None:
        epoch, number = reply.forward
        if epoch != self._signature[1]:
            return
        if reply.placed is None:
            self._forwards.prolong(number)
        elif self._forwards.withdraw(number):
            entry, buddy = self._asking.pop(number)
            entry.place(reply.placed, buddy)
            self._go_round(entry)

    def skip(self, group: int) -> None:
        """Stops waiting for a buddy that is not where the view says."""
        for number in [number for number, (_, buddy) in self._asking.items() if buddy == group]:
            self._forwards.withdraw(number)
            self._unanswered(number)

    def serve(self) -> None:
        """Where attempts take time, they fall on ticks half a period off its multiples, clear of the arrivals."""
        period = self._settings.attempt_time
        if self._timer is None and self._queue and self._ready():
            if period:
                self._tick = max(self._tick + 1, math.ceil(self._agent.now / period - 0.5))
            self._timer = self._agent.at((self._tick + 0.5) * period if period else self._agent.now, self._serve_next)

    def _enqueue(self, item: Open | tuple[Forward, str]) -> None:
        self._queue.append(item)
        self.serve()

    def _serve_next(self) -> None:
        self._timer = None
        while self._queue and isinstance(self._queue[0], Open) and self._queue[0].dropped:
            self._queue.popleft()
        if self._queue and self._ready():
            item = self._queue.popleft()
            if isinstance(item, Open):
                item.rounds += 1
                item.place(self._attempt(item.request.terms, item.left, item.rounds), self._signature[0])
                item.buddies = self._overlay.buddies()
                self._go_round(item)
            else:
                forward, sender = item
                self._agent.send(sender, self._note(forward, self._attempt(forward.terms, forward.slots, None)))
        self.serve()

    def _note(self, forward: Forward, placed: int | None) -> ForwardReply:
        reply = ForwardReply(forward.origin, *self._signature, (forward.epoch, forward.number), placed)
        self._forward_replies.keep((forward.origin, forward.epoch, forward.number), reply)
        return reply

    def _go_round(self, entry: Open) -> None:
        if entry.dropped:
            return
        while entry.left and entry.buddies:
            buddy = entry.buddies.pop(0)
            if address := self._overlay.address_if_willing(buddy):
                self._ask(entry, buddy, address)
                return
        if not entry.left or entry.rounds >= self._settings.max_rounds:
            self._reply(entry)
        elif self._settings.retry_gap:
            self._agent.at(self._agent.now + self._settings.retry_gap, lambda: self._enqueue(entry))
        else:
            self._enqueue(entry)

    def _ask(self, entry: Open, buddy: int, address: str) -> None:
        self._forwarded += 1
        number = self._forwarded
        self._asking[number] = entry, buddy
        forward = Forward(buddy, *self._signature, number, entry.request.terms, entry.left)
        self._forwards.put(number, address, forward, self._settings.forward_sends, lambda: self._unanswered(number))

    def _unanswered(self, number: int) -> None:
        entry, buddy = self._asking.pop(number)
        entry.silent.add(buddy)
        self._go_round(entry)

    def _reply(self, entry: Open) -> None:
        application, mother, number = name = entry.request.id
        self._forget(name)
        reply = Reply(application, mother, *self._signature, number, pack(entry.placed), tuple(sorted(entry.silent)))
        self._replies.keep(name, reply)
        self._agent.send(entry.mother, reply)

    def _forget(self, name: RequestId) -> Open:
        own = self._open[name[0]]
        entry = own.pop(name)
        if not own:
            del self._open[name[0]]
        return entry
