# Compiled with mypyc.
"""Whole trees of shortest paths, for a graph small enough to keep one for each node."""

from __future__ import annotations

from array import array
from heapq import heappop, heappush

from gridloom.model.network.routes import Link

MAX_NODES_KEPT = 10_000
"""Up to here, the trees of all nodes fit in 200 MB."""


class PathTrees:
    def __init__(self, out: list[dict[int, Link]], costs: list[list[tuple[int, int]]]) -> None:
        """For each node: its links by neighbour, and its neighbours with what it costs to reach them, either way."""
        self._out = out
        self._costs = costs
        self._cache: dict[int, array[int]] = {}

    def links(self, source: int, target: int) -> list[Link]:
        """The path in the tree of the lower of the two nodes, so that the path back passes the same nodes."""
        root, node = min(source, target), max(source, target)
        parents = self.parents(root)
        links: list[Link] = []
        while node != root:
            parent: int = parents[node]
            links.append(self._out[parent][node] if root == source else self._out[node][parent])
            node = parent
        if root == source:
            links.reverse()
        return links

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
