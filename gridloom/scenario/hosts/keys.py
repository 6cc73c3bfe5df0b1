"""The keys of a `[hosts.NAME]` section."""

from __future__ import annotations

import math
from contextlib import suppress
from typing import Annotated, Any

from gridloom.model.errors import InputError
from gridloom.model.hosts.host import MAX_HOSTS, parse_cores, parse_plausible_memory
from gridloom.model.hosts.populations import POPULATIONS
from gridloom.model.settings import Names, Period, Read, Settings, Table, choice, fold, whole
from gridloom.model.units import parse_fraction, parse_time
from gridloom.model.values import Varying, varying
from gridloom.scenario.network import link_bandwidth


def _count(value: object) -> int:
    """A count above the limit is refused later, with the memory that it would take."""
    with suppress(InputError):
        return int(whole(MAX_HOSTS, 10**18)(value))
    return int(whole(1, MAX_HOSTS)(value))


def _date(value: object) -> float:
    from gridloom.readers.dates import parse_date

    return parse_date(value)


def _time_or_never(value: object) -> float:
    return math.inf if value == math.inf or fold(str(value)) == "never" else parse_time(value)


class GroupSettings(Settings):
    count: Annotated[int, Read(_count)] | None = None
    """Makes the hosts `NAME-0`, `NAME-1`, ... Default: 1."""
    match: Names | None = None
    """With a platform file, picks its hosts by a glob or a list of globs. Groups may overlap."""
    file: str | None = None
    """A table with one host a row. With `count`, each host draws a row at random. See
    docs/populations.md#your-own-hosts."""
    start: Annotated[float, Read(_date)] | None = None
    """The date on which the run begins, if that table or one of intervals has dates."""
    population: Annotated[str, Read(choice(*POPULATIONS))] | None = None
    """Ready-made speeds and availability. `speed` or `availability` overrides its half. See
    docs/populations.md#ready-made-populations."""
    speed: Any = None
    """Of one core: a speed, a list or a distribution. Or `{ file = "speeds.txt", unit = "Gf" }`, drawn by weight.
    Default: `"1Gf"`."""
    cores: Annotated[Varying, varying(parse_cores)] | None = None
    """Of each host. A draw is rounded, so use a list for equal shares of 1, 2 and 4. Default: 1."""
    memory: Annotated[Varying, varying(parse_plausible_memory)] | None = None
    """Of each host. Default: unlimited."""
    speed_profile: Table | None = None
    """A factor on the speed over time."""
    availability: Table | None = None
    """When the hosts are on. Default: always."""
    on_fraction: Annotated[Varying, varying(parse_fraction)] | None = None
    """The part of the time for which each host is available, in place of `availability`."""
    cycle: Period | None = None
    """With `on_fraction`, the mean length of an on and an off period together. Both are exponential. Default:
    `"1d"`."""
    joins: Annotated[Varying, varying(parse_time)] | None = None
    """From the start of the run. Before it, the host is off, whatever its `outage`. Default: 0."""
    leaves: Annotated[Varying, varying(_time_or_never)] | None = None
    """A time from the start of the run, after which it is off for good. Default: `"never"`."""
    stays: Annotated[Varying, varying(_time_or_never)] | None = None
    """How long after joining it leaves, unless `leaves` comes first. Default: for ever."""
    outage: Annotated[str, Read(choice("pause", "suspend", "crash"))] | None = None
    """What being unavailable is. See docs/scenarios.md#interruptions. Default: `"pause"`."""
    bandwidth: Annotated[Varying, varying(link_bandwidth)] | None = None
    """Of each host's own link. Default: the network's, or else unlimited."""
    latency: Annotated[Varying, varying(parse_time)] | None = None
    """Of each host's own link. Default: the network's, or else 0."""


class SpeedFile(Settings):
    file: str
    """A list or a histogram of speeds. See docs/input-files.md#speed-lists."""
    unit: str
    """That of the file's numbers, such as `"Gf"`."""
