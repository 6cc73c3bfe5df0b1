"""The sites and edges of a topology file, and the backbone that they make."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import msgspec

from gridloom.model.errors import InputError, suggest
from gridloom.model.network.backbones import BackboneLink, Mesh


class Site(NamedTuple):
    id: str
    label: str
    name: str
    """The label, with the id where that is needed to tell it from others."""
    takes_hosts: bool
    upload: float | None = None
    download: float | None = None
    """The bandwidths of each host at the site, if the file gives them."""


class Edge(NamedTuple):
    a: int
    b: int
    bandwidth: float | None
    latency: float | None
    loss: float = 0.0


class Topology(msgspec.Struct, frozen=True, dict=True):
    sites: list[Site]
    edges: list[Edge]
    facts: dict[str, object]
    warnings: list[str]

    def backbone(self, bandwidth: float, latency: float) -> Mesh:
        """Edges without a bandwidth or a latency get these. Of parallel edges, one with a known bandwidth wins."""
        known = {(*sorted(edge[:2]), edge.latency) for edge in self.edges if edge.bandwidth}
        links = [
            BackboneLink(a, b, speed or bandwidth, latency if delay is None else delay, loss)
            for a, b, speed, delay, loss in self.edges
            if speed or (*sorted((a, b)), delay) not in known
        ]
        return Mesh(len(self.sites), lambda: links, [site.name for site in self.sites])

    def find(self, word: str) -> int:
        """The index of the site with this label, id or "label #id", in any letter case."""
        found = self._by_word.get((True, word)) or self._by_word.get((False, word.casefold()), [])
        if len(found) > 1:
            names = " or ".join(f"'{self.sites[k].label} #{self.sites[k].id}'" for k in found[:3])
            raise InputError(f"{len(found)} sites have '{word}' as their label or id", f"Write one like {names}.")
        if not found:
            raise InputError(f"there is no site '{word}'", suggest(word, (site.name for site in self.sites)))
        return found[0]

    @cached_property
    def _by_word(self) -> dict[tuple[bool, str], list[int]]:
        """The sites by a word as it is written (True), and by that word in any letter case."""
        index: dict[tuple[bool, str], list[int]] = {}
        for k, site in enumerate(self.sites):
            words = f"{site.label} #{site.id}", site.label, site.id
            for key in {key for word in words for key in ((True, word), (False, word.casefold()))}:
                index.setdefault(key, []).append(k)
        return index
