"""When a host is available."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Iterator
from itertools import pairwise

import msgspec

from gridloom.model.distributions import Distribution
from gridloom.model.hosts.spans import after, alternate, gaps
from gridloom.model.profile import Profile
from gridloom.model.random_streams import stream

Span = tuple[float, float]
"""A start and an end, in model seconds."""


class Availability(msgspec.Struct, frozen=True):
    @abstractmethod
    def periods(self, seed: int, host: str) -> Iterator[Span]:
        """The host's available periods, sorted by their starts. They may touch, overlap, be empty or precede 0."""

    def outages(self, seed: int, host: str) -> Iterator[Span]:
        """The gaps between the periods from time 0 on, each of positive length. The last may never end."""
        return gaps(self.periods(seed, host))

    def interruptions(self, seed: int, host: str, outage: str) -> list[tuple[str, Iterator[Span]]]:
        """The outages by their kind. That is the host's `outage`, unless this availability has kinds of its own."""
        return [(outage, self.outages(seed, host))]

    def usual_on_fraction(self, seed: int, host: str) -> float:
        """The part of the time on that the host has had before the run. 1 for a host with no such past.

        For periods that are listed, it is their part of the time from the first to the last.
        """
        later = [gap for gap in self.outages(seed, host) if gap[0] > 0]
        if not later or later[-1][1] < math.inf:
            return 1.0
        came_on_s = next(max(0.0, start) for start, end in self.periods(seed, host) if end > max(0.0, start))
        return 1 - math.fsum(end - start for start, end in later[:-1]) / (later[-1][0] - came_on_s)


class Intervals(Availability, frozen=True):
    """Available in the listed spans, sorted by their starts, and at no other time."""

    spans: tuple[Span, ...]

    def periods(self, seed: int, host: str) -> Iterator[Span]:
        return iter(self.spans)


class Stay(Availability, frozen=True):
    """A host that joins late or leaves for good. In between it follows another availability, or is always on."""

    inner: Availability | None
    joins_s: float
    leaves_s: float

    def periods(self, seed: int, host: str) -> Iterator[Span]:
        for start, end in ((0.0, math.inf),) if self.inner is None else self.inner.periods(seed, host):
            if start >= self.leaves_s:
                return
            yield max(start, self.joins_s), min(end, self.leaves_s)

    def interruptions(self, seed: int, host: str, outage: str) -> list[tuple[str, Iterator[Span]]]:
        """Before it joins and after it leaves the host is off, even if its outages only suspend it."""
        away = Stay(None, self.joins_s, self.leaves_s).outages(seed, host)
        inner_outages = [] if self.inner is None else self.inner.interruptions(seed, host, outage)
        return [
            ("crash" if outage == "crash" else "pause", away),
            *((kind, self._within(spans)) for kind, spans in inner_outages),
        ]

    def usual_on_fraction(self, seed: int, host: str) -> float:
        return 1.0 if self.inner is None or self.joins_s > 0 else self.inner.usual_on_fraction(seed, host)

    def _within(self, spans: Iterator[Span]) -> Iterator[Span]:
        for start, end in spans:
            if start >= self.leaves_s:
                return
            if end > self.joins_s:
                yield max(start, self.joins_s), min(end, self.leaves_s)


class Switched(Availability, frozen=True):
    """Available while a profile is not zero."""

    profile: Profile

    def periods(self, seed: int, host: str) -> Iterator[Span]:
        profile = self.profile
        ends = [*profile.times[1:], profile.times[0] + profile.period if profile.period else math.inf]
        states = {v != 0 for t, end, v in zip(profile.times, ends, profile.values, strict=True) if end > t}
        # A repeating profile that never switches would otherwise be walked for ever.
        steps = profile.steps() if len(states) > 1 else iter([(profile.times[0], float(states.pop()))])
        since = 0.0 if profile.initial else None
        for time, value in steps:
            if value and since is None:
                since = time
            elif not value and since is not None:
                yield since, time
                since = None
        if since is not None:
            yield since, math.inf

    def usual_on_fraction(self, seed: int, host: str) -> float:
        profile = self.profile
        if not profile.period:
            return super().usual_on_fraction(seed, host)
        spans = pairwise([*profile.times, profile.times[0] + profile.period])
        return (
            math.fsum(end - start for (start, end), on in zip(spans, profile.values, strict=True) if on)
            / profile.period
        )


class Alternating(Availability, frozen=True):
    """Independent on and off lengths in turn, both with a mean above 0: a stationary alternating renewal process.

    At time 0, as at any other, the host is on with the chance E[on] / (E[on] + E[off]).
    """

    on: Distribution
    off: Distribution

    def usual_on_fraction(self, seed: int, host: str) -> float:
        on_s = self.on.mean()
        return on_s / (on_s + self.off.mean())

    def periods(self, seed: int, host: str) -> Iterator[Span]:
        random = stream(seed, "availability", host)
        if random.random() < self.usual_on_fraction(seed, host):
            start, length = 0.0, self.on.draw_residual(random)
        else:
            start, length = after(0.0, self.off.draw_residual(random)), self.on.draw(random)
        yield from alternate(start, length, self.on.sampler(), self.off.sampler(), random)


def alternating(on: Distribution, off: Distribution) -> Availability:
    """An `Alternating`, or if one of the lengths is always 0, a host that is never or always on."""
    if on.mean() and off.mean():
        return Alternating(on, off)
    return Intervals(((0.0, math.inf),) if on.mean() else ())
