# Compiled with mypyc.
"""The network of a topology file, whose sites may give their hosts a bandwidth, and whose edges may lose messages."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache

from gridloom.model.network.backbones import Mesh
from gridloom.model.network.routes import ROUTES_KEPT, Route, Star
from gridloom.model.network.topologies import SiteNetwork


class GraphNetwork(SiteNetwork):
    backbone: Mesh

    def __init__(self, mesh: Mesh, sites: Sequence[int], access: Star, defaults: Sequence[tuple[float, float]]) -> None:
        """`defaults` has each site's bandwidths up and down, for those links of `access` whose own is NaN."""
        super().__init__(mesh, sites, access)
        self._defaults = defaults
        self._loss = lru_cache(ROUTES_KEPT)(mesh.loss)

    def route(self, source: int, target: int) -> Route:
        if source == target:
            return self.access.route(source, target)
        a, b = self.sites[source], self.sites[target]
        up, down = self.access.link(source, 0), self.access.link(target, 1)
        if math.isnan(up.bandwidth):
            up.bandwidth = self._defaults[a][0]
        if math.isnan(down.bandwidth):
            down.bandwidth = self._defaults[b][1]
        return Route([up, *self.backbone.links(a, b), down])

    def loses_messages(self) -> bool:
        return self.backbone.lossy

    def loss(self, source: int, target: int) -> float:
        return 0.0 if source == target else self._loss(self.sites[source], self.sites[target])
