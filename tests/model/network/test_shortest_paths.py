import itertools
import math
import random
import tracemalloc

import pytest

from gridloom.model.network import shortest_paths
from gridloom.model.network.shortest_paths import ShortestPaths

pytestmark = pytest.mark.quick


def floyd_warshall(count, edges):
    cost = {(a, b): c for a, b, c in edges}
    before = {(a, b): a for a, b in cost}
    for via, a, b in itertools.product(range(count), repeat=3):
        through = cost.get((a, via), math.inf) + cost.get((via, b), math.inf)
        if through < cost.get((a, b), math.inf):
            cost[a, b], before[a, b] = through, before[via, b]
    return before


def dijkstra(count, edges):
    before = {}
    for source in range(count):
        cost, left = {source: 0}, set(range(count))
        while reached := left & cost.keys():
            here = min(reached, key=lambda node: (cost[node], node))
            left.remove(here)
            for a, b, c in edges:
                if a == here and cost[a] + c < cost.get(b, math.inf):
                    cost[b], before[source, b] = cost[a] + c, a
    return before


@pytest.mark.parametrize(("ties", "textbook"), [("floyd", floyd_warshall), ("dijkstra", dijkstra)])
@pytest.mark.parametrize("kept", [1, 10**6])
def test_paths_are_those_of_the_textbook_algorithms(ties, textbook, kept, monkeypatch):
    monkeypatch.setattr(shortest_paths, "TREE_NODES_KEPT", kept)
    rng = random.Random(kept)
    for _ in range(80):
        count, costs = rng.randint(2, 18), {}
        for _ in range(rng.randint(1, 3 * count)):
            a, b = rng.sample(range(count), 2)
            costs[a, b] = rng.choice([1, 1, 1, 2, 3])
            if rng.random() < 0.7:
                costs[b, a] = costs[a, b]
        edges = [(a, b, c) for (a, b), c in costs.items()]
        before, found = textbook(count, edges), ShortestPaths(count, edges, ties)
        pairs = list(itertools.permutations(range(count), 2))
        # Sorted either way, one end is busy and gets a tree.
        for a, b in rng.choice([pairs, sorted(pairs, key=lambda pair: pair[1]), rng.sample(pairs, len(pairs))]):
            expected = [b] if (a, b) in before else None
            while expected and expected[0] != a:
                expected.insert(0, before[a, expected[0]])
            assert found.path(a, b) == expected


def test_cached_trees_stay_within_their_bound(monkeypatch):
    count = 120
    monkeypatch.setattr(shortest_paths, "TREE_NODES_KEPT", 2 * count)
    ring = ShortestPaths(count, [(k, (k + 1) % count, 1) for k in range(count)], "dijkstra")
    tracemalloc.start()
    for source in range(count):
        for step in range(1, 5):
            assert len(ring.path(source, (source - step) % count)) == count - step + 1
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 4 * count * count
