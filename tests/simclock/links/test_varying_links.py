"""Sharing of links whose bandwidth changes over time."""

import itertools
import random

import pytest
from link_cases import Call, fair_rates

from gridloom.kernel.events.clock import Clock
from gridloom.model.network.link_profiles import LinkProfiles, RouteProfiles
from gridloom.model.network.routes import Link, Route
from gridloom.model.profile import Profile
from gridloom.simclock.links.sharing import LinkSharing

pytestmark = pytest.mark.quick


def shared_ends(links, flows):
    """A link is (bandwidth, shared, profile or None), and a flow (start, size, links)."""
    clock, ends = Clock(), {}
    sharing = LinkSharing(clock)
    made = [Link("", bandwidth, shared=shared) for bandwidth, shared, _ in links]
    profiles = [profile and LinkProfiles(bandwidth=profile) for _, _, profile in links]

    def begin(k, size, crossed):
        route = Route([made[link] for link in crossed])
        if any(profiles[link] for link in crossed):
            route.profiles = RouteProfiles([profiles[link] for link in crossed], 0.0)
        sharing.start_transfer(Call(lambda: ends.update({k: clock.now})), route, float(size))

    for k, (start, size, crossed) in enumerate(flows):
        clock.schedule(Call(begin, k, size, crossed), float(start))
    assert clock.advance(1e300, 100_000), "an idle link must cost no events"
    return [ends[k] for k in range(len(flows))]


def ends_second_by_second(links, flows):
    """All rates afresh at each whole second and each end. Profiles and starts keep to whole seconds."""
    ends, left = {}, {}
    for second in itertools.count():
        if len(ends) == len(flows):
            break
        left |= {k: size for k, (start, size, _) in enumerate(flows) if start == second}
        current = [(p.integral(second + 1.0) - p.integral(float(second)) if p else b, s) for b, s, p in links]
        now = second
        while left and now < second + 1:
            rates = fair_rates(current, {k: flows[k][2] for k in left})
            step = min(second + 1 - now, *(left[k] / rates[k] for k in left))
            now += step
            left = {k: size - rates[k] * step for k, size in left.items()}
            ends |= {k: now for k, size in left.items() if size < 1e-9}
            left = {k: size for k, size in left.items() if k not in ends}
    return [ends[k] for k in range(len(flows))]


@pytest.mark.parametrize(("shared", "ends"), [(True, [5.5, 5.5]), (False, [4, 4])])
def test_two_flows_over_a_link_that_speeds_up_beside_a_cap(shared, ends):
    """Shared: 10 at 5 a second, then 70 at 20. Alone: 20 at 10, then 60 at the cap of 30."""
    links = [(10, shared, Profile([(2, 40)], initial=10)), (30, False, None)]
    assert shared_ends(links, [(0, 80, [0, 1])] * 2) == ends


def test_a_flow_keeps_to_a_link_of_its_own_when_its_bottleneck_speeds_up():
    """Both get 2.5 a second until 2 s. The first then has 20 left, at the 5 of its own link."""
    links = [(5, True, Profile([(3, 40)], initial=5)), (5, True, None)]
    assert shared_ends(links, [(0, 25, [0, 1]), (0, 5, [0])]) == [6, 2]


@pytest.mark.parametrize("seed", range(60))
def test_changing_bandwidths_agree_with_progressive_filling(seed):
    rng = random.Random(seed)
    links = []
    for _ in range(rng.randint(1, 6)):
        bandwidth = rng.randint(2, 30)
        points = [(time, rng.randint(1, 40)) for time in sorted(rng.choices(range(9), k=rng.randint(1, 4)))]
        profile = Profile(points, rng.choice([0, 8, 11]), bandwidth)
        links.append((bandwidth, rng.random() < 0.7, profile if rng.random() < 0.6 else None))
    routes = [rng.choices(range(len(links)), k=rng.randint(1, 3)) for _ in range(rng.choice([3, 25]))]
    flows = [(rng.randrange(40), rng.randint(1, 60), route) for route in routes]
    assert shared_ends(links, flows) == pytest.approx(ends_second_by_second(links, flows), abs=1e-7)
