"""The part of a server that answers requests for work and keeps its state saved. It is compiled, being the hottest."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from gridloom.agents.boinc.dispatcher import Dispatcher
from gridloom.agents.boinc.messages import WorkReply, WorkRequest
from gridloom.agents.boinc.saved import forget_changes, save_changes
from gridloom.protocol.hosting.port import Port
from gridloom.protocol.hosting.timers import Timer

if TYPE_CHECKING:
    from gridloom.agents.boinc.server import Server


class Clerk:
    def __init__(self, server: Server, port: Port, dispatcher: Dispatcher) -> None:
        self._server = server
        self._port = port
        self._dispatcher = dispatcher
        self._backlog = dispatcher.backlog
        self._store: Any = server.store if server.may_crash else None
        self._traced: bool = server.traced
        self._labels: dict[str, object] = {"project": server.project.name}
        self._posted: bool = server.project.posted
        self._warmup_s: float = server.project.warmup_s
        self._no_tasks = WorkReply((), server.project.reconnect_s)
        self._alarm: Timer | None = None
        self._alarm_at = math.inf

    def give_work(self, request: WorkRequest, sender: str) -> WorkReply:
        now = self.catch_up()
        tasks = self._dispatcher.lost(sender, request.newest_task)
        if tasks:
            self.count(now, "tasks_resent", len(tasks))
        else:
            tasks = self._dispatcher.assign(now, sender, request)
            self.count(now, "tasks_sent" if tasks else "empty_replies", len(tasks) or 1)
            if self._backlog.passed_over:
                self.count(now, "units_passed_over", self._backlog.passed_over)
                self._backlog.passed_over = 0
        if self._traced:
            self._server.log("send" if tasks else "refuse", client=sender, tasks=[task.number for task in tasks])
        self.settle()
        if not tasks:
            return self._no_tasks
        return WorkReply(tuple([task.assignment() for task in tasks]), self._no_tasks.reconnect_s)

    def catch_up(self) -> float:
        """Returns the time."""
        now = self._port.now()
        for task in self._dispatcher.advance(now):
            self._server.task_row(task, "timed_out", task.deadline, not task.unit.done)
            self._port.record("tasks_timed_out", 1.0, self._labels)
        return now

    def settle(self) -> None:
        """Saves what changed, before any reply leaves, and keeps the alarm no later than the next thing due."""
        if self._store is None:
            forget_changes(self._dispatcher)
        else:
            save_changes(self._dispatcher, self._store)
        if self._posted and not self._backlog.batches and self._backlog.next_arrival == math.inf:
            self._port.finish()
        due = self._dispatcher.next_due()
        if due < self._alarm_at:
            if self._alarm is not None:
                self._alarm.cancel()
            self._alarm = self._port.at(due, self.ring)
            self._alarm_at = due

    def ring(self) -> None:
        self._alarm_at = math.inf
        self.catch_up()
        self.settle()

    def count(self, now: float, name: str, value: int) -> None:
        """For what has no rows. A total is over the whole run, so the warm-up's part is kept beside it."""
        self._port.record(name, float(value), self._labels)
        if now < self._warmup_s:
            self._port.record(f"warmup_{name}", float(value), self._labels)
