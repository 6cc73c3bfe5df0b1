"""Reads the keys of a host group that change over time: `availability` and `speed_profile`."""

from __future__ import annotations

import math
from itertools import pairwise
from typing import Annotated, Any, Literal

from gridloom.model.distributions import Distribution
from gridloom.model.errors import InputError, located
from gridloom.model.hosts.availability import Availability, alternating
from gridloom.model.profile import Profile
from gridloom.model.settings import Period, Read, Settings, choice, read_table
from gridloom.model.units import format_time, parse_number, parse_time
from gridloom.model.values import distribution
from gridloom.scenario.hosts.replay import ReplayGroup, replay
from gridloom.scenario.hosts.schedules import SHORTEST_CYCLE_S, from_timetable
from gridloom.scenario.inputs import Inputs

_Lengths = Annotated[Distribution, distribution(parse_time)]


class _AvailabilitySettings(Settings):
    on: _Lengths | None = None
    """The length of an on period, as a constant or a distribution. On and off periods alternate. Each host starts at a
    random point of its own cycle, even with constants. See docs/populations.md#the-state-at-time-0."""
    off: _Lengths | None = None
    """The length of an off period."""
    intervals: list[tuple[Any, Any]] | None = None
    """A timetable in place of `on` and `off`: the spans in which the host is on, as in `[["9h", "17h"]]`.
    An end may be `inf`."""
    period: Period | None = None
    """The time after which `intervals`, or a table of intervals, repeats."""
    file: str | None = None
    """A table of intervals, or a Failure Trace Archive table, to replay. Hosts take a trace's nodes in order, and start
    over when those run out. See docs/input-files.md#tables-of-intervals and docs/input-files.md#failure-traces."""
    align: Annotated[Literal["trace", "each"], Read(choice("trace", "each"))] | None = None
    """Time 0 of a file is its first event, or with `"each"` the start of each node's first available period. Default:
    `"trace"` for a failure trace."""


class _ProfileSettings(Settings):
    points: list[tuple[Any, Any]] | None = None
    """Times, each with the factor that holds from then on, as in `[[0, 1], ["8h", 0.5]]`."""
    period: Period | None = None
    """The time after which the points repeat."""
    file: str | None = None
    """A SimGrid profile, in place of `points`. See docs/simgrid.md#profiles."""


def read_availability(table: object, group: ReplayGroup, inputs: Inputs) -> tuple[list[Availability], bool]:
    """Each host's availability, and whether it has dates that are counted from the group's `start`."""
    settings, count = read_table(_AvailabilitySettings, table), len(group.name_columns[0])
    given = {key for key in settings.__struct_fields__ if getattr(settings, key) is not None}
    if settings.on is not None and settings.off is not None and given == {"on", "off"}:
        return [_alternating(settings.on, settings.off)] * count, False
    if settings.intervals is not None and given <= {"intervals", "period"}:
        with located(place="intervals"):
            return [_intervals(settings.intervals, settings.period)] * count, False
    if settings.file is None or not given <= {"file", "align", "period"}:
        raise InputError(
            f"the keys given ({', '.join(sorted(given)) or 'none'}) do not make one kind of availability",
            "Give on and off; or intervals, perhaps with period; or file, perhaps with align and period.",
        )
    return replay(settings.file, settings.align, settings.period, group, inputs)


def read_speed_profile(table: object, inputs: Inputs) -> Profile:
    from gridloom.readers.simgrid.profiles import LARGEST, read_profile

    settings = read_table(_ProfileSettings, table)
    if settings.file is not None and settings.points is None and settings.period is None:
        with located(place="file"):
            return inputs.read(settings.file, read_profile).profile()
    if settings.points is None or settings.file is not None:
        raise InputError("a profile is points or a file", 'Write it like { points = [[0, 1], ["8h", 0.5]] }.')
    with located(place="points"):
        points = [(parse_time(time), parse_number(factor)) for time, factor in settings.points]
        if max([settings.period or 0.0, *map(max, points)]) >= LARGEST:
            raise InputError("a number is too large", f"Keep each below {LARGEST:g}.")
        return _profile(points, settings.period or 0.0)


def _profile(points: list[tuple[float, float]], period: float) -> Profile:
    if not points:
        raise InputError("the profile has no points", "Give at least one time and value.")
    for k, ((last, _), (time, _)) in enumerate(pairwise(points), start=2):
        if time < last:
            raise InputError(f"point {k} goes back in time, from {last:g} s to {time:g} s", "Put the points in order.")
    first, last = points[0][0], points[-1][0]
    if period and first + period < last and not math.isclose(first + period, last, rel_tol=1e-14):
        problem = f"the period of {period:g} s is shorter than the {last - first:g} s that the points span"
        raise InputError(problem, "Lengthen the period, or leave it out.")
    return Profile(points, period)


def _alternating(on: Distribution, off: Distribution) -> Availability:
    if on.mean() and off.mean() and on.mean() + off.mean() < SHORTEST_CYCLE_S:
        raise InputError(f"on and off last under {format_time(SHORTEST_CYCLE_S)} together", "Make them longer.")
    if not (on.mean() or off.mean()):
        raise InputError("on and off are both 0", "Make one of them longer.")
    if not math.isfinite(on.mean() + off.mean()):
        raise InputError("the mean length of on and off is too large to compute", "Make them shorter.")
    return alternating(on, off)


def _intervals(pairs: list[tuple[Any, Any]], period: float | None) -> Availability:
    spans = [(parse_time(start), math.inf if end == math.inf else parse_time(end)) for start, end in pairs]
    edges = [edge for span in spans for edge in span]
    if any(later < earlier for earlier, later in pairwise(edges)):
        remedy = "List each as [start, end], earliest first. Split one that passes the end of the period in two."
        raise InputError("the intervals overlap or are out of order", remedy)
    return from_timetable(spans, period)
