"""Routing through nested zones, by SimGrid's rules.

A zone knows the path between its own members: hosts, routers and inner zones. A path into or out of an inner zone
ends at a gateway there, and the inner zone finds the rest.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import pairwise, product
from typing import NamedTuple

from gridloom.model.errors import InputError
from gridloom.model.network.routes import Link, Route
from gridloom.model.network.shortest_paths import ShortestPaths, Ties


class Point:
    """A host, a router or a zone. `rank` is its index among the members of its zone."""

    __slots__ = ("name", "rank", "zone")

    def __init__(self, name: str, zone: Zone | None) -> None:
        self.name = name
        self.zone = zone
        self.rank = 0
        if zone is not None:
            self.rank = zone.size
            zone.size += 1

    def lineage(self) -> list[Point]:
        """The point, then each zone around it from the inside out."""
        points = [self]
        while (zone := points[-1].zone) is not None:
            points.append(zone)
        return points


class Leg(NamedTuple):
    """A stretch of a route, between two hosts or routers."""

    start: Point
    end: Point
    links: Sequence[Link]
    extra_latency: float = 0.0


class _NoRoute(Exception):
    """Carries the zone that lacks a path, and the two members that it cannot join."""


class Zone(Point):
    """A zone without routes. Its hosts reach only themselves, over the loopback."""

    remedy = "Give that zone a routing other than None, and routes."

    def __init__(self, name: str, zone: Zone | None, loopback: Link, place: str = "") -> None:
        super().__init__(name, zone)
        self.size = 0
        self.loopback = loopback
        self.place = place
        """Where it is defined, for error messages."""
        self.bypasses: dict[tuple[Point, Point], Leg] = {}
        """Routes that replace its own: between two of its hosts, or between two zones anywhere in it."""

    def declare(self, source: Point, target: Point, leg: Leg) -> None:
        """Sets the path, in one direction, from one member to another."""
        raise InputError(f"the zone '{self.name}' takes no routes", "Give it Full, Floyd or Dijkstra routing.")

    def declare_bypass(self, source: Point, target: Point, leg: Leg) -> None:
        _check_leg(source, target, leg)
        if self.bypasses.setdefault((source, target), leg) != leg:
            raise InputError(f"there are two bypass routes from '{source.name}' to '{target.name}'", "Remove one.")

    def legs(self, source: Point, target: Point) -> list[Leg] | None:
        """The path from one member to another, if there is one."""
        return [Leg(source, target, [self.loopback])] if source is target else None

    def bypass(self, source: Point, target: Point) -> Leg | None:
        """For two hosts or routers whose innermost common zone this is. The zones nearest to them count first."""
        if source.zone is target.zone:
            pairs = [(source, target)]
        else:
            a, b = (lineage[1 : lineage.index(self)] for lineage in (source.lineage(), target.lineage()))
            depths = sorted(product(range(len(a)), range(len(b))), key=lambda pair: (max(pair), min(pair)))
            pairs = [(a[i], b[j]) for i, j in depths]
        return next((self.bypasses[pair] for pair in pairs if pair in self.bypasses), None)


def _check_leg(source: Point, target: Point, leg: Leg) -> None:
    for member, gateway in ((source, leg.start), (target, leg.end)):
        if isinstance(gateway, Zone) or member not in gateway.lineage():
            raise InputError(
                f"the gateway '{gateway.name}' is not a host or router in '{member.name}'",
                "Name one that is, in the gw_src or gw_dst of a zoneRoute.",
            )
    if not leg.links:
        raise InputError(f"the route from '{source.name}' to '{target.name}' has no links", "List at least one.")


class FullZone(Zone):
    """Only the declared routes exist."""

    remedy = "Add a route between those two, or give the zone Floyd routing, which chains routes."

    def __init__(self, name: str, zone: Zone | None, loopback: Link, place: str = "") -> None:
        super().__init__(name, zone, loopback, place)
        self._declared: dict[tuple[Point, Point], Leg] = {}

    def declare(self, source: Point, target: Point, leg: Leg) -> None:
        for member in (source, target):
            if member.zone is not self:
                raise InputError(
                    f"'{member.name}' is not directly in the zone '{self.name}'",
                    "A route joins two members of the zone that declares it; join zones with a zoneRoute.",
                )
        _check_leg(source, target, leg)
        if self._declared.setdefault((source, target), leg) != leg:
            raise InputError(
                f"there are two different routes from '{source.name}' to '{target.name}'",
                'Remove one. A route also serves the way back, unless it has symmetrical="NO".',
            )

    def legs(self, source: Point, target: Point) -> list[Leg] | None:
        leg = self._declared.get((source, target))
        return super().legs(source, target) if leg is None else [leg]


class PathZone(FullZone):
    """Declared routes are chained into the path with the fewest links."""

    remedy = "Add routes that connect those two, in this direction."

    def __init__(self, name: str, zone: Zone | None, loopback: Link, place: str = "", ties: Ties = "floyd") -> None:
        super().__init__(name, zone, loopback, place)
        self._ties: Ties = ties
        self._paths: ShortestPaths | None = None
        self._nodes: list[Point] = []
        self._numbers: dict[Point, int] = {}

    def declare(self, source: Point, target: Point, leg: Leg) -> None:
        super().declare(source, target, leg)
        self._paths = None

    def legs(self, source: Point, target: Point) -> list[Leg] | None:
        if source is target:
            return super().legs(source, target)
        paths = self._paths or self._prepare()
        if source not in self._numbers or target not in self._numbers:
            return None
        path = paths.path(self._numbers[source], self._numbers[target])
        return None if path is None else [self._declared[self._nodes[a], self._nodes[b]] for a, b in pairwise(path)]

    def _prepare(self) -> ShortestPaths:
        # The numbering decides ties. SimGrid's Dijkstra numbers members as routes name them, its Floyd as defined.
        self._nodes = list(dict.fromkeys(point for pair in self._declared for point in pair))
        if self._ties == "floyd":
            self._nodes.sort(key=lambda point: point.rank)
        numbers = self._numbers = {point: k for k, point in enumerate(self._nodes)}
        edges = ((numbers[a], numbers[b], len(leg.links)) for (a, b), leg in self._declared.items())
        self._paths = ShortestPaths(len(numbers), edges, self._ties)
        return self._paths


class Spoke(NamedTuple):
    """The links from a member of a star to its centre and back, and any by which it reaches itself."""

    up: Sequence[Link] = ()
    down: Sequence[Link] = ()
    loopback: Sequence[Link] = ()


class StarZone(Zone):
    """A path goes up the source's spoke and down the target's, and crosses no link twice.

    A member without a spoke, such as a cluster's router, is at the centre. An inner zone is entered at its gateway.
    """

    remedy = "Give each zone in it a router called router_ and the zone's id; in a Vivaldi zone, with coordinates."

    def __init__(self, name: str, zone: Zone | None, loopback: Link, place: str = "") -> None:
        super().__init__(name, zone, loopback, place)
        self.spokes: dict[Point, Spoke] = {}
        self.gateways: dict[Point, Point] = {}
        self.make_spoke: Callable[[Point], Spoke] = lambda point: Spoke()
        """Called once for a member that is not in `spokes`, so that idle hosts of a cluster need no links."""

    def legs(self, source: Point, target: Point) -> list[Leg] | None:
        first, second = self._spoke(source), self._spoke(target)
        if source is target and first.loopback:
            return [Leg(source, target, first.loopback)]
        start, end = self.gateways.get(source, source), self.gateways.get(target, target)
        if isinstance(start, Zone) or isinstance(end, Zone):
            return None
        return [Leg(start, end, list(dict.fromkeys((*first.up, *second.down))), self._delay(start, end))]

    def _spoke(self, point: Point) -> Spoke:
        if point not in self.spokes:
            self.spokes[point] = self.make_spoke(point)
        return self.spokes[point]

    def _delay(self, source: Point, target: Point) -> float:
        return 0.0


class VivaldiZone(StarZone):
    """A star with added latency: the distance between two members in a plane, plus both their heights."""

    def __init__(self, name: str, zone: Zone | None, loopback: Link, place: str = "") -> None:
        super().__init__(name, zone, loopback, place)
        self.coordinates: dict[Point, tuple[float, float, float]] = {}
        """x, y and height of every member or its gateway, in milliseconds."""

    def _delay(self, source: Point, target: Point) -> float:
        a, b = self.coordinates[source], self.coordinates[target]
        return (math.hypot(a[0] - b[0], a[1] - b[1]) + abs(a[2]) + abs(b[2])) / 1000


def find_route(source: Point, target: Point, file: str = "") -> Route:
    """The route between two hosts under one root zone. `file` is named in the error if there is none."""
    links: list[Link] = []
    try:
        extra_latency = _walk(source, target, links)
    except _NoRoute as gap:
        zone, a, b = gap.args
        problem = f"the zone '{zone.name}' has none from '{a.name}' to '{b.name}'"
        raise InputError(
            f"there is no route from '{source.name}' to '{target.name}': {problem}", zone.remedy, file, zone.place
        ) from None
    return Route(links, extra_latency)


def _walk(source: Point, target: Point, links: list[Link]) -> float:
    """Appends the links from one point to another, and returns the latency that belongs to no link."""
    a, b = source, target
    if a.zone is not b.zone:
        a, b = next(
            (a, b) for a, b in zip(reversed(source.lineage()), reversed(target.lineage()), strict=False) if a is not b
        )
    assert a.zone is not None
    if a.zone.bypasses and (bypass := a.zone.bypass(source, target)):
        if source.zone is target.zone:
            links += bypass.links
            return 0.0
        # SimGrid routes to and from these gateways even if they are the ends themselves.
        extra_latency = _walk(source, bypass.start, links)
        links += bypass.links
        return extra_latency + _walk(bypass.end, target, links)
    legs = a.zone.legs(a, b)
    if legs is None:
        raise _NoRoute(a.zone, a, b)
    extra_latency, at = 0.0, source
    for leg in legs:
        if at is not leg.start:
            extra_latency += _walk(at, leg.start, links)
        links += leg.links
        extra_latency += leg.extra_latency
        at = leg.end
    return extra_latency if at is target else extra_latency + _walk(at, target, links)
