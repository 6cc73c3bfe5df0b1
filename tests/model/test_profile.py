import math
from itertools import accumulate

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gridloom.model.profile import Profile

pytestmark = pytest.mark.quick

STEPS = st.lists(st.tuples(st.integers(0, 4), st.sampled_from([0.0, 0.25, 1.0, 3.0])), min_size=1, max_size=6)


@given(steps=STEPS, tail=st.sampled_from([None, 1, 3]), time=st.integers(0, 60))
def test_a_profiles_integral_is_the_sum_of_its_seconds_and_time_of_inverts_it(steps, tail, time):
    points = [(sum(gap for gap, _ in steps[: k + 1]), value) for k, (_, value) in enumerate(steps)]
    period = 0 if tail is None else points[-1][0] - points[0][0] + tail
    unrolled = [(start + cycle * period, value) for cycle in range(61 if period else 1) for start, value in points]
    seconds = [[1.0, *(value for start, value in unrolled if start <= second)][-1] for second in range(time)]
    profile = Profile(points, period)
    assert profile.integral(time) == sum(seconds)
    last_progress = max((second + 1 for second, value in enumerate(seconds) if value), default=0)
    assert profile.time_of(sum(seconds)) == pytest.approx(last_progress)


def test_work_that_a_profile_never_allows_never_ends():
    assert Profile([(2, 0)]).time_of(2.5) == Profile([(2, 0)], period=5).time_of(2.5) == math.inf


@given(steps=st.lists(STEPS, min_size=1, max_size=3), asked=st.lists(st.integers(0, 200), max_size=20))
def test_a_profile_answers_the_same_whatever_it_was_asked_before(steps, asked):
    gaps, values = zip(*(step for part in steps for step in part), strict=True)
    points = list(zip(accumulate(gaps), values, strict=True))
    used = Profile(points)
    for quarters in asked:
        assert used.time_of(quarters / 4) == Profile(points).time_of(quarters / 4)
        assert used.integral(quarters / 8) == Profile(points).integral(quarters / 8)
