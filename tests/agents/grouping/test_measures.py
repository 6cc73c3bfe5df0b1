"""The formulas for a volunteer's class, credibility and trust."""

import math

import pytest

from gridloom.agents.grouping.measures import classify, credibility, trust
from gridloom.model.hosts.windows import WindowMeans

pytestmark = pytest.mark.quick


@pytest.mark.parametrize(
    ("alpha", "window", "class_"), [(0.95, 60, "A"), (0.95, 15, "B"), (0.7, 40, "C"), (0.7, 20, "D"), (0.875, 20, "A")]
)
def test_the_classes(alpha, window, class_):
    found = classify(WindowMeans(8 * alpha, 8 * (1 - alpha), window, math.inf), 16, 0.875)
    assert (found.class_, found.service_s) == (class_, pytest.approx(alpha * window))


def test_credibility_as_published_and_as_used():
    assert (credibility(45, 2, 3), credibility(0, 0, 0)) == (0.9, None)
    assert (trust(45, 2), trust(0, 0)) == (pytest.approx(0.939, abs=5e-4), 0.5)
