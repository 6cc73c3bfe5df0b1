"""Reads a SimGrid platform file of version 3, 4 or 4.1."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

from gridloom.model.errors import InputError
from gridloom.model.hosts.host import Host
from gridloom.model.network.cluster_zones import ShapedZone
from gridloom.model.network.link_profiles import RouteProfiles
from gridloom.model.network.routes import CachedRoutes, Link, Network, Route
from gridloom.model.network.zones import FullZone, Leg, PathZone, Point, StarZone, VivaldiZone, Zone, find_route
from gridloom.readers.diagnostics import GroupedWarnings
from gridloom.readers.simgrid import schema
from gridloom.readers.simgrid.attached_profiles import AttachedProfiles
from gridloom.readers.simgrid.cluster_shapes import TOPOLOGIES
from gridloom.readers.simgrid.clusters import StarZones
from gridloom.readers.simgrid.links import Links
from gridloom.readers.simgrid.netpoints import NetPoints
from gridloom.readers.text import MB, read_text
from gridloom.readers.xml import Element, stream

LIMIT_BYTES = 500 * MB

Z = TypeVar("Z", bound=Zone)

_VERSIONS = {"3": "3", "3.0": "3", "4": "4", "4.0": "4", "4.1": "4.1"}
_ROUTINGS: dict[str, Callable[[str, Zone | None, Link, str], Zone]] = {
    "Full": FullZone,
    "Floyd": partial(PathZone, ties="floyd"),
    "Dijkstra": partial(PathZone, ties="dijkstra"),
    "DijkstraCache": partial(PathZone, ties="dijkstra"),
    "None": Zone,
    "Vivaldi": VivaldiZone,
    "Cluster": StarZone,
}


@dataclass(frozen=True)
class Platform:
    hosts: list[Host]
    """In the file's order."""
    network: Network
    """It knows a host by its index in `hosts`."""
    files: list[Path]
    """Every file that was read, the platform first."""
    warnings: list[str]
    facts: dict[str, object]


def read_platform(path: Path) -> Platform:
    builder = _Builder(path)
    opened: list[Element] = []
    for element, ended in stream(read_text(path, LIMIT_BYTES), path, ("zone", "AS")):
        try:
            if ended and element is opened[-1]:
                schema.check_text(opened.pop())
                builder.close(element)
                continue
            if not opened and element.tag != "platform":
                raise InputError(f"the root is <{element.tag:.60}>, not <platform>", "Give a SimGrid platform file.")
            schema.check(element, opened[-1].tag if opened else "")
            builder.handle(element)
            if not ended:
                opened.append(element)
        except InputError as error:
            raise schema.with_location(error, path, element.line) from None
    return builder.platform()


class _Builder:
    """Builds the hosts, links and zones as the elements stream in."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._version = ""
        self._warnings = GroupedWarnings(file)
        self._links = Links()
        self._profiles = AttachedProfiles(file, self._warnings)
        self._loopback = Link("__loopback__", 10e9, 0.0, False)
        self._netpoints = NetPoints()
        self._zones: list[Zone] = []
        """The open zones, the outermost first."""
        self._star_zones = StarZones(self._netpoints, self._links, self._warnings)
        self._counts: Counter[str] = Counter()
        self._routings: Counter[str] = Counter()
        self._flat_clusters = 0
        self._handlers: dict[str, Callable[[Element], object]] = {
            "platform": self._root,
            "config": self._config,
            "prop": lambda element: None,
            "zone": self._zone,
            "host": self._host,
            "peer": self._peer,
            "router": self._router,
            "cluster": self._cluster,
            "cabinet": partial(self._in_cluster_zone, self._star_zones.cabinet),
            "link": self._link,
            "backbone": partial(self._in_cluster_zone, self._star_zones.backbone),
            "host_link": partial(self._in_cluster_zone, self._star_zones.host_link),
            "route": self._route,
            "zoneRoute": self._route,
            "bypassRoute": self._bypass,
            "bypassZoneRoute": self._bypass,
            "trace": self._profiles.trace,
            "trace_connect": self._profiles.connections.append,
        }

    def handle(self, element: Element) -> None:
        for part in (element, *element.children):
            self._counts[part.tag] += 1
            if part.tag in schema.SKIPPED:
                self._warnings.add(part.line, f"<{part.tag}>", schema.SKIPPED[part.tag], "It is ignored.")
                if part is element:
                    return
        if element.children:
            element.children = [child for child in element.children if child.tag not in schema.SKIPPED]
        self._handlers[element.tag](element)

    def close(self, element: Element) -> None:
        if element.tag == "zone" and isinstance(zone := self._zones.pop(), StarZone):
            self._star_zones.close(zone)

    def platform(self) -> Platform:
        hosts, points, file = self._netpoints.hosts, self._netpoints.host_points, str(self._file)
        if not hosts:
            raise InputError("the platform has no hosts", "Add a <host>, <peer> or <cluster>.", file)
        varying = self._profiles.attach(hosts, self._links, self._version == "3")
        counts = self._counts
        facts: dict[str, object] = {
            "version": self._version,
            "hosts": len(hosts),
            "cores": sum(host.cores for host in hosts),
            "total_speed": math.fsum(host.speed * host.cores for host in hosts),
            "zones": counts["zone"],
            "routing": dict(self._routings),
            "clusters": counts["cluster"],
            "routers": counts["router"] + self._flat_clusters,
            "links": len(self._links.plain) + self._star_zones.private_links,
            "routes": sum(counts[tag] for tag in ("route", "zoneRoute", "bypassRoute", "bypassZoneRoute")),
            "speed_profiles": sum(host.speed_profile is not None for host in hosts),
            "state_profiles": sum(host.availability is not None for host in hosts),
            "links_with_profiles": len(varying),
        }

        def find(source: int, target: int) -> Route:
            route = find_route(points[source], points[target], file)
            if varying and not varying.keys().isdisjoint(route.links):
                route.profiles = RouteProfiles([varying.get(link) for link in route.links], route.latency)
            return route

        return Platform(
            hosts, CachedRoutes(find), self._profiles.files, self._warnings.messages() + self._profiles.warnings, facts
        )

    def _root(self, element: Element) -> None:
        version = element.attributes["version"].strip()
        if version not in _VERSIONS:
            raise InputError(f"version {version:.20} is not read", "Convert the file to version 3, 4 or 4.1.")
        self._version = _VERSIONS[version]

    def _config(self, element: Element) -> None:
        for prop in element.children:
            name = prop.attributes["id"]
            if name == "network/loopback-bw":
                self._loopback.bandwidth = schema.value(prop, "value", schema.bandwidth)
            elif name == "network/loopback-lat":
                self._loopback.latency = schema.value(prop, "value", schema.latency)
            else:
                remedy = "Links are shared max-min, without TCP corrections, whatever it says."
                self._warnings.add(prop.line, f"'{name}'", "SimGrid's own settings are not applied", remedy)

    def _zone(self, element: Element) -> None:
        routing = schema.choice(element, "routing", _ROUTINGS)
        self._routings[routing] += 1
        self._zones.append(self._new_zone(element, _ROUTINGS[routing]))

    def _new_zone(self, element: Element, make: Callable[[str, Zone | None, Link, str], Z]) -> Z:
        parent = self._zones[-1] if self._zones else None
        if parent is None and self._netpoints.points:
            remedy = "Put them all in one <zone>, and join them with <zoneRoute>."
            raise InputError("a second zone or cluster stands directly in <platform>", remedy)
        zone = make(element.attributes["id"], parent, self._loopback, f"line {element.line}")
        self._netpoints.register(zone)
        if isinstance(parent, StarZone):
            self._star_zones.member(element, zone)
        return zone

    def _member(self, element: Element) -> Point:
        zone = self._zones[-1]
        point = self._netpoints.register(Point(element.attributes["id"], zone))
        if isinstance(zone, VivaldiZone):
            zone.coordinates[point] = schema.value(element, "coordinates", schema.coordinates)
        return point

    def _router(self, element: Element) -> None:
        self._star_zones.router(element, self._member(element))

    def _link(self, element: Element) -> None:
        self._links.define(element)
        self._profiles.add_attributes("link", element)

    def _host(self, element: Element) -> None:
        point = self._member(element)
        self._netpoints.add_host(element, point)
        self._profiles.add_attributes("host", element)
        if element.tag == "host" and isinstance(self._zones[-1], StarZone):
            self._star_zones.member(element, point)

    def _peer(self, element: Element) -> None:
        zone = self._zones[-1]
        if not isinstance(zone, VivaldiZone):
            raise InputError("<peer> needs a Vivaldi zone", 'Give its zone routing="Vivaldi".')
        self._host(element)
        self._star_zones.peer(element, zone, self._netpoints.host_points[-1])

    def _cluster(self, element: Element) -> None:
        topology = schema.choice(element, "topology", TOPOLOGIES, "FLAT")
        if topology == "FLAT":
            self._flat_clusters += 1
            self._star_zones.cluster(element, self._new_zone(element, StarZone))
        else:
            self._star_zones.shaped_cluster(element, self._new_zone(element, ShapedZone), topology)

    def _in_cluster_zone(self, handle: Callable[[Element, StarZone], None], element: Element) -> None:
        zone = self._zones[-1]
        if not isinstance(zone, StarZone) or isinstance(zone, VivaldiZone):
            raise InputError(f"<{element.tag}> is modelled only in a Cluster zone", 'Give its zone routing="Cluster".')
        handle(element, zone)

    def _ends(self, element: Element) -> list[Point]:
        """A route's source and target, and then their gateways."""
        names = ("src", "dst", "gw_src", "gw_dst") if "gw_src" in element.attributes else ("src", "dst") * 2
        return [self._netpoints.named(element, name) for name in names]

    def _bypass(self, element: Element) -> None:
        zone, (source, target, start, end) = self._zones[-1], self._ends(element)
        links = tuple(self._links.crossed(child)[0] for child in element.children)
        zone.declare_bypass(source, target, Leg(start, end, links))
        common = next(point for point in start.lineage()[1:] if point in end.lineage())
        if common is not zone or zone.bypass(start, end) is None:
            problem = "as in SimGrid, a bypass route has no effect outside the innermost zone that holds both its ends"
            remedy = "Move it there. Between hosts of different zones, use a bypassZoneRoute."
            self._warnings.add(element.line, f"'{source.name}' to '{target.name}'", problem, remedy)

    def _route(self, element: Element) -> None:
        zone, (source, target, start, end) = self._zones[-1], self._ends(element)
        crossed = [self._links.crossed(child) for child in element.children]
        zone.declare(source, target, Leg(start, end, tuple(there for there, _ in crossed)))
        if schema.choice(element, "symmetrical", ("YES", "NO"), "YES") == "YES" and source is not target:
            zone.declare(target, source, Leg(end, start, tuple(back for _, back in reversed(crossed))))
