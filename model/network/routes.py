# Compiled with mypyc.
"""Links, the routes made of them, and the networks that find those routes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, Final

from mypy_extensions import mypyc_attr

from gridloom.model.network.link_profiles import RouteProfiles

ROUTES_KEPT: Final = 100_000


@mypyc_attr(allow_interpreted_subclasses=True)
class Link:
    """One capacity in bytes a second. A duplex cable is two links.

    The flows on a `shared` link divide its bandwidth; otherwise it only caps each flow.
    """

    def __init__(self, name: str, bandwidth: float, latency: float = 0.0, shared: bool = True) -> None:
        self.name = name
        self.bandwidth = float(bandwidth)
        self.latency = float(latency)
        self.shared = shared
        self.state: Any = None
        self.generation: object = None
        """A cache for the link model, and its mark of when that is valid."""


class Route:
    """The links from one host to another, in order."""

    def __init__(self, links: list[Link], extra_latency: float = 0.0) -> None:
        self.links = links
        latency = float(extra_latency)
        bandwidth = math.inf
        for link in links:
            latency += link.latency
            if link.bandwidth < bandwidth:
                bandwidth = link.bandwidth
        self.latency = latency
        self.bandwidth = bandwidth
        """The bandwidth of its slowest link."""
        self.link_states: Any = None
        self.generation: object = None
        """As on a `Link`."""
        self.profiles: RouteProfiles | None = None
        """Set if a link changes over time. The latency and bandwidth above are then only nominal."""


@mypyc_attr(allow_interpreted_subclasses=True)
class Network:
    def route(self, source: int, target: int) -> Route:
        """The route between two hosts, given by their indices in the run's list of hosts."""
        raise NotImplementedError

    def effective_route(self, source: int, target: int) -> Route:
        """A route that takes the same time, and may leave out links that have no limit and no latency."""
        return self.route(source, target)

    def least_latency(self, hosts: Sequence[int]) -> float:
        """A lower bound on the time from one of these hosts to another, or to a link that hosts share."""
        return 0.0

    def loses_messages(self) -> bool:
        return False

    def loss(self, source: int, target: int) -> float:
        """The chance that a message between two hosts is lost on the way, apart from any fault."""
        return 0.0

    def extend(self, larger: Network) -> None:
        """Takes the further hosts of a network that is otherwise the same. Links that are in use stay as they are."""


class Star(Network):
    """Each host has a duplex link of its own to a hub without limits. A host reaches itself at once."""

    def __init__(
        self,
        names: Sequence[str],
        bandwidths: Sequence[float],
        latencies: Sequence[float],
        uploads: Sequence[float] | None = None,
    ) -> None:
        """`bandwidths` are towards the hosts, and also away from them unless there are `uploads`."""
        self._names = names
        self._bandwidths = bandwidths
        self._uploads = uploads
        self.latencies = latencies
        self._links: list[Link | None] = []
        self._ideal = bytes([b == math.inf and t == 0 for b, t in zip(bandwidths, latencies, strict=True)])
        if uploads is not None:
            self._ideal = bytes([ideal != 0 and u == math.inf for ideal, u in zip(self._ideal, uploads, strict=True)])
        self._direct = Route([])

    def route(self, source: int, target: int) -> Route:
        if source == target:
            return self._direct
        return Route([self.link(source, 0), self.link(target, 1)])

    def effective_route(self, source: int, target: int) -> Route:
        return self._direct if self._ideal[source] and self._ideal[target] else self.route(source, target)

    def least_latency(self, hosts: Sequence[int]) -> float:
        first, second = sorted([math.inf, math.inf, *[self.latencies[host] for host in hosts]])[:2]
        return first + second

    def extend(self, larger: Network) -> None:
        assert isinstance(larger, Star)
        self._names, self._bandwidths, self.latencies = [*larger._names], [*larger._bandwidths], [*larger.latencies]
        self._uploads = None if larger._uploads is None else [*larger._uploads]
        self._ideal = larger._ideal
        self._links += [None] * (2 * len(self._names) - len(self._links))

    def link(self, host: int, side: int) -> Link:
        """The host's uplink for side 0, and its downlink for side 1."""
        if not self._links:
            self._links = [None] * (2 * len(self._names))
            self._names, self._bandwidths, self.latencies = [*self._names], [*self._bandwidths], [*self.latencies]
            self._uploads = None if self._uploads is None else [*self._uploads]
        link = self._links[2 * host + side]
        if link is None:
            name = self._names[host] + (" down" if side else " up")
            bandwidths = self._bandwidths if side or self._uploads is None else self._uploads
            link = self._links[2 * host + side] = Link(name, bandwidths[host], self.latencies[host])
        return link


class CachedRoutes(Network):
    """Routes found on demand. Only so many are kept, so memory never grows with the square of the hosts."""

    def __init__(self, find: Callable[[int, int], Route]) -> None:
        self._find = find
        self._cache: dict[int, Route] = {}

    def route(self, source: int, target: int) -> Route:
        pair = (source << 30) + target
        route = self._cache.get(pair)
        if route is None:
            if len(self._cache) >= ROUTES_KEPT:
                self._cache.clear()
            route = self._cache[pair] = self._find(source, target)
        return route
