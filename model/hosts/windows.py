"""An availability model: a host is on offer during windows of time, within which it is suspended or crashes."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from gridloom.model.distributions import Uniform
from gridloom.model.hosts.availability import Availability, Span
from gridloom.model.hosts.window_history import CRASH_SHARE, MEAN_GAP_S, MEAN_RECOVERY_S, spans_in
from gridloom.model.random_streams import stream

_MINUTE = 60.0


class WindowMeans(NamedTuple):
    """A host's mean time up, time to recover and length of a window. Gaps between windows count in none of them."""

    up_s: float
    recovery_s: float
    window_s: float
    crash_up_s: float
    """The time up between two crashes."""


class Windows(Availability, frozen=True):
    """Each host draws its availability within a window and its windows' length once. It starts in the stationary
    state: in a window that opened before time 0, or in a gap."""

    availability: Uniform
    window: Uniform

    def means(self, seed: int, host: str) -> WindowMeans:
        random = stream(seed, "habit", host)
        share = self.availability.draw(random)
        up_s = MEAN_RECOVERY_S * share / (1 - share)
        return WindowMeans(up_s, MEAN_RECOVERY_S, self.window.draw(random), up_s / CRASH_SHARE)

    def periods(self, seed: int, host: str) -> Iterator[Span]:
        return _spans("on", self.means(seed, host), seed, host)

    def usual_on_fraction(self, seed: int, host: str) -> float:
        means = self.means(seed, host)
        return means.up_s / (means.up_s + means.recovery_s) * means.window_s / (means.window_s + MEAN_GAP_S)

    def interruptions(self, seed: int, host: str, outage: str) -> list[tuple[str, Iterator[Span]]]:
        means = self.means(seed, host)
        return [(kind, _spans(kind, means, seed, host)) for kind in ("pause", "suspend", "crash")]


def _spans(state: str, means: WindowMeans, seed: int, host: str) -> Iterator[Span]:
    return spans_in(state, means.up_s, means.window_s, stream(seed, "availability", host))


_HIGH, _LOW = Uniform(0.90, 0.99), Uniform(0.60, 0.85)
_LONG, _SHORT = Uniform(60 * _MINUTE, 180 * _MINUTE), Uniform(8 * _MINUTE, 15 * _MINUTE)

CLASS_MODELS = Windows(_HIGH, _LONG), Windows(_HIGH, _SHORT), Windows(_LOW, _LONG), Windows(_LOW, _SHORT)
"""The models of group scheduling's classes A to D, for tasks of 16 minutes: high or low availability, in long or short
windows."""
