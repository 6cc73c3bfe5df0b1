"""The directory: each peer's address, resources and distance. All peers know it from the start, but not who is up."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gridloom.agents.discovery.messages import PEER_AGENTS
from gridloom.model.errors import InputError, suggest
from gridloom.model.network.routes import Network, Star
from gridloom.model.network.topologies import SiteNetwork

Array: TypeAlias = NDArray[Any]


def read_only(array: Array) -> Array:
    array.setflags(write=False)
    return array


class Directory:
    """Peers are numbered from 0, in the order of their hosts in `discovery.peers`."""

    def __init__(
        self,
        names: Sequence[str],
        resources: Sequence[int],
        network: Network,
        host_indexes: Sequence[int],
        *,
        seed: int,
        expiry_s: float,
        timeout_s: float,
        duration_s: float,
    ) -> None:
        self.size = len(names)
        self.hosts = tuple(names)
        self.addresses = tuple(f"{PEER_AGENTS}@{name}" for name in names)
        self.resources = read_only(np.array(resources, dtype=np.float32))
        self.total_resources = sum(resources)
        self.seed = seed
        self.expiry_s = expiry_s
        self.timeout_s = timeout_s
        self.stamp_type = _stamp_type(duration_s, expiry_s)
        self.network = network
        self.host_indexes = read_only(np.array(host_indexes))
        self._numbers = {address: number for number, address in enumerate(self.addresses)}

    def number_of(self, address: str) -> int | None:
        """The number of the peer at an address, or None if that agent is not a peer."""
        return self._numbers.get(address)

    def find(self, peer: int | str) -> int:
        """The number of a peer that a scenario names by number or by host."""
        if isinstance(peer, str) and peer in self.hosts:
            return self.hosts.index(peer)
        if not str(peer).removeprefix("-").isdecimal():
            raise InputError(f"there is no peer on {peer!r:.80}", suggest(str(peer), self.hosts))
        if not 0 <= int(peer) < self.size:
            raise InputError(f"there is no peer {peer}", f"Give a number from 0 to {self.size - 1}, or a host's name.")
        return int(peer)

    def distances(self, peer: int, others: Array | None = None) -> tuple[Array, Array]:
        """The number of links and the latency from `peer` to each of `others`, by default to all peers."""
        network, source = self.network, int(self.host_indexes[peer])
        targets = self.host_indexes if others is None else self.host_indexes[others]
        if isinstance(network, SiteNetwork | Star):
            hops, latency = np.full(len(targets), 2), self._access_latencies[source] + self._access_latencies[targets]
            if isinstance(network, SiteNetwork):
                between = network.backbone.distances(network.sites[source])
                hops, latency = hops + between[0][self._sites[targets]], latency + between[1][self._sites[targets]]
        else:
            routes = [network.route(source, target) for target in targets.tolist()]
            hops, latency = np.array([len(r.links) for r in routes]), np.array([r.latency for r in routes])
        return hops * (targets != source), latency * (targets != source)

    @cached_property
    def _access_latencies(self) -> Array:
        network: Any = self.network
        return np.array((network.access if isinstance(network, SiteNetwork) else network).latencies)

    @cached_property
    def _sites(self) -> Array:
        assert isinstance(self.network, SiteNetwork)
        return np.array(self.network.sites)


def _stamp_type(duration_s: float, expiry_s: float) -> np.dtype[Any]:
    """float32, unless the run is so long that its rounding error would exceed a 4,000th of the expiry."""
    return np.dtype("<f4" if duration_s * 2.0**-23 <= expiry_s / 4000 else "<f8")
