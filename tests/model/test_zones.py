import itertools
import math
import random
import tracemalloc

import pytest

from gridloom.model.errors import InputError
from gridloom.model.network import shortest_paths
from gridloom.model.network.routes import Link
from gridloom.model.network.shortest_paths import ShortestPaths
from gridloom.model.network.zones import FullZone, Leg, PathZone, Point, Spoke, StarZone, VivaldiZone, Zone, find_route

LOOPBACK = Link("loopback", 1e10)


def join(zone, a, b, *links, gateways=None):
    start, end = gateways or (a, b)
    crossed = [Link(link, 100.0, 1.0) if isinstance(link, str) else link for link in links]
    zone.declare(a, b, Leg(start, end, crossed))
    zone.declare(b, a, Leg(end, start, crossed[::-1]))


def names(source, target):
    return [link.name for link in find_route(source, target).links]


def test_full_zone_does_not_chain_routes():
    zone = FullZone("site", None, LOOPBACK, "line 3")
    a, b, c = (Point(name, zone) for name in "abc")
    join(zone, a, b, "ab")
    join(zone, b, c, "bc")
    assert (names(a, b), names(a, a)) == (["ab"], ["loopback"])
    with pytest.raises(InputError, match=r"p\.xml: line 3: there is no route from 'a' to 'c'.*'site'.*Floyd"):
        find_route(a, c, "p.xml")


def test_path_zone_counts_links_not_latency_or_routes():
    zone = PathZone("site", None, LOOPBACK)
    a, b, c = (Point(name, zone) for name in "abc")
    join(zone, a, c, "x", "y", "z")
    assert names(a, c) == ["x", "y", "z"]
    join(zone, a, b, Link("slow", 5.0, 30.0))
    join(zone, b, c, Link("far", 7.0, 40.0))
    route = find_route(c, a)
    assert ([link.name for link in route.links], route.latency, route.bandwidth) == (["far", "slow"], 70.0, 5.0)


def test_way_across_an_inner_zone_joins_its_two_gateways():
    world = PathZone("world", None, LOOPBACK)
    west, middle, east = (FullZone(name, world, LOOPBACK) for name in ("west", "middle", "east"))
    a, gate, left, right, b = (
        Point(name, zone) for name, zone in zip("aglrb", (west, west, middle, middle, east), strict=True)
    )
    join(west, a, gate, "lan")
    join(world, west, middle, "wan1", gateways=(gate, left))
    join(world, middle, east, "wan2", gateways=(right, b))
    with pytest.raises(InputError, match=r"from 'a' to 'b': the zone 'middle' has none from 'l' to 'r'"):
        find_route(a, b)
    join(middle, left, right, "core")
    assert names(a, b) == ["lan", "wan1", "core", "wan2"] == names(b, a)[::-1]


def test_gateway_must_be_inside_its_zone():
    world = FullZone("world", None, LOOPBACK)
    west, east = Zone("west", world, LOOPBACK), Zone("east", world, LOOPBACK)
    a, b = Point("a", west), Point("b", east)
    with pytest.raises(InputError, match="gateway 'b' is not a host or router in 'west'"):
        join(world, west, east, "wan", gateways=(b, a))
    with pytest.raises(InputError, match="'a' is not directly in the zone 'world'"):
        join(world, a, b, "wan")


def test_star_crosses_its_backbone_once_and_makes_each_spoke_once():
    zone, backbone = StarZone("rack", None, LOOPBACK), Link("backbone", 1.0)
    zone.make_spoke = lambda p: Spoke([Link(f"{p.name} up", 1.0), backbone], [backbone, Link(f"{p.name} down", 1.0)])
    a, b, c = (Point(name, zone) for name in "abc")
    assert names(a, b) == ["a up", "backbone", "b down"]
    assert find_route(a, b).links[0] is find_route(a, c).links[0]


def test_vivaldi_latency_is_distance_plus_heights():
    zone = VivaldiZone("net", None, LOOPBACK)
    a, b = Point("a", zone), Point("b", zone)
    zone.coordinates = {a: (0.0, 0.0, -1.0), b: (3.0, 4.0, 2.0)}
    assert find_route(a, b).latency == pytest.approx(0.008)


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
