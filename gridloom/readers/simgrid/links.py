"""The links of a SimGrid platform: those that it names, and those that its clusters imply."""

from __future__ import annotations

from gridloom.model.errors import InputError, suggest
from gridloom.model.network.cluster_zones import Cabling
from gridloom.model.network.routes import Link
from gridloom.model.network.zones import Spoke
from gridloom.model.units import parse_bandwidth
from gridloom.readers.diagnostics import GroupedWarnings
from gridloom.readers.simgrid import schema
from gridloom.readers.xml import Element

_DUPLEX = ("SPLITDUPLEX", "FULLDUPLEX")
_POLICIES = ("SHARED", "FATPIPE", *_DUPLEX)


def duplex(name: str, up: float, down: float, latency: float) -> tuple[Link, Link]:
    return Link(f"{name}_UP", up, latency), Link(f"{name}_DOWN", down, latency)


class Links:
    """The links that routes can name."""

    def __init__(self) -> None:
        self.plain: dict[str, Link] = {}
        """A split-duplex link is here as its two halves."""
        self._duplex: dict[str, tuple[Link, Link]] = {}

    def add(self, link: Link) -> Link:
        self._claim(link.name)
        self.plain[link.name] = link
        return link

    def define(self, element: Element) -> None:
        name = element.attributes["id"]
        policy = schema.choice(element, "sharing_policy", _POLICIES, "SHARED")
        bandwidth = schema.value(element, "bandwidth", schema.bandwidth)
        latency = schema.value(element, "latency", schema.latency, "0")
        if policy in _DUPLEX:
            self._claim(name)
            up, down = duplex(name, bandwidth, bandwidth, latency)
            self._duplex[name] = (self.add(up), self.add(down))
        else:
            self.add(Link(name, bandwidth, latency, policy == "SHARED"))

    def directions(self, name: str) -> tuple[Link, ...]:
        """Both directions of a split-duplex link, or else the link."""
        if name not in self._duplex and name not in self.plain:
            raise InputError(f"there is no <link> or backbone '{name}'", suggest(name, [*self._duplex, *self.plain]))
        return self._duplex.get(name) or (self.plain[name],)

    def named(self, name: str) -> Link:
        if name in self._duplex:
            remedy = f'Give a link_ctn direction="UP" or "DOWN"; elsewhere write {name}_UP or {name}_DOWN.'
            raise InputError(f"the link '{name}' is split-duplex and needs a direction", remedy)
        if name not in self.plain:
            raise InputError(f"no link '{name}' is defined above", suggest(name, [*self._duplex, *self.plain]))
        return self.plain[name]

    def crossed(self, element: Element) -> tuple[Link, Link]:
        """The link that a <link_ctn> stands for on the way there, and on the way back."""
        name, direction = element.attributes["id"], "NONE"
        if "direction" in element.attributes:
            direction = schema.choice(element, "direction", ("UP", "DOWN", "NONE"))
        if direction != "NONE" and name in self._duplex:
            up, down = self._duplex[name]
            return (up, down) if direction == "UP" else (down, up)
        try:
            link = self.named(name)
        except InputError as error:
            raise InputError(error.problem, error.remedy, place=f"line {element.line}") from None
        return link, link

    def _claim(self, name: str) -> None:
        if name in self.plain or name in self._duplex:
            raise InputError(f"the link '{name}' is defined twice", "Give each link its own id.")


class ClusterWiring:
    """The links of a <cluster>, under SimGrid's names for them."""

    def __init__(self, element: Element, warnings: GroupedWarnings) -> None:
        self._name = name = element.attributes["id"]
        self._bandwidth = schema.value(element, "bw", schema.bandwidth)
        self._latency = schema.value(element, "lat", schema.latency)
        self._limit = schema.value(element, "limiter_link", parse_bandwidth, "0")
        self._loopback = _optional_link(element, "loopback")
        policy = schema.choice(element, "sharing_policy", _POLICIES, "SPLITDUPLEX")
        self._duplex = policy in _DUPLEX
        if policy == "FATPIPE":
            problem = "as in SimGrid, the hosts' links of a FATPIPE cluster are SHARED"
            warnings.add(element.line, f"'{name}'", problem, "Only a backbone or a <link> can be a FATPIPE.")
        self._backbone: list[Link] = []

    def add_backbone(self, element: Element, links: Links) -> None:
        shared = schema.choice(element, "bb_sharing_policy", ("SHARED", "FATPIPE"), "SHARED") == "SHARED"
        if backbone := _optional_link(element, "bb"):
            self._backbone = [links.add(Link(f"{self._name}_backbone", backbone[0], backbone[1], shared))]

    def count_links(self, hosts: int, cables: int, switches: int = 0) -> int:
        return cables * (1 + self._duplex) + (hosts + switches) * bool(self._limit) + hosts * bool(self._loopback)

    def cabling(self) -> Cabling:
        return Cabling(self._name, self._bandwidth, self._latency, self._duplex, self._limit)

    def loopback(self, number: int) -> tuple[Link, ...]:
        name = f"{self._name}_link_{number}_loopback"
        return (Link(name, self._loopback[0], self._loopback[1], False),) if self._loopback else ()

    def spoke(self, number: int) -> Spoke:
        name = f"{self._name}_link_{number}"
        if self._duplex:
            up, down = duplex(name, self._bandwidth, self._bandwidth, self._latency)
        else:
            up = down = Link(name, self._bandwidth, self._latency)
        limiter = [Link(f"{name}_limiter", self._limit)] if self._limit else []
        return Spoke((*limiter, up, *self._backbone), (*self._backbone, down, *limiter), self.loopback(number))


def _optional_link(element: Element, prefix: str) -> tuple[float, float] | None:
    bandwidth = schema.value(element, f"{prefix}_bw", parse_bandwidth, "0")
    latency = schema.value(element, f"{prefix}_lat", schema.latency, "0")
    if latency and not bandwidth:
        raise InputError(f"{prefix}_lat makes a link that has no bandwidth", f"Give {prefix}_bw too.")
    return (bandwidth, latency) if bandwidth else None
