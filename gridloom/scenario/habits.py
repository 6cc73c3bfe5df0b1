"""The keys of a host group that change over time: `availability` and `speed_profile`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, islice, pairwise
from typing import Annotated, Any, Literal

from gridloom.model.availability import Alternating, Availability, Intervals, Switched
from gridloom.model.distributions import Distribution
from gridloom.model.errors import InputError, located
from gridloom.model.profile import Profile
from gridloom.model.settings import Period, Read, Settings, choice, read_table
from gridloom.model.units import format_time, parse_number, parse_time
from gridloom.model.values import distribution
from gridloom.readers.availability import read_trace
from gridloom.readers.profiles import checked_profile, read_profile
from gridloom.readers.traces import Align, Trace
from gridloom.scenario.inputs import Inputs

WARM_UP_CYCLES = 50
SHORTEST_CYCLE_S = 1e-3

_Lengths = Annotated[Distribution, distribution(parse_time)]


class _AvailabilitySettings(Settings):
    on: _Lengths | None = None
    off: _Lengths | None = None
    intervals: list[tuple[Any, Any]] | None = None
    period: Period | None = None
    file: str | None = None
    align: Annotated[Literal["trace", "each"], Read(choice("trace", "each"))] | None = None


class _ProfileSettings(Settings):
    points: list[tuple[Any, Any]] | None = None
    period: Period | None = None
    file: str | None = None


@dataclass(frozen=True)
class Members:
    """What a file of availability needs to know of a group."""

    namings: Sequence[Sequence[str]]
    """Its hosts' names, and then whatever else their table calls them."""
    start: float | None
    """The date on which the run begins."""
    duration_s: float | None


def read_availability(table: object, members: Members, inputs: Inputs) -> tuple[list[Availability], bool]:
    """Each host's, and whether that counts from `start`."""
    settings, count = read_table(_AvailabilitySettings, table), len(members.namings[0])
    given = {key for key in settings.__struct_fields__ if getattr(settings, key) is not None}
    if settings.on is not None and settings.off is not None and given == {"on", "off"}:
        return [_alternating(settings.on, settings.off)] * count, False
    if settings.intervals is not None and given <= {"intervals", "period"}:
        with located(place="intervals"):
            return [_intervals(settings.intervals, settings.period)] * count, False
    if settings.file is None or not given <= {"file", "align"}:
        raise InputError(
            f"the keys given ({', '.join(sorted(given)) or 'none'}) do not make one kind of availability",
            "Give on and off; or intervals, perhaps with period; or file, perhaps with align.",
        )
    with located(place="file"):
        trace = inputs.read(settings.file, read_trace)
    align = _alignment(trace, settings.align, members.start)
    with located(place="file"):
        replayed = _dealt(trace, trace.availability(align), members.namings)
    span_s, end_s = trace.span_s(align), members.duration_s or math.inf
    if not any(start < end_s and end > 0 for node in replayed[: len(trace.nodes)] for start, end in node.spans):
        remedy = 'Time 0 is the start of the run: check the times, or move them with align = "each".'
        inputs.warnings.append(f"no host that replays {settings.file} is ever on during the run. {remedy}")
    elif span_s < end_s < math.inf:
        inputs.warnings.append(
            f"{settings.file} ends after {format_time(span_s)}: its hosts are off for the rest of the run."
        )
    return list(replayed), trace.times == "dates" and settings.align is None


def _alignment(trace: Trace, align: Literal["trace", "each"] | None, start: float | None) -> Align:
    if align is not None or trace.times == "archive":
        return align or "trace"
    if trace.times == "run":
        return 0.0
    if start is None:
        remedy = 'Give the group the date on which the run begins, as in start = 2024-03-01, or add align = "trace".'
        raise InputError("the table has dates", remedy, place="file")
    return start


def _dealt(trace: Trace, nodes: list[Intervals], namings: Sequence[Sequence[str]]) -> list[Intervals]:
    """By name, if a plain table names any of the hosts. Otherwise in order, starting over when the nodes run out."""
    by_name = {node.name.casefold(): own for node, own in zip(trace.nodes, nodes, strict=True) if node.name}
    for names in namings if trace.times != "archive" else ():
        missing = [name for name in names if name.casefold() not in by_name]
        if not missing:
            return [by_name[name.casefold()] for name in names]
        if len(missing) < len(names):
            more = f" and {len(missing) - 1:,} more" if len(missing) > 1 else ""
            problem = f"the table names some of the group's hosts, but has no row for '{missing[0]}'{more}"
            raise InputError(problem, "Give each a row. One from 0 to 0 is for a host that is never on.")
    return list(islice(cycle(nodes), len(namings[0])))


def read_speed_profile(table: object, inputs: Inputs) -> Profile:
    settings = read_table(_ProfileSettings, table)
    if settings.file is not None and settings.points is None and settings.period is None:
        with located(place="file"):
            return inputs.read(settings.file, read_profile)
    if settings.points is None or settings.file is not None:
        raise InputError("a profile is points or a file", 'Write it like { points = [[0, 1], ["8h", 0.5]] }.')
    with located(place="points"):
        points = [(parse_time(time), parse_number(factor)) for time, factor in settings.points]
        return checked_profile(points, settings.period or 0.0)


def _alternating(on: Distribution, off: Distribution) -> Availability:
    cycle_s = on.mean() + off.mean()
    if cycle_s < SHORTEST_CYCLE_S:
        raise InputError(f"on and off last under {format_time(SHORTEST_CYCLE_S)} together", "Make them longer.")
    return Alternating(on, off, lead_s=WARM_UP_CYCLES * cycle_s) if off.mean() else Intervals(((0.0, math.inf),))


def _intervals(pairs: list[tuple[Any, Any]], period: float | None) -> Availability:
    spans = [(parse_time(start), math.inf if end == math.inf else parse_time(end)) for start, end in pairs]
    edges = [edge for span in spans for edge in span]
    if any(later < earlier for earlier, later in pairwise(edges)):
        remedy = "List each as [start, end], earliest first. Split one that passes the end of the period in two."
        raise InputError("the intervals overlap or are out of order", remedy)
    if period is None or not spans:
        return Intervals(tuple(spans))
    if edges[-1] - edges[0] > period or period < SHORTEST_CYCLE_S:
        raise InputError("the intervals do not fit in one period", "Make the period longer.")
    return Switched(Profile([(edge, float(k % 2 == 0)) for k, edge in enumerate(edges)], period, initial=0.0))
