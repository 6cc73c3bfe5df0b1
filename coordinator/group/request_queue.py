# Compiled with mypyc.
"""A coordinator's queue of requests. A round is one attempt at home, and then one at each buddy in turn."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice

import msgspec

from gridloom.coordinator.group.overlay import Overlay
from gridloom.coordinator.group.price_table import PriceTable
from gridloom.coordinator.messages.applications import Busy, NoMemory, Reply, Request, RequestId, StrategicRequest
from gridloom.coordinator.messages.common import CoordinatorId, Terms
from gridloom.coordinator.messages.groups import Forward, ForwardReply
from gridloom.coordinator.messages.slot_ranges import SlotRanges, count_slots, drop_first, pack, unpack
from gridloom.coordinator.setup import JoinAgent
from gridloom.protocol.context import Timer
from gridloom.protocol.retries import DecisionCache, Outbox


class PendingRequest:
    """A mother task's request that has not been answered yet."""

    def __init__(self, request: Request, mother: str) -> None:
        self.request = request
        self.mother = mother
        self.unplaced = request.slots
        self.rounds = 0
        self.placed: list[tuple[int, int]] = []
        self.buddies: list[int] = []
        """The buddies still to ask in this round."""
        self.silent: set[int] = set()
        self.dropped = False
        self._strategy = request.strategy if isinstance(request, StrategicRequest) else None

    def terms_at(self, now: float) -> Terms:
        """The request's terms, with the bid that it has risen to."""
        terms = self.request.terms
        if self._strategy is None:
            return terms
        return msgspec.structs.replace(terms, bid=self._strategy.bid_at(now, terms.bid))

    def is_out_of_patience(self, now: float) -> bool:
        return self._strategy is not None and self._strategy.gives_up_at(now)

    def place(self, count: int, group: int) -> None:
        if count:
            self.placed += [(slot, group) for slot, _ in islice(unpack(self.unplaced), count)]
            self.unplaced = drop_first(self.unplaced, count)


class RequestQueue:
    """Serves requests in order. While one waits for a buddy's answer it serves the others, that buddy's too."""

    def __init__(
        self,
        agent: JoinAgent,
        coordinator: CoordinatorId,
        overlay: Overlay,
        table: PriceTable,
        attempt: Callable[[Terms, SlotRanges, int | None], int],
        ready: Callable[[], bool],
    ) -> None:
        self._context = agent.context()
        self._settings = agent.settings
        self._group, self._epoch = coordinator.group, coordinator.epoch
        self._overlay = overlay
        self._table = table
        self._attempt = attempt
        self._ready = ready
        self._queue: deque[PendingRequest | tuple[Forward, str]] = deque()
        self._pending: dict[int, dict[RequestId, PendingRequest]] = {}
        self._replies: DecisionCache[RequestId, Reply] = DecisionCache()
        self._forward_replies: DecisionCache[tuple[int, int, int], ForwardReply] = DecisionCache()
        self._forwards: Outbox[int] = Outbox(self._context, agent.settings.resend)
        self._forwarded_to: dict[int, tuple[PendingRequest, int]] = {}
        self._last_forward = 0
        self._tick = -1
        self._timer: Timer | None = None

    def applications(self) -> list[int]:
        return list(self._pending)

    def waiting(self) -> Iterator[tuple[Terms, int]]:
        """The current terms and the number of unplaced tasks of each request whose home this is."""
        for own in self._pending.values():
            for pending in own.values():
                yield pending.terms_at(self._context.now), count_slots(pending.unplaced)

    def stop(self) -> None:
        for application in self.applications():
            self.drop(application)
        self._queue.clear()
        self._forwards.clear()

    def drop(self, application: int) -> None:
        for request_id in list(self._pending.get(application, ())):
            self._remove(request_id)

    def on_request(self, request: Request, sender: str) -> None:
        """A new request replaces those that its mother task has given up, and those of earlier mother tasks."""
        application, mother, number = request.id
        known = list(self._pending.get(application, ()))
        if reply := self._replies.get(request.id):
            self._context.send(sender, reply)
        elif request.id in known:
            self._context.send(sender, Busy(application, mother, self._group, self._epoch, number))
        elif all(other[1] <= mother for other in known):
            for other in known:
                if other < request.id and (other[1] < mother or other[2] not in request.pending):
                    self._remove(other)
            pending = PendingRequest(request, sender)
            self._pending.setdefault(application, {})[request.id] = pending
            self._enqueue(pending)

    def on_forward(self, forward: Forward, sender: str) -> None:
        key = forward.origin, forward.epoch, forward.number
        if reply := self._forward_replies.get(key):
            if reply.placed is not None or self._ready():
                self._context.send(sender, reply)
        elif self._ready():
            self._cache_reply(forward, None)
            self._enqueue((forward, sender))
        else:
            self._context.send(sender, self._cache_reply(forward, 0))

    def on_forward_reply(self, reply: ForwardReply, sender: str) -> None:
        epoch, number = reply.forward
        if epoch != self._epoch:
            return
        if reply.placed is None:
            self._forwards.reset_sends(number)
        elif self._forwards.cancel(number):
            pending, buddy = self._forwarded_to.pop(number)
            pending.place(reply.placed, buddy)
            self._continue_round(pending)

    def skip_buddy(self, group: int) -> None:
        """Stops waiting for a buddy that has answered `WrongView`."""
        for number in [number for number, (_, buddy) in self._forwarded_to.items() if buddy == group]:
            self._forwards.cancel(number)
            self._on_buddy_silent(number)

    def serve(self) -> None:
        """Schedules the next attempt. With an `attempt_time`, that is at 0.5, 1.5, ... times it, between arrivals."""
        period = self._settings.attempt_time
        if self._timer is None and self._queue and self._ready():
            if period:
                self._tick = max(self._tick + 1, math.ceil(self._context.now / period - 0.5))
            self._timer = self._context.timer(self._serve_next)
            self._timer.set((self._tick + 0.5) * period if period else self._context.now)

    def _enqueue(self, item: PendingRequest | tuple[Forward, str]) -> None:
        self._queue.append(item)
        self.serve()

    def _serve_next(self) -> None:
        self._timer = None
        while self._queue and isinstance(self._queue[0], PendingRequest) and self._queue[0].dropped:
            self._queue.popleft()
        if self._queue and self._ready():
            item = self._queue.popleft()
            if isinstance(item, PendingRequest):
                item.rounds += 1
                item.place(self._attempt(item.terms_at(self._context.now), item.unplaced, item.rounds), self._group)
                item.buddies = self._overlay.buddies()
                self._continue_round(item)
            else:
                forward, sender = item
                self._context.send(
                    sender, self._cache_reply(forward, self._attempt(forward.terms, forward.slots, None))
                )
        self.serve()

    def _cache_reply(self, forward: Forward, placed: int | None) -> ForwardReply:
        reply = ForwardReply(forward.origin, self._group, self._epoch, (forward.epoch, forward.number), placed)
        self._forward_replies.put((forward.origin, forward.epoch, forward.number), reply)
        return reply

    def _continue_round(self, pending: PendingRequest) -> None:
        if pending.dropped:
            return
        while pending.unplaced and pending.buddies:
            buddy = pending.buddies.pop(0)
            if address := self._overlay.address_if_available(buddy):
                self._forward(pending, buddy, address)
                return
        if pending.unplaced and not self._table.has_memory(pending.request.terms.shape):
            self._reply(pending, NoMemory)
        elif (
            not pending.unplaced
            or pending.rounds >= self._settings.max_rounds
            or pending.is_out_of_patience(self._context.now)
        ):
            self._reply(pending, Reply)
        elif self._settings.retry_gap:
            self._context.timer(partial(self._enqueue, pending)).set(self._context.now + self._settings.retry_gap)
        else:
            self._enqueue(pending)

    def _forward(self, pending: PendingRequest, buddy: int, address: str) -> None:
        self._last_forward += 1
        number = self._last_forward
        self._forwarded_to[number] = pending, buddy
        forward = Forward(
            buddy, self._group, self._epoch, number, pending.terms_at(self._context.now), pending.unplaced
        )
        give_up = partial(self._on_buddy_silent, number)
        self._forwards.put(number, address, forward, self._settings.forward_sends, give_up)

    def _on_buddy_silent(self, number: int) -> None:
        pending, buddy = self._forwarded_to.pop(number)
        pending.silent.add(buddy)
        self._continue_round(pending)

    def _reply(self, pending: PendingRequest, kind: type[Reply]) -> None:
        application, mother, number = request_id = pending.request.id
        self._remove(request_id)
        placed, silent = pack(pending.placed), tuple(sorted(pending.silent))
        reply = kind(application, mother, self._group, self._epoch, number, placed, silent)
        self._replies.put(request_id, reply)
        self._context.send(pending.mother, reply)

    def _remove(self, request_id: RequestId) -> None:
        """The request may still be in the queue or with a buddy. `dropped` stops it there."""
        own = self._pending[request_id[0]]
        own.pop(request_id).dropped = True
        if not own:
            del self._pending[request_id[0]]
