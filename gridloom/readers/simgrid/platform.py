"""SimGrid platform files, versions 3, 4 and 4.1."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from gridloom.model.errors import InputError
from gridloom.model.hosts.host import Host
from gridloom.model.network.link_profiles import RouteProfiles
from gridloom.model.network.routes import CachedRoutes, Link, Network, Route
from gridloom.model.network.zones import FullZone, Leg, PathZone, Point, StarZone, VivaldiZone, Zone, find_route
from gridloom.readers.simgrid import schema
from gridloom.readers.simgrid.attached_profiles import Profiles
from gridloom.readers.simgrid.clusters import Stars
from gridloom.readers.simgrid.links import Links
from gridloom.readers.simgrid.members import Members
from gridloom.readers.text import MB, read_text
from gridloom.readers.warnings import Notes
from gridloom.readers.xml import Element, stream

LIMIT_BYTES = 500 * MB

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
    """Its indexes are places in `hosts`."""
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
            builder.take(element)
            if not ended:
                opened.append(element)
        except InputError as error:
            raise schema.placed(error, path, element.line) from None
    return builder.platform()


class _Builder:
    def __init__(self, file: Path) -> None:
        self._file = file
        self._version = ""
        self._notes = Notes(file)
        self._links = Links()
        self._profiles = Profiles(file, self._notes)
        self._loopback = Link("__loopback__", 10e9, 0.0, False)
        self._members = Members()
        self._zones: list[Zone] = []
        """Those that are open, from the root in."""
        self._stars = Stars(self._members, self._links, self._notes)
        self._counts: Counter[str] = Counter()
        self._routings: Counter[str] = Counter()
        self._handlers: dict[str, Callable[[Element], None]] = {
            "platform": self._root,
            "config": self._config,
            "prop": lambda element: None,
            "zone": self._zone,
            "host": self._host,
            "peer": self._peer,
            "router": self._router,
            "cluster": self._cluster,
            "cabinet": partial(self._in_cluster_zone, self._stars.cabinet),
            "link": self._link,
            "backbone": partial(self._in_cluster_zone, self._stars.backbone),
            "host_link": partial(self._in_cluster_zone, self._stars.host_link),
            "route": self._route,
            "zoneRoute": self._route,
            "trace": self._profiles.trace,
            "trace_connect": self._profiles.connect,
        }

    def take(self, element: Element) -> None:
        for part in (element, *element.children):
            self._counts[part.tag] += 1
            if part.tag in schema.SKIPPED:
                self._notes.add(part.line, f"<{part.tag}>", schema.SKIPPED[part.tag], "It is passed over.")
                if part is element:
                    return
        element.children = [child for child in element.children if child.tag not in schema.SKIPPED]
        self._handlers[element.tag](element)

    def close(self, element: Element) -> None:
        if element.tag == "zone" and isinstance(zone := self._zones.pop(), StarZone):
            self._stars.close(zone)

    def platform(self) -> Platform:
        hosts, points, file = self._members.hosts, self._members.host_points, str(self._file)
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
            "routers": counts["router"] + counts["cluster"],
            "links": len(self._links.plain) + self._stars.private_links,
            "routes": counts["route"] + counts["zoneRoute"],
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
            hosts, CachedRoutes(find), self._profiles.files, self._notes.warnings() + self._profiles.warnings, facts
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
                self._notes.add(prop.line, f"'{name}'", "SimGrid's own settings are not applied", remedy)

    def _zone(self, element: Element) -> None:
        routing = schema.choice(element, "routing", _ROUTINGS)
        self._routings[routing] += 1
        self._zones.append(self._new_zone(element, routing))

    def _new_zone(self, element: Element, routing: str) -> Zone:
        parent = self._zones[-1] if self._zones else None
        if parent is None and self._members.points:
            remedy = "Put them all in one <zone>, and join them with <zoneRoute>."
            raise InputError("a second zone or cluster stands directly in <platform>", remedy)
        if isinstance(parent, StarZone):
            remedy = "Give the outer zone Full, Floyd or Dijkstra routing."
            raise InputError("a zone or cluster inside a Vivaldi or Cluster zone is not modelled", remedy)
        zone = _ROUTINGS[routing](element.attributes["id"], parent, self._loopback, f"line {element.line}")
        self._members.register(zone)
        return zone

    def _member(self, element: Element) -> Point:
        zone = self._zones[-1]
        point = self._members.register(Point(element.attributes["id"], zone))
        if isinstance(zone, VivaldiZone):
            zone.coordinates[point] = schema.value(element, "coordinates", schema.coordinates)
        return point

    def _link(self, element: Element) -> None:
        self._links.define(element)
        self._profiles.note("link", element)

    def _router(self, element: Element) -> None:
        self._member(element)

    def _host(self, element: Element) -> None:
        point = self._member(element)
        self._members.add_host(element, point)
        self._profiles.note("host", element)
        if element.tag == "host" and isinstance(self._zones[-1], StarZone):
            self._stars.host(element, point)

    def _peer(self, element: Element) -> None:
        zone = self._zones[-1]
        if not isinstance(zone, VivaldiZone):
            raise InputError("<peer> needs a Vivaldi zone", 'Give its zone routing="Vivaldi".')
        self._host(element)
        self._stars.peer(element, zone, self._members.host_points[-1])

    def _cluster(self, element: Element) -> None:
        zone = self._new_zone(element, "Cluster")
        assert isinstance(zone, StarZone)
        self._stars.cluster(element, zone)

    def _in_cluster_zone(self, take: Callable[[Element, StarZone], None], element: Element) -> None:
        zone = self._zones[-1]
        if not isinstance(zone, StarZone) or isinstance(zone, VivaldiZone):
            raise InputError(f"<{element.tag}> is modelled only in a Cluster zone", 'Give its zone routing="Cluster".')
        take(element, zone)

    def _route(self, element: Element) -> None:
        zone = self._zones[-1]
        start, end = source, target = self._members.named(element, "src"), self._members.named(element, "dst")
        if element.tag == "zoneRoute":
            start, end = self._members.named(element, "gw_src"), self._members.named(element, "gw_dst")
        crossed = [self._links.crossed(child) for child in element.children]
        zone.declare(source, target, Leg(start, end, tuple(there for there, _ in crossed)))
        if schema.choice(element, "symmetrical", ("YES", "NO"), "YES") == "YES" and source is not target:
            zone.declare(target, source, Leg(end, start, tuple(back for _, back in reversed(crossed))))
