import re
from pathlib import Path

import pytest
from markets import market

import gridloom
from gridloom.readers.jobs.applications import read_applications

pytestmark = pytest.mark.quick

APP = {"tasks": 2, "bid": 3, "task": "1s"}
CLEAN = [(40, 12, ""), (150, 2.5, "economy")]


def orders(text):
    Path("a.dat").write_bytes(text.encode())
    return read_applications(Path("a.dat")).orders


@pytest.mark.parametrize(
    "text",
    [
        "40 12\n150 2.5 economy",
        "\ufeff# tasks bid\r\n\r\n  40\t12   # first\r\n150\t2.5\tECONOMY\r\n\r\n",
        "Applications of May\n\ntasks;bid;priority\n40;12;\n;;\n150;2,5;Economy\n",
        '"Bid","Tasks","Priority"\n"12","40",""\n"2.5","150","economy"\n',
        "name,N,B,priority\n1,40,12\n2,150.0,2.5,economy\n",
        "Tasks,Price per task,Prio\n40,12\n150,2.5,economy\n",
        "# tasks and bids\n# price per task\n40 12\n150 2.5 economy\n",
        "# tasks, bid per task (priority)\n40 12\n150 2.5 economy\n",
        "Bid;NumTasks\n12;40\n2,5;150;economy\n",
        "bid tasks\n12 40\n2,5 150 economy\n",
    ],
)
def test_a_workload_file_as_people_save_it(text):
    assert orders(text) == CLEAN


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("tasks,total budget\n40,480\n", "line 1: the header .* does not name one task count and one bid"),
        ("tasks,bid,mode\n40,12,economy\n", "line 2: a priority stands in a column that is not read"),
    ],
)
def test_a_header_that_leaves_doubt_is_refused(text, complaint):
    with pytest.raises(gridloom.InputError, match=complaint):
        orders(text)


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("40", "has 1 value"),
        ("40 12 time 5", "has 4 values"),
        ("0 12", "task count '0' is not allowed"),
        ("2.5 12", "task count '2.5' is not allowed"),
        ("1.000 12", "without marks for thousands"),
        ("1000000 12", "from 1 to 100,000"),
        ("40 0", "the bid 0.0 is not allowed"),
        ("40 -1", "is negative"),
        ("40 nan", "not a finite number"),
        ("40 1e9", "out of range"),
        ("forty 12", "is not a number"),
        ("40 12 econmy", "Did you mean 'economy'"),
    ],
)
def test_a_bad_line_is_refused_by_its_number(line, complaint):
    Path("a.dat").write_text(f"# applications\n10 1\n\n{line}\n20 2\n")
    with pytest.raises(gridloom.InputError, match=rf"raap\.applications\.app\.file: .*a\.dat: line 4: .*{complaint}"):
        gridloom.run(market({"file": "a.dat", "task": "1s"}))


@pytest.mark.parametrize(
    ("app", "raap", "complaint"),
    [
        ({"tasks": 0}, {}, "app.tasks: 0 is not allowed"),
        ({"bid": 0}, {}, "app.bid: 0 is not allowed"),
        ({"bid": float("inf")}, {}, "app.bid: "),
        ({"at": "1h"}, {}, "app.at: it would first arrive"),
        ({"until": 9}, {}, "app.until: it applies only to applications that arrive repeatedly"),
        ({"every": "1ms"}, {}, "over 200,000 applications"),
        ({"file": "a.dat"}, {}, "app.tasks: the file gives this"),
        ({"tasks": 100_000, "bid": 1e6, "copies": 11}, {}, "app.funds: the account would hold"),
        ({}, {"prices": [3, 0]}, "raap.prices[1]: 0 is not allowed"),
        ({}, {"prices": "benchmarks"}, "Did you mean 'benchmark'"),
        ({}, {"prices": 2, "scores": [1, 1, 1, 1]}, "Keep one"),
        ({}, {"scores": [1, 1, 1]}, "not a list of 4 values"),
        ({}, {"market_step": 0}, 'allocator = "fixed-prices"'),
        ({}, {"market_step": 1}, "raap.market_step"),
        ({}, {"performance_factor": 1.5}, "raap.performance_factor"),
        ({}, {"max_rounds": 0}, "raap.max_rounds"),
        ({}, {"streak": 0}, "raap.streak"),
        ({}, {"beat": 1e-300}, "raap.beat: 1e-300 s is too short"),
        ({}, {"attempt_time": 1e-320, "start": "random"}, "raap.attempt_time"),
        ({}, {"lease": 8}, "Make lease shorter than dead"),
        ({}, {"beat": 10, "dead": 8}, "would lapse between two beats"),
        ({}, {"group_max": 10, "group_min": 8}, "half of group_max"),
        ({}, {"groups": 6}, "there are 6 groups for 5 workers"),
        ({}, {"gateway": "workers"}, "raap.gateway: it takes one host"),
        ({}, {"allocator": "gready"}, "Did you mean 'greedy'"),
        ({}, {"qos": {"thresholds": [1, 5]}}, "raap.qos.thresholds"),
    ],
)
def test_a_bad_setting_is_refused_with_its_key(app, raap, complaint):
    with pytest.raises(gridloom.InputError, match=re.escape(complaint)):
        gridloom.run(market(APP | app, **raap))


def test_a_task_needs_a_size_and_a_run_a_limit():
    with pytest.raises(gridloom.InputError, match=r"app\.task: a task has no size"):
        gridloom.run(market({"tasks": 1, "bid": 1}))
    with pytest.raises(gridloom.InputError, match="needs a limit"):
        gridloom.run({key: value for key, value in market(APP).items() if key != "duration"})
