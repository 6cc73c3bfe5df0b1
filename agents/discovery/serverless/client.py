"""Stands for the users: it hands each bag to a random peer, serves inputs and keeps results. It places no task."""

from __future__ import annotations

import asyncio

from gridloom.agents.discovery.serverless.messages import (
    MISSES,
    Agreed,
    Assign,
    Fetch,
    Input,
    Renew,
    Result,
    Terms,
    Wanted,
)
from gridloom.protocol.agent import Agent, handles
from gridloom.protocol.submission import record_unchecked_task

TRIES_PER_DOUBLING = 20
MOST_DOUBLINGS = 6
_DONE = -1


class Client(Agent):
    """Its store has `next`, the first bag to come; `open BAG`, an open bag's term and its count of tasks left; and
    `BAG PLACE`, the peer that last fetched a task of an open bag, or that it is done.
    """

    def __init__(self) -> None:
        self._terms: Terms = self.params["terms"]
        self._addresses: tuple[str, ...] = self.params["addresses"]
        self._tending: dict[int, asyncio.Task[None]] = {}

    async def run(self) -> None:
        for bag in sorted(int(key.split()[1]) for key in self.store if key.startswith("open")):
            self._tending[bag] = asyncio.create_task(self._tend(bag))
        bags = self._terms.workload.bags
        for bag in range(self.store.get("next", 0), len(bags)):
            await self.sleep(max(0.0, bags[bag].arrival_s - self.now))
            self.store["next"], self.store[f"open {bag}"] = bag + 1, (0, self._size(bag))
            self._tending[bag] = asyncio.create_task(self._tend(bag))

    @handles(Fetch)
    def serve(self, fetch: Fetch, sender: str) -> Input | Agreed:
        if not self._wants(fetch.bag, fetch.place) or fetch.term != self.store[f"open {fetch.bag}"][0]:
            return Agreed(False)
        self.store[f"{fetch.bag} {fetch.place}"] = fetch.worker
        task = self._terms.workload.bags[fetch.bag].task(fetch.place)
        return Input(task.flop, task.output_bytes, task.input_bytes)

    @handles(Wanted)
    def say_if_wanted(self, wanted: Wanted, sender: str) -> Agreed:
        return Agreed(self._wants(wanted.bag, wanted.place))

    @handles(Result)
    def keep(self, result: Result, sender: str) -> Agreed:
        bag = result.bag
        if self._wants(bag, result.place):
            record_unchecked_task(self, bag, result.place, sender)
            term, left = self.store[f"open {bag}"]
            self.store[f"open {bag}"], self.store[f"{bag} {result.place}"] = (term, left - 1), _DONE
            if left == 1:
                self._close(bag)
        return Agreed()

    def _size(self, bag: int) -> int:
        return self._terms.workload.bags[bag].count or 0

    def _wants(self, bag: int, place: int) -> bool:
        return f"open {bag}" in self.store and self.store.get(f"{bag} {place}") != _DONE

    def _close(self, bag: int) -> None:
        for key in (f"open {bag}", *(f"{bag} {place}" for place in range(self._size(bag)))):
            del self.store[key]
        if bag in self._tending:
            self._tending.pop(bag).cancel()
        if len(self.store) == 1 and self.store["next"] == len(self._terms.workload.bags):
            self.record("finished_s", self.now)
            self.finish()

    async def _tend(self, bag: int) -> None:
        terms = self._terms
        while True:
            owner, term = await self._hand_over(bag)
            misses = 0
            while misses < MISSES:
                await self.sleep(terms.check_s)
                try:
                    holds = await self.request(owner, Renew(bag, term), terms.timeout_s, terms.resend_s)
                    misses = 0 if holds.yes else MISSES
                except TimeoutError:
                    misses += 1

    async def _hand_over(self, bag: int) -> tuple[str, int]:
        """Silence mostly means that a peer is off. If it goes on, the list of tasks may be too long for the link."""
        tries = 0
        while True:
            term, left = self.store[f"open {bag}"]
            self.store[f"open {bag}"] = term + 1, left
            states = [(place, self.store.get(f"{bag} {place}")) for place in range(self._size(bag))]
            waiting = tuple(place for place, state in states if state is None)
            running = tuple((place, state) for place, state in states if state not in (None, _DONE))
            owner = self.random.choice(self._addresses)
            timeout_s = self._terms.timeout_s * 2 ** min(tries // TRIES_PER_DOUBLING, MOST_DOUBLINGS)
            try:
                await self.request(owner, Assign(bag, term + 1, waiting, running), timeout_s, timeout_s / 3)
            except TimeoutError:
                tries += 1
                continue
            self.record("jobs_handed_over", 1)
            return owner, term + 1
