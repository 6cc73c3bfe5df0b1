"""Ready-made kinds of volunteers: their speeds and their on and off periods. The docs give their origins."""

from __future__ import annotations

import math
from itertools import accumulate

import msgspec

from gridloom.model.distributions import Clamped, Constant, Distribution, LogNormal, Weibull
from gridloom.model.hosts.availability import Alternating, Availability, Intervals
from gridloom.model.hosts.windows import CLASS_MODELS
from gridloom.model.units import HOUR, REFERENCE_SPEED


class Population(msgspec.Struct, frozen=True):
    speed: Distribution
    classes: tuple[tuple[int, Availability], ...]
    """Each availability pattern with its percentage of the hosts."""

    def availabilities_for(self, count: int) -> list[Availability]:
        """The availability of each of `count` hosts: in blocks, by exact proportion and not by chance."""
        ends = [(count * percent + 50) // 100 for percent in accumulate(percent for percent, _ in self.classes)]
        assigned: list[Availability] = []
        for end, (_, availability) in zip(ends, self.classes, strict=True):
            assigned += [availability] * (end - len(assigned))
        return assigned


def _pattern(on_shape: float, on_scale_h: float, off_mu: float, off_sigma: float) -> Availability:
    on = Weibull(on_shape, on_scale_h * HOUR)
    off = LogNormal(math.exp(off_mu) * HOUR, off_sigma)
    return Alternating(Clamped(on, 60.0, math.inf), Clamped(off, 60.0, math.inf))


_SPEED = Clamped(LogNormal(0.86 * REFERENCE_SPEED, 0.3), 0.25 * REFERENCE_SPEED, 4 * REFERENCE_SPEED)
_MIXES = (
    ("mix-1", (60, 15, 15, 10)),
    ("mix-2", (45, 15, 30, 10)),
    ("mix-3", (35, 35, 10, 20)),
    ("mix-4", (25, 25, 15, 35)),
)

POPULATIONS = {
    "calibrated": Population(
        _SPEED, ((32, _pattern(0.5, 10.0, -0.5, 1.5)), (48, _pattern(0.6, 1.7, -1.0, 1.5)), (20, Intervals(())))
    ),
    "seti-pooled": Population(_SPEED, ((100, _pattern(0.393, 2.964, -0.586, 2.844)),)),
    **{name: Population(Constant(REFERENCE_SPEED), tuple(zip(mix, CLASS_MODELS, strict=True))) for name, mix in _MIXES},
}
