"""Reads the file that `gridloom calibrate` writes, and puts a scenario's hosts on the machines in it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from math import inf
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Annotated, Any

import msgspec

from gridloom.deploy.launcher.placement import assign_hosts
from gridloom.deploy.machines.spec import MAX_NODES, Machine
from gridloom.model.errors import InputError, located, suggest
from gridloom.model.hosts.host import Host
from gridloom.model.network.backbones import Backbone
from gridloom.model.network.routes import Link, Network, Star
from gridloom.model.network.topologies import SiteNetwork
from gridloom.model.random_streams import stream
from gridloom.model.settings import (
    Names,
    Read,
    Settings,
    Table,
    Time,
    file_format,
    fold,
    positive,
    read_named,
    read_table,
    whole,
)
from gridloom.model.units import REFERENCE_SPEED, counted, parse_speed
from gridloom.readers.text import MB
from gridloom.readers.toml import read_toml
from gridloom.scenario.hosts.keys import GroupSettings
from gridloom.scenario.inputs import Inputs
from gridloom.scenario.network import Hardware, NetworkBuilder, NetworkSettings, link_bandwidth, unit_warnings

if TYPE_CHECKING:
    from gridloom.model.network.backbones import Distances

FORMAT = 1


class CalibrationSettings(Settings, kw_only=True):
    format: Annotated[int, Read(file_format(FORMAT))] = FORMAT
    """The version of this file format."""
    warnings: Names = ()
    """What the measurements left in doubt. Every run that uses the file repeats these."""
    measured: Table
    """One `[measured.NAME]` table for each machine, in the order of the fleet file."""


class MeasuredMachine(Settings):
    speed: Annotated[float, Read(positive(parse_speed))] = REFERENCE_SPEED
    """The speed of one core. Only a group with `match` takes it."""
    cores: Annotated[int, Read(whole(1, 100_000))] = 1
    """Its cores. Only a group with `match` takes them."""
    bandwidth: Annotated[float, Read(link_bandwidth)] = inf
    """The rate towards it, which its hosts share. Default: unlimited."""
    upload: Annotated[float, Read(link_bandwidth)] | None = None
    """The rate away from it. Default: its `bandwidth`."""
    latency: Time = 0.0
    """The least latency of its link, one way."""
    jitter: Time = 0.0
    """Each of its hosts has a further latency, drawn from the seed between 0 and this."""
    nodes: Annotated[int, Read(whole(1, MAX_NODES))] = 1
    """How many nodes the fleet runs on it, and so its share of the hosts."""
    hosts: Names = ()
    """As in the fleet file: host groups that run only on the machines that name them."""
    one_each: Names = ()
    """As in the fleet file: host groups that get one host on it."""


class Switch(Backbone):
    """Each site has a duplex link to a switch without limits."""

    def __init__(self, star: Star, names: Sequence[str]) -> None:
        super().__init__(len(names), names)
        self._star = star

    def links(self, source: int, target: int) -> list[Link]:
        return self._star.route(source, target).links

    def distances(self, source: int) -> Distances:
        import numpy

        apart, latencies = numpy.arange(self.size) != source, numpy.array(self._star.latencies)
        return 2 * apart, (latencies + latencies[source]) * apart

    def neighbours(self) -> None:
        return None


class Calibration(msgspec.Struct, frozen=True):
    file: Path
    machines: dict[str, MeasuredMachine]
    warnings: list[str]

    def apply(
        self, groups: dict[str, GroupSettings], seed: int, inputs: Inputs
    ) -> tuple[dict[str, GroupSettings], NetworkBuilder | Hardware]:
        """With `match` the machines are the hosts. Otherwise the groups' hosts are placed on them as a fleet would."""
        kind = f"the calibration {self.file.name}, of {counted(len(self.machines), 'machine')}"
        if any(group.match for group in groups.values()):
            hosts = [Host(name, machine.speed, machine.cores) for name, machine in self.machines.items()]
            return groups, Hardware(kind, hosts, self._network(list(self.machines), range(len(hosts)), seed))
        with located(place="network.file"), located(file=self.file):
            counts = self._counts(groups)
        inputs.warnings += [
            f"hosts.{name}.{key} has no effect beside a calibration, as in a fleet with shaping = false."
            for name, group in groups.items()
            for key in ("bandwidth", "upload", "latency")
            if getattr(group, key) is not None
        ]
        fitted = {name: msgspec.structs.replace(g, count=counts.get(name, g.count)) for name, g in groups.items()}
        return fitted, NetworkBuilder(kind, partial(self._place, seed))

    def _counts(self, groups: Mapping[str, GroupSettings]) -> Counter[str]:
        """Checks the groups that the machines name. Returns the size of those with one host for each machine."""
        each = Counter(group for machine in self.machines.values() for group in set(machine.one_each))
        for name, machine in self.machines.items():
            for key, named in (("hosts", machine.hosts), ("one_each", machine.one_each)):
                with located(place=f"measured.{name}.{key}"):
                    for group in named:
                        if group not in groups:
                            remedy = f"Edit the key to place this scenario's groups. {suggest(group, groups)}"
                            raise InputError(f"the scenario has no host group '{group}'", remedy)
                        if group in each and (key == "hosts" or groups[group].file):
                            problem = f"'{group}' cannot also have one host for each machine"
                            raise InputError(problem, "Name it in `hosts` only.")
        return each

    def _place(self, seed: int, names: Sequence[str], own_links: Star) -> Network:
        groups = defaultdict(list)
        for host, name in enumerate(names):
            groups[name.rpartition("-")[0]].append(host)
        measured = self.machines.values()
        machines = [Machine("", "local", pinned=own.hosts, one_each=own.one_each) for own in measured]
        node_of_host, machine_of_node = assign_hosts(len(names), groups, machines, [own.nodes for own in measured])
        added = [f"host {host}" for host in range(len(names), len(own_links.latencies))]
        return self._network([*names, *added], [machine_of_node[node] for node in node_of_host], seed)

    def _network(self, names: Sequence[str], sites: Sequence[int], seed: int) -> Network:
        """Hosts of groups with `adds_to` come last, and get their sites later. They take the machines' mean jitter."""
        machines, random = list(self.machines.values()), stream(seed, "jitter")
        downs, ups = [own.bandwidth for own in machines], [own.upload or own.bandwidth for own in machines]
        star = Star(list(self.machines), downs, [own.latency for own in machines], ups)
        bounds = [machines[site].jitter for site in sites]
        bounds += [fmean(own.jitter for own in machines)] * (len(names) - len(sites))
        jitters = [random.random() * bound for bound in bounds]
        return SiteNetwork(Switch(star, list(self.machines)), sites, Star(names, [inf] * len(names), jitters))


def calibration_in(network: Mapping[str, Any], inputs: Inputs) -> Calibration:
    """`network` is the scenario's section, whose `file` is a calibration."""
    file = read_table(NetworkSettings, network).file or ""
    inputs.warnings += [f"network.{key} has no effect beside a calibration." for key in network if fold(key) != "file"]
    with located(place="file"):
        return inputs.read(file, read_calibration)


def read_calibration(path: Path) -> Calibration:
    table = read_toml(path, MB)
    with located(file=path):
        if "measured" not in map(fold, table):
            remedy = "Make one with: gridloom calibrate --fleet FLEET --out lab.toml"
            raise InputError("a network in TOML must be a calibration, and this has no [measured.NAME]", remedy)
        top = read_table(CalibrationSettings, table)
        with located(place="measured"):
            if not 1 <= len(top.measured) <= MAX_NODES:
                raise InputError(f"there are {len(top.measured):,} machines", f"List from 1 to {MAX_NODES}.")
            machines = read_named(top.measured, lambda _, own: read_table(MeasuredMachine, own))
    units = [text for name, own in top.measured.items() for text in unit_warnings(f"measured.{name}", own)]
    return Calibration(path, machines, [f"{path.name}: {text}" for text in (*top.warnings, *units)])
