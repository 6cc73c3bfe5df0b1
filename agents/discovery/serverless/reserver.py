"""Reserves a worker for an owner's first waiting task, which smaller tasks would otherwise always get ahead of."""

from __future__ import annotations

import asyncio
from collections.abc import Callable

from gridloom.agents.discovery.peer.agent import Peer
from gridloom.agents.discovery.serverless.free_view import FreeView
from gridloom.agents.discovery.serverless.messages import Reserve, SchedulerSetup, Unreserve
from gridloom.protocol.agent import Agent
from gridloom.protocol.packing import Shape


class Reserver:
    """Holds at most one reservation. The task is not bound to it: it goes to whichever worker has room first."""

    def __init__(self, peer: Peer, setup: SchedulerSetup, view: FreeView, on_answer: Callable[[], None]) -> None:
        self.worker: int | None = None
        self._peer, self._setup, self._view = peer, setup, view
        self._on_answer = on_answer
        self._shape: Shape | None = None
        self._renewal: asyncio.Task[None] | None = None

    def want(self, shape: Shape | None) -> None:
        """Names the shape of the first task that fits nowhere, or None if there is no such task."""
        if shape == self._shape:
            return
        if self._renewal is not None:
            self._renewal.cancel()
        if self.worker is not None:
            self._peer.send(self._peer.address_of(self.worker), Unreserve())
        self._shape, self.worker, self._renewal = shape, None, None
        if shape is not None and not self._view.is_small(shape):
            self._choose(shape, set())
            self._renewal = asyncio.create_task(self._renew(shape))

    def on_offer(self, worker: int) -> None:
        """An offer ends a reservation by itself. After an `Unreserve`, another owner's task could get there first."""
        if worker == self.worker:
            self.worker = None
            self.want(None)

    def _choose(self, shape: Shape, tried: set[int]) -> None:
        self.worker = self._view.peer_to_reserve(shape, tried, self._peer.now, self._peer.stream("reservations"))

    async def _renew(self, shape: Shape) -> None:
        """Asks once a check. After a refusal or silence it asks another worker, and after the last the first again."""
        peer, setup, tried = self._peer, self._setup, set[int]()
        while True:
            if (worker := self.worker) is not None:
                address, asked_s = peer.address_of(worker), peer.now
                try:  # `Peer.request` would refuse to resend.
                    answer = await Agent.request(peer, address, Reserve(shape), setup.timeout_s, setup.resend_s)
                    # By a clock that is far behind, the answer would have expired, and the task would never be offered.
                    self._view.update(worker, answer.free, max(answer.stamp, asked_s))
                    self.worker = worker if answer.taken else None
                except TimeoutError:
                    self.worker = None
                if self.worker is None:
                    tried.add(worker)
                self._on_answer()
            else:
                tried.clear()
            await peer.sleep(setup.check_s)
            if self.worker is None:
                self._choose(shape, tried)
