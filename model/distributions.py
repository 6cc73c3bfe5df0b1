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


@dataclass(frozen=True)
class Uniform(Distribution):
    low: float
    high: float

    def draw(self, random: Random) -> float:
        return random.uniform(self.low, self.high)

    def mean(self) -> float:
        return (self.low + self.high) / 2


@dataclass(frozen=True)
class Weibull(Distribution):
    """Shape 1 is the exponential distribution whose mean is `scale`."""

    shape: float
    scale: float

    def draw(self, random: Random) -> float:
        return random.weibullvariate(self.scale, self.shape)

    def mean(self) -> float:
        return self.scale * math.gamma(1 + 1 / self.shape)


@dataclass(frozen=True)
class LogNormal(Distribution):
    median: float
    sigma: float

    def draw(self, random: Random) -> float:
        return self.median * random.lognormvariate(0.0, self.sigma)

    def mean(self) -> float:
        return self.median * math.exp(self.sigma**2 / 2)


@dataclass(frozen=True)
class Clamped(Distribution):
    """Draws outside the bounds are moved onto them."""

    inner: Distribution
    low: float
    high: float

    def draw(self, random: Random) -> float:
        return min(max(self.inner.draw(random), self.low), self.high)

    def mean(self) -> float:
        """The inner mean moved into the bounds: the right scale, but not exact."""
        return min(max(self.inner.mean(), self.low), self.high)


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
