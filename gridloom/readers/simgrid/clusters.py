"""The Cluster and Vivaldi zones of a SimGrid platform, in which each host has links of its own."""

from __future__ import annotations

from gridloom.model.errors import InputError
from gridloom.model.network.routes import Link
from gridloom.model.network.zones import Point, Spoke, StarZone
from gridloom.readers.diagnostics import GroupedWarnings
from gridloom.readers.simgrid import schema
from gridloom.readers.simgrid.links import ClusterWiring, Links, duplex
from gridloom.readers.simgrid.netpoints import NetPoints
from gridloom.readers.xml import Element


class StarZones:
    """Gives the hosts of such zones their links. These zones do not nest, so at most one is open."""

    def __init__(self, netpoints: NetPoints, links: Links, warnings: GroupedWarnings) -> None:
        self.private_links = 0
        self._netpoints = netpoints
        self._links = links
        self._warnings = warnings
        self._backbone: Link | None = None
        self._bare_hosts: list[tuple[int, Point]] = []

    def host(self, element: Element, point: Point) -> None:
        """A plain <host> has no links until a <host_link> names it."""
        self._bare_hosts.append((element.line, point))

    def peer(self, element: Element, zone: StarZone, point: Point) -> None:
        up, down = (schema.value(element, way, schema.bandwidth) for way in ("bw_out", "bw_in"))
        self._add_private_links(zone, point, up, down, 0.0)
        if schema.value(element, "lat", schema.latency, "0"):
            problem = "as in SimGrid, the 'lat' of a peer has no effect"
            self._warnings.add(element.line, f"'{point.name}'", problem, "Add it to the height, the third coordinate.")

    def cluster(self, element: Element, zone: StarZone) -> None:
        attributes = element.attributes
        wiring = ClusterWiring(element, self._links, self._warnings)
        numbers = self._netpoints.expand(element, zone)
        usual = f"{attributes.get('prefix', '')}{zone.name}_router{attributes.get('suffix', '')}"
        router = self._netpoints.register(Point(attributes.get("router_id", usual), zone))
        zone.make_spoke = lambda point: Spoke() if point is router else wiring.spoke(numbers[point.rank])
        self.private_links += len(numbers) * wiring.links_per_host

    def cabinet(self, element: Element, zone: StarZone) -> None:
        first = len(self._netpoints.hosts)
        bandwidth = schema.value(element, "bw", schema.bandwidth)
        latency = schema.value(element, "lat", schema.latency)
        self._netpoints.expand(element, zone)
        for point in self._netpoints.host_points[first:]:
            self._add_private_links(zone, point, bandwidth, bandwidth, latency)

    def backbone(self, element: Element, zone: StarZone) -> None:
        if self._backbone is not None:
            raise InputError(f"the zone '{zone.name}' has two backbones", "Keep one.")
        self._links.define(element)
        self._backbone = self._links.named(element.attributes["id"])

    def host_link(self, element: Element, zone: StarZone) -> None:
        point = self._netpoints.named(element, "id")
        if point.zone is not zone or point in zone.spokes:
            raise InputError(f"'{point.name}' is in another zone or has its links already", "Remove this <host_link>.")
        up, down = (self._links.named(element.attributes[way]) for way in ("up", "down"))
        zone.spokes[point] = Spoke((up,), (down,))

    def close(self, zone: StarZone) -> None:
        for line, point in self._bare_hosts:
            if point not in zone.spokes:
                problem = "a host without links of its own has unlimited bandwidth"
                self._warnings.add(line, f"'{point.name}'", problem, "Give it a <host_link>, or make it a <peer>.")
        if backbone := self._backbone:
            zone.spokes = {point: Spoke((*s.up, backbone), (backbone, *s.down)) for point, s in zone.spokes.items()}
        self._backbone, self._bare_hosts = None, []

    def _add_private_links(self, zone: StarZone, point: Point, up: float, down: float, latency: float) -> None:
        links = duplex(f"link_{point.name}", up, down, latency)
        zone.spokes[point] = Spoke(links[:1], links[1:])
        self.private_links += 2
