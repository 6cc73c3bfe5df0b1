"""The client that submits the scenario's applications when they are due, and may host their mothers."""

from __future__ import annotations

from collections import defaultdict, deque

from gridloom.coordinator.ended_applications import EndedApplications
from gridloom.coordinator.messages.applications import Accepted, Rejected, Submit
from gridloom.coordinator.messages.common import Terms
from gridloom.coordinator.mother.mother import MotherHost
from gridloom.protocol.agent import handles
from gridloom.protocol.retries import Outbox

WINDOW = 256
"""The submissions of one account that may be unanswered or rejected at once. Later ones wait their turn."""


class Client(MotherHost):
    def __init__(self) -> None:
        super().__init__()
        self._sequential = self.settings.start == "sequential"
        self._outbox: Outbox[int] = Outbox(self, self.settings.resend)
        self._waiting: defaultdict[str, deque[int]] = defaultdict(deque)
        self._out: defaultdict[str, int] = defaultdict(int)
        self._done = EndedApplications(self.store.get("done_below", 0))
        self._arrive(self._done.below)

    @handles(Accepted)
    def accepted(self, message: Accepted, sender: str) -> None:
        if message.replied or not self._sequential:
            self._pass_on(message.application)

    @handles(Rejected)
    def rejected(self, message: Rejected, sender: str) -> None:
        if message.final:
            self._pass_on(message.application)

    def _arrive(self, number: int) -> None:
        applications = self.setup.applications
        if number < len(applications):
            self.at(applications[number].bag.arrival_s, lambda: self._queue(number))

    def _queue(self, number: int) -> None:
        self.record_event("arrived", application=number)
        self._waiting[self._lane(number)].append(number)
        self._submit(self._lane(number))
        self._arrive(number + 1)

    def _lane(self, number: int) -> str:
        return "" if self._sequential else self.setup.applications[number].name

    def _submit(self, lane: str) -> None:
        if not self._waiting[lane] or self._out[lane] >= (1 if self._sequential else WINDOW):
            return
        self._out[lane] += 1
        number = self._waiting[lane].popleft()
        application = self.setup.applications[number]
        tasks, bid, priority = application.order
        will_retry = self.settings.on_rejected == "retry"
        if self._sequential:
            self.record_event("turn", application=number)
        terms = Terms(number, bid, priority, application.deadline_s)
        self._outbox.put(number, self.gateway, Submit(terms, application.name, tasks, will_retry))

    def _pass_on(self, number: int) -> None:
        if not self._outbox.withdraw(number):
            return
        self._done.add(number)
        if self._done.advance():
            self.store["done_below"] = self._done.below
        self._out[self._lane(number)] -= 1
        self._submit(self._lane(number))
