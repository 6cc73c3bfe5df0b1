"""The `[network]` section."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import msgspec

from gridloom.model.errors import InputError, located, suggest
from gridloom.model.globs import HostNames
from gridloom.model.hosts.host import Host
from gridloom.model.network.routes import Network, Star
from gridloom.model.random_streams import stream
from gridloom.model.settings import Positive, Read, Settings, Table, Time, choice, fold, positive, read_table
from gridloom.model.units import counted, format_amount, format_time, parse_bandwidth, parse_number
from gridloom.scenario.inputs import Inputs

if TYPE_CHECKING:
    from gridloom.readers.graphs.topology import Topology
    from gridloom.readers.simgrid.platform import Platform

HOSTS_PER_ROUTER = 2
MEAN_LINKS = 2.5
MAX_MEAN_LINKS = 100

_limited = positive(parse_bandwidth)


def link_bandwidth(value: object) -> float:
    unlimited = fold(value) == "unlimited" if isinstance(value, str) else value == math.inf
    return math.inf if unlimited else _limited(value)


def unit_warnings(place: str, table: Mapping[str, Any]) -> Iterator[str]:
    """For a table's latency or bandwidth that has no unit, and is implausible in seconds or bytes a second."""
    for key, value in table.items():
        if fold(key) == "latency" and (bare := max(_bare_numbers(value), default=0)) > 2:
            yield f'{place}: the latency {bare:g} is {bare:g} seconds. For milliseconds, write "{bare:g}ms".'
        if fold(key) == "bandwidth" and (bare := min(_bare_numbers(value), default=math.inf)) <= 10_000:
            yield f'{place}: the bandwidth {bare:g} is {bare:g} bytes/s. For megabit/s, write "{bare:g}Mbps".'


def _bare_numbers(value: object) -> Iterator[float]:
    """Those above 0 in a constant, a list or a distribution."""
    if isinstance(value, Mapping):
        value = [item for key, item in value.items() if fold(key) not in ("sigma", "shape")]
    if isinstance(value, list | tuple):
        for item in value:
            yield from _bare_numbers(item)
    else:
        with suppress(InputError):
            yield from filter(None, [parse_number(value)])


def _topology(value: object) -> Any:
    if isinstance(value, str) and Path(value).suffix:
        raise InputError("it names a generated topology, not a file", f'Write file = "{value:.200}".')
    return choice("star", "exponential", "clique", "ring")(value)


class NetworkSettings(Settings):
    topology: Annotated[str, Read(_topology)] | None = None
    """`"star"`, `"exponential"`, `"clique"` or `"ring"`. See docs/networks.md#generated-topologies. Default:
    `"star"`."""
    file: str | None = None
    """A GML or GraphML topology, or a SimGrid platform, which brings its own hosts. It wins over `topology`. See
    docs/networks.md#topology-files and docs/simgrid.md."""
    bandwidth: Annotated[float, Read(link_bandwidth)] | None = None
    """Of every link that has none of its own: between routers, and of hosts whose group gives none. Default:
    unlimited."""
    latency: Time | None = None
    """Of the same links. Default: 0."""
    mean_links: Positive | None = None
    """The parameter of the exponential topology, up to 100. Default: 2.5."""
    attach: Table | None = None
    """The sites of a file that hosts attach to. See docs/networks.md#where-hosts-attach."""


class Wiring(msgspec.Struct, frozen=True):
    """A network for the hosts that the groups make."""

    kind: str
    connect: Callable[[Sequence[str], Sequence[float], Sequence[float]], Network]
    """Takes the hosts' names, and the bandwidths and latencies of their own links."""
    bandwidth: float = math.inf
    """Of a host's own link, where its group gives none; `latency` likewise."""
    latency: float = 0.0


class Ready(msgspec.Struct, frozen=True):
    """A network that comes with its hosts, for the groups to pick from."""

    kind: str
    hosts: Sequence[Host]
    network: Network


def read_network(table: Mapping[str, Any], seed: int, inputs: Inputs) -> Wiring | Ready:
    settings = read_table(NetworkSettings, table)
    inputs.warnings += unit_warnings("network", table)
    link = settings.bandwidth or math.inf, settings.latency or 0.0
    if settings.file is None:
        if settings.attach is not None:
            raise InputError("it names sites of a GML or GraphML file", "Add file, or remove it.", place="attach")
        if settings.topology != "exponential":
            _pass_over(settings, ["mean_links"], "outside an exponential topology", inputs)
        return _generated(settings, seed, *link)
    from gridloom.model.network.topologies import SiteNetwork
    from gridloom.readers.graphs.topology import Topology

    with located(place="file"):
        content = inputs.read(settings.file, read_network_file)
    if not isinstance(content, Topology):
        keys = [key for key in NetworkSettings.__struct_fields__ if key != "file"]
        _pass_over(settings, keys, "beside a SimGrid platform", inputs)
        return Ready(f"the SimGrid platform {settings.file}", content.hosts, content.network)
    _pass_over(settings, ["topology", "mean_links"], "beside network.file", inputs)

    def connect(names: Sequence[str], bandwidths: Sequence[float], latencies: Sequence[float]) -> Network:
        with located(place="attach"):
            sites = _attach(list(names), content, settings.attach or {}, seed)
        return SiteNetwork(content.backbone(*link), sites, Star(names, bandwidths, latencies))

    return Wiring(f"the topology {settings.file}, of {counted(len(content.sites), 'site')}", connect, *link)


def read_network_file(path: Path) -> Topology | Platform:
    from gridloom.readers.graphs.graph import is_graph, read_graph

    if is_graph(path):
        return read_graph(path)
    from gridloom.readers.simgrid.platform import read_platform

    return read_platform(path)


def _pass_over(settings: NetworkSettings, keys: Sequence[str], where: str, inputs: Inputs) -> None:
    """No error, so that one `--set` changes the kind of network."""
    inputs.warnings += [f"network.{key} has no effect {where}." for key in keys if getattr(settings, key) is not None]


def _generated(settings: NetworkSettings, seed: int, bandwidth: float, latency: float) -> Wiring:
    if settings.topology in (None, "star"):
        return Wiring("a star", Star, bandwidth, latency)
    from gridloom.model.network.backbones import Backbone, Clique, Mesh, Ring
    from gridloom.model.network.topologies import SiteNetwork, exponential_trunks

    mean_links = settings.mean_links or MEAN_LINKS
    if mean_links > MAX_MEAN_LINKS:
        raise InputError(f"the limit is {MAX_MEAN_LINKS}", 'Give fewer, or use "clique".', place="mean_links")

    def backbone(size: int) -> Backbone:
        if settings.topology == "exponential":
            return Mesh(
                size, lambda: exponential_trunks(size, mean_links, bandwidth, latency, stream(seed, "topology"))
            )
        return (Clique if settings.topology == "clique" else Ring)(size, bandwidth, latency)

    def connect(names: Sequence[str], bandwidths: Sequence[float], latencies: Sequence[float]) -> Network:
        sites = [host // HOSTS_PER_ROUTER for host in range(len(names))]
        return SiteNetwork(backbone(sites[-1] + 1), sites, Star(names, bandwidths, latencies))

    links = f"{format_amount(8 * bandwidth, 'bps')} and {format_time(latency)}"
    kind = f"{settings.topology}, with {HOSTS_PER_ROUTER} hosts at each router; links between routers: {links}"
    return Wiring(kind, connect, bandwidth, latency)


def _attach(names: list[str], topology: Topology, wishes: Mapping[str, Any], seed: int) -> list[int]:
    """Each host's site: by the narrowest wish that names it, or else the next in a shuffled list of the sites."""
    granted: list[dict[int, int]] = []
    known = HostNames(names)
    for glob, wish in sorted(wishes.items()):
        with located(place=glob):
            words = wish if isinstance(wish, list | tuple) else [wish]
            if not words or not all(isinstance(word, str | int) for word in words):
                raise InputError(f"{wish!r:.80} is not a site or a list of sites", "Give their labels or ids.")
            of_group = (k for k in known.matching(f"{glob}-*") if names[k].rpartition("-")[0] == glob)
            matched = sorted({*known.matching(glob), *of_group})
            if not matched:
                raise InputError("no group or host has this name", suggest(glob, names))
            chosen = [topology.find(str(word)) for word in words]
            granted.append(dict(zip(matched, cycle(chosen))))
    sites = {host: site for wish in sorted(granted, key=len, reverse=True) for host, site in wish.items()}
    order = [k for k, site in enumerate(topology.sites) if site.takes_hosts]
    stream(seed, "attach").shuffle(order)
    turns = cycle(order)
    return [sites[host] if host in sites else next(turns) for host in range(len(names))]
