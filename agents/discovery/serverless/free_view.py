"""Where an owner believes that cores and memory are free."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from random import Random

import numpy as np

from gridloom.agents.discovery.peer.directory import Array
from gridloom.agents.discovery.peer.table import NO_RECORD, Table
from gridloom.agents.discovery.serverless.messages import Load
from gridloom.protocol.packing import SERIAL, Room, Shape

FREE_CORES = "free_cores"
USED_BYTES = "used_bytes"
_SLACK = 1 + 5e-10
"""Below a worker's own tolerance, so that a task that it has just refused never seems to fit."""
_RECORD_ROUNDING = 1 - 1e-6
"""A record has 32 bits, which must not make a task that fits exactly seem too large."""


class FreeView:
    """By each peer's record, or its direct report if that is newer, less the offers that it has yet to answer."""

    BYTES_PER_ORIGIN = 48

    def __init__(self, table: Table, hosts: Sequence[Room], expiry_s: float) -> None:
        self._table = table
        self._expiry_s = expiry_s
        self._cores = np.array([host.cores for host in hosts], np.int32)
        self._memory = np.array([host.memory_bytes for host in hosts]) * _SLACK
        self._reported_at = np.full(len(hosts), NO_RECORD)
        self._reported_cores, self._pending_cores = np.zeros((2, len(hosts)), np.int32)
        self._reported_bytes, self._pending_bytes = np.zeros((2, len(hosts)))

    def update(self, peer: int, free: int | Load, stamp: float) -> None:
        """Notes a direct report. It overrides the record now in the table, even if a skewed clock makes it older."""
        self._reported_cores[peer], self._reported_bytes[peer] = free if isinstance(free, Load) else (free, 0)
        self._reported_at[peer] = max(stamp, float(self._table.stamps[peer]))

    def count_offer(self, peer: int, shape: Shape, sign: int) -> None:
        """`sign` is 1 when an offer is sent, and -1 when it is answered or given up."""
        self._pending_cores[peer] += sign * min(shape.threads, self._cores[peer])
        pending_bytes = self._pending_bytes[peer] + sign * shape.memory_bytes
        self._pending_bytes[peer] = pending_bytes if self._pending_cores[peer] else 0

    def free_peers(self, now: float) -> FreePeers:
        stamps, free, used = self._believed()
        peers = np.flatnonzero((free >= 1) & (stamps > now - self._expiry_s))
        peers = peers[np.argsort(-stamps[peers], kind="stable")]
        return FreePeers(peers, self._cores[peers], free[peers], self._memory[peers] - used[peers])

    def is_small(self, shape: Shape) -> bool:
        """Whether on every peer such a task takes one core, and no more than that core's share of the memory."""
        one_core = shape.threads == 1 or self._cores.max() == 1
        return shape == SERIAL or bool(one_core and np.all(shape.memory_bytes * self._cores <= self._memory))

    def peer_to_reserve(self, shape: Shape, tried: Collection[int], now: float, random: Random) -> int | None:
        """Of those that can hold the task: one with a live record, cores for the most threads, and the most free."""
        stamps, free, _ = self._believed()
        chosen = shape.memory_bytes <= self._memory
        chosen[list(tried)] = False
        if not chosen.any():
            return None
        for merit in (stamps > now - self._expiry_s, np.minimum(self._cores, shape.threads), free):
            chosen &= merit == merit[chosen].max()
        return int(random.choice(np.flatnonzero(chosen).tolist()))

    def _believed(self) -> tuple[Array, Array, Array]:
        """Each peer's stamp, free cores and used memory."""
        columns, stamps = self._table.columns, np.maximum(self._table.stamps, self._reported_at)
        by_record, used = stamps > self._reported_at, self._pending_bytes
        if USED_BYTES in columns:
            used = used + np.where(by_record, columns[USED_BYTES] * _RECORD_ROUNDING, self._reported_bytes)
        return stamps, np.where(by_record, columns[FREE_CORES], self._reported_cores) - self._pending_cores, used


class FreePeers:
    """The peers that seem to have a free core, those with the freshest information first."""

    def __init__(self, peers: Array, cores: Array, free_cores: Array, free_bytes: Array) -> None:
        self._peers, self._cores, self._free_cores, self._free_bytes = peers, cores, free_cores, free_bytes

    def __bool__(self) -> bool:
        return bool(self._free_cores.any())

    def take(self, shape: Shape) -> int | None:
        """Books the task on the first peer that has room, among those that can run the most of its threads."""
        widths = np.minimum(self._cores, shape.threads)
        widths *= (widths <= self._free_cores) & (shape.memory_bytes <= self._free_bytes)
        if not widths.any():
            return None
        best = widths.argmax()
        self._free_cores[best] -= widths[best]
        self._free_bytes[best] -= shape.memory_bytes
        return int(self._peers[best])

    def exclude(self, peer: int) -> None:
        self._free_cores[self._peers == peer] = 0
