"""The estimate of the time left, on a wall clock that moves a second in each model minute."""

import re
from types import SimpleNamespace

import pytest

import gridloom
from gridloom.model.units import parse_time
from gridloom.runs.collection import progress
from gridloom.runs.collection.listener import Listener

pytestmark = pytest.mark.quick

HOSTS = {"server": {}, "worker": {}}
TASKS = {"server": "server", "task": "1h", "tasks": 100}


@pytest.fixture
def halfway(monkeypatch):
    """Runs a scenario. Returns the line that is shown halfway, and the wall time that was then really left."""
    walls, shown, usual = [0.0], {}, Listener.should_continue
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: walls[-1]))
    monkeypatch.setattr(progress, "LINE_EVERY_S", 0)
    monkeypatch.setattr(progress.ProgressDisplay, "show", lambda self, part, text: shown.update({walls[-1]: text}))

    def run(reported=lambda now: now, **scenario):
        def should_continue(listener, now):
            walls.append(now / 60)
            return usual(listener, reported(now))

        monkeypatch.setattr(Listener, "should_continue", should_continue)
        end = gridloom.run({"hosts": HOSTS} | scenario).summary["end_s"] / 60
        wall = min(shown, key=lambda wall: abs(wall - end / 2))
        return shown[wall], pytest.approx(end - wall, rel=0.1)

    return run


@pytest.mark.parametrize(
    "section",
    [
        {"workload": TASKS | {"scheduler": "eager", "workers": "worker"}},
        {"grouping": TASKS | {"volunteers": "worker", "beat": 72}},
    ],
)
def test_the_time_left_follows_the_tasks_and_not_a_distant_limit(halfway, section):
    line, left = halfway(duration="1y", **section)
    assert parse_time(re.fullmatch(r"model time [\d.]+ \w+, \d+ of 100 tasks ended, about (.+) left", line)[1]) == left


@pytest.mark.parametrize("relapse", [False, True])
def test_a_limit_bounds_the_time_left_also_after_a_node_has_returned_and_reported_time_0(halfway, relapse):
    def reported(now):
        return 0.0 if relapse and 20 * 3600 < now < 22 * 3600 else now

    line, left = halfway(reported, duration="50h", workload=TASKS | {"scheduler": "eager", "workers": "worker"})
    assert parse_time(re.search(r"ended, (.+) left at most", line)[1]) == left
