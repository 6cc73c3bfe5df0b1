"""The clusters of a SimGrid platform, and its Cluster and Vivaldi zones, in which each host has links of its own."""

from __future__ import annotations

from functools import cache, partial

from gridloom.model.errors import InputError
from gridloom.model.network.cluster_zones import Shape, ShapedZone
from gridloom.model.network.routes import Link
from gridloom.model.network.zones import Point, Spoke, StarZone, VivaldiZone, Zone
from gridloom.readers.diagnostics import GroupedWarnings
from gridloom.readers.simgrid import schema
from gridloom.readers.simgrid.cluster_shapes import parse_shape
from gridloom.readers.simgrid.links import ClusterWiring, Links, duplex
from gridloom.readers.simgrid.netpoints import NetPoints
from gridloom.readers.xml import Element


class StarZones:
    """Gives the hosts of such zones their links."""

    def __init__(self, netpoints: NetPoints, links: Links, warnings: GroupedWarnings) -> None:
        self.private_links = 0
        self._netpoints = netpoints
        self._links = links
        self._warnings = warnings
        self._backbones: dict[Zone, Link] = {}
        self._members: dict[Zone | None, list[tuple[int, Point]]] = {}
        """The plain hosts and the inner zones of each such zone, with their lines."""
        self._routers: dict[Point, Point] = {}
        """Of each flat cluster."""
        self._coordinates: dict[Point, Element] = {}
        self._shapes: dict[type[Shape], Shape] = {}
        """The last of each topology."""

    def member(self, element: Element, point: Point) -> None:
        """A plain <host> or an inner zone has no links until a <host_link> names it."""
        self._members.setdefault(point.zone, []).append((element.line, point))

    def router(self, element: Element, point: Point) -> None:
        if "coordinates" in element.attributes:
            self._coordinates[point] = element

    def peer(self, element: Element, zone: StarZone, point: Point) -> None:
        up, down = (schema.value(element, way, schema.bandwidth) for way in ("bw_out", "bw_in"))
        self._add_private_links(zone, point, up, down, 0.0)
        if schema.value(element, "lat", schema.latency, "0"):
            problem = "as in SimGrid, the 'lat' of a peer has no effect"
            self._warnings.add(element.line, f"'{point.name}'", problem, "Add it to the height, the third coordinate.")

    def cluster(self, element: Element, zone: StarZone) -> None:
        attributes = element.attributes
        wiring = ClusterWiring(element, self._warnings)
        wiring.add_backbone(element, self._links)
        numbers = self._netpoints.expand(element, zone)
        usual = f"{attributes.get('prefix', '')}{zone.name}_router{attributes.get('suffix', '')}"
        router = self._routers[zone] = self._netpoints.register(Point(attributes.get("router_id", usual), zone))
        zone.make_spoke = lambda point: Spoke() if point is router else wiring.spoke(numbers[point.rank])
        self.private_links += wiring.count_links(len(numbers), len(numbers))

    def shaped_cluster(self, element: Element, zone: ShapedZone, topology: str) -> None:
        shape = zone.shape = schema.value(element, "topo_parameters", partial(parse_shape, topology))
        listed = sum(map(len, schema.value(element, "radical", schema.radical)))
        if listed < shape.hosts:
            problem = f"this {topology} has {shape.hosts:,} hosts, but its radical numbers only {listed:,}"
            raise InputError(problem, "Change radical or topo_parameters.")
        if listed > shape.hosts:
            problem = "as in SimGrid, the numbers in radical beyond a topology's size make no hosts"
            self._warnings.add(element.line, f"'{zone.name}'", problem, "Change radical or topo_parameters.")
        if element.attributes.keys() & {"bb_bw", "bb_lat", "router_id"}:
            problem = "as in SimGrid, only a flat cluster has a backbone and a router"
            self._warnings.add(element.line, f"'{zone.name}'", problem, "Other zones reach this one through a host.")
        if before := self._shapes.get(type(shape)):
            shape.first_host, shape.first_cable = before.first_host + before.hosts, before.first_cable + before.cables
        self._shapes[type(shape)] = shape
        wiring, numbers = ClusterWiring(element, self._warnings), self._netpoints.expand(element, zone, shape.hosts)
        zone.cabling, zone.own_loopback = wiring.cabling(), cache(lambda rank: wiring.loopback(numbers[rank]))
        self.private_links += wiring.count_links(shape.hosts, shape.cables, shape.switches)

    def cabinet(self, element: Element, zone: StarZone) -> None:
        first = len(self._netpoints.hosts)
        bandwidth = schema.value(element, "bw", schema.bandwidth)
        latency = schema.value(element, "lat", schema.latency)
        self._netpoints.expand(element, zone)
        for point in self._netpoints.host_points[first:]:
            self._add_private_links(zone, point, bandwidth, bandwidth, latency)

    def backbone(self, element: Element, zone: StarZone) -> None:
        if zone in self._backbones:
            raise InputError(f"the zone '{zone.name}' has two backbones", "Keep one.")
        self._links.define(element)
        self._backbones[zone] = self._links.named(element.attributes["id"])

    def host_link(self, element: Element, zone: StarZone) -> None:
        point = self._netpoints.named(element, "id")
        if point.zone is not zone or point in zone.spokes:
            raise InputError(f"'{point.name}' is in another zone or has its links already", "Remove this <host_link>.")
        up, down = (self._links.named(element.attributes[way]) for way in ("up", "down"))
        zone.spokes[point] = Spoke((up,), (down,))

    def close(self, zone: StarZone) -> None:
        for line, point in self._members.pop(zone, ()):
            if isinstance(point, Zone):
                self._connect(zone, point, line)
            elif point not in zone.spokes:
                problem = "a host without links of its own has unlimited bandwidth"
                self._warnings.add(line, f"'{point.name}'", problem, "Give it a <host_link>, or make it a <peer>.")
        if backbone := self._backbones.get(zone):
            zone.spokes = {point: Spoke((*s.up, backbone), (backbone, *s.down)) for point, s in zone.spokes.items()}

    def _connect(self, zone: StarZone, inner: Zone, line: int) -> None:
        """Without a gateway, an inner zone has no route to the others."""
        gateway = self._netpoints.points.get(f"router_{inner.name}") or self._routers.get(inner)
        if gateway is None or inner not in gateway.lineage()[1:]:
            return
        if isinstance(zone, VivaldiZone):
            if gateway not in self._coordinates:
                return
            zone.coordinates[gateway] = schema.value(self._coordinates[gateway], "coordinates", schema.coordinates)
        elif zone not in self._backbones and inner not in zone.spokes:
            problem = "a zone in a Cluster zone without a backbone reaches the others without limit"
            self._warnings.add(line, f"'{inner.name}'", problem, "Add a <backbone>, or give it a <host_link>.")
        zone.gateways[inner] = gateway
        zone.spokes.setdefault(inner, Spoke())

    def _add_private_links(self, zone: StarZone, point: Point, up: float, down: float, latency: float) -> None:
        links = duplex(f"link_{point.name}", up, down, latency)
        zone.spokes[point] = Spoke(links[:1], links[1:])
        self.private_links += 2
