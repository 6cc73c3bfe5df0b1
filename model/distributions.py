"""Distributions of quantities that cannot be negative."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Sequence
from itertools import accumulate, pairwise
from random import Random

import msgspec


class Distribution(msgspec.Struct, frozen=True):
    @abstractmethod
    def draw(self, random: Random) -> float: ...

    @abstractmethod
    def mean(self) -> float: ...


class Constant(Distribution, frozen=True):
    value: float

    def draw(self, random: Random) -> float:
        return self.value

    def mean(self) -> float:
        return self.value


class Law(Distribution, frozen=True):
    """One that can be kept within bounds."""

    @abstractmethod
    def capped_mean(self, cap: float) -> float:
        """The mean of the smaller of a draw and a finite cap above 0."""


class Uniform(Law, frozen=True):
    low: float
    high: float

    def draw(self, random: Random) -> float:
        return random.uniform(self.low, self.high)

    def mean(self) -> float:
        return (self.low + self.high) / 2

    def capped_mean(self, cap: float) -> float:
        if not self.low < cap < self.high:
            return min(cap, self.mean())
        return cap - (cap - self.low) ** 2 / (2 * (self.high - self.low))


class Weibull(Law, frozen=True):
    """Shape 1 is the exponential distribution whose mean is `scale`."""

    shape: float
    scale: float

    def draw(self, random: Random) -> float:
        return random.weibullvariate(self.scale, self.shape)

    def mean(self) -> float:
        return self.scale * math.gamma(1 + 1 / self.shape)

    def capped_mean(self, cap: float) -> float:
        """By the series of the incomplete gamma function. A fleet's nodes have no scipy."""
        power = self.shape * (math.log(cap) - math.log(self.scale))
        if power > 6:  # No draw comes near the cap.
            return self.mean()
        x = math.exp(power)
        terms = accumulate(range(1, 1000), lambda term, n: term * x / (1 / self.shape + n), initial=math.exp(-x))
        return cap * math.fsum(terms)


class LogNormal(Law, frozen=True):
    median: float
    sigma: float

    def draw(self, random: Random) -> float:
        return self.median * random.lognormvariate(0.0, self.sigma)

    def mean(self) -> float:
        return self.median * math.exp(self.sigma**2 / 2)

    def capped_mean(self, cap: float) -> float:
        if not self.sigma:
            return min(cap, self.median)
        z = (math.log(cap) - math.log(self.median)) / self.sigma
        return (self.mean() * math.erfc((self.sigma - z) / math.sqrt(2)) + cap * math.erfc(z / math.sqrt(2))) / 2


class Clamped(Distribution, frozen=True):
    """Draws outside the bounds are moved onto them."""

    inner: Law
    low: float
    high: float

    def draw(self, random: Random) -> float:
        return min(max(self.inner.draw(random), self.low), self.high)

    def mean(self) -> float:
        return self.low + self._capped_mean(self.high) - self._capped_mean(self.low)

    def _capped_mean(self, cap: float) -> float:
        return self.inner.mean() if cap == math.inf else cap and self.inner.capped_mean(cap)


class Weighted(Distribution, frozen=True):
    """Measured values, each drawn in proportion to its weight."""

    values: Sequence[float]
    running_weights: Sequence[float]
    """The sum of the weights up to each value."""

    def draw(self, random: Random) -> float:
        return random.choices(self.values, cum_weights=self.running_weights)[0]

    def mean(self) -> float:
        steps = zip(self.values, pairwise([0.0, *self.running_weights]), strict=True)
        return math.fsum(value * (end - start) for value, (start, end) in steps) / self.running_weights[-1]
