import math
import random
from collections import defaultdict

import pytest

from gridloom.kernel.recording.histogram import LogHistogram

pytestmark = pytest.mark.quick


@pytest.mark.parametrize("scale", [1.0, -1.0, 1e-321, 1e-300, 1.7e308])
@pytest.mark.parametrize("order", [sorted, list])
def test_each_value_is_in_the_bin_of_its_logarithm_whatever_came_before(scale, order):
    draws = random.Random(1)
    edges = [math.nextafter(math.exp(k / 128), side) for k in range(7) for side in (0, 2)]
    values = order([scale * factor for factor in [*(draws.uniform(1, 1.05) for _ in range(2000)), *edges]])
    histogram, expected = LogHistogram(), defaultdict(list)
    for value in values:
        histogram.add(value)
        expected[math.floor(128 * math.log(abs(value)))].append(value)
    found = sorted(own[1:] for own in histogram.bins())
    assert found == sorted((len(own), min(own), max(own)) for own in expected.values())
