"""Adds the owner and worker roles to the peers of any policy, and their free cores to their records."""

from __future__ import annotations

from functools import cached_property
from typing import Any

from gridloom.agents.discovery.messages import Records
from gridloom.agents.discovery.peer.agent import Peer
from gridloom.agents.discovery.serverless.free_view import FREE_CORES, USED_BYTES, FreeView
from gridloom.agents.discovery.serverless.messages import (
    Agreed,
    Answer,
    Assign,
    Drop,
    Ended,
    Freed,
    Offer,
    Renew,
    Reserve,
    Scheduling,
    Unreserve,
)
from gridloom.agents.discovery.serverless.owner import Owner
from gridloom.agents.discovery.serverless.worker import Worker
from gridloom.protocol.agent import handles


def with_scheduling(policy: type[Peer], tracks_memory: bool) -> type[Peer]:
    # The mixin comes first, so its hooks run even if the policy's never call `super()`.
    mixin = MemoryPeer if tracks_memory else SchedulingPeer
    return type(policy.__name__, (mixin, policy), {"__module__": policy.__module__})


class SchedulingPeer(Peer):
    """A mixin that passes each scheduling message to its role. Its names are private, to hide none of the policy's."""

    __owner: Owner | None = None

    @classmethod
    def columns(cls, keys: Any) -> tuple[str, ...]:
        return *super().columns(keys), FREE_CORES

    @classmethod
    def bytes_per_origin(cls, keys: Any) -> int:
        return super().bytes_per_origin(keys) + FreeView.BYTES_PER_ORIGIN

    def own_values(self) -> dict[str, float]:
        worker = self.__worker
        return {**super().own_values(), FREE_CORES: worker.free_cores(), USED_BYTES: worker.room.used_bytes}

    def merge(self, records: Records) -> bool:
        merged = super().merge(records)
        self.__place_tasks()
        return merged

    def on_pause(self, kind: str) -> Any:
        self.__worker.suspended = True
        return super().on_pause(kind)

    def on_resume(self) -> Any:
        self.__worker.suspended = False
        self.__place_tasks()
        return super().on_resume()

    @handles(Assign)
    def __on_assign(self, assign: Assign, sender: str) -> Agreed:
        if self.__owner is None:
            self.__owner = Owner(self, self._setup.scheduler, lambda: self.__worker.report(self.address))
        self.__owner.on_assign(assign)
        return Agreed()

    @handles(Renew)
    def __on_renew(self, renew: Renew, sender: str) -> Agreed:
        return Agreed(self.__owner is not None and self.__owner.on_renew(renew))

    @handles(Ended)
    def __on_ended(self, ended: Ended, sender: str) -> None:
        worker = self.directory.number_of(sender)
        if self.__owner is not None and worker is not None:
            self.__owner.on_ended(ended, worker)

    @handles(Freed)
    def __on_freed(self, freed: Freed, sender: str) -> None:
        worker = self.directory.number_of(sender)
        if self.__owner is not None and worker is not None:
            self.__owner.on_freed(freed, worker)

    @handles(Reserve)
    def __on_reserve(self, reserve: Reserve, sender: str) -> Answer:
        return self.__worker.on_reserve(reserve.shape, sender)

    @handles(Unreserve)
    def __on_unreserve(self, unreserve: Unreserve, sender: str) -> None:
        self.__worker.on_unreserve(sender)

    @handles(Offer)
    def __on_offer(self, offer: Offer, sender: str) -> Answer | None:
        return self.__worker.on_offer(offer, sender)

    @handles(Drop)
    def __on_drop(self, drop: Drop, sender: str) -> None:
        self.__worker.abort((drop.job, drop.task))

    @cached_property
    def __worker(self) -> Worker:
        return Worker(self, self._setup.scheduler, self.__place_tasks)

    def __place_tasks(self) -> None:
        if self.__owner is not None:
            self.__owner.place_tasks()

    def _count_sent(self, message: Any) -> Any:
        return message if isinstance(message, Scheduling) else super()._count_sent(message)


class MemoryPeer(SchedulingPeer):
    """Its records also carry the memory that its tasks take."""

    @classmethod
    def columns(cls, keys: Any) -> tuple[str, ...]:
        return *super().columns(keys), USED_BYTES
