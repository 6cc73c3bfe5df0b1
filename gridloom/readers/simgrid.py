"""SimGrid platform files, versions 3, 4 and 4.1."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from gridloom.model.errors import InputError
from gridloom.model.hosts import Host
from gridloom.model.link_profiles import RouteProfiles
from gridloom.model.network import Link, Network, Route, Routed
from gridloom.model.zones import FullZone, Leg, PathZone, Point, Spoke, StarZone, VivaldiZone, Zone, find_route
from gridloom.readers import simgrid_schema as schema
from gridloom.readers.markup import Element, stream
from gridloom.readers.simgrid_links import ClusterWiring, Links, duplex
from gridloom.readers.simgrid_members import Members
from gridloom.readers.simgrid_profiles import Profiles
from gridloom.readers.text import MB, Notes, read_text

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
        self._backbone: Link | None = None
        self._star_hosts: list[tuple[int, Point]] = []
        """The hosts of the open Cluster or Vivaldi zone that were defined without links, and their lines."""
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
            "cabinet": self._cabinet,
            "link": self._link,
            "backbone": self._star_backbone,
            "host_link": self._host_link,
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
        if element.tag != "zone":
            return
        zone = self._zones.pop()
        if not isinstance(zone, StarZone):
            return
        for line, point in self._star_hosts:
            if point not in zone.spokes:
                problem = "a host without links of its own has unlimited bandwidth"
                self._notes.add(line, f"'{point.name}'", problem, "Give it a <host_link>, or make it a <peer>.")
        if backbone := self._backbone:
            zone.spokes = {point: Spoke((*s.up, backbone), (backbone, *s.down)) for point, s in zone.spokes.items()}
        self._backbone, self._star_hosts = None, []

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
            "links": len(self._links.plain) + counts["private link"],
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
            hosts, Routed(find), self._profiles.files, self._notes.warnings() + self._profiles.warnings, facts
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
            self._star_hosts.append((element.line, point))

    def _peer(self, element: Element) -> None:
        zone, name = self._zones[-1], element.attributes["id"]
        if not isinstance(zone, VivaldiZone):
            raise InputError("<peer> needs a Vivaldi zone", 'Give its zone routing="Vivaldi".')
        self._host(element)
        bandwidths = [schema.value(element, way, schema.bandwidth) for way in ("bw_out", "bw_in")]
        self._wire(zone, self._members.host_points[-1], *duplex(f"link_{name}", bandwidths[0], bandwidths[1], 0.0))
        if schema.value(element, "lat", schema.latency, "0"):
            problem = "as in SimGrid, the 'lat' of a peer has no effect"
            self._notes.add(element.line, f"'{name}'", problem, "Add it to the height, the third coordinate.")

    def _wire(self, zone: StarZone, point: Point, up: Link, down: Link) -> None:
        zone.spokes[point] = Spoke((up,), (down,))
        self._counts["private link"] += 2

    def _cluster(self, element: Element) -> None:
        attributes = element.attributes
        wiring = ClusterWiring(element, self._links, self._notes)
        zone = self._new_zone(element, "Cluster")
        assert isinstance(zone, StarZone)
        numbers = self._members.expand(element, zone)
        usual = f"{attributes.get('prefix', '')}{zone.name}_router{attributes.get('suffix', '')}"
        router = self._members.register(Point(attributes.get("router_id", usual), zone))
        zone.make_spoke = lambda point: Spoke() if point is router else wiring.spoke(numbers[point.rank])
        self._counts["private link"] += len(numbers) * wiring.links_per_host

    def _star(self, element: Element) -> StarZone:
        zone = self._zones[-1]
        if not isinstance(zone, StarZone) or isinstance(zone, VivaldiZone):
            raise InputError(f"<{element.tag}> is modelled only in a Cluster zone", 'Give its zone routing="Cluster".')
        return zone

    def _cabinet(self, element: Element) -> None:
        zone, first = self._star(element), len(self._members.hosts)
        bandwidth = schema.value(element, "bw", schema.bandwidth)
        latency = schema.value(element, "lat", schema.latency)
        self._members.expand(element, zone)
        for point in self._members.host_points[first:]:
            self._wire(zone, point, *duplex(f"link_{point.name}", bandwidth, bandwidth, latency))

    def _star_backbone(self, element: Element) -> None:
        zone = self._star(element)
        if self._backbone is not None:
            raise InputError(f"the zone '{zone.name}' has two backbones", "Keep one.")
        self._links.define(element)
        self._backbone = self._links.named(element.attributes["id"])

    def _host_link(self, element: Element) -> None:
        zone, point = self._star(element), self._members.named(element, "id")
        if point.zone is not zone or point in zone.spokes:
            raise InputError(f"'{point.name}' is in another zone or has its links already", "Remove this <host_link>.")
        up, down = (self._links.named(element.attributes[way]) for way in ("up", "down"))
        zone.spokes[point] = Spoke((up,), (down,))

    def _route(self, element: Element) -> None:
        zone = self._zones[-1]
        start, end = source, target = self._members.named(element, "src"), self._members.named(element, "dst")
        if element.tag == "zoneRoute":
            start, end = self._members.named(element, "gw_src"), self._members.named(element, "gw_dst")
        crossed = [self._links.crossed(child) for child in element.children]
        zone.declare(source, target, Leg(start, end, tuple(there for there, _ in crossed)))
        if schema.choice(element, "symmetrical", ("YES", "NO"), "YES") == "YES" and source is not target:
            zone.declare(target, source, Leg(end, start, tuple(back for _, back in reversed(crossed))))
