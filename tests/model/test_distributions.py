import math
from random import Random
from statistics import fmean, quantiles

import pytest

from gridloom.model.distributions import Clamped, Constant, LogNormal, Uniform, Weibull, Weighted
from gridloom.model.units import parse_number
from gridloom.model.values import read_distribution

pytestmark = pytest.mark.quick


@pytest.mark.parametrize(
    ("table", "mean"),
    [
        ({"uniform": [1, 5], "max": 3}, 2.5),
        ({"uniform": [1, 5], "min": 3}, 3.5),
        ({"uniform": [2, 2], "min": 3}, 3),
        ({"exponential": 10, "max": 2}, 10 * (1 - math.exp(-0.2))),
        ({"exponential": 10, "min": 20}, 20 + 10 * math.exp(-2)),
        ({"exponential": 1, "max": 1e6}, 1),
        ({"weibull": {"scale": 1, "shape": 2}, "max": 1}, math.sqrt(math.pi) / 2 * math.erf(1)),
        ({"weibull": {"scale": 1, "shape": 0.5}, "max": 4}, 2 - 6 * math.exp(-2)),
        ({"weibull": {"scale": 1, "shape": 1000}, "min": 0.1, "max": 9}, math.gamma(1.001)),
        ({"lognormal": {"median": 1, "sigma": 1}, "max": 1}, 0.5 + math.exp(0.5) * 0.158655254),
        ({"lognormal": {"median": 2, "sigma": 0}, "max": 1}, 1),
    ],
)
def test_the_mean_of_a_distribution_with_bounds_is_that_of_its_draws(table, mean):
    """BOINC's estimates and the availability that volunteers declare are made from it."""
    distribution, random = read_distribution(table, parse_number), Random(1)
    assert distribution.mean() == pytest.approx(mean)
    assert fmean(distribution.draw(random) for _ in range(5000)) == pytest.approx(mean, rel=0.04)


@pytest.mark.parametrize(
    ("lengths", "mean"),  # E[L^2] / (2 E[L])
    [
        (Constant(8), 4),
        (Uniform(0, 6), 2),
        (Uniform(2, 4), 14 / 9),
        (Weibull(1, 5), 5),
        (Weibull(0.5, 1), 6),
        (LogNormal(2, 0.5), math.exp(0.375)),
        (Clamped(Uniform(0, 6), 2, 4), 44 / 27),
        (Clamped(Weibull(1, 1), 1, math.inf), (1 + 4 / math.e) / (2 + 2 / math.e)),
        (Clamped(Weibull(1, 1), 1000, math.inf), 500),
        (Clamped(LogNormal(9, 0), 0, 4), 2),
        (Weighted([1, 9], [3, 4]), 3.5),
    ],
)
def test_the_mean_residual_is_the_one_worked_by_hand(lengths, mean):
    random = Random(1)
    assert fmean(lengths.draw_residual(random) for _ in range(20_000)) == pytest.approx(mean, rel=0.04)


@pytest.mark.parametrize("inner", [LogNormal(1, 10), LogNormal(2000, 2.844), Weibull(0.05, 1), Weibull(1000, 1)])
@pytest.mark.parametrize("high", [1e3, 1e20, math.inf])
def test_residuals_of_extreme_tails_have_the_equilibrium_distribution(inner, high):
    random = Random(1)
    for lengths in (Clamped(inner, 0, high), *([inner] if high == math.inf else [])):
        for k, x in enumerate(quantiles([lengths.draw_residual(random) for _ in range(4000)]), start=1):
            assert inner.capped_mean(x) / lengths.mean() == pytest.approx(k / 4, abs=0.03)


def test_samplers_give_the_numbers_of_the_standard_library():
    ours, theirs = Random(1), Random(1)
    weibull, lognormal = Weibull(0.6, 7.0).sampler(), Clamped(LogNormal(3.0, 1.5), 1.0, 20.0).sampler()
    for _ in range(2000):
        assert weibull.draw(ours) == theirs.weibullvariate(7.0, 0.6)
        assert lognormal.draw(ours) == min(20.0, max(1.0, 3.0 * theirs.lognormvariate(0.0, 1.5)))
