# Compiled with mypyc.
"""Follows each copy of a team's tasks, in this team or a partner's, until it finishes, migrates or is lost."""

from __future__ import annotations

import math
from collections.abc import Callable

from gridloom.agents.grouping import messages as m
from gridloom.agents.grouping.context import RoleContext
from gridloom.agents.grouping.deputy.lending import Lending
from gridloom.agents.grouping.deputy.server_session import ServerSession
from gridloom.agents.grouping.deputy.task_pool import TaskPool
from gridloom.agents.grouping.parts import Copy, CopyId, RunningCopy, Vote
from gridloom.protocol.liveness import FailureDetector


class CopyMonitor:
    def __init__(
        self,
        context: RoleContext,
        pool: TaskPool,
        server: ServerSession,
        lending: Lending,
        dispatch: Callable[[], None],
    ) -> None:
        self.timeouts: FailureDetector[CopyId] = FailureDetector(context.settings.dead)
        self._pauses: FailureDetector[CopyId] = FailureDetector(context.settings.pause_limit or math.inf)
        self._context = context
        self._pool = pool
        self._server = server
        self._lending = lending
        self._dispatch = dispatch
        """Called when a copy may have been queued."""
        self._takeover_done = False

    def tick(self) -> None:
        now, pool = self._context.now, self._pool
        for copy_id in self.timeouts.pop_dead(now):
            self._lending.requests.cancel(copy_id)
            if not pool.requeue(copy_id):
                self._mark_lost(copy_id)
        for copy_id in self._pauses.pop_dead(now):
            pool.mark_stalled(copy_id)
        if not self._takeover_done and now >= self._server.takeover_ends_s:
            self._takeover_done = True
            for entry in pool.tasks.values():
                pool.queue_restarts(entry)

    def watch(self, copy: Copy) -> None:
        """Starts the timeout of a copy that has just been offered, unless it is borrowed."""
        if copy.id[0] == self._pool.team:
            self.timeouts.heartbeat(copy.id, self._context.now)

    def on_running(self, running: RunningCopy, now: float) -> None:
        copy_id = running.copy_id
        if copy_id[0] != self._pool.team:
            return
        if self._pool.mark_running(running):
            self.timeouts.heartbeat(copy_id, now)
            if not running.paused:
                self._pauses.unwatch(copy_id)
            elif copy_id not in self._pauses:
                self._pauses.heartbeat(copy_id, now)
        elif self._server.has_lease() and running.task_id not in self._pool.tasks:
            self._context.send(self._context.volunteers[running.holders[-1]], m.Cancel(running.task_id))

    def on_handover(self, copy: Copy) -> None:
        """The copy's volunteer has departed."""
        if copy.task.id not in self._pool.tasks:
            self._lending.send(m.Handover(copy.id[0], copy))
            return
        self._lending.requests.cancel(copy.id)
        self.timeouts.unwatch(copy.id)
        if self._context.settings.migration:
            self._pool.migrate(copy)
        elif self._context.settings.checkpoints:
            self._pauses.heartbeat(copy.id, self._context.now)
        else:
            self._mark_lost(copy.id)
        self._dispatch()

    def on_result(self, vote: Vote, forwarded: bool = False) -> None:
        pool, (issuer, epoch, _) = self._pool, vote.copy_id
        if (entry := pool.tasks.get(vote.task_id)) is None:
            # The task is a partner's, or has been closed or moved. Then the server knows what to do with the vote.
            if not forwarded and self._lending.send(m.Result(issuer, vote)):
                return
            if self._server.has_lease() and (not forwarded or issuer == pool.team):
                self._server.commit(vote.task_id, [vote])
            return
        is_new = vote.copy_id not in entry.ended
        self._lending.requests.cancel(vote.copy_id)
        if not pool.add_vote(vote):
            self._context.send(self._context.volunteers[vote.holders[-1]], m.ResultAck(vote.copy_id))
        if entry.decided:
            self._server.commit(vote.task_id, entry.votes)
        elif is_new and (self._takeover_done or (issuer, epoch) == (pool.team, pool.epoch)):
            pool.queue_restarts(entry)
            self._dispatch()

    def on_committed(self, answer: m.Committed) -> None:
        self._server.on_committed(answer)
        if answer.closed:
            for copy_id, live in self._pool.close(answer.task_id).items():
                self._lending.requests.cancel(copy_id)
                if live.holders:
                    self._context.send(self._context.volunteers[live.holders[-1]], m.Cancel(answer.task_id))

    def _mark_lost(self, copy_id: CopyId) -> None:
        self._pauses.unwatch(copy_id)
        if holders := self._pool.mark_lost(copy_id):
            self._server.outcomes.append((holders[-1], "unfinished"))
