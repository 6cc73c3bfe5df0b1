"""The observer: it samples LIR, GIR and GIV from the peers' tables, and their load from their meters."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gridloom.agents.discovery.figures.ground_truth import Membership, SkewCorrection
from gridloom.agents.discovery.figures.time_averages import TimeAverages
from gridloom.agents.discovery.messages import PEER_AGENTS
from gridloom.agents.discovery.peer.directory import Array
from gridloom.agents.discovery.peer.meter import Meter
from gridloom.agents.discovery.peer.table import freshness
from gridloom.agents.discovery.settings.section import Configuration
from gridloom.protocol.plan import Observer
from gridloom.protocol.sections import SystemContext

_BLOCK_CELLS = 200_000


class GirObserver(Observer):
    """Samples how well each peer is informed (LIR), and the mean (GIR) and standard deviation (GIV) of that.

    A LIR sums over the peers that are up. Most run on other nodes, so each node asks the scenario which are up.
    If a node dies, its peers are down although the scenario says otherwise. GIR is still exact, as it is made of sums
    by origin. Each LIR is then scaled to agree with it, which is exact again once those peers' records have expired.
    """

    system = "discovery"
    agents = (PEER_AGENTS,)

    def __init__(self, config: Configuration, context: SystemContext) -> None:
        self.period_s: float = config.sample_s
        self._directory = directory = config.directory
        self.meters = [Meter() for _ in config.hosts]
        self.averages = TimeAverages(directory.size, config.settings.warmup, config.sample_s, config.longest_period_s)
        self._node_membership = Membership(context, config.hosts)
        self.membership = Membership(context, config.hosts)
        """The launcher needs its own, as its samples lag behind those of a node in the same process."""
        self._skew = SkewCorrection(context, config.hosts, directory.expiry_s)
        self._latest_s = -math.inf
        self._readings = np.zeros((2, directory.size))
        self.sent = np.zeros((2, directory.size))
        """Each peer's messages and model bytes."""

    def reduce(self, now: float, snapshots: Sequence[tuple[str, Any]]) -> dict[str, Any]:
        directory = self._directory
        up = self._node_membership.up(now)
        numbered = ((directory.number_of(address), stamps) for address, stamps in snapshots)
        tables = {peer: stamps for peer, stamps in numbered if peer is not None and up[peer]}
        peers, weights = list(tables), directory.resources * up
        by_peer, by_origin = np.zeros(len(peers)), np.zeros(directory.size)
        step = max(1, _BLOCK_CELLS // directory.size)
        for first in range(0, len(peers), step):
            block = peers[first : first + step]
            stamps = self._skew.true_times(np.array([tables[peer] for peer in block]), now)
            fresh = freshness(stamps, now, directory.expiry_s)
            fresh[np.arange(len(block)), block] = 1
            by_origin += fresh.sum(axis=0)
            fresh *= weights
            by_peer[first : first + step] = fresh.sum(axis=1)
        arrays = {"peers": peers, "by_peer": by_peer, "by_origin": by_origin, "readings": self._local_readings()}
        counts: dict[str, Any] = {"now": now, "learning": sum(self.meters[peer].learning for peer in peers)}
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
        figures: dict[str, float] = {"peers": self.membership.members(now), "peers_up": len(peers)}
        if len(peers):
            resources = self._directory.resources[peers].astype(float)
            gir = float((np.sum(arrays("by_origin"), axis=0)[peers] * resources).sum() / resources.sum() / len(peers))
            lirs = np.concatenate(arrays("by_peer"))
            lirs = np.minimum(1, lirs * (gir / lirs.mean()))
            figures |= {"gir": gir, "giv": lirs.std(), "lir_min": lirs.min(), "lir_max": lirs.max()}
            # The extra sample at the end of a run is left out of the means, where it would weigh a whole period.
            if is_new and math.isclose(now, round(now / self.period_s) * self.period_s):
                self.averages.add(now, gir, peers, lirs, sum(part["learning"] for part in parts))
        if (peak_load := self.peak_load(now)) is not None:
            figures["peak_load"] = peak_load
        return [(name, "", float(value)) for name, value in figures.items()]

    def peak_load(self, now: float) -> float | None:
        """The busiest peer's byte rate so far, over the mean. A short stay gives an uncertain rate, and is left out."""
        member_s = self.membership.member_s(now)
        counted = (member_s > 0) & (member_s >= member_s.max() / 2)
        sent, member_s = self.sent[1][counted], member_s[counted]
        return float((sent / member_s).max() * member_s.sum() / sent.sum()) if sent.any() else None

    def read_local_meters(self) -> None:
        """Reads the meters of the peers in this process, because a run that fails takes no last sample."""
        self._read_meters(self._local_readings())

    def _local_readings(self) -> Array:
        return np.array([[meter.messages for meter in self.meters], [meter.model_bytes for meter in self.meters]])

    def _read_meters(self, readings: Array) -> None:
        """Adds to `sent`. A meter reads 0 while its node does not report, and restarts from 0 with its node."""
        reported, restarted = readings[0] > 0, readings[0] < self._readings[0]
        self.sent += reported * np.where(restarted, readings, readings - self._readings)
        self._readings = np.where(reported, readings, self._readings)
