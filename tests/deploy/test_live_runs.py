import asyncio
import json
import os
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

import pytest
import tomli_w
from grids import base, figures
from shell import gridloom_command
from stage import Actor, Note, pair

import gridloom
from gridloom import handles


class Reveals(Actor):
    async def run(self):
        began = time.time()
        await self.sleep(5)
        loop = asyncio.get_running_loop()
        self.row("facts", pid=os.getpid(), slept=time.time() - began, base=type(loop).__mro__[1].__module__)
        await asyncio.to_thread(time.sleep, 0.2)
        self.record("after_thread", self.now)


async def test_nodes_are_processes_on_uvloop_that_keep_the_wall_clocks_pace():
    result = gridloom.run(pair(Reveals, Reveals), live=True, nodes=2, speedup=10)
    rows = result.tables["facts"]
    assert len({os.getpid(), *(row["pid"] for row in rows)}) == 3
    assert {row["base"] for row in rows} == {"uvloop"}
    assert min(row["slept"] for row in rows) >= 0.499 - result.summary["timing"]["max_lag_s"] / 10
    assert result.summary["records"]["after_thread"]["min"] >= 7


class Hogs(Actor):
    @handles(Note)
    def answer(self, note, sender):
        time.sleep(0.4)
        return note


class Asks(Actor):
    async def run(self):
        self.every(1, lambda: None)
        await self.request(self.other, Note())


def test_a_node_that_falls_behind_says_so():
    summary = gridloom.run(pair(Asks, Hogs, duration=60), live=True, nodes=2, speedup=100).summary
    assert summary["timing"]["max_lag_s"] >= 40
    assert [text.split()[:3] for text in summary["warnings"][-2:]] == [
        ["a", "node", "fell"],
        ["messages", "between", "nodes"],
    ]


class Hurries(Actor):
    async def run(self):
        await self.sleep(10)
        with suppress(TimeoutError):
            await self.request(self.other, Note(), timeout=3)


def test_a_timeout_that_lateness_may_have_caused_is_warned_of():
    warnings = gridloom.run(pair(Hurries, Hogs, duration=60), live=True, nodes=2, speedup=50).summary["warnings"]
    assert any(text.startswith("requests timed out after 3 s, perhaps only because") for text in warnings)


def test_a_message_that_lateness_loses_to_an_outage_is_warned_of():
    scenario = pair(Asks, Hogs, duration=60, faults=[{"pause": "x-0", "at": 3}])
    summary = gridloom.run(scenario, live=True, nodes=2, speedup=50).summary
    assert summary["messages_lost"] == 1
    assert any("too late for a host that went off: 1 lost" in text for text in summary["warnings"])


class Promises(Actor):
    async def run(self):
        self.store["promise"] = "kept"
        self.send(self.other, Note())


class Checks(Actor):
    @handles(Note)
    def check(self, note, sender):
        with closing(sqlite3.connect("out/stores/node-0.sqlite")) as database:
            self.note(database.execute("SELECT agent, key FROM store").fetchall())


def test_the_store_is_on_disk_before_a_later_message_arrives():
    result = gridloom.run(pair(Promises, Checks), live=True, nodes=2, speedup=1000, out="out")
    assert result.tables["notes"][0]["what"] == "[('a@x-0', 'promise')]"


def test_boinc_does_live_what_it_does_on_the_virtual_clock():
    scenario = base(40, 2)
    scenario["faults"] = [{"crash": "server-0", "at": "5h", "for": "1h"}]
    virtual, live = gridloom.run(scenario), gridloom.run(scenario, live=True, nodes=2, speedup=10_000)
    done = [sum(figures(result, name)["units_done"] for name in ("burst", "steady")) for result in (virtual, live)]
    assert done[0] >= 70
    assert done[1] == pytest.approx(done[0], rel=0.05)
    assert live.summary["boinc"]["capacity"] == pytest.approx(virtual.summary["boinc"]["capacity"])


FLOOD = """
import asyncio, socket, psutil
from gridloom import Agent, Message, handles
from gridloom.deploy import node

node.MAX_BACKLOG = 1000

class Drop(Message):
    pass

def pester():
    [own] = [c.laddr for c in psutil.Process().net_connections() if c.status == "LISTEN"]
    for junk in (b"GET / HTTP/1.1\\r\\nHost: x\\r\\n\\r\\n", bytes(range(256)) * 100):
        with socket.create_connection(own) as stranger:
            stranger.sendall(junk)
            try:
                stranger.recv(1)
            except ConnectionError:
                pass

class Floods(Agent):
    async def run(self):
        for _ in range(20):
            for _ in range(500):
                self.send(self.peers("b")[0], Drop())
            await self.sleep(0.5)

class Drowns(Agent):
    async def run(self):
        await asyncio.to_thread(pester)

    @handles(Drop)
    def take(self, drop, sender):
        self.record("taken", 1)
"""


def test_a_flood_and_strangers_are_refused_and_counted_while_the_run_goes_on():
    Path("flood.py").write_text(FLOOD)
    Path("s.toml").write_text(tomli_w.dumps(pair("flood.py:Floods", "flood.py:Drowns", {"latency": 20})))
    summary = json.loads(gridloom_command("run", "s.toml", "--live", "--nodes", 2, "--speedup", 10, "--json").stdout)
    taken, warnings = summary["records"]["taken"]["count"], " ".join(summary["warnings"])
    assert (summary["complete"], taken < 9000, taken + summary["messages_lost"]) == (True, True, 10_000)
    assert (f"{10_000 - taken:,} dropped" in warnings, "nodes refused 2 connections" in warnings) == (True, True)
