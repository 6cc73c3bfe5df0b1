"""Builds a run's hosts, groups and network from the `[hosts.NAME]` and `[network]` sections."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from gridloom.model.errors import InputError, located
from gridloom.model.globs import HostNames
from gridloom.model.hosts.host import hosts_from
from gridloom.model.network.routes import Star
from gridloom.model.sequences import Chained, Mapped, listed_if_short
from gridloom.model.settings import read_named, read_table
from gridloom.readers.text import suffix
from gridloom.scenario.hosts.added import added_last, attach_added, with_added
from gridloom.scenario.hosts.keys import GroupSettings
from gridloom.scenario.hosts.rows import draw_rows, select_rows
from gridloom.scenario.hosts.values import HostValues
from gridloom.scenario.inputs import Inputs
from gridloom.scenario.network import Hardware, NetworkBuilder, read_network, unit_warnings
from gridloom.scenario.sections import raw_value

if TYPE_CHECKING:
    from gridloom.readers.hosts.host_list import HostTable
    from gridloom.scenario.hosts.calibration import Calibration


class HostReader(msgspec.Struct, frozen=True):
    seed: int
    duration_s: float | None
    inputs: Inputs
    check_fit: Callable[[int, Mapping[str, Sequence[int]]], object]
    """Gets the number of hosts and the groups before any host is built, so that it can fail early."""

    def read(self, groups: Mapping[str, Any], network: Mapping[str, Any]) -> Hardware:
        with located(place="network"):
            layout = self._read_network(network)
        with located(place="hosts"):
            settings: dict[str, GroupSettings] = read_named(groups, lambda _, table: read_table(GroupSettings, table))
            if not settings:
                raise InputError("there are no hosts", "Add a [hosts.NAME] table.")
        for name, table in groups.items():
            self.inputs.warnings += unit_warnings(f"hosts.{name}", table)
        if not isinstance(layout, NetworkBuilder | Hardware):
            settings, layout = layout.apply(settings, self.seed, self.inputs)
        if isinstance(layout, NetworkBuilder):
            return self._create(added_last(settings), layout)
        return self._pick_from_platform(settings, layout)

    def _read_network(self, network: Mapping[str, Any]) -> NetworkBuilder | Hardware | Calibration:
        if suffix(Path(str(raw_value(network, "file")))) != ".toml":
            return read_network(network, self.seed, self.inputs)
        from gridloom.scenario.hosts.calibration import calibration_in

        return calibration_in(network, self.inputs)

    def _create(self, settings: dict[str, GroupSettings], builder: NetworkBuilder) -> Hardware:
        tables = {name: self._table(name, group) for name, group in settings.items()}
        groups: dict[str, Sequence[int]] = {}
        total = 0
        for name, table in tables.items():
            groups[name] = range(total, total + (settings[name].count or (table.count if table else 1)))
            total += len(groups[name])
        members = with_added(groups, settings)
        self.check_fit(total, members)
        names, hosts, downs, ups, latencies = [], [], [], [], []
        for name, group in settings.items():
            with located(place=f"hosts.{name}"):
                _refuse(group, ("match",), "it picks hosts of a platform file", "Add [network] file, or use count.")
                names.append(listed_if_short(Mapped(f"{name}-{{}}".format, range(len(groups[name])))))
                table = tables[name]
                if table and group.count:
                    table = draw_rows(table, names[-1], self.seed)
                own = HostValues(name, group, names[-1], table, self.seed, self.duration_s, self.inputs)
                hosts.append(hosts_from(names[-1], own.host_fields()))
                down, up = own.bandwidths(builder.bandwidth, builder.upload)
                downs.append(down)
                ups.append(up)
                latencies.append(own.per_host("latency", group.latency, builder.latency))
        if builder.upload is not None and all(group.bandwidth or group.upload for group in settings.values()):
            self.inputs.warnings.append("network.upload has no effect, since every group has its bandwidth or upload.")
        uploads = None if all(map(operator.is_, ups, downs)) else Chained(ups)
        first = Chained(names[: sum(group.adds_to is None for group in settings.values())])
        with located(place="network"):
            network = builder.connect(first, Star(Chained(names), Chained(downs), Chained(latencies), uploads))
        attach_added(network, groups, settings)
        return Hardware(builder.kind, listed_if_short(Chained(hosts)), network, members)

    def _pick_from_platform(self, settings: dict[str, GroupSettings], platform: Hardware) -> Hardware:
        hosts = list(platform.hosts)
        known = HostNames([host.name for host in hosts])
        groups: dict[str, Sequence[int]] = {name: _matching(name, group, known) for name, group in settings.items()}
        self.check_fit(len(hosts), groups)
        set_by: dict[tuple[int, str], str] = {}
        for name, group in settings.items():
            with located(place=f"hosts.{name}"):
                members = groups[name]
                names = [hosts[i].name for i in members]
                own = HostValues(name, group, names, None, self.seed, self.duration_s, self.inputs)
                for key, values in own.host_fields([hosts[i].availability for i in members]).items():
                    for i, value in zip(members, values, strict=True):
                        if (other := set_by.setdefault((i, key), name)) != name:
                            raise InputError(f"hosts.{other} sets this for {hosts[i].name} too", "Keep one.", place=key)
                        hosts[i] = msgspec.structs.replace(hosts[i], **{key: value})
        return Hardware(platform.kind, hosts, platform.network, groups)

    def _table(self, name: str, group: GroupSettings) -> HostTable | None:
        with located(place=f"hosts.{name}"):
            if group.file is None:
                _refuse(group, ("active_within",), "it picks hosts of a file", "Add file, or remove the key.")
                return None
            from gridloom.readers.hosts.host_table import read_hosts

            with located(place="file"):
                table = self.inputs.read(group.file, read_hosts)
            return select_rows(table, group, lambda text: self.inputs.warnings.append(f"hosts.{name}: {text}"))


def _matching(name: str, group: GroupSettings, hosts: HostNames) -> list[int]:
    with located(place=f"hosts.{name}"):
        keys = "count", "adds_to", "file", "active_within", "bandwidth", "upload", "latency"
        _refuse(group, keys, "the platform file decides this", "Remove the key.")
        with located(place="match"):
            if group.match is None:
                raise InputError("a group picks its hosts from the platform file", 'Add match = "*", or a glob.')
            return hosts.pick(group.match)


def _refuse(group: GroupSettings, keys: Sequence[str], problem: str, remedy: str) -> None:
    for key in keys:
        if getattr(group, key) is not None:
            raise InputError(problem, remedy, place=key)
