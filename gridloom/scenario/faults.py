"""Reads the `[[faults]]` section: outages, partitions, message faults and clock skew."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Annotated, Any

import msgspec

from gridloom.model.distributions import Distribution
from gridloom.model.errors import InputError, located
from gridloom.model.faults import ClockFault, HostFault, MessageFault
from gridloom.model.globs import HostNames
from gridloom.model.hosts.host import Host
from gridloom.model.random_streams import stream
from gridloom.model.settings import Fraction, Names, Period, Settings, Time, read_table
from gridloom.model.units import format_time, parse_time
from gridloom.model.values import distribution

MAX_FAULTS = 10_000

Fault = HostFault | MessageFault | ClockFault

_HOST_VERBS: tuple[Any, ...] = ("suspend", "pause", "crash")
_VERBS = (*_HOST_VERBS, "partition", "loss", "duplicate", "delay", "skew")


class FaultSettings(Settings):
    suspend: Names | None = None
    """Suspends these hosts, as if their owners were using them: computing stops, but messages still arrive."""
    pause: Names | None = None
    """Turns these hosts off. They keep their memory."""
    crash: Names | None = None
    """Crashes these hosts. They lose everything but their agents' `store`."""
    partition: Names | None = None
    """Cuts these hosts off from all others. Messages that are on their way across the cut are lost too."""
    loss: Fraction | None = None
    """Each message is lost with this probability."""
    duplicate: Fraction | None = None
    """Each message arrives twice with this probability."""
    delay: Annotated[Distribution, distribution(parse_time)] | None = None
    """Adds this delay to each message: a constant or a distribution."""
    skew: Time | None = None
    """Each host's clock is off by its own amount, uniform within this time either way. Its agents' `now` and `at`
    follow that clock. Durations and the run folder's times do not change."""
    hosts: Names | None = None
    """Limits `loss`, `duplicate` or `delay` to messages from or to these hosts, and `skew` to their clocks.
    Default: all hosts."""
    at: Time = 0.0
    """When the fault begins."""
    length: Period = msgspec.field(name="for", default=math.inf)
    """How long the fault lasts. Default: until the run ends."""


def read_faults(
    tables: object, seed: int, hosts: Sequence[Host], duration_s: float | None, warn: Callable[[str], None]
) -> list[Fault]:
    if not isinstance(tables, list | tuple):
        raise InputError(
            "faults are a list of tables", "Head each with [[faults]], in double brackets.", place="faults"
        )
    if len(tables) > MAX_FAULTS:
        raise InputError(f"there are over {MAX_FAULTS:,}", "Use availability for many outages.", place="faults")
    faults, names = [], HostNames([host.name for host in hosts] if tables else [])
    for k, table in enumerate(tables):
        with located(place=f"faults[{k}]"):
            faults.append(_read_fault(read_table(FaultSettings, table), seed, names))
        if duration_s is not None and faults[-1].start_s > duration_s:
            warn(
                f"faults[{k}] is at {format_time(faults[-1].start_s)}, after the run ends at "
                f"{format_time(duration_s)}, so it has no effect."
            )
    return faults


def _read_fault(settings: FaultSettings, seed: int, hosts: HostNames) -> Fault:
    verbs = [verb for verb in _VERBS if getattr(settings, verb) is not None]
    if len(verbs) != 1:
        raise InputError(f"a fault has one verb, not {len(verbs)}", f"Give one of {', '.join(_VERBS)} in each.")
    verb: Any = verbs[0]
    start_s, end_s = settings.at, settings.at + settings.length
    key = verb if verb in (*_HOST_VERBS, "partition") else "hosts"
    if key != "hosts" and settings.hosts is not None:
        raise InputError(f"{verb} names its hosts itself", "Remove the key.", place="hosts")
    with located(place=key):
        globs = getattr(settings, key)
        chosen = None if globs is None else frozenset(hosts.pick(globs))
        if verb == "partition" and chosen is not None and len(chosen) == len(hosts.names):
            raise InputError("it matches every host, so it cuts nothing", "Name the hosts of one side.")
    if verb in _HOST_VERBS and chosen is not None:
        return HostFault(verb, chosen, start_s, end_s)
    if settings.skew is not None:
        indexes = range(len(hosts.names)) if chosen is None else sorted(chosen)
        offsets = {i: settings.skew * stream(seed, "skew", hosts.names[i], start_s).uniform(-1, 1) for i in indexes}
        return ClockFault(offsets, start_s, end_s)
    loss, duplicate = settings.loss or 0.0, settings.duplicate or 0.0
    return MessageFault(start_s, end_s, chosen, verb == "partition", loss, duplicate, settings.delay)
