"""Where an owner believes that cores are free. It decides and does no I/O."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import repeat

import numpy as np

from gridloom.agents.discovery.table import NO_RECORD, Table

FREE_CORES = "free_cores"
BYTES_PER_ORIGIN = 16


class Vacancies:
    """The table, but for what a peer has told this owner directly since its record was issued."""

    def __init__(self, table: Table, expiry_s: float) -> None:
        self._table = table
        self._expiry_s = expiry_s
        self._told = np.zeros(len(table.stamps), np.int32)
        self._told_at = np.full(len(table.stamps), NO_RECORD)
        self.offers = np.zeros(len(table.stamps), np.int32)
        """Those that each peer has yet to answer."""

    def told(self, peer: int, free_cores: int, stamp: float) -> None:
        """Whatever the clocks say, the record in hand is outdated by this."""
        self._told[peer] = free_cores
        self._told_at[peer] = max(stamp, float(self._table.stamps[peer]))

    def cores(self, now: float) -> Iterator[int]:
        """A peer for each free core, the freshest news first."""
        stamps = np.maximum(self._table.stamps, self._told_at)
        free = np.where(stamps > self._told_at, self._table.columns[FREE_CORES], self._told) - self.offers
        peers = np.flatnonzero((free >= 1) & (stamps > now - self._expiry_s))
        for peer in peers[np.argsort(-stamps[peers], kind="stable")].tolist():
            yield from repeat(peer, int(free[peer]))
