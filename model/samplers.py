# Compiled with mypyc.
"""Draws from the distributions of which a run needs millions. A `Distribution` is a Struct, and cannot be compiled."""

from __future__ import annotations

import math
from collections.abc import Callable
from random import Random
from typing import Final

_RATIO_BOUND: Final = 1.7155277699214135
"""The square root of 8 / e."""


class Sampler:
    def draw(self, random: Random) -> float:
        raise NotImplementedError


class FunctionSampler(Sampler):
    def __init__(self, function: Callable[[Random], float]) -> None:
        self._function = function

    def draw(self, random: Random) -> float:
        return self._function(random)


class WeibullSampler(Sampler):
    """Gives the numbers of `Random.weibullvariate`."""

    def __init__(self, shape: float, scale: float) -> None:
        self._power = 1.0 / shape
        self._scale = scale

    def draw(self, random: Random) -> float:
        return self._scale * math.pow(-math.log(1.0 - random.random()), self._power)


class LogNormalSampler(Sampler):
    """By the ratio of uniforms (Kinderman and Monahan 1977), which gives the numbers of `Random.normalvariate`."""

    def __init__(self, median: float, sigma: float) -> None:
        self._median = median
        self._sigma = sigma

    def draw(self, random: Random) -> float:
        while True:
            numerator, denominator = _RATIO_BOUND * (random.random() - 0.5), 1.0 - random.random()
            z = numerator / denominator
            if z * z / 4.0 <= -math.log(denominator):
                return self._median * math.exp(z * self._sigma)


class ClampedSampler(Sampler):
    def __init__(self, inner: Sampler, low: float, high: float) -> None:
        self._inner = inner
        self._low = float(low)
        self._high = float(high)

    def draw(self, random: Random) -> float:
        value = self._inner.draw(random)
        return self._low if value < self._low else self._high if value > self._high else value
