# Compiled with mypyc.
"""Whole trees of shortest paths, for a graph small enough to keep one for each node."""

from __future__ import annotations

from array import array
from heapq import heappop, heappush

from gridloom.model.network.routes import Link

MAX_NODES_KEPT = 10_000
"""Up to here, the trees of all nodes fit in 200 MB."""


def links_along(nodes: list[int], backwards: bool, out: list[dict[int, Link]]) -> list[Link]:
    """`out` has each node's links by neighbour."""
    if backwards:
        nodes.reverse()
    return [out[nodes[k - 1]][nodes[k]] for k in range(1, len(nodes))]


class PathTrees:
    def __init__(self, costs: list[list[tuple[int, int]]]) -> None:
        """For each node, its neighbours and what it costs to reach them, either way."""
        self._costs = costs
        self._cache: dict[int, array[int]] = {}

    def path(self, node: int, root: int) -> list[int]:
        """The nodes from `node` to `root`, both included."""
        parents = self.parents(root)
        nodes = [node]
        while (node := parents[node]) >= 0:
            nodes.append(node)
        return nodes

    def parents(self, root: int) -> array[int]:
        """Each node's neighbour on its way to the root."""
        parents = self._cache.get(root)
        if parents is None:
            keep = len(self._costs) <= MAX_NODES_KEPT
            parents = array("h" if keep else "i", self._search(root))
            if keep:
                self._cache[root] = parents
        return parents

    def _search(self, root: int) -> list[int]:
        """Dijkstra's algorithm, one ring of equally distant nodes at a time.

        The search in `shortest_paths.py` keeps dicts, so as to touch few nodes. For a whole tree that is much slower.
        """
        parents = [-1] * len(self._costs)
        best = [-1] * len(self._costs)
        best[root] = 0
        radii = [0]
        rings = {0: [root]}
        while radii:
            here: int = heappop(radii)
            for node in rings.pop(here):
                if best[node] != here:
                    continue
                for other, cost in self._costs[node]:
                    there = here + cost
                    if best[other] < 0 or there < best[other]:
                        best[other] = there
                        parents[other] = node
                        if there in rings:
                            rings[there].append(other)
                        else:
                            rings[there] = [other]
                            heappush(radii, there)
        return parents
