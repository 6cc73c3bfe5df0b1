"""The role of every peer: it runs one task on each core, for whichever owner asks first."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from typing import Any

from gridloom.agents.discovery.peer import Peer
from gridloom.agents.discovery.serverless.messages import Answer, Ended, Fetch, Input, Offer, Result, Terms, Wanted
from gridloom.protocol.agent import Agent
from gridloom.protocol.message import Message

Key = tuple[int, int]
"""A bag, and a place in it."""


class Guest:
    """A task on this worker, from its offer until the client has its result."""

    task: asyncio.Task[None]

    def __init__(self, term: int, owner: str, now: float) -> None:
        self.term = term
        self.owner = owner
        self.checked_s = now


class Worker:
    def __init__(self, peer: Peer, terms: Terms, on_vacancy: Callable[[], None]) -> None:
        self.suspended = False
        self._peer = peer
        self._terms = terms
        self._on_vacancy = on_vacancy
        self._guests: dict[Key, Guest] = {}
        self._busy: set[Key] = set()
        """The guests that hold a core. One that is sending its result does not."""

    def free_cores(self) -> int:
        return 0 if self.suspended else self._peer.cores - len(self._busy)

    def consider(self, offer: Offer, owner: str) -> Answer | None:
        """While it is suspended it says nothing of its tasks, so that they go elsewhere if that lasts."""
        key, now = (offer.bag, offer.place), self._peer.now
        guest = self._guests.get(key)
        if guest is None and self.free_cores():
            guest = self._guests[key] = Guest(offer.term, owner, now)
            self._busy.add(key)
            guest.task = asyncio.create_task(self._work(key, guest))
        elif guest is not None:
            if self.suspended and key in self._busy:
                return None
            if offer.term >= guest.term:
                guest.term, guest.owner, guest.checked_s = offer.term, owner, now
        return Answer(guest is not None, self.free_cores(), now)

    def drop(self, key: Key) -> None:
        if key in self._guests:
            self._guests[key].task.cancel()
            self._part_with(key)

    async def _work(self, key: Key, guest: Guest) -> None:
        given, term = None, None
        # A no to an earlier owner's term is not the last word.
        while not isinstance(given, Input) and term != guest.term:
            term = guest.term
            given = await self._ask(Fetch(*key, term, self._peer.index))
        if isinstance(given, Input):
            doubts = self._peer.every(self._terms.patience_s, lambda: self._doubt(key, guest), self._terms.patience_s)
            try:
                await self._peer.compute(given.flop)
            finally:
                doubts.cancel()
            self._busy.remove(key)
            self._on_vacancy()
            await self._ask(Result(*key, given.output_bytes))
        self._part_with(key)

    async def _doubt(self, key: Key, guest: Guest) -> None:
        """A task that its owner gave up on runs on, as it may still be the first to end, unless another has."""
        if self._peer.now - guest.checked_s >= self._terms.patience_s:
            try:
                wanted = await self._ask(Wanted(*key), self._terms.timeout_s)
            except TimeoutError:
                return
            if not wanted.yes and self._guests.get(key) is guest:
                self.drop(key)

    async def _ask(self, message: Message, timeout_s: float | None = None) -> Any:
        terms = self._terms
        return await Agent.request(
            self._peer, terms.client, message, timeout_s, max(terms.timeout_s, terms.check_s / 5)
        )

    def _part_with(self, key: Key) -> None:
        self._busy.discard(key)
        self._peer.send(self._guests.pop(key).owner, Ended(*key, self.free_cores(), self._peer.now))
        self._on_vacancy()
