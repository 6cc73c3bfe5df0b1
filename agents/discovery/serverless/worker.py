"""The worker role: every peer runs one task on each core, for whichever owner offers one first."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from typing import Any

from gridloom.agents.discovery.peer.agent import Peer
from gridloom.agents.discovery.serverless import messages
from gridloom.agents.discovery.serverless.messages import Answer, Ended, Fetch, Input, Offer, Result, Wanted
from gridloom.protocol.agent import Agent

TaskId = tuple[int, int]
"""A job, and the task's index in it."""


class AcceptedTask:
    """A task on this worker, from its offer until the client has its result."""

    execution: asyncio.Task[None]

    def __init__(self, term: int, owner: str, now: float) -> None:
        self.term = term
        self.owner = owner
        self.checked_s = now


class Worker:
    def __init__(self, peer: Peer, setup: messages.SchedulerSetup, on_free_core: Callable[[], None]) -> None:
        self.suspended = False
        self._peer = peer
        self._setup = setup
        self._on_free_core = on_free_core
        self._tasks: dict[TaskId, AcceptedTask] = {}
        self._on_cores: set[TaskId] = set()
        """The tasks that hold a core. One that is uploading its result does not."""

    def free_cores(self) -> int:
        return 0 if self.suspended else self._peer.cores - len(self._on_cores)

    def on_offer(self, offer: Offer, owner: str) -> Answer | None:
        """A suspended worker ignores checks on its stalled tasks, so the owner moves them if the suspension lasts."""
        task_id, now = (offer.job, offer.task), self._peer.now
        task = self._tasks.get(task_id)
        if task is None and self.free_cores():
            task = self._tasks[task_id] = AcceptedTask(offer.term, owner, now)
            self._on_cores.add(task_id)
            task.execution = asyncio.create_task(self._execute(task_id, task))
        elif task is not None:
            if self.suspended and task_id in self._on_cores:
                return None
            if offer.term >= task.term:
                task.term, task.owner, task.checked_s = offer.term, owner, now
        return Answer(task is not None, self.free_cores(), now)

    def abort(self, task_id: TaskId) -> None:
        if task_id in self._tasks:
            self._tasks[task_id].execution.cancel()
            self._end(task_id)

    async def _execute(self, task_id: TaskId, task: AcceptedTask) -> None:
        reply, term, lease_s = None, None, self._setup.lease_s
        # If the client refuses a stale term and a new owner has taken over meanwhile, ask again in the new term.
        while not isinstance(reply, Input) and term != task.term:
            term = task.term
            reply = await self._ask_client(Fetch(*task_id, term, self._peer.index))
        if isinstance(reply, Input):
            orphan_check = self._peer.every(lease_s, lambda: self._check_orphan(task_id, task), lease_s)
            try:
                await self._peer.compute(reply.flop)
            finally:
                orphan_check.cancel()
            self._on_cores.remove(task_id)
            self._on_free_core()
            await self._ask_client(Result(*task_id, reply.output_bytes))
        self._end(task_id)

    async def _check_orphan(self, task_id: TaskId, task: AcceptedTask) -> None:
        """A task that no owner checks runs on, as it may still finish first. It stops once the client has a result."""
        if self._peer.now - task.checked_s >= self._setup.lease_s:
            try:
                wanted = await self._ask_client(Wanted(*task_id), self._setup.timeout_s)
            except TimeoutError:
                return
            if not wanted.yes and self._tasks.get(task_id) is task:
                self.abort(task_id)

    async def _ask_client(self, message: messages.Scheduling, timeout_s: float | None = None) -> Any:
        resend_s = max(self._setup.timeout_s, self._setup.check_s / 5)  # `Peer.request` would refuse to resend.
        return await Agent.request(self._peer, self._setup.client, message, timeout_s, resend_s)

    def _end(self, task_id: TaskId) -> None:
        self._on_cores.discard(task_id)
        self._peer.send(self._tasks.pop(task_id).owner, Ended(*task_id, self.free_cores(), self._peer.now))
        self._on_free_core()
