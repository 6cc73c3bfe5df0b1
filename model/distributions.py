"""Distributions of quantities that cannot be negative."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, pairwise
from random import Random

import msgspec

from gridloom.model.samplers import ClampedSampler, FunctionSampler, LogNormalSampler, Sampler, WeibullSampler


class Distribution(msgspec.Struct, frozen=True):
    @abstractmethod
    def draw(self, random: Random) -> float: ...

    def sampler(self) -> Sampler:
        """Its `draw` gives the same numbers, and is quicker for many."""
        return FunctionSampler(self.draw)

    @abstractmethod
    def mean(self) -> float: ...

    @abstractmethod
    def draw_residual(self, random: Random) -> float:
        """The residual life: what is left of the current length at a random instant. The mean must be above 0.

        This is the equilibrium distribution: a length drawn in proportion to its size, times a uniform fraction.
        """


class Constant(Distribution, frozen=True):
    value: float

    def draw(self, random: Random) -> float:
        return self.value

    def mean(self) -> float:
        return self.value

    def draw_residual(self, random: Random) -> float:
        return self.value * random.random()


class Clampable(Distribution, frozen=True):
    """A distribution that `Clamped` can keep within bounds."""

    @abstractmethod
    def capped_mean(self, cap: float) -> float:
        """The mean of the smaller of a draw and a finite cap above 0."""

    @abstractmethod
    def survival(self, x: float) -> float:
        """The chance of a draw above a finite x above 0."""


class Uniform(Clampable, frozen=True):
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

    def survival(self, x: float) -> float:
        return (self.high - x) / (self.high - self.low) if self.low < x < self.high else float(x < self.high)

    def draw_residual(self, random: Random) -> float:
        return self.high * math.sqrt(random.uniform((self.low / self.high) ** 2, 1.0)) * random.random()


class Weibull(Clampable, frozen=True):
    """Shape 1 is the exponential distribution whose mean is `scale`."""

    shape: float
    scale: float

    def draw(self, random: Random) -> float:
        return self.sampler().draw(random)

    def sampler(self) -> Sampler:
        return WeibullSampler(self.shape, self.scale)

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

    def survival(self, x: float) -> float:
        return math.exp(-math.exp(min(7.0, self.shape * (math.log(x) - math.log(self.scale)))))

    def draw_residual(self, random: Random) -> float:
        if self.shape == 1:
            return self.draw(random)
        return self.scale * math.pow(random.gammavariate(1 + 1 / self.shape, 1.0), 1 / self.shape) * random.random()


class LogNormal(Clampable, frozen=True):
    median: float
    sigma: float

    def draw(self, random: Random) -> float:
        return self.sampler().draw(random)

    def sampler(self) -> Sampler:
        return LogNormalSampler(self.median, self.sigma)

    def mean(self) -> float:
        return self.median * math.exp(self.sigma**2 / 2)

    def capped_mean(self, cap: float) -> float:
        if not self.sigma:
            return min(cap, self.median)
        z = (math.log(cap) - math.log(self.median)) / self.sigma
        return (self.mean() * math.erfc((self.sigma - z) / math.sqrt(2)) + cap * math.erfc(z / math.sqrt(2))) / 2

    def survival(self, x: float) -> float:
        if not self.sigma:
            return float(x < self.median)
        return math.erfc((math.log(x) - math.log(self.median)) / (self.sigma * math.sqrt(2))) / 2

    def draw_residual(self, random: Random) -> float:
        return self.median * random.lognormvariate(self.sigma**2, self.sigma) * random.random()


class SplitLogNormal(Distribution, frozen=True):
    """Two halves of log-normal distributions that meet at the median, so that one tail can be longer."""

    median: float
    sigma_below: float
    sigma_above: float

    def draw(self, random: Random) -> float:
        z = random.normalvariate(0.0, 1.0)
        return self.median * math.exp(z * (self.sigma_below if z < 0 else self.sigma_above))

    def mean(self) -> float:
        return sum(self._half_means())

    def draw_residual(self, random: Random) -> float:
        sigma = random.choices((-self.sigma_below, self.sigma_above), self._half_means())[0]
        while (z := random.normalvariate(sigma, 1.0)) < 0:
            pass
        return self.median * math.exp(sigma * z) * random.random()

    def _half_means(self) -> list[float]:
        """What the draws below and above the median add to the mean."""
        sigmas = -self.sigma_below, self.sigma_above
        return [self.median * math.exp(sigma**2 / 2) * math.erfc(-sigma / math.sqrt(2)) / 2 for sigma in sigmas]


class Clamped(Distribution, frozen=True):
    """Draws outside the bounds are moved onto them."""

    inner: Clampable
    low: float
    high: float

    def draw(self, random: Random) -> float:
        return self.sampler().draw(random)

    def sampler(self) -> Sampler:
        return ClampedSampler(self.inner.sampler(), self.low, self.high)

    def mean(self) -> float:
        return _clamped_mean(self)

    def survival(self, x: float) -> float:
        return 0.0 if x >= self.high else 1.0 if x < self.low or not x else self.inner.survival(x)

    def draw_residual(self, random: Random) -> float:
        """Its density is proportional to `survival`. Rejection sampling takes at most three tries on average."""
        steps, running_areas = _envelope(self)
        while True:
            start, end, height = random.choices(steps, cum_weights=running_areas)[0]
            x = random.uniform(start, end)
            if random.random() * height < self.survival(x):
                return x


@lru_cache(maxsize=256)
def _clamped_mean(clamped: Clamped) -> float:
    inner, low, high = clamped.inner, clamped.low, clamped.high
    below_high, below_low = (inner.mean() if cap == math.inf else cap and inner.capped_mean(cap) for cap in (high, low))
    return low + below_high - below_low


@lru_cache(maxsize=256)
def _envelope(clamped: Clamped) -> tuple[list[tuple[float, float, float]], list[float]]:
    """Steps of doubling width that lie above the survival function: (start, end, height), and their running area."""
    steps = [(0.0, clamped.mean(), 1.0)]
    while (start := steps[-1][1]) < 1e300 and (height := clamped.survival(start)):
        steps.append((start, min(2 * start, clamped.high), height))
    return steps, list(accumulate((end - start) / clamped.mean() * height for start, end, height in steps))


class Weighted(Distribution, frozen=True):
    """Measured values, each drawn in proportion to its weight."""

    values: Sequence[float]
    running_weights: Sequence[float]
    """The sum of the weights up to each value."""

    def draw(self, random: Random) -> float:
        return random.choices(self.values, cum_weights=self.running_weights)[0]

    def mean(self) -> float:
        return math.fsum(self._weighted_values()) / self.running_weights[-1]

    def draw_residual(self, random: Random) -> float:
        return random.choices(self.values, self._weighted_values())[0] * random.random()

    def _weighted_values(self) -> list[float]:
        steps = zip(self.values, pairwise([0.0, *self.running_weights]), strict=True)
        return [value * (end - start) for value, (start, end) in steps]
