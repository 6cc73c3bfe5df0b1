"""The fixed structures of Hierarchical and Super-Peer. They are made before the run and never repaired."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from gridloom.agents.discovery.directory import Array, Directory
from gridloom.model.errors import InputError
from gridloom.model.network.topologies import SiteNetwork

LEAST_REACH = 3
SECOND_LEVEL_SHARE = 0.1


@dataclass(frozen=True)
class Tree:
    parents: tuple[int, ...]
    """Each peer's. A root or super-peer is its own."""
    tops: tuple[int, ...]
    """The root, or the super-peers."""


def most_central(directory: Directory, members: Array) -> int:
    """The one with the fewest links to all the others; of equals, the first."""
    return int(members[np.argmin([directory.distances(peer, members)[0].sum() for peer in members])])


def hierarchy(directory: Directory, root: int | None) -> Tree:
    """Three levels: the root, the peers near it, and the rest, each under the nearest of those."""
    everyone = np.arange(directory.size)
    if root is None:
        root = most_central(directory, everyone)
    hops = directory.distances(root)[0]
    others = everyone[everyone != root]
    reach = max(LEAST_REACH, np.sort(hops[others])[math.ceil(round(SECOND_LEVEL_SHARE * directory.size, 9)) - 1])
    second = others[hops[others] <= reach]
    parents = [root] * directory.size
    children = np.zeros(len(second), dtype=int)
    for peer in others[hops[others] > reach]:
        nearest = np.argmin(directory.distances(peer, second)[0] * directory.size + children)
        children[nearest] += 1
        parents[peer] = int(second[nearest])
    return Tree(tuple(parents), (root,))


def regions(directory: Directory, count: int) -> Tree:
    """Up to `count` parts, each under its most central peer."""
    part_of = _partition(directory, count)
    parents = np.zeros(directory.size, dtype=int)
    for part in np.unique(part_of):
        members = np.flatnonzero(part_of == part)
        parents[members] = most_central(directory, members)
    return Tree(tuple(parents.tolist()), tuple(np.unique(parents).tolist()))


def _partition(directory: Directory, count: int) -> Array:
    """Peers follow their sites. Without a graph to cut, as on a clique or a star, the parts are equal blocks."""
    network = directory.network
    if not isinstance(network, SiteNetwork):
        return np.arange(directory.size) * count // directory.size
    sites = np.array(network.sites)[directory.places]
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
