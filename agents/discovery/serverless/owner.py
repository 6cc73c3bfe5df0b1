"""The owner role: a peer places the tasks of the jobs assigned to it, and places them again if a worker fails."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import Callable, Iterator
from itertools import repeat

import numpy as np

from gridloom.agents.discovery.peer.agent import Peer
from gridloom.agents.discovery.peer.table import NO_RECORD, Table
from gridloom.agents.discovery.serverless import messages
from gridloom.agents.discovery.serverless.messages import MAX_MISSED_CHECKS, Assign, Drop, Ended, Offer, Renew
from gridloom.protocol.agent import Agent
from gridloom.protocol.liveness import Lease

FREE_CORES = "free_cores"


class FreeCoreView:
    """Where an owner believes cores are free: by each peer's record, or its direct report if that is newer."""

    BYTES_PER_ORIGIN = 16

    def __init__(self, table: Table, expiry_s: float) -> None:
        self._table = table
        self._expiry_s = expiry_s
        self._reported = np.zeros(len(table.stamps), np.int32)
        self._reported_at = np.full(len(table.stamps), NO_RECORD)
        self.pending_offers = np.zeros(len(table.stamps), np.int32)

    def update(self, peer: int, free_cores: int, stamp: float) -> None:
        """Notes a direct report. It overrides the record now in the table, even if a skewed clock makes it older."""
        self._reported[peer] = free_cores
        self._reported_at[peer] = max(stamp, float(self._table.stamps[peer]))

    def workers(self, now: float) -> Iterator[int]:
        """Yields a peer once for each of its free cores. Peers with the freshest information come first."""
        stamps = np.maximum(self._table.stamps, self._reported_at)
        free = np.where(stamps > self._reported_at, self._table.columns[FREE_CORES], self._reported)
        free = free - self.pending_offers
        peers = np.flatnonzero((free >= 1) & (stamps > now - self._expiry_s))
        for peer in peers[np.argsort(-stamps[peers], kind="stable")].tolist():
            yield from repeat(peer, int(free[peer]))


class PlacedTask:
    """A task that the owner has offered to a worker, and now monitors."""

    monitor: asyncio.Task[None]

    def __init__(self, worker: int) -> None:
        self.worker = worker
        self.offer_pending = True


class OwnedJob:
    """A job that this peer places. A task that ends while in `waiting` stays there, and is skipped in its turn."""

    def __init__(self, assign: Assign, lease: Lease) -> None:
        self.number = assign.job
        self.term = assign.term
        self.lease = lease
        self.waiting = deque(assign.waiting)
        self.unfinished = {*assign.waiting, *(task for task, _ in assign.running)}
        self.placed: dict[int, PlacedTask] = {}


class Owner:
    def __init__(self, peer: Peer, setup: messages.SchedulerSetup, own_free_cores: Callable[[], int]) -> None:
        self._peer = peer
        self._setup = setup
        self._own_free_cores = own_free_cores
        self._view = FreeCoreView(peer.table, peer.directory.expiry_s)
        self._jobs: dict[int, OwnedJob] = {}
        """In order of arrival, which is the order in which they are served."""

    def on_assign(self, assign: Assign) -> None:
        if earlier := self._jobs.get(assign.job):
            if earlier.term >= assign.term:
                return
            self._forget(earlier)
        job = self._jobs[assign.job] = OwnedJob(assign, Lease(self._setup.lease_s))
        job.lease.extend(self._peer.now)
        self._check_lease(job)
        for task, worker in assign.running:
            self._offer(job, task, worker, MAX_MISSED_CHECKS)
        self.place_tasks()

    def on_renew(self, renew: Renew) -> bool:
        job = self._jobs.get(renew.job)
        if job is None or job.term != renew.term:
            return False
        job.lease.extend(self._peer.now)
        return True

    def on_ended(self, ended: Ended, worker: int) -> None:
        self._view.update(worker, ended.free_cores, ended.stamp)
        if job := self._jobs.get(ended.job):
            job.unfinished.discard(ended.task)
            if placed := job.placed.pop(ended.task, None):
                self._stop_monitoring(placed)
                if placed.worker != worker:
                    self._peer.send(self._peer.address_of(placed.worker), Drop(ended.job, ended.task))
            if not job.unfinished:
                self._forget(job)
        self.place_tasks()

    def place_tasks(self) -> None:
        """Offers waiting tasks for as long as any core seems to be free."""
        if not any(job.waiting for job in self._jobs.values()):
            return
        self._view.update(self._peer.index, self._own_free_cores(), self._peer.now)
        workers = self._view.workers(self._peer.now)
        for job in self._jobs.values():
            while job.waiting:
                if job.waiting[0] in job.unfinished:
                    worker = next(workers, None)
                    if worker is None:
                        return
                    self._offer(job, job.waiting[0], worker, 1)
                job.waiting.popleft()

    def _offer(self, job: OwnedJob, task: int, worker: int, tries: int) -> None:
        self._view.pending_offers[worker] += 1
        placed = job.placed[task] = PlacedTask(worker)
        placed.monitor = asyncio.create_task(self._monitor(job, task, placed, tries))

    async def _monitor(self, job: OwnedJob, task: int, placed: PlacedTask, tries: int) -> None:
        """Repeats the offer once a check, until it is refused or goes unanswered `tries` times. Then requeues it."""
        peer, setup, worker = self._peer, self._setup, placed.worker
        offer = Offer(job.number, task, job.term)
        while True:
            try:  # `Peer.request` would refuse to resend.
                answer = await Agent.request(peer, peer.address_of(worker), offer, setup.timeout_s, setup.resend_s)
                self._view.update(worker, answer.free_cores, answer.stamp)
                tries, outcome = (MAX_MISSED_CHECKS, "taken") if answer.taken else (0, "refused")
            except TimeoutError:
                self._view.update(worker, 0, peer.now)
                tries, outcome = tries - 1, "unanswered"
            if placed.offer_pending:
                peer.record("offers", 1, outcome=outcome)
                self._close_offer(placed)
            if not tries:
                break
            self.place_tasks()
            await peer.sleep(setup.check_s)
        del job.placed[task]
        job.waiting.appendleft(task)
        self.place_tasks()

    def _close_offer(self, placed: PlacedTask) -> None:
        self._view.pending_offers[placed.worker] -= placed.offer_pending
        placed.offer_pending = False

    def _stop_monitoring(self, placed: PlacedTask) -> None:
        self._close_offer(placed)
        placed.monitor.cancel()

    def _check_lease(self, job: OwnedJob) -> None:
        """Forgets the job once its lease expires. By then the client has found another owner, unless it is down."""
        if self._jobs.get(job.number) is job:
            if job.lease.is_valid(self._peer.now):
                self._peer.at(self._peer.now + self._setup.check_s, lambda: self._check_lease(job))
            else:
                self._forget(job)

    def _forget(self, job: OwnedJob) -> None:
        del self._jobs[job.number]
        for placed in job.placed.values():
            self._stop_monitoring(placed)
