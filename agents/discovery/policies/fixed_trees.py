"""Hierarchical and Super-Peer: each peer talks to its parent in a tree that is built once and never repaired."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gridloom.agents.discovery.peer.directory import Array, Directory
from gridloom.agents.discovery.peer.keys import PeerName, Period
from gridloom.agents.discovery.policies.rounds import Payload, RoundKeys, RoundPeer
from gridloom.model.errors import InputError, located
from gridloom.model.network.topologies import SiteNetwork
from gridloom.model.settings import Fraction

MIN_SECOND_LEVEL_HOPS = 3
SECOND_LEVEL_SHARE = 0.1


class Tree(NamedTuple):
    parents: tuple[int, ...]
    """Each peer's parent. A root is its own parent."""
    roots: tuple[int, ...]
    """Hierarchical's one root, or the super-peers."""


class _TreePeer(RoundPeer):
    """Polls and pushes only to its parent."""

    def poll_target(self) -> int:
        parent: int = self.layout.parents[self.index]
        return parent

    def push_target(self, polled: int, answered: bool) -> int:
        return polled


class HierarchicalKeys(RoundKeys):
    push: Payload = "table"
    root: PeerName | None = None
    """The root of the tree, by its number or its host. Default: the peer with the least total distance to all."""


class Hierarchical(_TreePeer):
    Keys = HierarchicalKeys

    @classmethod
    def lay_out(cls, keys: HierarchicalKeys, directory: Directory, warn: Callable[[str], None]) -> Tree:
        """Three levels: the root, the peers near it, and the rest, each under the nearest peer of the second level."""
        everyone = np.arange(directory.size)
        with located(place="root"):
            root = _most_central(directory, everyone) if keys.root is None else directory.find(keys.root)
        hops = directory.distances(root)[0]
        others = everyone[everyone != root]
        wanted = math.ceil(round(SECOND_LEVEL_SHARE * directory.size, 9))
        radius = max(MIN_SECOND_LEVEL_HOPS, np.sort(hops[others])[wanted - 1])
        second, third = others[hops[others] <= radius], others[hops[others] > radius]
        if not len(third):
            warn("all peers are near the root, as on a star or a clique, so the hierarchy has two levels, not three.")
        parents = [root] * directory.size
        children = np.zeros(len(second), dtype=int)
        for peer in third:
            nearest = np.argmin(directory.distances(peer, second)[0] * directory.size + children)
            children[nearest] += 1
            parents[peer] = int(second[nearest])
        return Tree(tuple(parents), (root,))

    async def run(self) -> None:
        if self.index not in self.layout.roots:
            await super().run()


class SuperPeerKeys(RoundKeys):
    super_peers: Fraction = 0.05
    """The share of the peers that are super-peers. Each serves one part of the network."""
    exchange: Period = 40.0
    """How often a super-peer polls another."""

    def periods(self) -> tuple[float, ...]:
        return self.period, self.exchange


class SuperPeer(_TreePeer):
    Keys = SuperPeerKeys

    @classmethod
    def lay_out(cls, keys: SuperPeerKeys, directory: Directory, warn: Callable[[str], None]) -> Tree:
        """Partitions the network, and makes the most central peer of each part its super-peer."""
        wanted = max(1, round(keys.super_peers * directory.size))
        part_of = _partition(directory, wanted)
        parents = np.zeros(directory.size, dtype=int)
        for part in np.unique(part_of):
            members = np.flatnonzero(part_of == part)
            parents[members] = _most_central(directory, members)
        roots = np.unique(parents)
        if len(roots) < wanted:
            warn(
                f"there are {len(roots):,} super-peers, not {wanted:,}: "
                "the peers of one site stay together, and parts without peers are dropped."
            )
        return Tree(tuple(parents.tolist()), tuple(roots.tolist()))

    async def run(self) -> None:
        if self.layout.parents[self.index] != self.index:
            await super().run()
        elif len(self.layout.roots) > 1:
            self.periodically(self.keys.exchange, self.exchange, "exchange")

    async def exchange(self) -> None:
        *others, last = self.layout.roots
        peer = self.random.choice(others)
        await self.poll(last if peer == self.index else peer)


def _most_central(directory: Directory, members: Array) -> int:
    """The member with the fewest links in total to the other members. A tie goes to the first."""
    return int(members[np.argmin([directory.distances(peer, members)[0].sum() for peer in members])])


def _partition(directory: Directory, count: int) -> Array:
    """Each peer's part. A site's peers stay together. With no graph to cut, as on a star, parts are equal blocks."""
    network = directory.network
    if not isinstance(network, SiteNetwork):
        return np.arange(directory.size) * count // directory.size
    sites = np.array(network.sites)[directory.host_indexes]
    occupied, ranks = np.unique(sites, return_inverse=True)
    neighbours = network.backbone.neighbours()
    if neighbours is None or not 1 < count < len(occupied):
        blocks: Array = ranks * count // len(occupied)
        return blocks
    try:
        import pymetis
    except ImportError:
        problem = "Super-Peer cuts a graph with pymetis, which is not installed"
        raise InputError(problem, "Run: pip install pymetis") from None
    graph = pymetis.CSRAdjacency(np.cumsum([0, *map(len, neighbours)]), np.concatenate(neighbours))
    weights = np.bincount(sites, minlength=len(neighbours))
    # A site cannot be split. If one outweighs a part, METIS leaves parts empty and complains on standard output.
    while weights.max() * count > weights.sum():
        weights = np.minimum(weights, weights.sum() // count)
    cut = pymetis.part_graph(count, graph, vweights=weights.tolist(), recursive=True)
    parts: Array = np.array(cut.vertex_part)[sites]
    return parts
