"""Shortest paths in a directed graph, found on demand in bounded memory."""

from __future__ import annotations

from array import array
from collections import OrderedDict
from collections.abc import Iterable, Sequence
from heapq import heappop, heappush
from itertools import pairwise
from typing import Final, Literal

DISTANCES_KEPT: Final = 16_000_000
"""Per graph, at four bytes each."""

_FAR: Final = 2**31 - 1

Ties = Literal["floyd", "dijkstra"]
_Adjacency = list[list[tuple[int, int]]]
_Before = dict[int, list[int]]


class ShortestPaths:
    """The cheapest paths between nodes numbered from 0, over edges (from, to, cost of 1 or more).

    Among paths of equal cost, `ties` picks the one that the named textbook algorithm finds when it takes nodes
    in order and keeps the first of equals. Trees that hang off the graph have one path each, so only the core
    that remains without them is ever searched.
    """

    def __init__(self, count: int, edges: Iterable[tuple[int, int, int]], ties: Ties) -> None:
        self._pick = _as_floyd if ties == "floyd" else _as_dijkstra
        self._costs = {(tail, head): cost for tail, head, cost in edges if tail != head}
        self._inward = _hanging_trees(count, self._costs)
        self._core = [node for node in range(count) if self._inward[node] < 0]
        self._place = {node: k for k, node in enumerate(self._core)}
        self._out: _Adjacency = [[] for _ in self._core]
        self._in: _Adjacency = [[] for _ in self._core]
        for (tail, head), cost in self._costs.items():
            if tail in self._place and head in self._place:
                self._out[self._place[tail]].append((self._place[head], cost))
                self._in[self._place[head]].append((self._place[tail], cost))
        self._asked = [0] * len(self._core)
        self._kept: OrderedDict[tuple[int, bool], Sequence[int]] = OrderedDict()

    def path(self, source: int, target: int) -> list[int] | None:
        """The nodes from `source` to `target`, both included; None if there is no way."""
        up, down = self._to_core(source), self._to_core(target)
        if up[-1] == down[-1]:
            while len(up) > 1 and len(down) > 1 and up[-2] == down[-2]:
                del up[-1], down[-1]
            middle = [up[-1]]
        else:
            middle = [self._core[k] for k in self._across_core(self._place[up[-1]], self._place[down[-1]])]
        nodes = up[:-1] + middle + down[-2::-1]
        return nodes if middle and all(edge in self._costs for edge in pairwise(nodes)) else None

    def _to_core(self, node: int) -> list[int]:
        nodes = [node]
        while (node := self._inward[node]) >= 0:
            nodes.append(node)
        return nodes

    def _across_core(self, source: int, target: int) -> list[int]:
        # Distances from either end will do. Those of the busier end, a server for one, serve many more pairs.
        self._asked[source] += 1
        self._asked[target] += 1
        forward = (source, True) in self._kept or (
            (target, False) not in self._kept and self._asked[source] >= self._asked[target]
        )
        distance = self._distances(source if forward else target, forward)
        far_end, edges = (target, self._in) if forward else (source, self._out)
        if distance[far_end] == _FAR:
            return []
        before: _Before = {far_end: []}
        waiting = [far_end]
        while waiting:
            node = waiting.pop()
            for other, cost in edges[node]:
                if distance[other] + cost == distance[node]:
                    if other not in before:
                        before[other] = []
                        waiting.append(other)
                    before[node if forward else other].append(other if forward else node)
        previous = self._pick(before, {node: distance[node] if forward else -distance[node] for node in before})
        nodes = [target]
        while nodes[-1] != source:
            nodes.append(previous[nodes[-1]])
        return nodes[::-1]

    def _distances(self, node: int, forward: bool) -> Sequence[int]:
        key = (node, forward)
        if key in self._kept:
            self._kept.move_to_end(key)
        else:
            if len(self._kept) >= max(2, DISTANCES_KEPT // len(self._core)):
                self._kept.popitem(last=False)
            self._kept[key] = array("i", _search(self._out if forward else self._in, node))
        return self._kept[key]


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


def _search(edges: _Adjacency, start: int) -> list[int]:
    """Every node's distance. Costs are small whole numbers, so the queue holds distances, each with its nodes."""
    distance = [_FAR] * len(edges)
    distance[start] = 0
    queue, rings = [0], {0: [start]}
    while queue:
        here = heappop(queue)
        for node in rings.pop(here):
            if distance[node] == here:
                for other, cost in edges[node]:
                    there = here + cost
                    if there < distance[other]:
                        distance[other] = there
                        if there in rings:
                            rings[there].append(other)
                        else:
                            rings[there] = [other]
                            heappush(queue, there)
    return distance


def _as_dijkstra(before: _Before, depth: dict[int, int]) -> dict[int, int]:
    """Each node is reached from the candidate that is settled first: the nearest, then the lowest."""
    return {node: min(others, key=lambda k: (depth[k], k)) for node, others in before.items() if others}


def _as_floyd(before: _Before, depth: dict[int, int]) -> dict[int, int]:
    """Floyd-Warshall admits nodes in order, so of two branches it keeps the one whose highest node is lower."""
    previous: dict[int, int] = {}
    for node in sorted(before, key=depth.__getitem__)[1:]:
        best = before[node][0]
        for rival in before[node][1:]:
            ours, theirs, our_top, their_top = best, rival, -1, -1
            while ours != theirs:
                if depth[ours] >= depth[theirs]:
                    our_top, ours = max(our_top, ours), previous[ours]
                else:
                    their_top, theirs = max(their_top, theirs), previous[theirs]
            if their_top < our_top:
                best = rival
        previous[node] = best
    return previous
