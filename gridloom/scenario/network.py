"""Reads the `[network]` section: a generated topology, a topology file or a SimGrid platform."""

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
from gridloom.readers.kinds import NETWORK, reads
from gridloom.scenario.inputs import Inputs

if TYPE_CHECKING:
    from gridloom.readers.graphs.topology import Topology
    from gridloom.readers.simgrid.platform import Platform

HOSTS_PER_ROUTER = 2
MEAN_LINKS = 2.5
MAX_MEAN_LINKS = 100


def link_bandwidth(value: object) -> float:
    unlimited = fold(value) == "unlimited" if isinstance(value, str) else value == math.inf
    return math.inf if unlimited else positive(parse_bandwidth)(value)


def unit_warnings(place: str, table: Mapping[str, Any]) -> Iterator[str]:
    """Warns of a speed, latency or bandwidth that has no unit, and is implausible in the default one."""
    for key, value in table.items():
        bare = (
            dict(_bare_numbers(value)) if fold(key) in ("speed", "gpu_speed", "latency", "bandwidth", "upload") else {}
        )
        low, high = min(bare, default=math.inf), max(bare, default=0.0)
        if fold(key) in ("speed", "gpu_speed") and low < 1000:
            yield f'{place}: the {fold(key)} {bare[low]} is {low:g} flop/s. For gigaflop/s, write "{bare[low]}Gf".'
        if fold(key) == "latency" and high > 2:
            yield f'{place}: the latency {high:g} is {high:g} seconds. For milliseconds, write "{high:g}ms".'
        if fold(key) in ("bandwidth", "upload") and low <= 10_000:
            yield f'{place}: the {fold(key)} {low:g} is {low:g} bytes/s. For megabit/s, write "{low:g}Mbps".'


def _bare_numbers(value: object) -> Iterator[tuple[float, object]]:
    """The numbers above 0 without a unit in a constant, a list or a distribution, each with how it is written."""
    if isinstance(value, Mapping):
        value = [item for key, item in value.items() if fold(key) not in ("sigma", "shape", "file")]
    if isinstance(value, list | tuple):
        for item in value:
            yield from _bare_numbers(item)
    else:
        with suppress(InputError):
            if number := parse_number(value):
                yield number, value


def _topology(value: object) -> Any:
    if isinstance(value, str) and Path(value).suffix:
        raise InputError("it names a generated topology, not a file", f'Write file = "{value:.200}".')
    return choice("star", "exponential", "clique", "ring")(value)


class NetworkSettings(Settings):
    topology: Annotated[str, Read(_topology)] | None = None
    """`"star"`, `"exponential"`, `"clique"` or `"ring"`. See docs/networks.md#generated-topologies. Default:
    `"star"`."""
    file: str | None = None
    """A GML, GraphML or BRITE topology, a fleet's calibration, or a SimGrid platform, which brings its own hosts. It
    wins over `topology`. See docs/networks.md#topology-files, docs/calibrating.md and docs/simgrid.md."""
    bandwidth: Annotated[float, Read(link_bandwidth)] | None = None
    """The bandwidth of every link that has none of its own: links between routers, and those of hosts whose group
    gives none. Default: unlimited."""
    latency: Time | None = None
    """The latency of the same links. Default: 0."""
    upload: Annotated[float, Read(link_bandwidth)] | None = None
    """The bandwidth away from each host that has neither `upload` nor `bandwidth` of its own. Default: `bandwidth`."""
    mean_links: Positive | None = None
    """In the exponential topology, the mean of a router's random number of links, up to 100. Default: 2.5."""
    attach: Table | None = None
    """Which site of a topology file each group or host attaches to. See docs/networks.md#where-hosts-attach."""


class NetworkBuilder(msgspec.Struct, frozen=True):
    """A network that can be built once the groups have made their hosts."""

    kind: str
    connect: Callable[[Sequence[str], Star], Network]
    """Takes the hosts' names, and their own links."""
    bandwidth: float = math.inf
    """The default for a host's own link, as are the next two. NaN leaves it to `connect`."""
    latency: float = 0.0
    upload: float | None = None


class Hardware(msgspec.Struct, frozen=True):
    """A run's hosts and their network. A SimGrid platform gives both, and the groups then pick from its hosts."""

    kind: str
    """The kind of network, in words."""
    hosts: Sequence[Host]
    network: Network
    groups: dict[str, Sequence[int]] = {}


def read_network(table: Mapping[str, Any], seed: int, inputs: Inputs) -> NetworkBuilder | Hardware:
    settings = read_table(NetworkSettings, table)
    inputs.warnings += unit_warnings("network", table)
    link = settings.bandwidth or math.inf, settings.latency or 0.0
    if settings.file is None:
        if settings.attach is not None:
            raise InputError("it names sites of a topology file", "Add file, or remove it.", place="attach")
        if settings.topology != "exponential":
            _warn_unused(settings, ["mean_links"], "outside an exponential topology", inputs)
        return _generated(settings, seed, *link)
    from gridloom.model.network.graph_network import GraphNetwork
    from gridloom.readers.graphs.topology import Topology

    with located(place="file"):
        content = inputs.read(settings.file, read_network_file)
    if not isinstance(content, Topology):
        keys = [key for key in NetworkSettings.__struct_fields__ if key != "file"]
        _warn_unused(settings, keys, "beside a SimGrid platform", inputs)
        return Hardware(f"the SimGrid platform {settings.file}", content.hosts, content.network)
    _warn_unused(settings, ["topology", "mean_links"], "beside network.file", inputs)

    def connect(names: Sequence[str], access: Star) -> Network:
        with located(place="attach"):
            sites = _attach(list(names), content, settings.attach or {}, seed)
        defaults = [(site.upload or settings.upload or link[0], site.download or link[0]) for site in content.sites]
        return GraphNetwork(content.backbone(*link), sites, access, defaults)

    kind = f"the topology {settings.file}, of {counted(len(content.sites), 'site')}"
    if any(site.upload or site.download for site in content.sites):
        return NetworkBuilder(kind, connect, math.nan, link[1])
    return NetworkBuilder(kind, connect, *link, settings.upload)


@reads(NETWORK)
def read_network_file(path: Path) -> Topology | Platform:
    from gridloom.readers.graphs.graph import is_graph, read_graph

    if is_graph(path):
        return read_graph(path)
    from gridloom.readers.simgrid.platform import read_platform

    return read_platform(path)


def _warn_unused(settings: NetworkSettings, keys: Sequence[str], where: str, inputs: Inputs) -> None:
    """It is no error, so that a single `--set` can change the kind of network."""
    inputs.warnings += [f"network.{key} has no effect {where}." for key in keys if getattr(settings, key) is not None]


def _generated(settings: NetworkSettings, seed: int, bandwidth: float, latency: float) -> NetworkBuilder:
    if settings.topology in (None, "star"):
        return NetworkBuilder("a star", lambda names, access: access, bandwidth, latency, settings.upload)
    from gridloom.model.network.backbones import Backbone, Clique, Mesh, Ring
    from gridloom.model.network.topologies import SiteNetwork, exponential_links

    mean_links = settings.mean_links or MEAN_LINKS
    if mean_links > MAX_MEAN_LINKS:
        raise InputError(f"the limit is {MAX_MEAN_LINKS}", 'Give fewer, or use "clique".', place="mean_links")

    def backbone(size: int) -> Backbone:
        if settings.topology == "exponential":
            return Mesh(size, lambda: exponential_links(size, mean_links, bandwidth, latency, stream(seed, "topology")))
        return (Clique if settings.topology == "clique" else Ring)(size, bandwidth, latency)

    def connect(names: Sequence[str], access: Star) -> Network:
        sites = [host // HOSTS_PER_ROUTER for host in range(len(names))]
        return SiteNetwork(backbone(sites[-1] + 1), sites, access)

    links = f"{format_amount(8 * bandwidth, 'bps')} and {format_time(latency)}"
    kind = f"{settings.topology}, with {HOSTS_PER_ROUTER} hosts at each router; links between routers: {links}"
    return NetworkBuilder(kind, connect, bandwidth, latency, settings.upload)


def _attach(names: list[str], topology: Topology, rules: Mapping[str, Any], seed: int) -> list[int]:
    """Each host's site: by the narrowest `attach` rule that names it, or else the next in a shuffled list of sites."""
    assigned: list[dict[int, int]] = []
    known = HostNames(names)
    for glob, rule in sorted(rules.items()):
        with located(place=glob):
            words = rule if isinstance(rule, list | tuple) else [rule]
            if not words or not all(isinstance(word, str | int) for word in words):
                raise InputError(f"{rule!r:.80} is not a site or a list of sites", "Give their labels or ids.")
            of_group = [k for k in known.matching(f"{glob}-*") if names[k].rpartition("-")[0] == glob]
            matched = sorted({*known.matching(glob), *of_group})
            if not matched:
                raise InputError("no group or host has this name", suggest(glob, names))
            chosen = [topology.find(str(word)) for word in words]
            assigned.append(dict(zip(matched, cycle(chosen))))
    sites: dict[int, int] = {}
    for rule in sorted(assigned, key=len, reverse=True):
        sites |= rule
    order = [k for k, site in enumerate(topology.sites) if site.takes_hosts]
    stream(seed, "attach").shuffle(order)
    turns = cycle(order)
    return [sites[host] if host in sites else next(turns) for host in range(len(names))]
