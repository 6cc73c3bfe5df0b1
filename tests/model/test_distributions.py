import math
from random import Random
from statistics import fmean

import pytest

from gridloom.model.units import parse_number
from gridloom.model.values import read_distribution


@pytest.mark.parametrize(
    ("law", "mean"),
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
def test_the_mean_of_a_law_with_bounds_is_that_of_its_draws(law, mean):
    """BOINC's estimates and the habits that volunteers declare are made from it."""
    distribution, random = read_distribution(law, parse_number), Random(1)
    assert distribution.mean() == pytest.approx(mean)
    assert fmean(distribution.draw(random) for _ in range(5000)) == pytest.approx(mean, rel=0.04)
