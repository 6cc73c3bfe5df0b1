"""Reads a GML, GraphML or BRITE file into a `Topology`. It warns of each assumption."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from gridloom.model.errors import InputError, located
from gridloom.model.network.connectivity import adjacency, bfs_layers, connected_components
from gridloom.readers.diagnostics import error_at, warning_at
from gridloom.readers.graphs import attributes as values
from gridloom.readers.graphs.attributes import Item
from gridloom.readers.graphs.brite import HEADING, read_brite
from gridloom.readers.graphs.gml import read_gml
from gridloom.readers.graphs.topology import Edge, Site, Topology
from gridloom.readers.kinds import TOPOLOGY, recognise
from gridloom.readers.text import MB, read_head, read_text, suffix

LIMIT_BYTES = 100 * MB


def is_graph(path: Path) -> bool:
    """By its name, or else by its content."""
    return suffix(path) in (".gml", ".graphml", ".brite") or recognise(path) == TOPOLOGY


def read_graph(path: Path) -> Topology:
    # BRITE's generator in C++ ends the line of each model with a zero byte.
    text = read_text(path, LIMIT_BYTES, allow_zeros=read_head(path).startswith(b"Topology:"))
    warnings: list[str] = []
    if re.match(r"\s*<", text):
        from gridloom.readers.graphs.graphml import read_graphml

        form, found = "GraphML", read_graphml(text, path)
    elif re.search(HEADING, text[:MB]) or suffix(path) == ".brite":
        form, found = "BRITE", read_brite(text, path, warnings)
    else:
        form, found = "GML", read_gml(text, path)
    items: dict[str, list[Item]] = {"graph": [], "node": [], "edge": []}
    for item in found:
        items[item.kind].append(item)
    if len(items["graph"]) > 1:
        raise error_at(path, items["graph"][1].line, "this is a second graph", "Keep one in each file.")
    if not items["node"]:
        raise InputError("the file has no nodes", "Give a graph in GML, GraphML or BRITE.", path)
    attributes = items["graph"][0].attributes if items["graph"] else {}
    return _Reader(path, items["node"], items["edge"], warnings).read(form, attributes)


class _Reader:
    """Builds the topology of the graph's largest connected component."""

    def __init__(self, path: Path, nodes: list[Item], edges: list[Item], warnings: list[str]) -> None:
        self._path = path
        self._nodes = nodes
        self._edges = edges
        self._warnings = warnings
        self._sites = self._read_sites()
        self._ends = list(self._read_ends())
        self._adjacent = adjacency(len(nodes), self._ends)
        self._component = max(connected_components(self._adjacent), key=len)

    def read(self, form: str, of_graph: Mapping[str, str]) -> Topology:
        positions = {
            k: position for k, node in enumerate(self._nodes) if (position := self._value(values.read_position, node))
        }
        without_position = len(self._nodes) - len(positions)
        speeds, latencies = self._speeds(), self._latencies(positions)
        numbers = {old: new for new, old in enumerate(self._component)}
        losses = self._losses()
        edges = [
            Edge(numbers[a], numbers[b], speed, latency, loss)
            for edge, (a, b), speed, latency, loss in zip(
                self._edges, self._ends, speeds, latencies, losses, strict=True
            )
            if a in numbers and not self._is_idle_loop(edge)
        ]
        sites = self._mark_host_sites([self._sites[k] for k in self._component])
        parallel = self._warn_of_unused(of_graph, numbers)
        known = [latency for latency in latencies if latency is not None]
        facts = {
            "format": form,
            "name": values.first_of(of_graph, ("label", "network", "name")) or self._path.stem,
            "nodes": len(self._nodes),
            "edges": len(self._edges),
            "sites_for_hosts": sum(site.takes_hosts for site in sites),
            "nodes_without_coordinates": without_position,
            "edges_without_speed": speeds.count(None),
            "parallel_edges": parallel,
            "slowest_edge_Bps": min(filter(None, speeds), default="unknown"),
            "fastest_edge_Bps": max(filter(None, speeds), default="unknown"),
            "longest_edge_s": max(known, default="unknown"),
        }
        if rates := [rate for site in sites for rate in (site.upload, site.download) if rate]:
            facts |= {"slowest_host_link_Bps": min(rates), "fastest_host_link_Bps": max(rates)}
        if any(losses):
            facts["highest_edge_loss"] = max(losses)
        return Topology(sites, edges, facts, self._warnings)

    def _warn_of_unused(self, of_graph: Mapping[str, str], kept: Container[int]) -> int:
        """Warns of what no route will use. Returns the number of parallel edges."""
        cut_off = [site for k, site in enumerate(self._sites) if k not in kept]
        self._warn_of_nodes(cut_off, "no path to the largest part of the graph", "Each is left out.")
        if of_graph.get("directed", "0") != "0":
            remedy = "Each edge is taken for a duplex link."
            self._warnings.append(warning_at(self._path, 0, "the graph is directed", remedy))
        loops = sum(a == b for a, b in self._ends)
        parallel = len(self._ends) - loops - len({frozenset(ends) for ends in self._ends if ends[0] != ends[1]})
        remedy = "Between two nodes, only the edge with the least latency is used, and of those the fastest."
        self._warn_of_edges(parallel, "the same ends as another", remedy)
        remedy = "No route uses such an edge, unless it has a latency or a loss."
        self._warn_of_edges(sum(map(self._is_idle_loop, self._edges)), "both ends at one node", remedy)
        return parallel

    def _is_idle_loop(self, edge: Item) -> bool:
        own = edge.attributes
        return own["source"] == own["target"] and values.stated_latency(own) is None and not values.stated_loss(own)

    def _losses(self) -> list[float]:
        """Also warns of Shadow's attributes that are not used."""
        losses = [self._value(values.stated_loss, edge) for edge in self._edges]
        remedy = "It is taken as the chance of losing a whole message, of any size."
        self._warn_of_edges(sum(map(bool, losses)), "a packet loss", remedy)
        jitters = sum(values.is_above_zero(edge.attributes.get("jitter", "")) for edge in self._edges)
        self._warn_of_edges(jitters, "a jitter, which is not modelled", "A fault with a delay can stand in for it.")
        pairs = list(zip(self._sites, (node.attributes for node in self._nodes), strict=True))
        lossy = [site for site, own in pairs if values.is_above_zero(own.get("packetloss", ""))]
        self._warn_of_nodes(lossy, "a packet loss, which is not used", "Give it to the edges.")
        bare = [
            site
            for site, own in pairs
            if (values.first_of(own, values.UPLOAD_NAMES) and not site.upload)
            or (values.first_of(own, values.DOWNLOAD_NAMES) and not site.download)
        ]
        self._warn_of_nodes(bare, "a bandwidth without a unit, which is not used", 'Write it like "100 Mbit".')
        return losses

    def _read_sites(self) -> list[Site]:
        lines: dict[str, int] = {}
        for node in self._nodes:
            own = node.attributes.get("id", "")
            if not own or own in lines:
                problem = f"the node on line {lines[own]} has the id {own!r:.40} too" if own else "the node has no id"
                raise error_at(self._path, node.line, problem, "Give each node an id of its own.")
            lines[own] = node.line
        labels = [values.first_of(node.attributes, ("label", "name", "id")) for node in self._nodes]
        uses = Counter(labels)
        return [
            Site(
                own,
                label,
                label if uses[label] == 1 else f"{label} #{own}",
                _takes_hosts(node.attributes),
                *self._value(values.host_bandwidths, node),
            )
            for own, label, node in zip(lines, labels, self._nodes, strict=True)
        ]

    def _read_ends(self) -> Iterator[tuple[int, int]]:
        numbers = {site.id: k for k, site in enumerate(self._sites)}
        for edge in self._edges:
            for key in ("source", "target"):
                end = edge.attributes.get(key)
                if end not in numbers:
                    problem = f"the edge has no {key}" if end is None else f"no node has the id {end!r:.40}"
                    raise error_at(self._path, edge.line, problem, f"Give a node's id as its {key}.")
            yield numbers[edge.attributes["source"]], numbers[edge.attributes["target"]]

    def _speeds(self) -> list[float | None]:
        stated = self._stated(values.stated_speed, values.SPEED_NAMES, "10 Gbps")
        speeds = [speed or values.labelled_speed(e.attributes) for speed, e in zip(stated, self._edges, strict=True)]
        labelled = stated.count(None) - speeds.count(None)
        self._warn_of_edges(labelled, "a speed only in a label", "That line's nominal speed is used.")
        remedy = "Each gets the scenario's network.bandwidth, which is unlimited by default."
        if not any(site.upload or site.download for site in self._sites):  # Shadow limits only the hosts.
            self._warn_of_edges(speeds.count(None), "no speed", remedy)
        return speeds

    def _latencies(self, positions: dict[int, values.Position]) -> list[float | None]:
        latencies = self._stated(values.stated_latency, values.LATENCY_NAMES, "5 ms")
        if len(set(positions.values())) < 2:
            positions = {}  # One position gives no distance.
        known = set(positions)
        for layer in list(bfs_layers(self._adjacent, known, set()))[1:]:
            positions |= {k: values.centroid(positions[n] for n in self._adjacent[k] if n in positions) for k in layer}
        derived = [k for k, latency in enumerate(latencies) if latency is None and self._ends[k][0] in positions]
        for k in derived:
            latencies[k] = values.fibre_latency(*(positions[end] for end in self._ends[k]))
        self._warn_of_edges(len(derived), "no latency", "It is taken to be the great-circle distance at 200,000 km/s.")
        guessed = [self._sites[k] for k in sorted({end for k in derived for end in self._ends[k]} - known)]
        self._warn_of_nodes(guessed, "no coordinates", "Each is put in the middle of its neighbours.")
        remedy = "Each gets the scenario's network.latency, which is 0 by default."
        self._warn_of_edges(latencies.count(None), "neither a latency nor coordinates", remedy)
        return latencies

    def _stated(self, read: Any, names: Sequence[str], example: str) -> list[float | None]:
        found = [self._value(read, edge) for edge in self._edges]
        unread = (edge for edge, value in zip(self._edges, found, strict=True) if value is None)
        if bare := [edge for edge in unread if values.first_of(edge.attributes, names)]:
            problem = f"a {' or '.join(names)} without a unit, which is not used"
            self._warn_of_edges(len(bare), problem, f'Write it like "{example}".', bare[0].line)
        return found

    def _mark_host_sites(self, sites: list[Site]) -> list[Site]:
        """If no site would take hosts, all do."""
        if not any(site.takes_hosts for site in sites):
            return [site._replace(takes_hosts=True) for site in sites]
        others = [site for site in sites if not site.takes_hosts]
        remedy = "Such a node gets no hosts, unless network.attach names it."
        self._warn_of_nodes(others, "the mark of a junction or an outside network", remedy)
        return sites

    def _value(self, read: Any, item: Item) -> Any:
        with located(self._path, f"line {item.line}"):
            return read(item.attributes)

    def _warn_of_edges(self, count: int, they_have: str, remedy: str, line: int = 0) -> None:
        if count:
            subject = "1 edge has" if count == 1 else f"{count:,} edges have"
            self._warnings.append(warning_at(self._path, line, f"{subject} {they_have}", remedy))

    def _warn_of_nodes(self, sites: Sequence[Site], they_have: str, remedy: str) -> None:
        if sites:
            names = ", ".join(site.name[:40] for site in sites[:3]) + ", ..." * (len(sites) > 3)
            subject = f"1 node ({names}) has" if len(sites) == 1 else f"{len(sites):,} nodes ({names}) have"
            self._warnings.append(warning_at(self._path, 0, f"{subject} {they_have}", remedy))


def _takes_hosts(attributes: Mapping[str, str]) -> bool:
    no = ("0", "0.0", "false")
    return attributes.get("internal", "1").lower() not in no and attributes.get("hyperedge", "0").lower() in no
