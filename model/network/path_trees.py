# Compiled with mypyc.
"""Whole trees of shortest paths, for a graph small enough to keep one for each node."""

from __future__ import annotations

from array import array
from heapq import heappop, heappush
from struct import pack

from mypy_extensions import i64

from gridloom.model.network.routes import Link

MAX_NODES_KEPT = 10_000
"""Up to here, the trees of all nodes fit in 200 MB."""


class _Node:
    def __init__(self, number: i64) -> None:
        self.number = number
        self.edges: list[_Edge] = []
        self.distance = -1
        self.way_back: i64 = -1
        """In the latest search, its distance from the root and the index of its edge towards that."""


class _Edge:
    """From a node to a neighbour."""

    def __init__(self, end: _Node, cost: int, link: Link, reverse: Link, reverse_index: i64) -> None:
        self.end = end
        self.cost = cost
        self.link = link
        self.reverse = reverse
        self.reverse_index = reverse_index
        """Of the neighbour's edges, the one that leads back."""


class PathTrees:
    def __init__(self, out: list[dict[int, Link]], costs: list[list[tuple[int, int]]]) -> None:
        """For each node: its links by neighbour, and its neighbours with what it costs to reach them, either way."""
        self._nodes = nodes = [_Node(number) for number in range(len(out))]
        indices = [{b: index for index, (b, _) in enumerate(own)} for own in costs]
        for a, own in enumerate(costs):
            nodes[a].edges = [_Edge(nodes[b], cost, out[a][b], out[b][a], indices[b][a]) for b, cost in own]
        self._trees: list[array[int] | None] = [None] * len(nodes)

    def links(self, source: i64, target: i64) -> list[Link]:
        """The path in the tree of the lower of the two nodes, so that the path back passes the same nodes."""
        from_root = source < target
        root, node = (source, self._nodes[target]) if from_root else (target, self._nodes[source])
        tree = self.tree(root)
        links: list[Link] = []
        while node.number != root:
            edge = node.edges[tree[node.number]]
            links.append(edge.reverse if from_root else edge.link)
            node = edge.end
        if from_root:
            links.reverse()
        return links

    def parents(self, root: i64) -> tuple[list[int], list[float]]:
        """Each node's neighbour on its way to the root, and the latency to that. The root has -1 and 0."""
        parents, latencies = [-1] * len(self._nodes), [0.0] * len(self._nodes)
        tree = self.tree(root)
        for node in self._nodes:
            if (index := tree[node.number]) >= 0:
                edge = node.edges[index]
                parents[node.number] = edge.end.number
                latencies[node.number] = edge.link.latency
        return parents, latencies

    def tree(self, root: i64) -> array[int]:
        """For each node, the index of its edge towards the root."""
        tree = self._trees[root]
        if tree is None:
            keep = len(self._nodes) <= MAX_NODES_KEPT
            code = "h" if keep else "i"
            self._search(self._nodes[root])
            tree = array(code, pack(f"{len(self._nodes)}{code}", *[node.way_back for node in self._nodes]))
            if keep:
                self._trees[root] = tree
        return tree

    def _search(self, root: _Node) -> None:
        """Dijkstra's algorithm, one ring of equally distant nodes at a time.

        The search in `shortest_paths.py` keeps dicts, so as to touch few nodes. For a whole tree that is much slower.
        """
        for node in self._nodes:
            node.distance = -1
        root.distance, root.way_back = 0, -1
        radii = [0]
        rings = {0: [root]}
        while radii:
            here: int = heappop(radii)
            for node in rings.pop(here):
                if node.distance != here:
                    continue
                for edge in node.edges:
                    other, there = edge.end, here + edge.cost
                    if other.distance < 0 or there < other.distance:
                        other.distance = there
                        other.way_back = edge.reverse_index
                        ring = rings.get(there)
                        if ring is None:
                            rings[there] = [other]
                            heappush(radii, there)
                        else:
                            ring.append(other)
