"""Graphs of sites, numbered from 0, and the duplex links between them. Routes are shortest paths."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import WeakValueDictionary

from gridloom.model.network.path_trees import MAX_NODES_KEPT, PathTrees
from gridloom.model.network.routes import Link
from gridloom.model.network.shortest_paths import ShortestPaths

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Distances = tuple[NDArray[Any], NDArray[Any]]
    """For each target, the number of links on the path there and their latency."""


class BackboneLink(NamedTuple):
    a: int
    b: int
    bandwidth: float
    latency: float
    loss: float = 0.0
    """The chance that a message which crosses it is lost."""


class Backbone(ABC):
    def __init__(self, size: int, names: Sequence[str] = ()) -> None:
        self.size = size
        self._names = names

    def name(self, site: int) -> str:
        return self._names[site] if self._names else f"router-{site}"

    @abstractmethod
    def links(self, source: int, target: int) -> list[Link]:
        """The path between two different sites. The path back passes the same sites."""

    @abstractmethod
    def distances(self, source: int) -> Distances: ...

    @abstractmethod
    def neighbours(self) -> list[list[int]] | None:
        """Each site's neighbours. None if all sites are neighbours."""

    def _link_name(self, source: int, target: int) -> str:
        return f"{self.name(source)} > {self.name(target)}"


class _UniformBackbone(Backbone):
    """A backbone whose links all have one bandwidth and one latency."""

    def __init__(self, size: int, bandwidth: float, latency: float) -> None:
        super().__init__(size)
        self._bandwidth = bandwidth
        self._latency = latency


class _WeakLink(Link):
    """A compiled class takes no weak reference, but a subclass does."""


class Clique(_UniformBackbone):
    @cached_property
    def _live_links(self) -> WeakValueDictionary[tuple[int, int], Link]:
        """There are too many links to keep, and one that no route or flow refers to has no state."""
        return WeakValueDictionary()

    def links(self, source: int, target: int) -> list[Link]:
        link = self._live_links.get((source, target))
        if link is None:
            link = _WeakLink(self._link_name(source, target), self._bandwidth, self._latency)
            self._live_links[source, target] = link
        return [link]

    def distances(self, source: int) -> Distances:
        import numpy

        hops = numpy.minimum(abs(numpy.arange(self.size) - source), 1)
        return hops, hops * self._latency

    def neighbours(self) -> None:
        return None


class Ring(_UniformBackbone):
    @cached_property
    def _paths(self) -> list[list[Link]]:
        """The links twice round the ring in each direction, so that any path is one slice."""
        rounds = [*range(self.size), 0], [0, *range(self.size - 1, -1, -1)]
        return [
            2 * [Link(self._link_name(a, b), self._bandwidth, self._latency) for a, b in pairwise(sites)]
            for sites in rounds
        ]

    def links(self, source: int, target: int) -> list[Link]:
        ahead, behind = (target - source) % self.size, (source - target) % self.size
        if ahead < behind or (ahead == behind and source < target):
            return self._paths[0][source : source + ahead]
        start = -source % self.size
        return self._paths[1][start : start + behind]

    def distances(self, source: int) -> Distances:
        import numpy

        apart = abs(numpy.arange(self.size) - source)
        hops = numpy.minimum(apart, self.size - apart)
        return hops, hops * self._latency

    def neighbours(self) -> list[list[int]]:
        return [sorted({(site - 1) % self.size, (site + 1) % self.size} - {site}) for site in range(self.size)]


class Mesh(Backbone):
    """Any connected graph. The shortest path has the least latency, and then the fewest links.

    An edge from a site to itself is the path between the hosts at that site.

    A large one calls `edges` on first use, so that a scenario with a mistake in it is refused without that work.
    """

    def __init__(self, size: int, edges: Callable[[], Sequence[BackboneLink]], names: Sequence[str] = ()) -> None:
        super().__init__(size, names)
        self._edges = edges
        self._losses: dict[Link, float] = {}
        self._loops: dict[int, Link] = {}
        if size <= MAX_NODES_KEPT:
            self._trees.tree(0)  # Or else a live run would fall behind at its first message.

    def links(self, source: int, target: int) -> list[Link]:
        if source != target and self.size <= MAX_NODES_KEPT:
            return self._trees.links(source, target)
        out = self._out
        if source == target:
            return [self._loops[source]] if source in self._loops else []
        sites = self._on_demand.path(max(source, target), min(source, target)) or []
        return [out[a][b] for a, b in pairwise(reversed(sites) if source < target else sites)]

    @cached_property
    def lossy(self) -> bool:
        return any(edge.loss for edge in self._edges())

    def loss(self, source: int, target: int) -> float:
        """The chance that a message is lost on some link of the path."""
        return 1 - math.prod(1 - self._losses.get(link, 0.0) for link in self.links(source, target))

    def distances(self, source: int) -> Distances:
        import numpy

        parents, latencies = self._trees.parents(source)
        ahead, latency = numpy.array(parents, dtype=numpy.intp), numpy.array(latencies)
        hops = (ahead >= 0).astype(numpy.intp)
        ahead[source] = source
        while (ahead != source).any():  # Each round doubles the stretch that every site has summed.
            hops, latency, ahead = hops + hops[ahead], latency + latency[ahead], ahead[ahead]
        if source in self._loops:
            hops[source], latency[source] = 1, self._loops[source].latency
        return hops, latency

    def neighbours(self) -> list[list[int]]:
        return [sorted(out) for out in self._out]

    @cached_property
    def _out(self) -> list[dict[int, Link]]:
        """Each site's links by neighbour. Of parallel edges, the one with the least latency counts, then the widest."""
        out: list[dict[int, Link]] = [{} for _ in range(self.size)]
        for a, b, bandwidth, latency, loss in sorted(
            self._edges(), key=lambda edge: (edge.latency, -edge.bandwidth, edge.a, edge.b)
        ):
            if b in out[a] or (a == b and a in self._loops):
                continue
            links = [Link(self._link_name(*ends), bandwidth, latency) for ends in dict.fromkeys([(a, b), (b, a)])]
            if a == b:
                self._loops[a] = links[0]
            else:
                out[a][b], out[b][a] = links
            if loss:
                self._losses.update(dict.fromkeys(links, loss))
        return out

    @cached_property
    def _costs(self) -> list[list[tuple[int, int]]]:
        """Whole numbers, so that equal paths tie exactly: nanoseconds first, and then links."""
        latencies = {link.latency for out in self._out for link in out.values()}
        costs = {latency: round(Fraction(latency) * 10**9) * self.size + 1 for latency in latencies}
        unit = math.gcd(*costs.values())
        return [[(site, costs[link.latency] // unit) for site, link in out.items()] for out in self._out]

    @cached_property
    def _on_demand(self) -> ShortestPaths:
        edges = ((a, b, cost) for a, out in enumerate(self._costs) for b, cost in out)
        return ShortestPaths(self.size, edges, "dijkstra")

    @cached_property
    def _trees(self) -> PathTrees:
        return PathTrees(self._out, self._costs)
