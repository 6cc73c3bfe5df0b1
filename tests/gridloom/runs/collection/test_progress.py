"""The estimate of the time left, on a wall clock that moves a second whenever the display reads it."""

import re
from itertools import count
from types import SimpleNamespace

import pytest

import gridloom
from gridloom.model.units import parse_time
from gridloom.runs.collection import progress
from gridloom.simclock import runtime

pytestmark = pytest.mark.quick

HOSTS = {"server": {}, "worker": {}}
TASKS = {"server": "server", "task": "1h", "tasks": 100}


@pytest.fixture
def lines(monkeypatch, capsys):
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=count().__next__))
    monkeypatch.setattr(progress, "LINE_EVERY_S", 1)
    monkeypatch.setattr(runtime, "_PROGRESS_WALL_S", -1)

    def run(**scenario):
        gridloom.run({"hosts": HOSTS} | scenario)
        return [line for line in capsys.readouterr().err.splitlines() if line.startswith("model time")]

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
