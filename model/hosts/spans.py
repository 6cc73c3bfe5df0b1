# Compiled with mypyc.
"""The loops behind an `Availability`, which run for each of a host's periods."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from random import Random

from gridloom.model.samplers import Sampler


def gaps(periods: Iterable[tuple[float, float]]) -> Iterator[tuple[float, float]]:
    """See `Availability.outages`."""
    on_until = 0.0
    for start, end in periods:
        if end > start and end > on_until:
            if start > on_until:
                yield on_until, float(start)
            on_until = float(end)
    if on_until < math.inf:
        yield on_until, math.inf


def alternate(start: float, length: float, on: Sampler, off: Sampler, random: Random) -> Iterator[tuple[float, float]]:
    """A period of this start and length, and then those of drawn lengths and gaps."""
    while start < math.inf:
        end = after(start, length)
        yield start, end
        start = after(end, off.draw(random))
        length = on.draw(random)


def after(time: float, length: float) -> float:
    """A length too short to change the time takes the clock's smallest step, so that no period or gap vanishes."""
    later = time + length
    return later if later > time else math.nextafter(time, math.inf)
