"""The part of a server that answers clients and keeps its state saved. It is compiled, being the hottest."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from gridloom.agents.boinc.books import Books
from gridloom.agents.boinc.dispatcher import Dispatcher
from gridloom.agents.boinc.messages import Result, WorkReply, WorkRequest
from gridloom.agents.boinc.saved import forget_changes, save_changes
from gridloom.protocol.context import AgentContext

if TYPE_CHECKING:
    from gridloom.agents.boinc.server import Server


class Clerk:
    def __init__(self, server: Server, context: AgentContext, dispatcher: Dispatcher) -> None:
        self.books = Books(server, context, server.project)
        self._server = server
        self._context = context
        self._dispatcher = dispatcher
        self._backlog = dispatcher.backlog
        self._store: Any = server.store if server.may_crash else None
        self._traced: bool = server.traced
        self._posted: bool = server.project.posted
        self._no_tasks = WorkReply((), server.project.reconnect_s)
        self._alarm = context.timer(self.ring)
        self._alarm_at = math.inf

    def give_work(self, request: WorkRequest, sender: str) -> WorkReply:
        now = self.catch_up()
        tasks = self._dispatcher.lost(sender, request.newest_task)
        if tasks:
            self.books.count(now, "tasks_resent", len(tasks))
        else:
            tasks = self._dispatcher.assign(now, sender, request)
            self.books.count(now, "tasks_sent" if tasks else "empty_replies", len(tasks) or 1)
            if self._context.may_miss_on_end():
                for task in tasks:
                    self.books.sent(task)
            if self._backlog.passed_over:
                self.books.count(now, "units_passed_over", self._backlog.passed_over)
                self._backlog.passed_over = 0
        if self._traced:
            self._server.log("send" if tasks else "refuse", client=sender, tasks=[task.number for task in tasks])
        self.settle()
        if not tasks:
            return self._no_tasks
        return WorkReply(tuple([task.assignment() for task in tasks]), self._no_tasks.reconnect_s)

    def take_result(self, result: Result, sender: str) -> None:
        now = self.catch_up()
        self.books.count(now, "reports", 1)
        report = self._dispatcher.report(sender, result)
        if report is not None:
            self.books.report(now, report, sender, result.answer)
        self.settle()

    def catch_up(self) -> float:
        """Returns the time."""
        now = self._context.now()
        for task in self._dispatcher.advance(now):
            self.books.task(task, "timed_out", task.deadline, not task.unit.done)
            self.books.record("tasks_timed_out", 1.0)
        return now

    def settle(self) -> None:
        """Saves what changed, before any reply leaves, and keeps the alarm no later than the next thing due."""
        if self._store is None:
            forget_changes(self._dispatcher)
        else:
            save_changes(self._dispatcher, self._store)
        if self._posted and not self._backlog.batches and self._backlog.next_arrival == math.inf:
            self._context.finish()
        due = self._dispatcher.next_due()
        if due < self._alarm_at:
            self._alarm.set(due)
            self._alarm_at = due

    def ring(self) -> None:
        self._alarm_at = math.inf
        self.catch_up()
        self.settle()
