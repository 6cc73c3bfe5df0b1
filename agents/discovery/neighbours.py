"""Whom a Best-Neighbor peer polls. It decides and does no I/O."""

from __future__ import annotations

import math
from collections import deque
from functools import cached_property
from typing import Annotated

import numpy as np

from gridloom.agents.discovery.directory import Array, Directory
from gridloom.agents.discovery.keys import Count, Weight, Whom
from gridloom.agents.discovery.messages import Records
from gridloom.agents.discovery.reference import RoundKeys
from gridloom.agents.discovery.table import Table
from gridloom.model.settings import Fraction, Positive, Read, choice

INFO = "info"

PushTo = Annotated[str, Read(choice("random", "polled"))]
ScoreSource = Annotated[str, Read(choice("observed", "gossiped"))]


class NeighbourKeys(RoundKeys):
    a: Weight = 1.0
    """The weight of a neighbour's info in its score."""
    b: Weight = 0.0001
    """The weight of its round trip."""
    c: Weight = 0.0
    """The weight of its resources."""
    beta: Positive = 1.0
    """A factor on the longest round trip."""
    score_source: ScoreSource = "observed"
    """Whether a neighbour's info is that of its last reply as it arrived, or that of its whole table as its own record
    states it. It does not decay *(fitted)*."""
    list_merge: bool = False
    """Whether neighbours are all the origins ever heard of, or only the peers that have answered."""
    coverage: Fraction = 0.75
    """Learning ends when the neighbours make up this share of all peers *(ours)*."""
    cap: Count | None = None
    """Learning also ends after more than so many polls."""
    epsilon: Fraction = 0.1
    """The chance of a poll that ignores the scores *(fitted)*."""
    repeat: Count = 0
    """Takes the runner-up if the best was the target of so many polls by score in a row *(ours)*."""
    push_to: PushTo = "random"
    """Whom a round pushes to."""
    hub: Whom | None = None
    """A peer's number or host: it is polled with the chance `epsilon`, in both stages, instead of a random one. Among
    fewer than four peers, 3 is the last."""


def longest_round_trip(directory: Directory) -> float:
    """Over as many links as there are from end to end if N/2 routers stand in a line, each of the mean latency."""
    hops, latency = directory.distances(0)
    return float(2 * (math.ceil(directory.size / 2) + 1) * latency.sum() / max(1, hops.sum()))


class Neighbours:
    def __init__(self, keys: NeighbourKeys, directory: Directory, table: Table, owner: int, longest_s: float) -> None:
        self._keys = keys
        self._directory = directory
        self._table = table
        self._owner = owner
        self._longest_s = longest_s
        self._observed = np.zeros(directory.size, np.float32) if keys.score_source == "observed" else None
        self._answered = None if keys.list_merge else np.zeros(directory.size, bool)
        self._failed: dict[int, float] = {}
        """Under list merge, when each dropped neighbour failed to answer."""
        self._polls = 0
        self._learning = True
        self._history: deque[int] = deque(maxlen=keys.repeat)

    def replied(self, peer: int, records: Records, now: float) -> None:
        if self._answered is not None:
            self._answered[peer] = True
        if self._observed is not None:
            self._observed[peer] = self._table.info(now, records)

    def failed(self, peer: int, now: float) -> None:
        """A gossiped value needs no zeroing: the record that brings the peer back replaces it."""
        if self._observed is not None:
            self._observed[peer] = 0
        if self._answered is None:
            self._failed[peer] = now
        else:
            self._answered[peer] = False

    def members(self) -> Array:
        if self._answered is not None:
            return self._answered
        stamps, members = self._table.stamps, self._table.known()
        self._failed = {peer: time for peer, time in self._failed.items() if stamps[peer] <= time}
        members[[self._owner, *self._failed]] = False
        return members

    def begin_poll(self) -> bool:
        """Whether this poll may go by score: the learning stage is over, and there is a neighbour."""
        count, cap = np.count_nonzero(self.members()), self._keys.cap
        if count / self._directory.size >= self._keys.coverage or (cap is not None and self._polls > cap):
            self._learning = False
        self._polls += 1
        return bool(count) and not self._learning

    def scores(self) -> Array:
        """Minus infinity for a peer that is no neighbour."""
        directory = self._directory
        info = self._table.columns[INFO] if self._observed is None else self._observed
        scores = info.astype(float) * (self._keys.a / (directory.total_resources * directory.size)) + self._fixed
        return np.where(self.members(), scores, -np.inf)

    def best(self) -> int:
        """The runner-up instead, if the best was the target of each of the last `repeat` polls by score."""
        scores = self.scores()
        best = int(scores.argmax())
        if self._keys.repeat and self._history.count(best) == self._keys.repeat:
            scores[best] = -np.inf
            if scores.max() > -np.inf:
                best = int(scores.argmax())
        self._history.append(best)
        return best

    @cached_property
    def _fixed(self) -> Array:
        """The terms of the score that never change."""
        keys, directory = self._keys, self._directory
        terms: Array = directory.resources.astype(float) * (keys.c / directory.total_resources)
        if keys.b and self._longest_s:
            terms -= 2 * directory.distances(self._owner)[1] * (keys.b / (keys.beta * self._longest_s))
        largest = np.finfo(np.float32).max
        return np.asarray(terms.clip(-largest, largest), np.float32)
