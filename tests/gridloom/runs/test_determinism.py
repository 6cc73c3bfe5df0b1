import json
from pathlib import Path

import pytest
import tomli_w
from grids import base
from shell import gridloom_command

import gridloom

SOURCE = Path(__file__).parents[3]


@pytest.fixture(params=["boinc", "boinc-rec", "own-agents"])
def scenario(request):
    if request.param == "own-agents":
        return request.param
    table = base(30, 6, "edf")
    table["hosts"]["volunteers"] |= {"bandwidth": {"uniform": ["1Mbps", "9Mbps"]}, "latency": "30ms"}
    table["hosts"]["volunteers"]["speed_profile"] = {"points": [[0, 1], ["5h", 0.3]], "period": "7h"}
    table["hosts"]["server"]["bandwidth"] = "10Mbps"
    table["boinc"]["projects"]["burst"] |= {"task": {"uniform": ["20min", "1h"]}, "input": "20MB", "slack": 3}
    if request.param == "boinc-rec":
        table["duration"] = "4d"
        table["hosts"]["volunteers"] |= {"count": 14, "cores": [3, 1], "memory": "4GB"}
        table["boinc"] |= {"policy": "rec", "error_rate": 0.05, "platform": ["a", "b"], "warmup": "1d"}
        table["boinc"]["projects"]["steady"] |= {"task": "9h", "threads": 2, "memory": "2GB", "checkpoint": "2h"}
        table["boinc"]["projects"]["burst"] |= {"quorum": 2, "adaptive_replication": True, "send": "availability"}
        table["boinc"]["projects"]["burst"] |= {"homogeneous_redundancy": True, "slack": 9}
    crashing = ["*-1?", "server-0"] if request.param == "boinc" else ["*-1?"]
    table["faults"] = [{"loss": 0.1}, {"duplicate": 0.1}, {"crash": crashing, "at": "2d", "for": "3h"}]
    Path("grid.toml").write_text(tomli_w.dumps(table))
    return "grid.toml"


def summary(*arguments, **environment):
    done = gridloom_command("run", *arguments, "--json", **environment)
    assert done.returncode == 0, done.stderr
    figures = json.loads(done.stdout)
    return figures.pop("timing"), figures


def test_only_the_seed_changes_a_summary(scenario):
    expected = gridloom.run(scenario).summary
    del expected["timing"]
    assert summary(scenario, PYTHONHASHSEED="1")[1] == expected
    assert summary(scenario, "--trace", "*", PYTHONHASHSEED="2")[1] == expected
    assert summary(scenario, "--encode", PYTHONHASHSEED="3")[1] == expected
    assert summary(scenario, "--set", "sample=1000")[1]["digest"] == expected["digest"]
    assert summary(scenario, "--seed", "2")[1]["digest"] != expected["digest"]


def test_compiled_and_uncompiled_agree(scenario):
    timing, compiled = summary(scenario)
    if not timing["compiled"]:
        pytest.skip("needs a compiled install to compare the source with")
    timing, uncompiled = summary(scenario, PYTHONPATH=str(SOURCE))
    assert not timing["compiled"]
    assert uncompiled == compiled


def test_compiled_and_uncompiled_agree_with_enough_agents_to_be_prefetched():
    table = base(600, 1, "edf")
    Path("grid.toml").write_text(tomli_w.dumps(table))
    test_compiled_and_uncompiled_agree("grid.toml")


class Records(gridloom.Agent):
    async def run(self):
        p = {"time": 1, "name": "x", "value": 1, "label": "l", "cell": "c"} | dict(self.params)
        await self.sleep(p["time"])
        self.record(p["name"], p["value"], label=p["label"])
        self.row("t", cell=p["cell"])


def test_the_digest_covers_all_that_is_recorded():
    changes = [{}, {"time": 2}, {"name": "y"}, {"value": 1 + 1e-15}, {"label": "m"}, {"cell": "d"}, {"cell": 1}]
    runs = [{"hosts": {"h": {}}, "agents": {"a": {"class": Records, "on": "h", "params": p}}} for p in changes]
    assert len({gridloom.run(run).summary["digest"] for run in runs}) == len(changes)


class Labels(gridloom.Agent):
    def __init__(self):
        self.record("x", 1, a="p", b=2)
        self.record("x", 2)
        self.record("x", 4, b="2", a="p")
        self.record("y", 8)
        self.record("x", 16)


def test_a_series_is_its_name_and_its_labels_in_any_order():
    result = gridloom.run({"hosts": {"h": {}}, "agents": {"a": {"class": Labels, "on": "h"}}})
    sums = [(row["name"], row["labels"], row["sum"]) for row in result.tables["records"]]
    assert sums == [("x", None, 18), ("x", "a=p;b=2", 5), ("y", None, 8)]


SILENT = """
from gridloom import Agent, Message, handles

class Vote(Message):
    choice: float
    names: frozenset[str]
    mixed: frozenset[str | int] = frozenset()

class Voter(Agent):
    async def run(self):
        self.send(self.peers("a")[0], Vote(self.random.random(), frozenset("abcdefgh")))
        self.send(self.peers("a")[0], Vote(0.0, frozenset(), frozenset([1, *"abcdefgh"])))

    @handles(Vote)
    def hear(self, vote, sender):
        pass
"""


def test_the_digest_covers_messages_where_nothing_is_recorded():
    """Both seeds send the same number of bytes at the same times."""
    Path("a.py").write_text(SILENT)
    Path("s.toml").write_text('[hosts.h]\ncount = 2\n[agents.a]\nclass = "a.py:Voter"\non = "h"\n')
    runs = [("1", "1"), ("1", "2"), ("2", "1")]
    first, again, other = (summary("s.toml", "--seed", seed, PYTHONHASHSEED=salt)[1] for seed, salt in runs)
    assert (first["bytes"], first["digest"]) == (again["bytes"], again["digest"])
    assert (first["bytes"] == other["bytes"], first["digest"] == other["digest"]) == (True, False)


class Ticker(gridloom.Agent):
    async def run(self):
        for k in range(30):
            self.row("ticks", k=k)
            await self.sleep(1e-9)


def test_the_batches_of_rows_that_systems_get_do_not_depend_on_the_wall_clock(monkeypatch):
    def batches(progress_wall_s):
        given = []
        monkeypatch.setattr("gridloom.simclock.runtime._PROGRESS_WALL_S", progress_wall_s)
        monkeypatch.setattr("gridloom.simclock.runtime.STEPS_BETWEEN_CHECKS", 7)
        monkeypatch.setattr("gridloom.scenario.build.Scenario.give_rows", lambda _, rows: given.append(rows))
        gridloom.run({"hosts": {"h": {}}, "agents": {"a": {"class": Ticker, "on": "h"}}}, progress=False)
        return given

    assert batches(0) == batches(1e9) != []
