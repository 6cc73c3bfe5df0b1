"""The `[hosts.NAME]` sections."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from gridloom.model.errors import InputError, located, suggest
from gridloom.model.hosts import MAX_HOSTS, Host, matching
from gridloom.model.network import Network
from gridloom.model.settings import read_named, read_table
from gridloom.readers.host_table import HostTable, read_host_table
from gridloom.scenario.inputs import Inputs
from gridloom.scenario.network import Ready, Wiring, read_network
from gridloom.scenario.traits import GroupSettings, Traits


@dataclass(frozen=True)
class Hardware:
    hosts: list[Host]
    groups: dict[str, Sequence[int]]
    network: Network
    kind: str
    """Of network, in words."""


class HostReader:
    def __init__(self, seed: int, duration_s: float | None, inputs: Inputs) -> None:
        self._seed = seed
        self._duration_s = duration_s
        self._inputs = inputs

    def read(self, groups: Mapping[str, Any], network: Mapping[str, Any]) -> Hardware:
        with located(place="network"):
            layout = read_network(network, self._seed, self._inputs)
        with located(place="hosts"):
            settings: dict[str, GroupSettings] = read_named(groups, lambda _, table: read_table(GroupSettings, table))
            if not settings:
                raise InputError("there are no hosts", "Add a [hosts.NAME] table.")
        return self._made(settings, layout) if isinstance(layout, Wiring) else self._picked(settings, layout)

    def _made(self, settings: dict[str, GroupSettings], wiring: Wiring) -> Hardware:
        tables = {name: self._table(name, group) for name, group in settings.items()}
        counts = {name: settings[name].count or (table.count if table else 1) for name, table in tables.items()}
        total = sum(counts.values())
        if total > MAX_HOSTS:
            raise InputError(f"there are {total:,} hosts", f"The limit is {MAX_HOSTS:,}.", place="hosts")
        hosts: list[Host] = []
        groups: dict[str, Sequence[int]] = {}
        bandwidths: list[float] = []
        latencies: list[float] = []
        for name, group in settings.items():
            with located(place=f"hosts.{name}"):
                _refuse(group, ("match",), "it picks hosts of a platform file", "Add [network] file, or use count.")
                names = [f"{name}-{k}" for k in range(counts[name])]
                own = Traits(name, group, names, tables[name], self._seed, self._duration_s, self._inputs)
                traits = own.of_hosts()
                groups[name] = range(len(hosts), len(hosts) + len(names))
                hosts += [Host(host, **{key: traits[key][k] for key in traits}) for k, host in enumerate(names)]
                bandwidths += own.each("bandwidth", group.bandwidth, wiring.bandwidth)
                latencies += own.each("latency", group.latency, wiring.latency)
        with located(place="network"):
            network = wiring.connect([host.name for host in hosts], bandwidths, latencies)
        return Hardware(hosts, groups, network, wiring.kind)

    def _picked(self, settings: dict[str, GroupSettings], platform: Ready) -> Hardware:
        hosts = list(platform.hosts)
        groups: dict[str, Sequence[int]] = {}
        set_by: dict[tuple[int, str], str] = {}
        for name, group in settings.items():
            with located(place=f"hosts.{name}"):
                decided = "count", "file", "bandwidth", "latency"
                _refuse(group, decided, "the platform file decides this", "Remove the key.")
                with located(place="match"):
                    if group.match is None:
                        raise InputError(
                            "a group picks its hosts from the platform file", 'Add match = "*", or a glob.'
                        )
                    members = groups[name] = pick(hosts, group.match)
                names = [hosts[i].name for i in members]
                own = Traits(name, group, names, None, self._seed, self._duration_s, self._inputs)
                for key, values in own.of_hosts([hosts[i].availability for i in members]).items():
                    for i, value in zip(members, values, strict=True):
                        if (other := set_by.setdefault((i, key), name)) != name:
                            raise InputError(f"hosts.{other} sets this for {hosts[i].name} too", "Keep one.", place=key)
                        hosts[i] = msgspec.structs.replace(hosts[i], **{key: value})
        return Hardware(hosts, groups, platform.network, platform.kind)

    def _table(self, name: str, group: GroupSettings) -> HostTable | None:
        with located(place=f"hosts.{name}.file"):
            return None if group.file is None else self._inputs.read(group.file, read_host_table)


def pick(hosts: Sequence[Host], globs: Sequence[str]) -> list[int]:
    """Like `matching`, but each glob must match something."""
    picked: set[int] = set()
    for glob in globs:
        matched = matching(hosts, [glob])
        if not matched:
            raise InputError(f"'{glob}' matches no host", _glob_hint(glob, hosts))
        picked.update(matched)
    return sorted(picked)


def _glob_hint(glob: str, hosts: Sequence[Host]) -> str:
    if matching(hosts, [f"{glob}-*"]):
        return f"Did you mean '{glob}-*'?"
    return suggest(glob, (host.name for host in hosts))


def _refuse(group: GroupSettings, keys: Sequence[str], problem: str, remedy: str) -> None:
    for key in keys:
        if getattr(group, key) is not None:
            raise InputError(problem, remedy, place=key)
