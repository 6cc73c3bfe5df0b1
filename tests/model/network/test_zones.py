import pytest

from gridloom.model.errors import InputError
from gridloom.model.network.routes import Link
from gridloom.model.network.zones import FullZone, Leg, PathZone, Point, Spoke, StarZone, VivaldiZone, Zone, find_route

pytestmark = pytest.mark.quick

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


def test_path_across_an_inner_zone_joins_its_two_gateways():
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
