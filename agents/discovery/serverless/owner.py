"""The owner role: a peer places the tasks of the jobs assigned to it, and places them again if a worker fails."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import Callable, Iterable
from heapq import heappop, heappush
from itertools import count, groupby
from typing import NamedTuple

from gridloom.agents.discovery.peer.agent import Peer
from gridloom.agents.discovery.serverless import messages
from gridloom.agents.discovery.serverless.free_view import FreeView
from gridloom.agents.discovery.serverless.messages import (
    MAX_MISSED_CHECKS,
    Assign,
    Drop,
    Ended,
    Extend,
    Freed,
    Listed,
    ListedOffer,
    Load,
    Offer,
    Renew,
)
from gridloom.agents.discovery.serverless.reserver import Reserver
from gridloom.protocol.agent import Agent
from gridloom.protocol.liveness import Lease
from gridloom.protocol.packing import SERIAL, Shape

LOOKAHEAD = 64
"""An owner looks for smaller tasks behind at most this many runs of tasks that fit nowhere."""


class PlacedTask:
    """A task that the owner has offered to a worker, and now monitors."""

    monitor: asyncio.Task[None]

    def __init__(self, entry: int | Listed, worker: int) -> None:
        self.entry = entry
        self.worker = worker
        self.offer_pending = True


class OwnedJob:
    """A job that this peer places. A task that ends while it waits stays in its run, and is skipped in its turn."""

    def __init__(self, assign: Assign, serial: int) -> None:
        self.number = assign.job
        self.term = assign.term
        self.serial = serial
        self.unfinished = {_index(entry) for entry, _ in assign.running}
        self.placed: dict[int, PlacedTask] = {}


class Run(NamedTuple):
    """Waiting tasks of one job, rank and shape. Runs go by rank, and then in the order in which their jobs came."""

    rank: float
    job_serial: int
    serial: int
    shape: Shape
    job: OwnedJob
    entries: deque[int | Listed]


class Owner:
    def __init__(self, peer: Peer, setup: messages.SchedulerSetup, own_free: Callable[[], int | Load]) -> None:
        self._peer = peer
        self._setup = setup
        self._own_free = own_free
        self._view = FreeView(peer.table, setup.hosts, peer.directory.expiry_s)
        self._reserver = Reserver(peer, setup, self._view, self.place_tasks)
        self._jobs: dict[int, OwnedJob] = {}
        self._waiting: list[Run] = []
        """A heap."""
        self._serials = count(1)
        self._lease = Lease(setup.lease_s)
        """One for all jobs, since the client seldom checks any but the oldest."""
        self._checks_lease = False

    def on_assign(self, assign: Assign) -> None:
        if earlier := self._jobs.get(assign.job):
            if earlier.term >= assign.term:
                return
            self._forget(earlier)
        job = self._jobs[assign.job] = OwnedJob(assign, next(self._serials))
        self._lease.extend(self._peer.now)
        if not self._checks_lease:
            self._check_lease()
        for entry, worker in assign.running:
            self._offer(job, entry, worker, MAX_MISSED_CHECKS)
        self._add(job, assign.waiting)

    def on_renew(self, renew: Renew) -> bool:
        job = self._jobs.get(renew.job)
        if job is None or job.term != renew.term:
            return False
        self._lease.extend(self._peer.now)
        if isinstance(renew, Extend):
            self._add(job, renew.waiting)
        return True

    def on_ended(self, ended: Ended, worker: int) -> None:
        self._view.update(worker, ended.free, ended.stamp)
        if job := self._jobs.get(ended.job):
            job.unfinished.discard(ended.task)
            if placed := job.placed.pop(ended.task, None):
                self._stop_monitoring(placed)
                if placed.worker != worker:
                    self._peer.send(self._peer.address_of(placed.worker), Drop(ended.job, ended.task))
            if not job.unfinished:
                self._forget(job)
        self.place_tasks()

    def on_freed(self, freed: Freed, worker: int) -> None:
        self._view.update(worker, freed.free, freed.stamp)
        self.place_tasks()

    def place_tasks(self) -> None:
        """Offers waiting tasks for as long as any seems to fit. The first that does not reserves a worker."""
        passed: list[Run] = []
        if (run := self._first_run()) is not None:
            self._view.update(self._peer.index, self._own_free(), self._peer.now)
            free = self._view.free_peers(self._peer.now)
        while run is not None:
            if (worker := free.take(run.shape)) is not None:
                self._reserver.on_offer(worker)
                self._offer(run.job, run.entries.popleft(), worker, 1)
            else:
                if not passed:
                    self._reserver.want(run.shape)
                    if self._reserver.worker is not None:
                        free.exclude(self._reserver.worker)
                passed.append(heappop(self._waiting))
                if not free or len(passed) == LOOKAHEAD:
                    break
            run = self._first_run()
        if not passed:
            self._reserver.want(None)
        for run in passed:
            heappush(self._waiting, run)

    def _add(self, job: OwnedJob, entries: Iterable[int | Listed]) -> None:
        new = [entry for entry in entries if _index(entry) not in job.unfinished]
        job.unfinished.update(map(_index, new))
        for (rank, shape), run in groupby(new, _rank_and_shape):
            heappush(self._waiting, Run(rank, job.serial, next(self._serials), shape, job, deque(run)))
        self.place_tasks()

    def _first_run(self) -> Run | None:
        while self._waiting:
            run = self._waiting[0]
            while run.entries and run.job.unfinished:
                task = _index(run.entries[0])
                if task in run.job.unfinished and task not in run.job.placed:
                    return run
                run.entries.popleft()
            heappop(self._waiting)
        return None

    def _offer(self, job: OwnedJob, entry: int | Listed, worker: int, tries: int) -> None:
        self._view.count_offer(worker, _rank_and_shape(entry)[1], 1)
        placed = job.placed[_index(entry)] = PlacedTask(entry, worker)
        placed.monitor = asyncio.create_task(self._monitor(job, placed, tries))

    async def _monitor(self, job: OwnedJob, placed: PlacedTask, tries: int) -> None:
        """Repeats the offer once a check, until it is refused or goes unanswered `tries` times. Then requeues it."""
        peer, setup, entry, worker = self._peer, self._setup, placed.entry, placed.worker
        about = job.number, _index(entry), job.term
        offer = ListedOffer(*about, entry.number, entry.shape) if isinstance(entry, Listed) else Offer(*about)
        while True:
            try:  # `Peer.request` would refuse to resend.
                answer = await Agent.request(peer, peer.address_of(worker), offer, setup.timeout_s, setup.resend_s)
                self._view.update(worker, answer.free, answer.stamp)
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
        del job.placed[offer.task]
        rank, shape = _rank_and_shape(entry)
        heappush(self._waiting, Run(rank, job.serial, -next(self._serials), shape, job, deque([entry])))
        self.place_tasks()

    def _close_offer(self, placed: PlacedTask) -> None:
        if placed.offer_pending:
            self._view.count_offer(placed.worker, _rank_and_shape(placed.entry)[1], -1)
        placed.offer_pending = False

    def _stop_monitoring(self, placed: PlacedTask) -> None:
        self._close_offer(placed)
        placed.monitor.cancel()

    def _check_lease(self) -> None:
        """Forgets all jobs once the lease expires. By then the client has found other owners, unless it is down."""
        self._checks_lease = bool(self._jobs) and self._lease.is_valid(self._peer.now)
        if self._checks_lease:
            self._peer.at(self._peer.now + self._setup.check_s, self._check_lease)
        elif self._jobs:
            for job in list(self._jobs.values()):
                self._forget(job)
            if self._reserver.worker is not None:
                self.place_tasks()

    def _forget(self, job: OwnedJob) -> None:
        del self._jobs[job.number]
        job.unfinished.clear()
        for placed in job.placed.values():
            self._stop_monitoring(placed)


def _index(entry: int | Listed) -> int:
    return entry.task if isinstance(entry, Listed) else entry


def _rank_and_shape(entry: int | Listed) -> tuple[float, Shape]:
    return (entry.rank, entry.shape) if isinstance(entry, Listed) else (0.0, SERIAL)
