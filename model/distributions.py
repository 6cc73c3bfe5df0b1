"""Distributions of quantities that cannot be negative."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from random import Random


class Distribution(ABC):
    @abstractmethod
    def draw(self, random: Random) -> float: ...

    @abstractmethod
    def mean(self) -> float: ...


@dataclass(frozen=True)
class Constant(Distribution):
    value: float

    def draw(self, random: Random) -> float:
        return self.value

    def mean(self) -> float:
        return self.value


class Law(Distribution):
    """One that can be kept within bounds."""

    @abstractmethod
    def capped_mean(self, cap: float) -> float:
        """The mean of the smaller of a draw and a finite cap above 0."""


@dataclass(frozen=True)
class Uniform(Law):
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


@dataclass(frozen=True)
class Weibull(Law):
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


@dataclass(frozen=True)
class LogNormal(Law):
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


@dataclass(frozen=True)
class Clamped(Distribution):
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


class Weighted(Distribution):
    """Measured values, each drawn in proportion to its weight."""

    def __init__(self, values: Sequence[float], weights: Sequence[float]) -> None:
        self._values = values
        self._cumulative = list(accumulate(weights))
        self._mean = math.fsum(v * w for v, w in zip(values, weights, strict=True)) / self._cumulative[-1]

    def draw(self, random: Random) -> float:
        return random.choices(self._values, cum_weights=self._cumulative)[0]

    def mean(self) -> float:
        return self._mean
