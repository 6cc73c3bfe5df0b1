"""Builds a host's availability from `on_fraction`, from a timetable, or from `joins` and `leaves`."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from gridloom.model.distributions import Weibull
from gridloom.model.errors import InputError
from gridloom.model.hosts.availability import Availability, Intervals, Span, Stay, Switched, alternating
from gridloom.model.profile import Profile
from gridloom.model.units import counted
from gridloom.protocol.plan import LONGEST_RUN_S

SHORTEST_CYCLE_S = 1e-3

_ABSENT = Stay(None, 0.0, 0.0)


def from_on_fraction(fraction: float, cycle_s: float) -> Availability | None:
    """On for that fraction of the time, in exponential on and off periods that take `cycle_s` together on average."""
    if fraction == 1:
        return None
    return alternating(Weibull(1.0, fraction * cycle_s), Weibull(1.0, (1 - fraction) * cycle_s))


def from_timetable(spans: Sequence[Span], period: float | None) -> Availability:
    """On during `spans`, which repeat if there is a period."""
    if period is None or not spans:
        return Intervals(tuple(spans))
    edges = [edge for span in spans for edge in span]
    if edges[0] < 0:
        raise InputError("an interval that repeats begins before the run", "Make start earlier.")
    if edges[-1] - edges[0] > period or period < SHORTEST_CYCLE_S:
        raise InputError("the intervals do not fit in one period", "Make the period longer.")
    return Switched(Profile([(edge, float(k % 2 == 0)) for k, edge in enumerate(edges)], period, initial=0.0))


def limit_to_lifetimes(
    availabilities: Sequence[Availability | None],
    joins: Sequence[float],
    leaves: Sequence[float],
    duration_s: float | None,
    warn: Callable[[str], None],
) -> list[Availability | None]:
    """Each host's availability, cut to the time between its joining and its leaving."""
    end_s = LONGEST_RUN_S if duration_s is None else duration_s
    if all(end <= start for start, end in zip(joins, leaves, strict=True)):
        raise InputError("every host leaves before it joins", "Count both times from the start of the run.")
    kept: list[Availability | None] = []
    for availability, start, end in zip(availabilities, joins, leaves, strict=True):
        if max(0.0, start) >= min(end, end_s):
            kept.append(_ABSENT)
        else:
            kept.append(availability if start <= 0 and end == math.inf else Stay(availability, start, end))
    if absent := sum(availability is _ABSENT for availability in kept):
        why = "take no part: they join after the run ends or leave too early"
        if absent == 1:
            why = "takes no part: it joins after the run ends or leaves too early"
        warn(f"{absent:,} of its {counted(len(kept), 'host')} {why}.")
    return kept
