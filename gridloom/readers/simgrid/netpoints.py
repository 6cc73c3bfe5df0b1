"""The hosts, routers and zones of a SimGrid platform, by their names."""

from __future__ import annotations

from array import array
from itertools import chain, islice

from gridloom.model.errors import InputError, suggest
from gridloom.model.hosts.host import MAX_HOSTS, Host
from gridloom.model.memory import BARE_HOST
from gridloom.model.network.zones import Point, Zone
from gridloom.model.units import format_amount
from gridloom.readers.simgrid import schema
from gridloom.readers.xml import Element

MAX_AFFIX = 200
"""Characters of a cluster's prefix and suffix together, which every one of its hosts repeats."""


class NetPoints:
    """Hosts, routers and zones share one namespace. SimGrid calls each a netpoint."""

    def __init__(self) -> None:
        self.hosts: list[Host] = []
        self.host_points: list[Point] = []
        self.points: dict[str, Point] = {}

    def register(self, point: Point) -> Point:
        if self.points.setdefault(point.name, point) is not point:
            raise InputError(f"the name '{point.name}' is used twice", "Give each host, router and zone its own.")
        return point

    def named(self, element: Element, attribute: str) -> Point:
        name = element.attributes[attribute]
        if name not in self.points:
            raise InputError(f"{attribute}: no '{name}' is defined above", suggest(name, self.points))
        return self.points[name]

    def add_host(self, element: Element, point: Point) -> None:
        self._check_host_limit(1)
        self.hosts.append(Host(point.name, *schema.speed_and_cores(element)))
        self.host_points.append(point)

    def expand(self, element: Element, zone: Zone, most: int | None = None) -> array[int]:
        """Adds the hosts of a cluster or cabinet, or only the first few, and returns their numbers."""
        ranges = schema.value(element, "radical", schema.radical)
        self._check_host_limit(most or sum(map(len, ranges)))
        prefix, suffix = element.attributes.get("prefix", ""), element.attributes.get("suffix", "")
        if len(prefix + suffix) > MAX_AFFIX:
            raise InputError(f"prefix and suffix have over {MAX_AFFIX} characters", "Shorten them.")
        speed, cores = schema.speed_and_cores(element)
        numbers = array("q", islice(chain.from_iterable(ranges), most))
        for number in numbers:
            name = f"{prefix}{number}{suffix}"
            self.host_points.append(self.register(Point(name, zone)))
            self.hosts.append(Host(name, speed, cores))
        return numbers

    def _check_host_limit(self, count: int) -> None:
        total = len(self.hosts) + count
        if total > MAX_HOSTS:
            problem = (
                f"this makes {total:,} hosts, which need about {format_amount(BARE_HOST.of(total), 'B')} of memory"
            )
            raise InputError(problem, f"The limit is {MAX_HOSTS:,} hosts.")
