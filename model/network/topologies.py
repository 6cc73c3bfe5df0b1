# Compiled with mypyc.
"""Networks whose hosts attach to the sites of a backbone, and the generated backbones of Verghelet (c. 2014)."""

from __future__ import annotations

import math
from collections.abc import Sequence
from random import Random

from gridloom.model.network.backbones import Backbone, BackboneLink
from gridloom.model.network.connectivity import adjacency, connected_components
from gridloom.model.network.routes import Network, Route, Star


class SiteNetwork(Network):
    """Each host has a duplex link of its own to its site. A host reaches itself at once."""

    def __init__(self, backbone: Backbone, sites: Sequence[int], access: Star) -> None:
        self.backbone = backbone
        self.sites = sites
        """The site of each host."""
        self.access = access

    def route(self, source: int, target: int) -> Route:
        a, b = self.sites[source], self.sites[target]
        if a == b:
            return self.access.route(source, target)
        return Route([self.access.link(source, 0), *self.backbone.links(a, b), self.access.link(target, 1)])

    def least_latency(self, hosts: Sequence[int]) -> float:
        return self.access.least_latency(hosts)

    def extend(self, larger: Network) -> None:
        assert isinstance(larger, SiteNetwork)
        self.sites = larger.sites
        self.access.extend(larger.access)


def exponential_links(
    size: int, mean_ends: float, bandwidth: float, latency: float, random: Random
) -> list[BackboneLink]:
    """Each router draws its degree, and link ends are paired at random. Small components then join the largest."""
    ends = [site for site in range(size) for _ in range(min(size - 1, math.ceil(random.expovariate(1 / mean_ends))))]
    random.shuffle(ends)
    pairs = sorted({(min(pair), max(pair)) for pair in zip(ends[::2], ends[1::2], strict=False) if pair[0] != pair[1]})
    largest, *others = sorted(connected_components(adjacency(size, pairs)), key=len, reverse=True)
    pairs += [(random.choice(component), random.choice(largest)) for component in others]
    return [BackboneLink(a, b, bandwidth, latency) for a, b in pairs]
