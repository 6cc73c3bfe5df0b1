"""Outages, and hosts that start in the stationary state of their availability."""

import math
import statistics
from itertools import islice

import pytest

from gridloom.model.distributions import Clamped, Constant, LogNormal, Uniform, Weibull
from gridloom.model.hosts.availability import Intervals, Stay, Switched, alternating
from gridloom.model.hosts.populations import POPULATIONS
from gridloom.model.profile import Profile

pytestmark = pytest.mark.quick

HOUR = 3600


def share_on(models, time):
    firsts = (next((p for p in model.periods(1, f"h-{k}") if p[1] > time), None) for k, model in enumerate(models))
    return statistics.fmean(period is not None and period[0] <= time for period in firsts)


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
    assert share_on(POPULATIONS[name].availabilities_for(3000), time) == pytest.approx(share, abs=0.03)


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


@pytest.mark.parametrize(
    ("availability", "outages"),
    [
        (Intervals(()), [(0, math.inf)]),
        (Intervals(((-5, 1), (1, 3), (2, 2.5), (4, 4), (6, math.inf))), [(3, 6)]),
        (Switched(Profile([(0, 1), (5, 0)], period=10)), [(5, 10), (15, 20), (25, 30)]),
        (Switched(Profile([(0, 0), (1, 1), (2, 0)])), [(0, 1), (2, math.inf)]),
        (Switched(Profile([(0, 1), (5, 2)], period=10)), []),
        (Switched(Profile([(3, 0), (5, 1), (5, 0)], period=10)), [(3, math.inf)]),
    ],
)
def test_outages_are_the_gaps_of_positive_length(availability, outages):
    assert list(islice(availability.outages(1, "h"), 3)) == outages
