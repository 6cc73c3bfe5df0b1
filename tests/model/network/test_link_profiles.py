import itertools
import math

import pytest

from gridloom.model.network.link_profiles import LinkProfiles, RouteProfiles, step_at
from gridloom.model.profile import Profile

pytestmark = pytest.mark.quick


def test_each_step_of_a_repeating_profile_is_found_whatever_the_rounding():
    profile = Profile([(0.1, 1), (0.2, 2), (0.3, 3)], period=0.7, initial=9)
    steps = list(itertools.islice(profile.steps(), 3000))
    assert step_at(profile, 0.0) == (9, 0.1)
    for (time, value), (until, _) in itertools.pairwise(steps):
        assert step_at(profile, time) == step_at(profile, math.nextafter(until, 0)) == (value, until)


@pytest.mark.parametrize(
    ("start", "end", "off"),
    [(0, 5, False), (5, 5, False), (4, 5.1, True), (6, 6, True), (7, 15, False), (8, 1e9, True), (996, 996, True)],
)
def test_a_link_is_off_only_strictly_within_its_outages(start, end, off):
    state = Profile([(1, 0), (1, 1), (5, 0), (7, 1)], period=10)
    assert RouteProfiles([None, LinkProfiles(state=state)], 0.0).is_off_between(start, end) == off
