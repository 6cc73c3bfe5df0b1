"""A server's decisions, with no I/O: sending tasks, taking results and timing tasks out (Donassolo 2011, 3.3)."""

from __future__ import annotations

import heapq
import math
from typing import Final

from gridloom.agents.boinc.backlog import Backlog, Unit
from gridloom.agents.boinc.holdings import TOLERANCE_S
from gridloom.agents.boinc.messages import Assignment, WorkRequest
from gridloom.agents.boinc.send_policy import Offer, SendPolicy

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


class Dispatcher:
    """A task is due `deadline_s` plus `deadline_s_per_flop` for each of its flop after it is sent."""

    def __init__(self, backlog: Backlog, policy: SendPolicy, deadline_s: float, deadline_s_per_flop: float) -> None:
        self.backlog = backlog
        self.live: dict[int, LiveTask] = {}
        self.newest_task = 0
        self._policy = policy
        self._deadline_s = deadline_s
        self._deadline_s_per_flop = deadline_s_per_flop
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
                self._retire(task)
                self.backlog.requeue(task.unit)
                timed_out.append(task)
        return timed_out

    def lost(self, client: str, newest_task: int) -> list[LiveTask]:
        """The client's live tasks that never reached it."""
        tasks = self._by_client.get(client)
        if tasks is None or tasks[-1].number <= newest_task:
            return []
        return [task for task in tasks if task.number > newest_task]

    def assign(self, now: float, client: str, request: WorkRequest) -> list[LiveTask]:
        offer = Offer(now, client, request)
        policy = self._policy

        def accepts(flop: float) -> bool:
            return policy.accepts(offer, flop / offer.speed, self._due(now, flop))

        tasks: list[LiveTask] = []
        while offer.added < MAX_PER_REPLY and policy.wants_more(offer):
            unit = self.backlog.find(client, accepts)
            if unit is None:
                break
            self.newest_task += 1
            task = LiveTask(self.newest_task, unit, client, now, self._due(now, unit.flop))
            unit.clients.append(client)
            self.track(task)
            self.backlog.requeue(unit)
            offer.add(unit.flop / offer.speed, task.deadline)
            tasks.append(task)
        return tasks

    def report(self, task_number: int, unit_number: int) -> tuple[LiveTask | None, Unit | None]:
        """The task if it is on time, and the unit if this result finishes it. A late result still does that."""
        unit = self.backlog.units.get(unit_number)
        task = self.live.get(task_number)
        if unit is None or (unit.done and task is None):
            return None, None
        if task is not None:
            self._retire(task)
        finished = None if unit.done else unit
        if finished is not None:
            self.backlog.complete(unit)
        self.backlog.requeue(unit)
        return task, finished

    def track(self, task: LiveTask) -> None:
        """Makes a task live. Tasks must come in the order of their numbers."""
        task.unit.live.append(task.number)
        self.live[task.number] = task
        self._by_client.setdefault(task.client, []).append(task)
        if len(self._deadlines) > 2 * len(self.live) + 64:  # Mostly reported tasks, whose deadlines are far off.
            self._deadlines = sorted([(live.deadline, live.number) for live in self.live.values()])
        else:
            heapq.heappush(self._deadlines, (task.deadline, task.number))
        self._next_deadline = self._deadlines[0][0]

    def _due(self, now: float, flop: float) -> float:
        return now + (self._deadline_s + self._deadline_s_per_flop * flop)

    def _retire(self, task: LiveTask) -> None:
        task.unit.live.remove(task.number)
        del self.live[task.number]
        tasks = self._by_client[task.client]
        tasks.remove(task)
        if not tasks:
            del self._by_client[task.client]
