"""Gives the peers of any policy the roles of owner and worker, and their records a column of free cores."""

from __future__ import annotations

from functools import cached_property
from typing import Any

from gridloom.agents.discovery.messages import Records
from gridloom.agents.discovery.peer import Peer
from gridloom.agents.discovery.serverless.messages import Agreed, Answer, Assign, Drop, Ended, Offer, Renew, Scheduling
from gridloom.agents.discovery.serverless.owner import Owner
from gridloom.agents.discovery.serverless.vacancies import BYTES_PER_ORIGIN, FREE_CORES
from gridloom.agents.discovery.serverless.worker import Worker
from gridloom.protocol.agent import handles


def placing(policy: type[Peer]) -> type[Peer]:
    # The policy's own hooks run even if they never call their base's.
    return type(policy.__name__, (Placing, policy), {"__module__": policy.__module__})


class Placing(Peer):
    """Its names are private, so that they hide none of the policy's."""

    __owner: Owner | None = None

    @classmethod
    def columns(cls, keys: Any) -> tuple[str, ...]:
        return *super().columns(keys), FREE_CORES

    @classmethod
    def bytes_per_origin(cls, keys: Any) -> int:
        return super().bytes_per_origin(keys) + BYTES_PER_ORIGIN

    def own_values(self) -> dict[str, float]:
        return {**super().own_values(), FREE_CORES: self.__worker.free_cores()}

    def merge(self, records: Records) -> bool:
        merged = super().merge(records)
        self.__place()
        return merged

    def on_pause(self, kind: str) -> Any:
        self.__worker.suspended = True
        return super().on_pause(kind)

    def on_resume(self) -> Any:
        self.__worker.suspended = False
        self.__place()
        return super().on_resume()

    @handles(Assign)
    def __take(self, assign: Assign, sender: str) -> Agreed:
        if self.__owner is None:
            self.__owner = Owner(self, self._setup.terms, self.__worker.free_cores)
        self.__owner.take(assign)
        return Agreed()

    @handles(Renew)
    def __renew(self, renew: Renew, sender: str) -> Agreed:
        return Agreed(self.__owner is not None and self.__owner.renew(renew))

    @handles(Ended)
    def __note_end(self, ended: Ended, sender: str) -> None:
        worker = self.directory.number_of(sender)
        if self.__owner is not None and worker is not None:
            self.__owner.ended(ended, worker)

    @handles(Offer)
    def __consider(self, offer: Offer, sender: str) -> Answer | None:
        return self.__worker.consider(offer, sender)

    @handles(Drop)
    def __drop(self, drop: Drop, sender: str) -> None:
        self.__worker.drop((drop.bag, drop.place))

    @cached_property
    def __worker(self) -> Worker:
        return Worker(self, self._setup.terms, self.__place)

    def __place(self) -> None:
        if self.__owner is not None:
            self.__owner.place()

    def _charged(self, message: Any) -> Any:
        return message if isinstance(message, Scheduling) else super()._charged(message)
