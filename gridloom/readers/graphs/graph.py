"""Topologies in GML or GraphML, such as the Internet Topology Zoo's. Whatever must be assumed becomes a warning."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from gridloom.model.errors import InputError, located
from gridloom.readers.graphs import attributes as values
from gridloom.readers.graphs.gml import read_gml
from gridloom.readers.graphs.items import Item
from gridloom.readers.graphs.topology import Edge, Site, Topology
from gridloom.readers.text import MB, read_head, read_text, suffix
from gridloom.readers.warnings import remark

LIMIT_BYTES = 100 * MB


def is_graph(path: Path) -> bool:
    """By its name, or else by how it begins."""
    return suffix(path) in (".gml", ".graphml") or bool(re.search(rb"(?i)<graphml\b|\bgraph\s*\[", read_head(path)))


def read_graph(path: Path) -> Topology:
    text = read_text(path, LIMIT_BYTES)
    form, read = "GML", read_gml
    if re.match(r"\s*<", text):
        from gridloom.readers.graphs.graphml import read_graphml

        form, read = "GraphML", read_graphml
    items: dict[str, list[Item]] = {"graph": [], "node": [], "edge": []}
    for item in read(text, path):
        items[item.kind].append(item)
    if len(items["graph"]) > 1:
        raise InputError("this is a second graph", "Keep one in each file.", path, f"line {items['graph'][1].line}")
    if not items["node"]:
        raise InputError("the file has no nodes", "Give a graph in GML or GraphML.", path)
    return _Reader(path, items["node"], items["edge"]).read(
        form, items["graph"][0].attributes if items["graph"] else {}
    )


class _Reader:
    def __init__(self, path: Path, nodes: list[Item], edges: list[Item]) -> None:
        self._path = path
        self._nodes = nodes
        self._edges = edges
        self._warnings: list[str] = []
        self._sites = self._read_sites()
        self._ends = list(self._read_ends())
        self._near: list[set[int]] = [set() for _ in nodes]
        for a, b in self._ends:
            self._near[a].add(b)
            self._near[b].add(a)
        seen: set[int] = set()
        parts = (sorted(chain(*self._layers({k}, seen))) for k in range(len(nodes)) if k not in seen)
        self._kept = max(parts, key=len)

    def read(self, form: str, whole: Mapping[str, str]) -> Topology:
        places = {k: place for k, node in enumerate(self._nodes) if (place := self._value(values.read_place, node))}
        unplaced = len(self._nodes) - len(places)
        speeds, latencies = self._speeds(), self._latencies(places)
        numbers = {old: new for new, old in enumerate(self._kept)}
        edges = [
            Edge(numbers[a], numbers[b], speed, latency)
            for (a, b), speed, latency in zip(self._ends, speeds, latencies, strict=True)
            if a in numbers
        ]
        sites = self._hosting([self._sites[k] for k in self._kept])
        parallel = self._note_unused(whole, numbers)
        known = [latency for latency in latencies if latency is not None]
        facts = {
            "format": form,
            "name": values.first_of(whole, ("label", "network", "name")) or self._path.stem,
            "nodes": len(self._nodes),
            "edges": len(self._edges),
            "sites_for_hosts": sum(site.takes_hosts for site in sites),
            "nodes_without_coordinates": unplaced,
            "edges_without_speed": speeds.count(None),
            "parallel_edges": parallel,
            "slowest_edge_Bps": min(filter(None, speeds), default="unknown"),
            "fastest_edge_Bps": max(filter(None, speeds), default="unknown"),
            "longest_edge_s": max(known, default="unknown"),
        }
        return Topology(sites, edges, facts, self._warnings)

    def _note_unused(self, whole: Mapping[str, str], kept: Container[int]) -> int:
        """Warns of what no route will use. Returns the number of parallel edges."""
        if cut_off := [site.name for k, site in enumerate(self._sites) if k not in kept]:
            self._assume(f"{_some(cut_off, 'node')} no way to the largest part of the graph", "Each is left out.")
        loops = sum(a == b for a, b in self._ends)
        parallel = len(self._ends) - loops - len({frozenset(ends) for ends in self._ends if ends[0] != ends[1]})
        if whole.get("directed", "0") != "0":
            self._assume("the graph is directed", "Each edge is taken for a duplex link.")
        if parallel:
            remedy = "Between two nodes, only the edge with the least latency is used, and of those the fastest."
            self._assume(f"{_count(parallel, 'edge')} the same ends as another", remedy)
        if loops:
            self._assume(f"{_count(loops, 'edge')} both ends at one node", "No route uses such an edge.")
        return parallel

    def _read_sites(self) -> list[Site]:
        lines: dict[str, int] = {}
        for node in self._nodes:
            own = node.attributes.get("id", "")
            if not own or own in lines:
                problem = f"the node on line {lines[own]} has the id {own!r:.40} too" if own else "the node has no id"
                raise InputError(problem, "Give each node an id of its own.", self._path, f"line {node.line}")
            lines[own] = node.line
        labels = [values.first_of(node.attributes, ("label", "name", "id")) for node in self._nodes]
        uses = Counter(labels)
        return [
            Site(own, label, label if uses[label] == 1 else f"{label} #{own}", _takes_hosts(node.attributes))
            for own, label, node in zip(lines, labels, self._nodes, strict=True)
        ]

    def _read_ends(self) -> Iterator[tuple[int, int]]:
        numbers = {site.id: k for k, site in enumerate(self._sites)}
        for edge in self._edges:
            for key in ("source", "target"):
                end = edge.attributes.get(key)
                if end not in numbers:
                    problem = f"the edge has no {key}" if end is None else f"no node has the id {end!r:.40}"
                    raise InputError(problem, f"Give a node's id as its {key}.", self._path, f"line {edge.line}")
            yield numbers[edge.attributes["source"]], numbers[edge.attributes["target"]]

    def _speeds(self) -> list[float | None]:
        stated = self._stated(values.stated_speed, values.SPEED_NAMES, "10 Gbps")
        speeds = [speed or values.labelled_speed(e.attributes) for speed, e in zip(stated, self._edges, strict=True)]
        if labelled := stated.count(None) - speeds.count(None):
            self._assume(f"{_count(labelled, 'edge')} a speed only in a label", "That line's nominal speed is used.")
        if None in speeds:
            remedy = "Each gets the scenario's network.bandwidth, which is unlimited by default."
            self._assume(f"{_count(speeds.count(None), 'edge')} no speed", remedy)
        return speeds

    def _latencies(self, places: dict[int, values.Place]) -> list[float | None]:
        latencies = self._stated(values.stated_latency, values.LATENCY_NAMES, "5 ms")
        open_edges = [k for k, latency in enumerate(latencies) if latency is None]
        if len(set(places.values())) < 2:
            places = {}  # One place gives no distance.
        placed = set(places)
        for layer in list(self._layers(placed, set()))[1:]:
            places |= {k: values.middle(places[near] for near in self._near[k] if near in places) for k in layer}
        derived = [k for k in open_edges if self._ends[k][0] in places]
        for k in derived:
            latencies[k] = values.fibre_latency(*(places[end] for end in self._ends[k]))
        if derived:
            remedy = "It is taken to be the great-circle distance at 200,000 km/s."
            self._assume(f"{_count(len(derived), 'edge')} no latency", remedy)
        if guessed := [self._sites[k].name for k in sorted({end for k in derived for end in self._ends[k]} - placed)]:
            self._assume(f"{_some(guessed, 'node')} no coordinates", "Each is put in the middle of its neighbours.")
        if None in latencies:
            remedy = "Each gets the scenario's network.latency, which is 0 by default."
            self._assume(f"{_count(latencies.count(None), 'edge')} neither a latency nor coordinates", remedy)
        return latencies

    def _layers(self, layer: set[int], seen: set[int]) -> Iterator[set[int]]:
        """Some nodes, then their neighbours, and so on outwards. Importing networkx takes longer than most files."""
        while layer:
            seen |= layer
            yield layer
            layer = {near for k in layer for near in self._near[k] if near not in seen}

    def _stated(self, read: Any, names: Sequence[str], example: str) -> list[float | None]:
        found = [self._value(read, edge) for edge in self._edges]
        bare = [
            e for e, own in zip(self._edges, found, strict=True) if own is None and values.first_of(e.attributes, names)
        ]
        if bare:
            problem = f"{_count(len(bare), 'edge')} a {' or '.join(names)} without a unit, which is not used"
            self._warnings.append(remark(self._path, bare[0].line, problem, f'Write it like "{example}".'))
        return found

    def _hosting(self, sites: list[Site]) -> list[Site]:
        if not any(site.takes_hosts for site in sites):
            return [site._replace(takes_hosts=True) for site in sites]
        if others := [site.name for site in sites if not site.takes_hosts]:
            remedy = "Such a node gets no hosts, unless network.attach names it."
            self._assume(f"{_some(others, 'node')} the mark of a junction or an outside network", remedy)
        return sites

    def _value(self, read: Any, item: Item) -> Any:
        with located(self._path, f"line {item.line}"):
            return read(item.attributes)

    def _assume(self, problem: str, assumption: str) -> None:
        self._warnings.append(remark(self._path, 0, problem, assumption))


def _takes_hosts(attributes: Mapping[str, str]) -> bool:
    no = ("0", "0.0", "false")
    return attributes.get("internal", "1").lower() not in no and attributes.get("hyperedge", "0").lower() in no


def _count(count: int, thing: str, examples: str = "") -> str:
    return f"1 {thing}{examples} has" if count == 1 else f"{count:,} {thing}s{examples} have"


def _some(names: Sequence[str], thing: str) -> str:
    return _count(len(names), thing, f" ({', '.join(name[:40] for name in names[:3])}{', ...' * (len(names) > 3)})")
