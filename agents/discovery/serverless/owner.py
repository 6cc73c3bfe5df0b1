"""The role of a peer that has been handed bags: it places their tasks, and places them again if they are lost."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import Callable

from gridloom.agents.discovery.peer import Peer
from gridloom.agents.discovery.serverless.messages import MISSES, Assign, Drop, Ended, Offer, Renew, Terms
from gridloom.agents.discovery.serverless.vacancies import Vacancies
from gridloom.protocol.agent import Agent
from gridloom.protocol.liveness import Lease


class Errand:
    """A task's stay with one worker."""

    task: asyncio.Task[None]

    def __init__(self, worker: int) -> None:
        self.worker = worker
        self.is_new = True
        """Whether the first offer is still open."""


class Holding:
    """One bag. A task that has ended while it waits is passed over when its turn comes."""

    def __init__(self, assign: Assign, lease: Lease) -> None:
        self.bag = assign.bag
        self.term = assign.term
        self.lease = lease
        self.waiting = deque(assign.waiting)
        self.unfinished = {*assign.waiting, *(place for place, _ in assign.running)}
        self.placed: dict[int, Errand] = {}


class Owner:
    def __init__(self, peer: Peer, terms: Terms, own_free_cores: Callable[[], int]) -> None:
        self._peer = peer
        self._terms = terms
        self._own_free_cores = own_free_cores
        self._vacancies = Vacancies(peer.table, peer.directory.expiry_s)
        self._holdings: dict[int, Holding] = {}
        """In the order of their coming, which is the order in which they are served."""

    def take(self, assign: Assign) -> None:
        held = self._holdings.get(assign.bag)
        if held is not None:
            if held.term >= assign.term:
                return
            self._give_up(held)
        holding = self._holdings[assign.bag] = Holding(assign, Lease(self._terms.patience_s))
        holding.lease.extend(self._peer.now)
        self._watch(holding)
        for place, worker in assign.running:
            self._start(holding, place, worker, MISSES)
        self.place()

    def renew(self, renew: Renew) -> bool:
        holding = self._holdings.get(renew.bag)
        if holding is None or holding.term != renew.term:
            return False
        holding.lease.extend(self._peer.now)
        return True

    def ended(self, ended: Ended, worker: int) -> None:
        self._vacancies.told(worker, ended.free_cores, ended.stamp)
        holding = self._holdings.get(ended.bag)
        if holding is not None:
            holding.unfinished.discard(ended.place)
            if ended.place in holding.placed:
                errand = holding.placed.pop(ended.place)
                self._call_off(errand)
                if errand.worker != worker:
                    self._peer.send(self._peer.address_of(errand.worker), Drop(ended.bag, ended.place))
            if not holding.unfinished:
                self._give_up(holding)
        self.place()

    def place(self) -> None:
        """Offers waiting tasks for as long as any core seems to be free."""
        if not any(holding.waiting for holding in self._holdings.values()):
            return
        self._vacancies.told(self._peer.index, self._own_free_cores(), self._peer.now)
        cores = self._vacancies.cores(self._peer.now)
        for holding in self._holdings.values():
            while holding.waiting:
                if holding.waiting[0] in holding.unfinished:
                    worker = next(cores, None)
                    if worker is None:
                        return
                    self._start(holding, holding.waiting[0], worker, 1)
                holding.waiting.popleft()

    def _start(self, holding: Holding, place: int, worker: int, misses: int) -> None:
        self._vacancies.offers[worker] += 1
        errand = holding.placed[place] = Errand(worker)
        errand.task = asyncio.create_task(self._follow(holding, place, errand, misses))

    async def _follow(self, holding: Holding, place: int, errand: Errand, misses: int) -> None:
        """Offers the task and then checks on it, until it is refused or `misses` offers in a row go unanswered."""
        peer, terms, worker = self._peer, self._terms, errand.worker
        offer = Offer(holding.bag, place, holding.term)
        while True:
            try:
                answer = await Agent.request(peer, peer.address_of(worker), offer, terms.timeout_s, terms.resend_s)
                self._vacancies.told(worker, answer.free_cores, answer.stamp)
                misses, outcome = (MISSES, "taken") if answer.taken else (0, "refused")
            except TimeoutError:
                self._vacancies.told(worker, 0, peer.now)
                misses, outcome = misses - 1, "unanswered"
            if errand.is_new:
                peer.record("offers", 1, outcome=outcome)
                self._settle(errand)
            if not misses:
                break
            self.place()
            await peer.sleep(terms.check_s)
        del holding.placed[place]
        holding.waiting.appendleft(place)
        self.place()

    def _settle(self, errand: Errand) -> None:
        self._vacancies.offers[errand.worker] -= errand.is_new
        errand.is_new = False

    def _call_off(self, errand: Errand) -> None:
        self._settle(errand)
        errand.task.cancel()

    def _watch(self, holding: Holding) -> None:
        """The client has found another owner by the time that the lease lapses, unless it is down itself."""
        if self._holdings.get(holding.bag) is holding:
            if holding.lease.holds(self._peer.now):
                self._peer.at(self._peer.now + self._terms.check_s, lambda: self._watch(holding))
            else:
                self._give_up(holding)

    def _give_up(self, holding: Holding) -> None:
        del self._holdings[holding.bag]
        for errand in holding.placed.values():
            self._call_off(errand)
