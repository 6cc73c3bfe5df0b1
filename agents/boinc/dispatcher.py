"""A server's decisions, with no I/O: sending tasks, taking results and timing tasks out (Donassolo 2011, 3.3)."""

from __future__ import annotations

import heapq
import math
from collections import Counter
from typing import Final

from gridloom.agents.boinc.backlog import Backlog, Taker
from gridloom.agents.boinc.holdings import TOLERANCE_S
from gridloom.agents.boinc.messages import Assignment, Result, WorkRequest
from gridloom.agents.boinc.send_policy import Offer, SendPolicy
from gridloom.agents.boinc.units import UNTIED, Answer, Unit
from gridloom.agents.boinc.validator import Validator

MAX_PER_REPLY: Final = 1000


class LiveTask:
    """A task from its sending until it is reported or times out."""

    def __init__(self, number: int, unit: Unit, client: str, sent: float, deadline: float) -> None:
        self.number = number
        self.unit = unit
        self.client = client
        self.sent = sent
        self.deadline = deadline

    def assignment(self) -> Assignment:
        unit = self.unit
        return Assignment(self.number, unit.number, unit.flop, self.deadline, unit.input_bytes, unit.output_bytes)


class Terms:
    """What a project's tasks have in common. Each is due `deadline_s`, and so much for each flop, after it is sent."""

    def __init__(self, deadline_s: float, deadline_s_per_flop: float, threads: int, memory_bytes: float) -> None:
        self.deadline_s = deadline_s
        self.deadline_s_per_flop = deadline_s_per_flop
        self.threads = threads
        self.memory_bytes = memory_bytes

    def due(self, now: float, flop: float) -> float:
        return now + (self.deadline_s + self.deadline_s_per_flop * flop)


class SendTest(Taker):
    def __init__(self, policy: SendPolicy, offer: Offer, terms: Terms) -> None:
        self.rate: float = offer.speed * offer.threads
        self._policy = policy
        self._offer = offer
        self._terms = terms

    def accepts(self, flop: float) -> bool:
        return self._policy.accepts(self._offer, flop / self.rate, self._terms.due(self._offer.now, flop))


class Report:
    """What a result has brought about."""

    def __init__(self, unit: Unit, task: LiveTask | None, was_open: bool, judged: tuple[Answer, ...]) -> None:
        self.unit = unit
        self.task = task
        """None if it was late."""
        self.was_open = was_open
        self.judged = judged


class Dispatcher:
    def __init__(self, backlog: Backlog, validator: Validator, policy: SendPolicy, terms: Terms) -> None:
        self.backlog = backlog
        self.validator = validator
        self.live: dict[int, LiveTask] = {}
        self.newest_task = 0
        self.platforms: dict[str, str] = {}
        """Of each client that has asked and has the memory for a task."""
        self.new_clients: list[str] = []
        self._policy = policy
        self._terms = terms
        self._by_client: dict[str, list[LiveTask]] = {}
        self._deadlines: list[tuple[float, int]] = []
        self._next_deadline = math.inf

    def next_due(self) -> float:
        """When `advance` next has something to do."""
        return min(self.backlog.next_arrival, self._next_deadline + 2 * TOLERANCE_S)

    def advance(self, now: float) -> list[LiveTask]:
        """Takes in new batches, and returns the tasks that have timed out. One exactly at its deadline has not."""
        self.backlog.admit(now)
        timed_out: list[LiveTask] = []
        while self._next_deadline + TOLERANCE_S < now:
            task = self.live.get(heapq.heappop(self._deadlines)[1])
            self._next_deadline = self._deadlines[0][0] if self._deadlines else math.inf
            if task is not None:
                self.abandon(task)
                timed_out.append(task)
        return timed_out

    def lost(self, client: str, newest_task: int) -> list[LiveTask]:
        """The client's live tasks that never reached it."""
        tasks = self._by_client.get(client)
        if tasks is None or tasks[-1].number <= newest_task:
            return []
        return [task for task in tasks if task.number > newest_task]

    def assign(self, now: float, client: str, request: WorkRequest) -> list[LiveTask]:
        terms = self._terms
        tasks: list[LiveTask] = []
        if terms.memory_bytes > 0 and terms.memory_bytes > request.memory_bytes * (1 + 1e-9):
            return tasks
        if client not in self.platforms:
            self.platforms[client] = request.platform
            self.new_clients.append(client)
        if not self.backlog.batches:
            return tasks
        policy = self._policy
        offer = Offer(now, client, request, terms.threads)
        test = SendTest(policy, offer, terms)
        while self.backlog.batches and offer.added < MAX_PER_REPLY and policy.wants_more(offer):
            unit = self.backlog.find(client, offer.platform, test)
            if unit is None:
                break
            self.newest_task += 1
            task = LiveTask(self.newest_task, unit, client, now, terms.due(now, unit.flop))
            if not unit.clients:
                unit.first_sent = now
            self.validator.sent(unit, client, offer.platform)
            self.track(task)
            self.backlog.requeue(unit)
            offer.add(unit.flop / test.rate, task.deadline)
            tasks.append(task)
        return tasks

    def report(self, client: str, result: Result) -> Report | None:
        """None if the result changes nothing: it is a repeat, or both late and needless."""
        unit = self.backlog.units.get(result.unit)
        task = self.live.get(result.task)
        if unit is None or (task is None and (unit.done or any(old.task == result.task for old in unit.answers))):
            return None
        if task is not None:
            self._retire(task)
        was_open = not unit.done
        judged = self.validator.take(unit, Answer(result.task, client, result.answer, task is not None))
        if was_open and unit.done:
            self.backlog.complete(unit)
        self.backlog.requeue(unit)
        return Report(unit, task, was_open, judged)

    def abandon(self, task: LiveTask) -> None:
        """A live task will bring no answer, since it has timed out or its real application has failed."""
        self._retire(task)
        self.validator.timed_out(task.unit, task.client)
        self.backlog.requeue(task.unit)

    def stranded(self) -> list[Unit]:
        """The open units that every client which ever asked, and which could have them, has had."""
        crowds = Counter(self.platforms.values())
        crowds[UNTIED] = len(self.platforms)
        units: list[Unit] = []
        for unit in self.backlog.units.values():
            if not unit.done and not unit.live and unit.clients:
                had = [client for client in unit.clients if unit.platform in (UNTIED, self.platforms[client])]
                if len(had) == crowds[unit.platform]:
                    units.append(unit)
        return units

    def track(self, task: LiveTask) -> None:
        """Makes a task live. Tasks must come in the order of their numbers."""
        task.unit.live += (task.number,)
        self.live[task.number] = task
        if task.client in self._by_client:
            self._by_client[task.client].append(task)
        else:
            self._by_client[task.client] = [task]
        if len(self._deadlines) > 2 * len(self.live) + 64:  # Mostly reported tasks, whose deadlines are far off.
            self._deadlines = sorted([(live.deadline, live.number) for live in self.live.values()])
        else:
            heapq.heappush(self._deadlines, (task.deadline, task.number))
        self._next_deadline = self._deadlines[0][0]

    def _retire(self, task: LiveTask) -> None:
        task.unit.live = tuple([number for number in task.unit.live if number != task.number])
        del self.live[task.number]
        tasks = self._by_client[task.client]
        tasks.remove(task)
        if not tasks:
            del self._by_client[task.client]
