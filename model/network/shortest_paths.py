"""Shortest paths in a directed graph, found on demand in bounded memory."""

from __future__ import annotations

import math
from array import array
from collections import Counter, OrderedDict
from collections.abc import Iterable, Mapping, Sequence
from heapq import heappop, heappush
from itertools import pairwise
from typing import Final, Literal

TREE_NODES_KEPT: Final = 16_000_000
"""Over all the cached trees of a graph, at four bytes each."""

Ties = Literal["floyd", "dijkstra"]
_Adjacency = list[list[tuple[int, int]]]
_End = tuple[int, bool]
"""A node, and whether paths start there rather than finish."""


class ShortestPaths:
    """The cheapest paths between nodes numbered from 0, over edges (from, to, cost of 1 or more).

    Among paths of equal cost, `ties` picks the one that the named textbook algorithm finds when it takes nodes
    in order and keeps the first of equals. Trees that hang off the graph have one path each, so only the core
    that remains without them is ever searched: from both ends for one pair, or as a whole for a busy end such as
    a server, whose tree of paths is then cached.
    """

    def __init__(self, count: int, edges: Iterable[tuple[int, int, int]], ties: Ties) -> None:
        self._ties = ties
        self._costs = {(tail, head): cost for tail, head, cost in edges if tail != head}
        self._inward = _hanging_trees(count, self._costs)
        self._core = [node for node in range(count) if self._inward[node] < 0]
        self._core_index = {node: k for k, node in enumerate(self._core)}
        self._out: _Adjacency = [[] for _ in self._core]
        self._in: _Adjacency = [[] for _ in self._core]
        # Dijkstra's algorithm reaches a node from the candidate nearest the source, then the lowest: hence this order.
        for (tail, head), cost in sorted(self._costs.items(), key=lambda edge: (-edge[1], edge[0])):
            if tail in self._core_index and head in self._core_index:
                self._out[self._core_index[tail]].append((self._core_index[head], cost))
                self._in[self._core_index[head]].append((self._core_index[tail], cost))
        self._search_cost: Counter[_End] = Counter()
        """The nodes that searches with each end have visited. Beyond twice the core's size, a whole tree pays."""
        self._trees: OrderedDict[_End, Sequence[int]] = OrderedDict()

    def path(self, source: int, target: int) -> list[int] | None:
        """The nodes from `source` to `target`, both included; None if there is no path."""
        up, down = self._to_core(source), self._to_core(target)
        if up[-1] == down[-1]:
            while len(up) > 1 and len(down) > 1 and up[-2] == down[-2]:
                del up[-1], down[-1]
            middle = [up[-1]]
        else:
            middle = [self._core[k] for k in self._across_core(self._core_index[up[-1]], self._core_index[down[-1]])]
        nodes = up[:-1] + middle + down[-2::-1]
        return nodes if middle and all(edge in self._costs for edge in pairwise(nodes)) else None

    def _to_core(self, node: int) -> list[int]:
        nodes = [node]
        while (node := self._inward[node]) >= 0:
            nodes.append(node)
        return nodes

    def _across_core(self, source: int, target: int) -> list[int]:
        ends = ((source, True), (target, False))
        end = max(ends, key=lambda end: (end in self._trees, self._search_cost[end]))
        if end in self._trees or self._search_cost[end] > 2 * len(self._core):
            root, starts = end
            nodes = _follow(self._tree(end), target if starts else source, root)
            return nodes[::-1] if starts else nodes
        forward, backward = _Search(source, self._out), _Search(target, self._in)
        depth = _on_shortest_paths(forward, backward)
        self._search_cost.update(dict.fromkeys(ends, len(forward.distance) + len(backward.distance)))
        return _follow(self._parents(depth, True), target, source)[::-1] if depth else []

    def _tree(self, end: _End) -> Sequence[int]:
        """Each node's neighbour on its path from or to one end; -1 where there is none."""
        if end in self._trees:
            self._trees.move_to_end(end)
            return self._trees[end]
        if len(self._trees) >= max(2, TREE_NODES_KEPT // len(self._core)):
            del self._search_cost[self._trees.popitem(last=False)[0]]
        search = _Search(end[0], self._out if end[1] else self._in)
        while search.radii:
            search.grow()
        parents = self._parents(search.distance, end[1])
        self._trees[end] = array("i", (parents.get(node, -1) for node in range(len(self._core))))
        return self._trees[end]

    def _parents(self, depth: dict[int, int], from_source: bool) -> dict[int, int]:
        """Settles ties, given the distances of some nodes from the source or to the target."""
        outward = self._out if from_source else self._in
        if self._ties == "floyd":
            return _as_floyd(depth, outward)
        if not from_source:
            return _depth_first(depth, outward)
        return {
            node: next(other for other, cost in self._in[node] if depth.get(other) == here - cost)
            for node, here in depth.items()
            if here
        }


def _follow(parents: Sequence[int] | Mapping[int, int], node: int, root: int) -> list[int]:
    nodes = [node]
    while node != root:
        node = parents[node]
        if node < 0:
            return []
        nodes.append(node)
    return nodes


def _hanging_trees(count: int, edges: Iterable[tuple[int, int]]) -> list[int]:
    """For each node of a hanging tree, its neighbour on the way to the core; -1 for the nodes of the core."""
    neighbours: list[set[int]] = [set() for _ in range(count)]
    for tail, head in edges:
        neighbours[tail].add(head)
        neighbours[head].add(tail)
    inward = [-1] * count
    leaves = [node for node in range(count) if len(neighbours[node]) == 1]
    while leaves:
        leaf = leaves.pop()
        if neighbours[leaf]:
            stem = inward[leaf] = neighbours[leaf].pop()
            neighbours[stem].remove(leaf)
            if len(neighbours[stem]) == 1:
                leaves.append(stem)
    return inward


class _Search:
    """Dijkstra's search from a centre. It settles one ring of equally distant nodes at a time."""

    def __init__(self, centre: int, edges: _Adjacency) -> None:
        self.distance = {centre: 0}
        self.radii = [0]
        """A heap of the rings that are still to be settled."""
        self._rings = {0: [centre]}
        self.edges = edges

    def grow(self) -> list[int]:
        distance, rings = self.distance, self._rings
        here = heappop(self.radii)
        ring = [node for node in rings.pop(here) if distance[node] == here]
        for node in ring:
            for other, cost in self.edges[node]:
                there = here + cost
                if other not in distance or there < distance[other]:
                    distance[other] = there
                    if there in rings:
                        rings[there].append(other)
                    else:
                        rings[there] = [other]
                        heappush(self.radii, there)
        return ring

    def towards_centre(self, nodes: Iterable[int], inward: _Adjacency) -> set[int]:
        """The nodes, and all those on their shortest paths to the centre."""
        found = set(nodes)
        waiting = list(found)
        while waiting:
            node = waiting.pop()
            for other, cost in inward[node]:
                if other not in found and self.distance.get(other) == self.distance[node] - cost:
                    found.add(other)
                    waiting.append(other)
        return found


def _on_shortest_paths(forward: _Search, backward: _Search) -> dict[int, int]:
    """Every node on any shortest path between two centres, with its distance from the first."""
    bound = math.inf
    while forward.radii and backward.radii and forward.radii[0] + backward.radii[0] <= bound:
        search, other = (forward, backward) if len(forward.distance) <= len(backward.distance) else (backward, forward)
        for node in other.distance.keys() & search.grow():
            bound = min(bound, forward.distance[node] + backward.distance[node])
    totals = {
        node: forward.distance[node] + backward.distance[node] for node in forward.distance.keys() & backward.distance
    }
    length = min(totals.values(), default=0)
    meeting = [node for node, total in totals.items() if total == length]
    depth = {node: forward.distance[node] for node in forward.towards_centre(meeting, backward.edges)}
    return depth | {node: length - backward.distance[node] for node in backward.towards_centre(meeting, forward.edges)}


def _as_floyd(depth: dict[int, int], outward: _Adjacency) -> dict[int, int]:
    """Floyd-Warshall admits nodes in order, so of two branches it keeps the one whose highest node is lower.

    A path's peaks are its nodes that no later one exceeds. Comparing two paths' peaks compares those highest nodes.
    """
    parents: dict[int, int] = {}
    best: dict[int, tuple[int, ...]] = {}
    for node in sorted(depth, key=depth.__getitem__):
        peaks = best.pop(node, ())
        kept = len(peaks)
        while kept and peaks[kept - 1] < node:
            kept -= 1
        peaks = (*peaks[:kept], node)
        here = depth[node]
        for other, cost in outward[node]:
            if depth.get(other) == here + cost and (other not in best or peaks < best[other]):
                best[other], parents[other] = peaks, node
    return parents


def _depth_first(depth: dict[int, int], outward: _Adjacency) -> dict[int, int]:
    """The shortest paths that, read from the root, take the earliest edge at each fork."""
    parents: dict[int, int] = {}
    waiting = [(min(depth, key=depth.__getitem__), -1)]
    while waiting:
        node, parent = waiting.pop()
        if node not in parents:
            parents[node] = parent
            waiting += [(other, node) for other, cost in outward[node][::-1] if depth[other] == depth[node] + cost]
    return parents
