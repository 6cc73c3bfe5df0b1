"""However seldom the history is saved, its steps have the counts and the time-weighted means of what happened."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gridloom.deploy.metrics.history import History, HistoryWriter, RunHeader
from gridloom.deploy.metrics.timeline import CLOCK, Timeline
from gridloom.runs.collection.gauge_means import GaugeMeans

pytestmark = pytest.mark.quick

GAUGE, COUNTER = ("gauge", ()), ("count_total", ())


def timeline_of(seconds):
    """For each second: the gauge's value or None, whether it is observed at its end, and whether the run saves then."""
    means, observed, saved_s = GaugeMeans(), {}, 0
    with TemporaryDirectory() as folder:
        writer = HistoryWriter(Path(folder), RunHeader("r", "virtual", [], None))
        for now, (value, observes, saves) in enumerate([(None, True, True), *seconds]):
            if observes:
                observed = {} if value is None else {GAUGE: value}
                means.add(now, observed)
            if saves:
                values = observed | {CLOCK: now} | ({COUNTER: 3 * now} if now else {})
                writer.add(values, list(filter(None, [means.take(saved_s, now, values)])), [])
                saved_s = now
        writer.close()
        timeline = Timeline({})
        for sample in History(Path(folder)).new_samples():
            timeline.add(sample)
    return timeline


@given(st.lists(st.tuples(st.sampled_from([0, 1, 7]), st.booleans(), st.booleans()), max_size=30))
def test_the_area_under_a_gauge_and_the_growth_of_a_counter_are_kept(seconds):
    seconds.append((2, True, True))
    area, held = 0, 0
    for value, observes, _ in reversed(seconds):
        held = value if observes else held
        area += held
    edges = np.array([0, len(seconds) / 3, len(seconds)])
    steps = timeline_of(seconds).in_steps(edges)
    assert steps[GAUGE][1:] @ np.diff(edges) == pytest.approx(area)
    assert steps[COUNTER] == pytest.approx(3 * edges)


def test_a_gauge_has_its_mean_while_it_exists_and_none_afterwards():
    values = [4, 0, 0, 0, 2, 6, None, None, None, None, None, None]
    timeline = timeline_of([(value, True, k % 2) for k, value in enumerate(values)])
    assert timeline.in_steps(np.array([0, 4, 8, 12]))[GAUGE][1:] == pytest.approx([1, 4, np.nan], nan_ok=True)
