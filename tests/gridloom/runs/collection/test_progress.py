"""The estimate of the time left, on a wall clock that moves a second with each line that is shown."""

import re
from types import SimpleNamespace

import pytest

import gridloom
from gridloom.model.units import parse_time
from gridloom.runs.collection import progress
from gridloom.runs.collection.listener import Listener
from gridloom.simclock import runtime

pytestmark = pytest.mark.quick

HOSTS = {"server": {}, "worker": {}}
TASKS = {"server": "server", "task": "1h", "tasks": 100}


@pytest.fixture
def lines(monkeypatch):
    shown = []
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=shown.__len__))
    monkeypatch.setattr(progress, "LINE_EVERY_S", 0)
    monkeypatch.setattr(progress.ProgressDisplay, "show", lambda self, part, text: shown.append(text))
    monkeypatch.setattr(runtime, "_PROGRESS_WALL_S", -1)

    def run(**scenario):
        gridloom.run({"hosts": HOSTS} | scenario)
        return shown

    return run


@pytest.mark.parametrize(
    "section",
    [
        {"workload": TASKS | {"scheduler": "eager", "workers": "worker"}},
        {"grouping": TASKS | {"volunteers": "worker", "beat": 72}},
    ],
)
def test_the_time_left_follows_the_tasks_and_not_a_distant_limit(lines, section):
    shown = lines(duration="1y", **section)
    middle = len(shown) // 2
    left = re.fullmatch(r"model time [\d.]+ \w+, \d+ of 100 tasks ended, about (.+) left", shown[middle])[1]
    assert parse_time(left) == pytest.approx(len(shown) - middle, rel=0.1)


def test_a_limit_that_comes_before_the_last_task_bounds_the_time_left(lines):
    shown = lines(duration="50h", workload=TASKS | {"scheduler": "eager", "workers": "worker"})
    middle = len(shown) // 2
    assert parse_time(re.search(r"ended, (.+) left at most", shown[middle])[1]) == pytest.approx(
        len(shown) - middle, rel=0.1
    )


def test_a_node_that_returns_and_reports_time_0_leaves_the_time_left_alone(lines, monkeypatch):
    usual = Listener.should_continue

    def relapsing(listener, now):
        return usual(listener, 0.0 if 20 * 3600 < now < 22 * 3600 else now)

    monkeypatch.setattr(Listener, "should_continue", relapsing)
    shown = lines(duration="50h", workload=TASKS | {"scheduler": "eager", "workers": "worker"})
    middle = len(shown) // 2
    left = re.search(r"ended, (.+) left at most", shown[middle])[1]
    assert parse_time(left) == pytest.approx(len(shown) - middle, rel=0.1)
