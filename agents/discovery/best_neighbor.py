"""The Best-Neighbor family: one peer, and four sets of defaults."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

from gridloom.agents.discovery.directory import Directory
from gridloom.agents.discovery.keys import Count, Period, Weight, Whom
from gridloom.agents.discovery.messages import Records
from gridloom.agents.discovery.neighbours import (
    INFO,
    NeighbourKeys,
    Neighbours,
    PushTo,
    ScoreSource,
    longest_round_trip,
)
from gridloom.agents.discovery.reference import Payload, Rounds
from gridloom.model.errors import InputError, located

USUAL_HUB = 3


class Landmarks(NamedTuple):
    hub: int | None
    longest_round_trip_s: float


class BN(Rounds):
    """Polls at random until it knows enough peers, and then mostly the one that it scores highest."""

    Keys = NeighbourKeys

    @classmethod
    def lay_out(cls, keys: NeighbourKeys, directory: Directory, warn: Callable[[str], None]) -> Landmarks:
        if keys.score_source == "gossiped" and INFO not in cls.columns(keys):
            raise InputError(f"{cls.__name__}.columns() drops {INFO!r}", "Add super().columns(keys).", place="policy")
        hub = min(USUAL_HUB, directory.size - 1) if keys.hub == USUAL_HUB else keys.hub
        with located(place="hub"):
            return Landmarks(None if hub is None else directory.find(hub), longest_round_trip(directory))

    @classmethod
    def columns(cls, keys: NeighbourKeys) -> tuple[str, ...]:
        return (INFO,) if keys.score_source == "gossiped" else ()

    @classmethod
    def bytes_per_origin(cls, keys: NeighbourKeys) -> int:
        """Scores take room once learning ends, which among many peers needs a merged list or a cap."""
        scores = keys.list_merge or keys.cap is not None
        return 4 * scores + 4 * (keys.score_source == "observed") + (not keys.list_merge)

    @cached_property
    def neighbours(self) -> Neighbours:
        return Neighbours(self.keys, self.directory, self.table, self.index, self.layout.longest_round_trip_s)

    def own_values(self) -> dict[str, float]:
        return {INFO: self.table.info(self.now)} if INFO in self.table.columns else {}

    def poll_target(self) -> int:
        by_score = self.neighbours.begin_poll()
        self._meter().learning = not by_score and not self.incarnation
        explores = self.random.random() < self.keys.epsilon
        hub: int | None = self.layout.hub
        if explores and hub is not None and hub != self.index:
            return hub
        return self.neighbours.best() if by_score and not explores else self.random_peer()

    def push_target(self, polled: int, answered: bool) -> int:
        return polled if answered and self.keys.push_to == "polled" else self.random_peer()

    def on_reply(self, peer: int, records: Records) -> None:
        self.neighbours.replied(peer, records, self.now)

    def on_failure(self, peer: int) -> None:
        self.neighbours.failed(peer, self.now)


class _MergingKeys(NeighbourKeys):
    list_merge: bool = True
    c: Weight = 0.01


class FBNKeys(_MergingKeys):
    period: Period = 30.0
    push: Payload = "none"


class _PushingKeys(_MergingKeys):
    push: Payload = "table"
    push_to: PushTo = "polled"
    score_source: ScoreSource = "gossiped"


class PBNKeys(_PushingKeys):
    repeat: Count = 1


class XBNKeys(_PushingKeys):
    hub: Whom | None = USUAL_HUB


class FBN(BN):
    """Chooses among all the peers that it has heard of, and polls twice as often instead of pushing."""

    Keys = FBNKeys


class PBN(BN):
    """Pushes its table to the peer that it polled, and does not poll its best twice running."""

    Keys = PBNKeys


class XBN(BN):
    """Pushes like pBN, and explores by polling one peer that all know."""

    Keys = XBNKeys
