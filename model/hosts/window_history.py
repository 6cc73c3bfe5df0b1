# Compiled with mypyc.
"""Draws the history of a host that is on offer during windows. See `Windows`."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from random import Random
from typing import Final

MEAN_GAP_S: Final = 1800.0
MEAN_RECOVERY_S: Final = 180.0
CRASH_SHARE: Final = 0.25


def spans_in(state: str, up_s: float, window_s: float, random: Random) -> Iterator[tuple[float, float]]:
    """The spans, from time 0 on, that it spends in a state: "on", "pause", "suspend" or "crash".

    The draws do not depend on the state, so equal streams give the parts of one history.
    """
    draw: Callable[[], float] = random.random
    in_window = draw() < window_s / (window_s + MEAN_GAP_S)
    closed, opens = 0.0, -window_s * draw() if in_window else _exponential(draw(), MEAN_GAP_S)
    while True:
        if state == "pause" and _is_span(closed, opens):
            yield max(0.0, closed), opens
        now, closed = opens, opens + window_s
        while now < closed:
            stops = min(closed, now + _exponential(draw(), up_s))
            resumes = min(closed, stops + _exponential(draw(), MEAN_RECOVERY_S))
            interruption = "crash" if draw() < CRASH_SHARE else "suspend"
            if state == "on" and _is_span(now, stops):
                yield max(0.0, now), stops
            elif state == interruption and _is_span(stops, resumes):
                yield max(0.0, stops), resumes
            now = resumes
        opens = closed + _exponential(draw(), MEAN_GAP_S)


def _is_span(start: float, end: float) -> bool:
    return end > max(0.0, start)


def _exponential(uniform: float, mean: float) -> float:
    """Rounds as `Random.expovariate` does, which compiled code could only call slowly."""
    return -math.log(1.0 - uniform) / (1 / mean)
