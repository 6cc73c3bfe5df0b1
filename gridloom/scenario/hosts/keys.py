"""The keys of a `[hosts.NAME]` section."""

from __future__ import annotations

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Any

from gridloom.model.errors import InputError
from gridloom.model.hosts.host import MAX_HOSTS, parse_cores, parse_plausible_disk, parse_plausible_memory
from gridloom.model.hosts.populations import POPULATIONS
from gridloom.model.settings import Names, Period, Read, Settings, Table, as_table, choice, fold, whole
from gridloom.model.units import parse_fraction, parse_time
from gridloom.model.values import Varying, read_counts, varying
from gridloom.readers.dates import parse_date
from gridloom.scenario.hosts.gpu_keys import GpuSettings, read_gpu_kinds, read_gpu_speeds, read_gpus
from gridloom.scenario.network import link_bandwidth


def _count(value: object) -> int:
    """A count above the limit is refused later, with the memory that it would take."""
    with suppress(InputError):
        return int(whole(MAX_HOSTS, 10**18)(value))
    return int(whole(1, MAX_HOSTS)(value))


def _time_or_never(value: object) -> float:
    return math.inf if value == math.inf or fold(str(value)) == "never" else parse_time(value)


def _hosts_per_user(value: object) -> Varying:
    return read_counts(value, whole(1, MAX_HOSTS))


def _availability(value: object) -> Mapping[str, Any] | str:
    names = [name for name, population in POPULATIONS.items() if population.classes]
    return str(choice(*names)(value)) if isinstance(value, str) else as_table(value)


class GroupSettings(Settings):
    count: Annotated[int, Read(_count)] | None = None
    """How many hosts the group has. They are called `NAME-0`, `NAME-1`, ... Default: 1."""
    adds_to: str | None = None
    """The name of another group. These hosts count among its members, and so run what it runs, but the defaults that
    follow from its hosts stay as they were. See docs/control.md#more-hosts. Default: none."""
    match: Names | None = None
    """With a SimGrid platform, the glob or list of globs that picks the group's hosts from it. Groups may overlap."""
    file: str | None = None
    """A table with one host on each row, or a BOINC project's `host.gz`. With `count`, each host draws a row at random.
    See docs/populations.md#your-own-hosts."""
    active_within: Period | None = None
    """Keeps only the hosts of `file` whose `rpc_time` is at most this long before the newest. Default: all are kept."""
    start: Annotated[float, Read(parse_date)] | None = None
    """The date on which the run begins, if the host table or the availability file has dates."""
    population: Annotated[str, Read(choice(*POPULATIONS))] | None = None
    """Ready-made hardware, availability or both. The group's other keys override them. See
    docs/populations.md#ready-made-populations."""
    speed: Any = None
    """The speed of one core: a constant, a list or a distribution. With `{ file = "speeds.txt", unit = "Gf" }`, each
    host draws one of the file's speeds, by weight. Default: `"1Gf"`."""
    cores: Annotated[Varying, varying(parse_cores)] | None = None
    """Each host's cores. A random draw is rounded, so use a list for equal shares of 1, 2 and 4. Default: 1."""
    memory: Annotated[Varying, varying(parse_plausible_memory)] | None = None
    """Each host's memory. Default: unlimited."""
    disk: Annotated[Varying, varying(parse_plausible_disk)] | None = None
    """The disk space that each host offers. Default: unlimited."""
    gpus: Annotated[Varying | dict[str, GpuSettings], Read(read_gpus)] | None = None
    """Each host's number of GPUs: a constant, a list or a distribution, whose draws are rounded. For several kinds on
    one host, a table such as `{ nvidia = 2, intel = 1 }`. See docs/populations.md#gpus. Default: 0."""
    gpu_speed: Annotated[Varying | dict[str, Varying], Read(read_gpu_speeds)] | None = None
    """The peak speed of one GPU: a constant, a list or a distribution, or one of those for each kind, as in
    `{ nvidia = "5Tf", intel = "400Gf" }`. Default: `"100Gf"`."""
    gpu_kind: Annotated[tuple[str, ...], Read(read_gpu_kinds)] | None = None
    """The kind of the GPUs, such as `"nvidia"`, or a list of kinds. Default: `"gpu"`."""
    hosts_per_user: Annotated[Varying, Read(_hosts_per_user)] | None = None
    """How many hosts of the group each user owns: a whole number, a list whose numbers the users take in turn, or a
    distribution, whose draws are rounded. See docs/populations.md#users. Default: each host has its own."""
    speed_profile: Table | None = None
    """A factor that multiplies the speed and changes over time."""
    availability: Annotated[Mapping[str, Any] | str, Read(_availability)] | None = None
    """When the hosts are on: a table, or the name of the `population` whose availability they take. Default: always."""
    on_fraction: Annotated[Varying, varying(parse_fraction)] | None = None
    """The fraction of the time for which each host is available, in place of `availability`."""
    cycle: Period | None = None
    """With `on_fraction`, the mean length of an on and an off period together. Both are exponential. Default:
    `"1d"`."""
    joins: Annotated[Varying, varying(parse_time)] | None = None
    """When each host joins, from the start of the run. Until then it is off, whatever its `outage`. Default: 0."""
    leaves: Annotated[Varying, varying(_time_or_never)] | None = None
    """When each host leaves for good, from the start of the run. Default: `"never"`."""
    stays: Annotated[Varying, varying(_time_or_never)] | None = None
    """How long each host stays after joining, unless `leaves` comes first. Default: for ever."""
    outage: Annotated[str, Read(choice("pause", "suspend", "crash"))] | None = None
    """What happens to a host while it is unavailable: `"pause"`, `"suspend"` or `"crash"`. See
    docs/scenarios.md#interruptions. Default: `"pause"`."""
    bandwidth: Annotated[Varying, varying(link_bandwidth)] | None = None
    """The bandwidth of each host's own link, in each direction. Default: the network's, or else unlimited."""
    upload: Annotated[Varying, varying(link_bandwidth)] | None = None
    """The bandwidth away from each host, so that `bandwidth` is only that towards it. See docs/networks.md#uploads.
    Default: the host's own `bandwidth`, or else the network's `upload`."""
    latency: Annotated[Varying, varying(parse_time)] | None = None
    """The latency of each host's own link. Default: the network's, or else 0."""


class SpeedFile(Settings):
    file: str
    """A list or a histogram of speeds. See docs/input-files.md#speed-lists."""
    unit: str
    """The unit of the file's numbers, such as `"Gf"`."""
