"""A volunteer's own measurements replace what it declares."""

import pytest

from gridloom.agents.grouping.measures import estimate_means
from gridloom.agents.grouping.messages import Register
from gridloom.agents.grouping.volunteer.availability import AvailabilityTracker
from gridloom.model.hosts.windows import WindowMeans

pytestmark = pytest.mark.quick


def test_five_observations_replace_the_declared_means():
    def estimate(tracker):
        return estimate_means(Register(0, 0, 1e9, "", (1, 1, 1, 1), tracker.log))

    store = {}
    tracker = AvailabilityTracker(store, 0)
    for day in range(0, 500, 100):
        assert estimate(tracker).window_s == 1
        tracker.enter("up", day)
        tracker.enter("down", day + 20)
        tracker.enter("up", day + 22)
        tracker.mark_alive(day + 40)
        tracker = AvailabilityTracker(store, day + 44)
        tracker.enter("gap", day + 60)
    assert estimate(tracker) == WindowMeans(27, 3, 60, 54)


def test_measures_overrule_a_false_declaration(run_grid):
    short = {"availability": {"on": 20, "off": 5}}
    result = run_grid("ac", duration=400, regroup=100, hosts={"c": short})
    assert [row["class"] for row in result.tables["grouping_volunteers"]] == ["A", "D"]
