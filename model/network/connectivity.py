"""Breadth-first search in a graph of numbered nodes. networkx has it, but takes longer to import than a short run."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain


def adjacency(size: int, edges: Iterable[tuple[int, int]]) -> list[set[int]]:
    """Each node's neighbours."""
    adjacent: list[set[int]] = [set() for _ in range(size)]
    for a, b in edges:
        adjacent[a].add(b)
        adjacent[b].add(a)
    return adjacent


def bfs_layers(adjacent: Sequence[set[int]], layer: set[int], seen: set[int]) -> Iterator[set[int]]:
    """The first layer, then its neighbours, and so on. It adds each to `seen`."""
    while layer:
        seen |= layer
        yield layer
        layer = {neighbour for node in layer for neighbour in adjacent[node] if neighbour not in seen}


def connected_components(adjacent: Sequence[set[int]]) -> list[list[int]]:
    """Each is sorted, and they come in the order of their lowest nodes."""
    seen: set[int] = set()
    return [sorted(chain(*bfs_layers(adjacent, {node}, seen))) for node in range(len(adjacent)) if node not in seen]
