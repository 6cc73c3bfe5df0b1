"""`gridloom hunt`, as a user calls it."""

import json
import os
import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest
from shell import COMMAND

import gridloom
from gridloom.scenario.document import EXAMPLES

AGENTS = """
import os, sys
from gridloom import Agent, Message, handles

class Tick(Message):
    n: int

class Counter(Agent):
    '''It forgets its count in a crash.'''
    def __init__(self):
        self.n = 0
        self.every(self.params.get("period", 1), self.tick)
    def tick(self):
        self.n += 1
        self.row("ticks", n=self.n)
        self.send(self.peers("b")[0], Tick(self.n))

class Sink(Agent):
    @handles(Tick)
    def take(self, tick, sender):
        self.row("taken", n=tick.n, sender=sender)

class Dies(Sink):
    def on_resume(self):
        os._exit(3)

class Resumes(Sink):
    def on_resume(self):
        self.row("resumed")

class Raises(Sink):
    def on_resume(self):
        raise BaseException("not an Exception")

class Loops(Sink):
    def on_resume(self):
        while True:
            pass

class Spins(Sink):
    def on_resume(self):
        self.at(self.now, self.on_resume)

class Asks(Agent):
    async def run(self):
        await self.sleep(1)
        await self.request(self.peers("b")[0], Tick(0), timeout=None)

class Answers(Agent):
    @handles(Tick)
    def take(self, tick, sender):
        return tick

class Echo(Agent):
    async def run(self):
        if self.host == "a-0":
            self.send(self.peers("b")[0], Tick(0))
    @handles(Tick)
    def take(self, tick, sender):
        self.send(sender, tick)

def rises(world):
    ticks = [row["n"] for row in world.rows("ticks")]
    assert ticks == sorted(set(ticks)), "<b>the count fell</b>"

def in_host_order(world):
    senders = [row["sender"] for row in world.rows("taken")[:2]]
    assert senders == sorted(senders)

def ticks_18_times(world):
    assert len(world.rows("ticks")) >= 18

def takes_the_first(world):
    assert any(row["n"] == 1 for row in world.rows("taken"))

def fails(world):
    assert world.now < 3

def reads_two(world):
    world.rows("resumed"), world.rows("tikcs")

def hashed(world):
    assert sys.flags.hash_randomization

CALLS = []
def runs_once(world):
    CALLS.append(1)
    assert len(CALLS) == 1
"""

BANK = """
import asyncio, contextlib, gridloom

paid = set()

async def server():
    async def serve(reader, writer):
        with contextlib.suppress(OSError), contextlib.closing(writer):
            if (order := await reader.readline()) and order not in paid:
                paid.add(order)
                gridloom.current_agent().row("paid")
            writer.write(b"ok")
    await (await asyncio.start_server(serve, port=7000)).serve_forever()

async def client():
    while True:
        with contextlib.suppress(OSError):
            async with asyncio.timeout(1):
                reader, writer = await asyncio.open_connection("server-0", 7000)
                with contextlib.closing(writer):
                    writer.write(b"pay 1\\n")
                    if await reader.read():
                        return
        await asyncio.sleep(0.1)

def pays_once(world):
    assert len(world.rows("paid")) <= 1
"""


def scenario(sink="Sink", counter="Counter", **keys):
    Path("mine.py").write_text(AGENTS)
    for key in keys.keys() & {"invariants", "end_checks"}:
        keys[key] = [f"mine.py:{keys[key]}"]
    agents = {"a": {"class": f"mine.py:{counter}", "on": "a"}, "b": {"class": f"mine.py:{sink}", "on": "b"}}
    table = {"duration": "20s", "hosts": {"a": {"latency": "5ms"}, "b": {}}, "agents": agents} | keys
    return {key: value for key, value in table.items() if value is not None}


def hunt(given, **options):
    return gridloom.hunt(given, **{"seeds": 40, "jobs": 1, "progress": False} | options).summary


def command(*words, cwd=None):
    return subprocess.run([*COMMAND, *map(str, words)], capture_output=True, text=True, cwd=cwd, check=False)


def test_the_manuals_bug_is_found_and_shrunk_and_its_fix_passes():
    Path("mine").mkdir()
    for name in ("election.py", "election.toml"):
        shutil.copy(EXAMPLES / name, "mine")
    found = command("hunt", "mine/election.toml", "--set", "tables=none", "--json", "--out", "found")
    (failure,) = json.loads(found.stdout)["failures"]
    assert (found.returncode, "both lead term" in failure["error"]) == (1, True)
    shrunk = tomllib.loads(Path(failure["scenario"]).read_text())
    assert len(shrunk["faults"]) == failure["faults"] <= 5
    assert any("crash" in fault for fault in shrunk["faults"])
    assert "end_checks" not in shrunk
    assert failure["time_s"] <= float(shrunk["duration"].removesuffix("s")) <= 1.1 * failure["time_s"]
    again = command("run", failure["scenario"], "--out", Path("again").absolute(), cwd="/")
    assert (again.returncode, failure["error"] in again.stderr) == (1, True)
    page = Path("found/report.html").read_text()
    assert all(text in page for text in ("<svg", "node@node-2", "Vote(term=", "crashed", "leaders: term="))
    assert gridloom.report("found").read_text() == page

    source = Path("mine/election.py").read_text().replace("None = None", 'None = self.store.get("vote")')
    fixed = re.sub(r"(?m)^( {12})self.voted_for\b.*$", r'\g<0>\n\1self.store["vote"] = self.voted_for', source)
    Path("mine/election.py").write_text(fixed)
    assert gridloom.run("found", progress=False).summary["complete"]
    assert not hunt("mine/election.toml", seeds=[failure["seed"], *range(1, 10)])["failures"]


@pytest.mark.parametrize("period", [0.001, 86400])
def test_the_time_scale_is_the_scenarios_own(period):
    given = scenario(invariants="rises", duration=20 * period)
    (failure,) = hunt(given, set={"agents.a.params.period": period})["failures"]
    (fault,) = tomllib.loads(Path(failure["scenario"]).read_text())["faults"]
    assert (fault["crash"], failure["fault_free"]) == ("a-0", False)
    page = Path(failure["scenario"]).with_name("report.html").read_text()
    assert "&lt;b&gt;the count fell" in page
    assert "<b>" not in page


def test_the_result_is_the_same_on_any_number_of_workers():
    given, texts = scenario(invariants="rises", hunt={"without": "shuffle"}), set()
    for jobs in (1, 2):
        summary = hunt(given, seeds=range(2, 200), out="out", jobs=jobs)
        texts.add(json.dumps(summary) + Path(summary["failures"][0]["scenario"]).read_text())
        shutil.rmtree("out")
    assert len(texts) == 1
    (failure,) = summary["failures"]
    (alone,) = hunt(given, set={"seed": failure["seed"]}, seeds=1)["failures"]
    assert (alone["fault_tables"], failure["seed"] > 1) == (failure["fault_tables"], True)


def test_a_failure_that_depends_on_the_hashes_of_strings_says_how_to_repeat_it():
    summary = hunt(scenario(invariants="hashed"), seeds=1)
    assert summary["failures"][0]["repeat"].startswith("PYTHONHASHSEED=0 gridloom run ")
    assert "the order of a set" in summary["warnings"][0]


def test_what_is_out_of_bounds_is_left_alone():
    summary = hunt(scenario(invariants="rises", hunt={"without": "Skew"}), without="crash, LOSS", seeds=100)
    assert not summary["failures"]
    unused = {kind for kind, count in summary["faults_injected"].items() if not count}
    assert unused - {"suspend"} == {"crash", "loss", "skew"}
    summary = hunt(scenario(invariants="rises"), spare="a-*", seeds=100)
    assert (summary["failures"], summary["seeds"], summary["faults_injected"]["crash"] > 0) == ([], 100, True)


def test_a_reliance_on_the_order_of_simultaneous_events_needs_no_fault():
    given = scenario(invariants="in_host_order", hunt={"spare": "*"})
    (failure,) = hunt(given, set="hosts.a.count=2")["failures"]
    assert (failure["faults"], failure["fault_free"]) == (0, False)
    assert tomllib.loads(Path(failure["scenario"]).read_text())["shuffle"] is True
    with pytest.raises(gridloom.RunFailed, match="in_host_order"):
        gridloom.run(failure["scenario"], progress=False)


def test_an_end_check_gets_more_time_unless_the_recovery_is_fixed():
    summary = hunt(scenario(end_checks="ticks_18_times"), seeds=100)
    assert not summary["failures"]
    assert "passed only in a longer run" in summary["warnings"][0]
    (failure,) = hunt(scenario(end_checks="ticks_18_times", hunt={"recovery": "5s"}), seeds=100)["failures"]
    assert tomllib.loads(Path(failure["scenario"]).read_text())["duration"] == "20s"


def test_progress_that_never_comes_fails_and_needless_faults_of_the_scenario_go():
    own = [{"duplicate": 0.5, "every": "2s", "for": "1s"}]
    (failure,) = hunt(scenario(end_checks="takes_the_first", faults=own))["failures"]
    assert (failure["faults"], failure["faults_drawn"] > 10, "takes_the_first" in failure["error"]) == (1, True, True)


def test_an_unmodified_asyncio_server_is_hunted_and_its_payloads_are_drawn():
    Path("bank.py").write_text(BANK)
    agents = {name: {"class": f"bank.py:{name}", "on": name} for name in ("server", "client")}
    given = {"invariants": ["bank.py:pays_once"], "hosts": {"server": {}, "client": {"latency": "5ms"}}}
    (failure,) = hunt(given | {"agents": agents}, spare="client-0")["failures"]
    assert failure["fault_tables"][0]["crash"] == "server-0"
    assert "Data(b&#39;pay 1\\n&#39;)" in Path(failure["scenario"]).with_name("report.html").read_text()


def test_a_global_carries_nothing_from_seed_to_seed():
    assert not hunt(scenario(end_checks="runs_once"), seeds=5)["failures"]


def test_a_hunt_says_if_it_checks_nothing_or_needs_no_fault():
    assert "checks nothing" in hunt(scenario(), seeds=1)["warnings"][0]
    summary = hunt(scenario(invariants="fails"))
    (failure,) = summary["failures"]
    assert (summary["seeds"], failure["fault_free"], failure["as_written"], failure["time_s"]) == (0, True, True, 3)


def test_a_table_that_only_faults_fill_is_not_said_to_be_empty():
    (warning,) = hunt(scenario("Resumes", invariants="reads_two"))["warnings"]
    assert "'tikcs', to which no agent wrote a row" in warning


def test_an_exception_that_no_run_catches_is_shown():
    (failure,) = hunt(scenario("Raises"))["failures"]
    assert "BaseException: not an Exception" in failure["error"]


@pytest.mark.parametrize(("sink", "as_written"), [("Answers", False), ("Sink", True)])
def test_a_deadlock_without_a_duration_is_the_failure_that_a_run_gives(sink, as_written):
    summary = hunt(scenario(sink, "Asks", duration=None, invariants="in_host_order"))
    (failure,) = summary["failures"]
    assert "can no longer happen" in failure["error"]
    assert failure["as_written"] is as_written
    assert not [text for text in summary["warnings"] if "same way" in text]


def test_a_process_that_dies_fails_the_hunt():
    (failure,) = hunt(scenario("Dies"))["failures"]
    assert (failure["scenario"], "ended with status 3" in failure["error"]) == (None, True)


@pytest.mark.parametrize(
    ("keys", "options", "problem"),
    [
        ({}, {"without": "crashes"}, "Did you mean 'crash'"),
        ({}, {"spare": "a"}, r"Did you mean 'a-\*'"),
        ({}, {"spare": "*", "without": "shuffle"}, "no fault is left"),
        ({}, {"seeds": 0}, "--seeds"),
        ({"hunt": {"recovery": "20s"}}, {}, "hunt.recovery"),
        (
            {
                "duration": None,
                "agents": {
                    "a": {"class": "mine.py:Counter", "on": "a", "params": {"period": 1e7}},
                    "b": {"class": "mine.py:Sink", "on": "b"},
                },
            },
            {},
            "fault-free run has not ended",
        ),
    ],
)
def test_bad_input_is_refused_and_leaves_no_folder(keys, options, problem):
    with pytest.raises(gridloom.InputError, match=problem):
        hunt(scenario(**keys), **options)
    assert os.listdir() == ["mine.py"]


def test_runs_that_never_end_are_cut_short(monkeypatch):
    from gridloom.hunting import runner
    from gridloom.scenario.document import open_document

    def attempts(given):
        lab = runner.Runner(open_document(given))
        assert lab.run_baseline(1)
        return (lab.attempt(seed, lab.schedule(seed)) for seed in range(1, 100))

    monkeypatch.setattr(runner, "HANG_S", 0.2)
    monkeypatch.setattr(runner, "_LEAST_STEPS", 0)
    monkeypatch.setattr(runner, "_MOST_PACED_STEPS", 0)
    monkeypatch.setattr(runner, "STOPPED_AFTER", 2)
    failure = next(attempt.failure for attempt in attempts(scenario("Loops")) if attempt.failure)
    assert ("in on_resume" in failure.text, "without ever waiting" in failure.text) == (True, True)
    monkeypatch.setattr(runner, "HANG_S", 20)
    monkeypatch.setattr("gridloom.kernel.stalls.STALL_STEPS", 20_000)
    failure = next(attempt.failure for attempt in attempts(scenario("Spins")) if attempt.failure)
    assert "the clock has not moved" in failure.text
    echoes = scenario("Echo", "Echo", duration="1s", hunt={"without": "crash pause loss partition cut delay"})
    assert any(attempt.note == runner.STOPPED for attempt in attempts(echoes))
