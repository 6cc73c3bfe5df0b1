"""The worker role: every peer runs the tasks that its cores and memory hold, for whichever owner asks first."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from typing import Any, NamedTuple

from gridloom.agents.discovery.peer.agent import Peer
from gridloom.agents.discovery.serverless import messages
from gridloom.agents.discovery.serverless.messages import (
    Answer,
    Ended,
    Fetch,
    Freed,
    Input,
    ListedOffer,
    Load,
    Offer,
    Result,
    Wanted,
)
from gridloom.protocol.agent import Agent
from gridloom.protocol.context import Timer
from gridloom.protocol.packing import SERIAL, Shape
from gridloom.protocol.submission import record_computed, record_start

TaskId = tuple[int, int]
"""A job, and the task's index in it."""


class AcceptedTask:
    """A task on this worker, from its offer until the client has its result."""

    execution: asyncio.Task[None]

    def __init__(self, number: int, term: int, owner: str, now: float) -> None:
        self.number = number
        self.term = term
        self.owner = owner
        self.checked_s = now


class Reservation(NamedTuple):
    owner: str
    shape: Shape
    expiry: Timer


class Worker:
    def __init__(self, peer: Peer, setup: messages.SchedulerSetup, on_free_core: Callable[[], None]) -> None:
        self.suspended = False
        self.room = setup.hosts[peer.index]
        self._peer = peer
        self._setup = setup
        self._on_free_core = on_free_core
        self._tasks: dict[TaskId, AcceptedTask] = {}
        self._on_cores: dict[TaskId, Shape] = {}
        """The tasks that hold cores and memory. One that is uploading its result does not."""
        self._reservation: Reservation | None = None

    def free_cores(self, owner: str = "") -> int:
        """While it is reserved it has none, except for the owner that reserved it, once that one's task fits."""
        held = self._reservation
        barred = held is not None and not (owner == held.owner and self.room.fits_now(held.shape))
        return 0 if self.suspended or barred else self.room.free_cores

    def report(self, owner: str) -> int | Load:
        free_cores = self.free_cores(owner)
        return Load(free_cores, self.room.used_bytes) if self._setup.tracks_memory else free_cores

    def on_offer(self, offer: Offer, owner: str) -> Answer | None:
        """A suspended worker ignores checks on its stalled tasks, so the owner moves them if the suspension lasts."""
        task_id, now = (offer.job, offer.task), self._peer.now
        task = self._tasks.get(task_id)
        if task is None:
            self._unreserve(owner)
            number, shape = self._identify(offer)
            if self.free_cores() and self.room.fits_now(shape):
                task = self._tasks[task_id] = AcceptedTask(number, offer.term, owner, now)
                self._on_cores[task_id] = shape
                self.room = self.room.holding(self._on_cores.values())
                task.execution = asyncio.create_task(self._execute(task_id, task))
        elif self.suspended and task_id in self._on_cores:
            return None
        elif offer.term >= task.term:
            task.term, task.owner, task.checked_s = offer.term, owner, now
        return Answer(task is not None, self.report(owner), now)

    def on_reserve(self, shape: Shape, owner: str) -> Answer:
        """The first owner to ask gets the reservation. It lapses unless that owner repeats it."""
        self._unreserve(owner)
        now = self._peer.now
        if taken := self._reservation is None and not self.suspended:
            expiry = self._peer.at(now + self._setup.lease_s, lambda: self.on_unreserve(owner))
            self._reservation = Reservation(owner, shape, expiry)
        return Answer(taken, self.report(owner), now)

    def on_unreserve(self, owner: str) -> None:
        self._unreserve(owner)
        self._on_free_core()

    def abort(self, task_id: TaskId) -> None:
        if task_id in self._tasks:
            self._tasks[task_id].execution.cancel()
            self._end(task_id)

    def _identify(self, offer: Offer) -> tuple[int, Shape]:
        """The task's number in the workload, and its shape."""
        if isinstance(offer, ListedOffer):
            return offer.number, offer.shape
        return self._setup.workload.tasks_before[offer.job] + offer.task, SERIAL

    def _unreserve(self, owner: str) -> None:
        if self._reservation is not None and self._reservation.owner == owner:
            self._reservation.expiry.cancel()
            self._reservation = None

    def _free(self, task_id: TaskId) -> None:
        if self._on_cores.pop(task_id, None) is not None:
            self.room = self.room.holding(self._on_cores.values())
            if (held := self._reservation) is not None and self.free_cores(held.owner):
                self._peer.send(held.owner, Freed(self.report(held.owner), self._peer.now))

    async def _execute(self, task_id: TaskId, task: AcceptedTask) -> None:
        reply, term, lease_s = None, None, self._setup.lease_s
        # If the client refuses a stale term and a new owner has taken over meanwhile, ask again in the new term.
        while not isinstance(reply, Input) and term != task.term:
            term = task.term
            reply = await self._ask_client(Fetch(*task_id, term, self._peer.index))
        if isinstance(reply, Input):
            orphan_check = self._peer.every(lease_s, lambda: self._check_orphan(task_id, task), lease_s)
            record_start(self._peer, task.number, reply.file_bytes)
            job = self._peer.start(reply.flop, self.room.cores_for(self._on_cores[task_id]))
            try:
                await job
            finally:
                job.cancel()
                orphan_check.cancel()
            record_computed(self._peer, task.number, reply.output_bytes)
            self._free(task_id)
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
        self._free(task_id)
        owner = self._tasks.pop(task_id).owner
        self._peer.send(owner, Ended(*task_id, self.report(owner), self._peer.now))
        self._on_free_core()
