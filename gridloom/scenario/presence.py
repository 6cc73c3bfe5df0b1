"""When the hosts of a group are there at all: `on_fraction`, `joins`, `leaves` and `stays`."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from gridloom.model.availability import Alternating, Availability, Intervals, Stay
from gridloom.model.distributions import Weibull
from gridloom.model.errors import InputError
from gridloom.protocol.plan import LONGEST_RUN_S

LEAD_CYCLES = 5
"""Exponential lengths forget their start quickly: after so many cycles, all but e to the -20."""

_ABSENT = Intervals(())


def part_time(fraction: float, cycle_s: float) -> Availability | None:
    """On for that part of the time, in exponential on and off periods that take `cycle_s` together on average."""
    if fraction in (0, 1):
        return None if fraction else Intervals(())
    on, off = Weibull(1.0, fraction * cycle_s), Weibull(1.0, (1 - fraction) * cycle_s)
    return Alternating(on, off, lead_s=LEAD_CYCLES * cycle_s)


def limited(
    habits: Sequence[Availability | None],
    joins: Sequence[float],
    leaves: Sequence[float],
    duration_s: float | None,
    warn: Callable[[str], None],
) -> list[Availability | None]:
    """Each host's habit, from when it joins until it leaves."""
    end_s = LONGEST_RUN_S if duration_s is None else duration_s
    if all(end <= start for start, end in zip(joins, leaves, strict=True)):
        raise InputError("every host leaves before it joins", "Count both times from the start of the run.")
    kept: list[Availability | None] = []
    for habit, start, end in zip(habits, joins, leaves, strict=True):
        if max(0.0, start) >= min(end, end_s):
            kept.append(_ABSENT)
        else:
            kept.append(habit if start <= 0 and end == math.inf else Stay(habit, start, end))
    if absent := sum(habit is _ABSENT for habit in kept):
        warn(f"{absent:,} of its {len(kept):,} hosts take no part: they join after the run ends or leave too early.")
    return kept
