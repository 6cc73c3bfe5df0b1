"""The `[network]` section."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gridloom.model.errors import located
from gridloom.model.hosts import Host
from gridloom.model.network import Network, Star
from gridloom.model.settings import Settings, fold, positive, read_table
from gridloom.model.units import parse_bandwidth
from gridloom.readers.simgrid import read_platform
from gridloom.scenario.inputs import Inputs


def link_bandwidth(value: object) -> float:
    return math.inf if value == math.inf or fold(str(value)) == "unlimited" else positive(parse_bandwidth)(value)


class NetworkSettings(Settings):
    file: str | None = None


@dataclass(frozen=True)
class Wiring:
    """A network for the hosts that the groups make."""

    kind: str
    connect: Callable[[list[str], list[float], list[float]], Network]
    """Takes the hosts' names, and the bandwidths and latencies of their own links."""
    bandwidth: float = math.inf
    """Of a host's own link, where its group gives none; `latency` likewise."""
    latency: float = 0.0


@dataclass(frozen=True)
class Ready:
    """A network that comes with its hosts, for the groups to pick from."""

    kind: str
    hosts: Sequence[Host]
    network: Network


def read_network(table: Mapping[str, Any], seed: int, inputs: Inputs) -> Wiring | Ready:
    file = read_table(NetworkSettings, table).file
    if file is None:
        return Wiring("a star", Star)
    with located(place="file"):
        platform = inputs.read(file, read_platform)
    return Ready(f"the SimGrid platform {file}", platform.hosts, platform.network)
