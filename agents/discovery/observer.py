"""LIR, GIR and GIV, read from the peers' tables at common model times and at no cost in messages."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gridloom.agents.discovery.directory import AGENTS, Array, Directory
from gridloom.agents.discovery.metered import Meter
from gridloom.agents.discovery.steady import SteadyGir
from gridloom.agents.discovery.table import freshness
from gridloom.agents.discovery.truth import Clocks, Presence
from gridloom.protocol.figures.means import RunningMean
from gridloom.protocol.plan import Observer
from gridloom.protocol.system import SystemContext

_BLOCK_CELLS = 200_000


class Information(Observer):
    """A LIR sums over the peers that are up, most of which run on other nodes. `Presence` tells a node which.

    If a node dies, its peers are down although the scenario says otherwise. GIR is still exact, as it is made of sums
    by origin. Each LIR is then scaled to agree with it, which is exact again once those peers' records have expired.
    """

    system = "discovery"
    agents = (AGENTS,)

    def __init__(
        self, directory: Directory, meters: Sequence[Meter], context: SystemContext, period_s: float, steady: SteadyGir
    ) -> None:
        self.period_s: float = period_s
        self.directory = directory
        self._meters = meters
        self.steady = steady
        self._presence = Presence(context, directory.places.tolist())
        self._clocks = Clocks(context, directory.places.tolist(), directory.expiry_s)
        self._latest_s = -math.inf
        self._members = Presence(context, directory.places.tolist())
        """The launcher's own, as its samples lag those of a node in the same process."""
        self._readings = np.zeros((2, directory.size))
        self.gir, self.giv = RunningMean(), RunningMean()
        self.samples = 0
        """Those in the means."""
        self.lir_sums = np.zeros(directory.size)
        self.lir_counts = np.zeros(directory.size, dtype=int)
        self.sent = np.zeros((2, directory.size))
        """Each peer's messages and model bytes."""

    def reduce(self, now: float, snapshots: Sequence[tuple[str, Any]]) -> dict[str, Any]:
        directory = self.directory
        up = self._presence.at(now)
        numbered = ((directory.number_of(address), stamps) for address, stamps in snapshots)
        tables = {peer: stamps for peer, stamps in numbered if peer is not None and up[peer]}
        peers, weights = list(tables), directory.resources * up
        by_peer, by_origin = np.zeros(len(peers)), np.zeros(directory.size)
        step = max(1, _BLOCK_CELLS // directory.size)
        for first in range(0, len(peers), step):
            block = peers[first : first + step]
            stamps = self._clocks.true_times(np.array([tables[peer] for peer in block]), now)
            fresh = freshness(stamps, now, directory.expiry_s)
            fresh[np.arange(len(block)), block] = 1
            by_origin += fresh.sum(axis=0)
            fresh *= weights
            by_peer[first : first + step] = fresh.sum(axis=1)
        arrays = {"peers": peers, "by_peer": by_peer, "by_origin": by_origin, "readings": self._local_readings()}
        counts: dict[str, Any] = {"now": now, "learning": sum(self._meters[peer].learning for peer in peers)}
        return counts | {name: np.asarray(array, "<f8").tobytes() for name, array in arrays.items()}

    def combine(self, parts: Sequence[Any]) -> list[tuple[str, str, float]]:
        def arrays(name: str) -> list[Array]:
            return [np.frombuffer(part[name], "<f8") for part in parts]

        if not parts:
            return []
        now = parts[0]["now"]
        is_new, self._latest_s = now > self._latest_s, max(now, self._latest_s)
        if is_new:
            self._read_meters(np.sum(arrays("readings"), axis=0).reshape(self.sent.shape))
        peers = np.concatenate(arrays("peers")).astype(int)
        figures = {"peers": float(self._members.members(now)), "peers_up": float(len(peers))}
        if len(peers):
            resources = self.directory.resources[peers].astype(float)
            gir = float((np.sum(arrays("by_origin"), axis=0)[peers] * resources).sum() / resources.sum() / len(peers))
            lirs = np.concatenate(arrays("by_peer"))
            lirs = np.minimum(1, lirs * (gir / lirs.mean()))
            figures |= {
                "gir": gir,
                "giv": float(lirs.std()),
                "lir_min": float(lirs.min()),
                "lir_max": float(lirs.max()),
            }
            # The sample at the end of a run is off the grid, and would weigh a whole period.
            if is_new and math.isclose(now, round(now / self.period_s) * self.period_s):
                self._add(gir, figures["giv"], peers, lirs)
                self.steady.add(now, gir, sum(part["learning"] for part in parts) / len(peers))
        if (peak_load := self.peak_load(now)) is not None:
            figures["peak_load"] = peak_load
        return [(name, "", value) for name, value in figures.items()]

    def member_s(self, now: float) -> Array:
        return self._members.member_s(now)

    def peak_load(self, now: float) -> float | None:
        """So far. A peer that has been a member for under half as long as the longest has too uncertain a rate."""
        member_s = self.member_s(now)
        counted = (member_s > 0) & (member_s >= member_s.max() / 2)
        sent, member_s = self.sent[1][counted], member_s[counted]
        return float((sent / member_s).max() * member_s.sum() / sent.sum()) if sent.any() else None

    def _add(self, gir: float, giv: float, peers: Array, lirs: Array) -> None:
        self.gir.add(gir)
        self.giv.add(giv)
        self.samples += 1
        self.lir_sums[peers] += lirs
        self.lir_counts[peers] += 1

    def read_local_meters(self) -> None:
        """A run that fails takes no last sample. This makes up for it, for the peers in this process."""
        self._read_meters(self._local_readings())

    def _local_readings(self) -> Array:
        return np.array([[meter.messages for meter in self._meters], [meter.model_bytes for meter in self._meters]])

    def _read_meters(self, readings: Array) -> None:
        """A meter reads 0 while its node is silent, and starts again from 0 if its node does."""
        heard, restarted = readings[0] > 0, readings[0] < self._readings[0]
        self.sent += heard * np.where(restarted, readings, readings - self._readings)
        self._readings = np.where(heard, readings, self._readings)
