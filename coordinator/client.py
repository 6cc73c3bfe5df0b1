"""The client agent: it submits each application when it is due, and repeats it until the gateway decides."""

from __future__ import annotations

import math
from collections import defaultdict, deque

from gridloom.coordinator.ended_applications import EndedApplications
from gridloom.coordinator.messages.applications import Accepted, Rejected, Submit
from gridloom.coordinator.mother.host import MotherHost
from gridloom.protocol.agent import handles
from gridloom.protocol.retries import Outbox

MAX_IN_FLIGHT = 256
"""The most submissions of one account that are being repeated at once. Later ones wait in a queue."""


class Client(MotherHost):
    def __init__(self) -> None:
        super().__init__()
        self._sequential = self.settings.start == "sequential"
        self._will_retry = self.settings.on_rejected == "retry"
        self._outbox: Outbox[int] = Outbox(self.context(), self.settings.resend)
        self._waiting: defaultdict[str, deque[int]] = defaultdict(deque)
        self._in_flight: defaultdict[str, int] = defaultdict(int)
        self._answered = EndedApplications(self.store.get("done_below", 0))
        self._next = self._answered.below
        self._arrival, self._arrival_s = self.context().timer(self._on_arrival), math.inf
        self.setup.on_more = self._schedule_arrival
        self._schedule_arrival()

    @handles(Accepted)
    def on_accepted(self, message: Accepted, sender: str) -> None:
        if message.replied or not self._sequential:
            self._complete(message.application)

    @handles(Rejected)
    def on_rejected(self, message: Rejected, sender: str) -> None:
        if message.final:
            self._complete(message.application)

    def _schedule_arrival(self) -> None:
        applications = self.setup.applications
        if self._next < len(applications) and (time_s := applications[self._next].bag.arrival_s) < self._arrival_s:
            self._arrival_s = time_s
            self._arrival.set(time_s)

    def _on_arrival(self) -> None:
        number, self._next, self._arrival_s = self._next, self._next + 1, math.inf
        self.record_event("arrived", application=number)
        self._waiting[self._queue_of(number)].append(number)
        self._submit_next(self._queue_of(number))
        self._schedule_arrival()

    def _queue_of(self, number: int) -> str:
        """Each account has its own queue, but under `start = "sequential"` all share one."""
        return "" if self._sequential else self.setup.applications[number].name

    def _submit_next(self, queue: str) -> None:
        if not self._waiting[queue] or self._in_flight[queue] >= (1 if self._sequential else MAX_IN_FLIGHT):
            return
        self._in_flight[queue] += 1
        number = self._waiting[queue].popleft()
        application = self.setup.applications[number]
        if self._sequential:
            self.record_event("turn", application=number)
        submit = Submit(application.terms(number), application.name, application.order.tasks, self._will_retry)
        self._outbox.put(number, self.gateway, submit)

    def _complete(self, number: int) -> None:
        if not self._outbox.cancel(number):
            return
        self._answered.add(number)
        if self._answered.advance():
            self.store["done_below"] = self._answered.below
        self._in_flight[self._queue_of(number)] -= 1
        self._submit_next(self._queue_of(number))
