"""Hosts start in the stationary state of their availability."""

import math
import statistics
from itertools import islice
from random import Random

import pytest

from gridloom.model.distributions import Clamped, Constant, LogNormal, Uniform, Weibull, Weighted
from gridloom.model.hosts.availability import Stay, alternating
from gridloom.model.hosts.populations import POPULATIONS

HOUR = 3600


def share_on(habits, time):
    firsts = (next((p for p in habit.periods(1, f"h-{k}") if p[1] > time), None) for k, habit in enumerate(habits))
    return statistics.fmean(period is not None and period[0] <= time for period in firsts)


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
    assert statistics.fmean(lengths.draw_residual(random) for _ in range(20_000)) == pytest.approx(mean, rel=0.04)


@pytest.mark.parametrize("law", [LogNormal(1, 10), LogNormal(2000, 2.844), Weibull(0.05, 1), Weibull(1000, 1)])
@pytest.mark.parametrize("high", [1e3, 1e20, math.inf])
def test_residuals_of_extreme_tails_have_the_equilibrium_distribution(law, high):
    random = Random(1)
    for lengths in (Clamped(law, 0, high), *([law] if high == math.inf else [])):
        for k, x in enumerate(statistics.quantiles([lengths.draw_residual(random) for _ in range(4000)]), start=1):
            assert law.capped_mean(x) / lengths.mean() == pytest.approx(k / 4, abs=0.03)


@pytest.mark.parametrize("time", [0, 3, 8, 20, 100])
@pytest.mark.parametrize(
    ("on", "off"),
    [
        (Constant(8), Constant(16)),
        (Constant(8), Uniform(15.5, 16.5)),
        (Weibull(0.5, 4), LogNormal(16 / math.exp(2), 2)),
        (Clamped(Uniform(0, 16), 4, 12), Weibull(1, 16)),
    ],
)
def test_a_third_of_the_hosts_are_on_at_any_time(on, off, time):
    assert share_on([alternating(on, off)] * 3000, time) == pytest.approx(1 / 3, abs=0.03)


@pytest.mark.parametrize("time", [0, 600, 10 * HOUR])
@pytest.mark.parametrize(("name", "share"), [("calibrated", 0.626), ("seti-pooled", 0.245), ("mix-4", 0.414)])
def test_a_population_has_its_long_run_share_on_from_the_start(name, share, time):
    assert share_on(POPULATIONS[name].deal(3000), time) == pytest.approx(share, abs=0.03)


@pytest.mark.parametrize(
    ("on", "off"),
    [
        (Constant(1e-300), Constant(HOUR)),
        (Constant(HOUR), Constant(5e-324)),
        (Constant(HOUR), LogNormal(HOUR, 10)),
        (Clamped(Weibull(1, 1), 0, 1e-320), Weibull(0.05, 1)),
    ],
)
def test_lengths_that_are_lost_in_rounding_still_give_outages(on, off):
    outages = list(islice(alternating(on, off).outages(1, "h"), 100))
    assert len(outages) == 100
    assert all(start < end for start, end in outages)


def test_lengths_of_zero_mean_never_or_always():
    assert list(alternating(Uniform(0, 0), Constant(1)).outages(1, "h")) == [(0, math.inf)]
    assert list(alternating(Constant(1), Clamped(Weibull(1, 1), 0, 0)).outages(1, "h")) == []


@pytest.mark.parametrize(("outage", "kind"), [("suspend", "pause"), ("pause", "pause"), ("crash", "crash")])
def test_a_host_is_off_outside_its_stay(outage, kind):
    [(found, spans)] = Stay(None, 5, 9).interruptions(1, "h", outage)
    assert (found, list(spans)) == (kind, [(0, 5), (9, math.inf)])
