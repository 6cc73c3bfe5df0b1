"""Links whose bandwidth, latency or state changes over time, and the routes that cross them."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import count

from gridloom.model.profile import Profile


class LinkProfiles:
    """One link's profiles. Each, unless None, replaces the link's own value. The link is off while `state` is 0."""

    def __init__(
        self, bandwidth: Profile | None = None, latency: Profile | None = None, state: Profile | None = None
    ) -> None:
        self.bandwidth = bandwidth
        self.latency = latency
        self.state = state
        self.peak_bandwidth = 0.0 if bandwidth is None else max(bandwidth.initial, *bandwidth.values)


class RouteProfiles:
    """The profiles along a route. They depend only on time, so every node of a live run sees the same values."""

    def __init__(self, links: Sequence[LinkProfiles | None], nominal_latency: float) -> None:
        self.links = links
        """One for each link of the route."""
        self._latencies = [link.latency for link in links if link and link.latency]
        self._states = [link.state for link in links if link and link.state]
        self._fixed_latency = max(0.0, nominal_latency - math.fsum(profile.initial for profile in self._latencies))

    def latency_at(self, time: float) -> float:
        return math.fsum([self._fixed_latency, *(step_at(profile, time)[0] for profile in self._latencies)])

    def is_off_between(self, start: float, end: float) -> bool:
        """Like a host's outage, a link's begins after all else at its instant and ends before all else."""
        for profile in self._states:
            for since, _, value in _steps_after(profile, start):
                if since >= end:
                    break
                if not value:
                    return True
                if profile.period and since > max(start, profile.times[0]) + profile.period:
                    break  # A whole period without an outage.
        return False


def step_at(profile: Profile, time: float) -> tuple[float, float]:
    """The value at a time, and until when it holds."""
    _, until, value = next(_steps_after(profile, time))
    return value, until


def _steps_after(profile: Profile, time: float) -> Iterator[tuple[float, float, float]]:
    """The (start, end, value) of each step of positive length that ends after `time`."""
    times, period, size = profile.times, profile.period, len(profile.times)

    def start_of(step: int) -> float:
        if step < 0:
            return -math.inf
        return times[step % size] + step // size * period if period or step < size else math.inf

    cycle = max(0, math.floor((time - times[0]) / period)) if period else 0
    first = cycle * size + bisect_right(times, time - cycle * period) - 1
    while start_of(first) > time:  # The subtraction above may round the other way than the sum in `start_of`.
        first -= 1
    for step in count(first):
        since, until = start_of(step), start_of(step + 1)
        if until > max(since, time):
            yield since, until, profile.initial if step < 0 else profile.values[step % size]
        if until == math.inf:
            return
