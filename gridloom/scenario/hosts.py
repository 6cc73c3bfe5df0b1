"""The `[hosts.NAME]` sections."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import msgspec

from gridloom.model.distributions import Weighted
from gridloom.model.errors import InputError, located, suggest
from gridloom.model.hosts import Host, matching
from gridloom.model.network import Network
from gridloom.model.populations import POPULATIONS
from gridloom.model.settings import Names, Read, Settings, Table, choice, fold, positive, read_named, read_table, whole
from gridloom.model.streams import stream
from gridloom.model.units import parse_speed, parse_time
from gridloom.model.values import Varying, read_varying, varying
from gridloom.readers.speeds import read_speeds
from gridloom.scenario.habits import read_availability, read_speed_profile
from gridloom.scenario.inputs import Inputs
from gridloom.scenario.network import Ready, Wiring, link_bandwidth, read_network

MAX_HOSTS = 5_000_000
MAX_CORES = 1_000_000


def _cores(value: object) -> float:
    return float(whole(1, MAX_CORES)(value))


class GroupSettings(Settings):
    count: Annotated[int, Read(whole(1, MAX_HOSTS))] | None = None
    match: Names | None = None
    population: Annotated[str, Read(choice(*POPULATIONS))] | None = None
    speed: Any = None
    cores: Annotated[Varying, varying(_cores)] | None = None
    speed_profile: Table | None = None
    availability: Table | None = None
    outage: Annotated[str, Read(choice("pause", "suspend", "crash"))] | None = None
    bandwidth: Annotated[Varying, varying(link_bandwidth)] | None = None
    latency: Annotated[Varying, varying(parse_time)] | None = None


class _SpeedFile(Settings):
    file: str
    unit: str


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
        total = sum(group.count or 1 for group in settings.values())
        if total > MAX_HOSTS:
            raise InputError(f"there are {total:,} hosts", f"The limit is {MAX_HOSTS:,}.", place="hosts")
        hosts: list[Host] = []
        groups: dict[str, Sequence[int]] = {}
        bandwidths: list[float] = []
        latencies: list[float] = []
        for name, group in settings.items():
            with located(place=f"hosts.{name}"):
                _refuse(group, ("match",), "it picks hosts of a platform file", "Add [network] file, or use count.")
                names = [f"{name}-{k}" for k in range(group.count or 1)]
                traits = self._traits(group, names)
                groups[name] = range(len(hosts), len(hosts) + len(names))
                hosts += [Host(host, **{key: traits[key][k] for key in traits}) for k, host in enumerate(names)]
                bandwidths += self._deal(group.bandwidth or (wiring.bandwidth,), "bandwidth", names)
                latencies += self._deal(group.latency or (wiring.latency,), "latency", names)
        with located(place="network"):
            network = wiring.connect([host.name for host in hosts], bandwidths, latencies)
        return Hardware(hosts, groups, network, wiring.kind)

    def _picked(self, settings: dict[str, GroupSettings], platform: Ready) -> Hardware:
        hosts = list(platform.hosts)
        groups: dict[str, Sequence[int]] = {}
        set_by: dict[tuple[int, str], str] = {}
        for name, group in settings.items():
            with located(place=f"hosts.{name}"):
                _refuse(group, ("count", "bandwidth", "latency"), "the platform file decides this", "Remove the key.")
                with located(place="match"):
                    if group.match is None:
                        raise InputError(
                            "a group picks its hosts from the platform file", 'Add match = "*", or a glob.'
                        )
                    members = groups[name] = pick(hosts, group.match)
                for key, values in self._traits(group, [hosts[i].name for i in members]).items():
                    for i, value in zip(members, values, strict=True):
                        if (other := set_by.setdefault((i, key), name)) != name:
                            raise InputError(f"hosts.{other} sets this for {hosts[i].name} too", "Keep one.", place=key)
                        hosts[i] = msgspec.structs.replace(hosts[i], **{key: value})
        return Hardware(hosts, groups, platform.network, platform.kind)

    def _traits(self, group: GroupSettings, names: list[str]) -> dict[str, Sequence[Any]]:
        """For each field of `Host` that the group sets, its value on each host."""
        count = len(names)
        traits: dict[str, Sequence[Any]] = {}
        population = POPULATIONS.get(group.population or "")
        if group.speed is not None:
            with located(place="speed"):
                speeds = self._speeds(group.speed)
            traits["speed"] = self._deal(speeds, "speed", names)
        elif population is not None:
            traits["speed"] = self._deal(population.speed, "speed", names)
        if group.availability is not None:
            with located(place="availability"):
                traits["availability"] = read_availability(group.availability, count, self._duration_s, self._inputs)
        elif population is not None:
            traits["availability"] = population.deal(count)
        if group.cores is not None:
            traits["cores"] = [max(1, round(cores)) for cores in self._deal(group.cores, "cores", names)]
        if group.speed_profile is not None:
            with located(place="speed_profile"):
                traits["speed_profile"] = [read_speed_profile(group.speed_profile, self._inputs)] * count
        if group.outage is not None:
            traits["outage"] = [group.outage] * count
        return traits

    def _speeds(self, value: object) -> Varying:
        if isinstance(value, int | float) and value < 1000:
            self._inputs.warnings.append(f'speed = {value} is {value} flop/s. For gigaflop/s, write "{value}Gf".')
        if not (isinstance(value, Mapping) and {"file", "unit"} & {fold(str(key)) for key in value}):
            return read_varying(value, positive(parse_speed))
        settings = read_table(_SpeedFile, value)
        with located(place="unit"):
            unit = positive(parse_speed)(f"1 {settings.unit}")
        with located(place="file"):
            speeds = self._inputs.read(settings.file, read_speeds)
        return Weighted([speed * unit for speed in speeds.values], speeds.weights)

    def _deal(self, values: Varying, purpose: str, names: list[str]) -> list[float]:
        """A list is dealt out in equal blocks. A draw depends only on the seed and the host's name."""
        if not isinstance(values, tuple):
            return [values.draw(stream(self._seed, purpose, name)) for name in names]
        if len(values) > len(names):
            self._inputs.warnings.append(
                f"{purpose} lists {len(values)} values for {len(names)} hosts, so some go unused."
            )
        return [values[k * len(values) // len(names)] for k in range(len(names))]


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
