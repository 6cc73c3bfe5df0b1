"""Scenarios and helpers for runs on fleets."""

import json
import socket
import time
from pathlib import Path

from gridloom.runs.result import result_of

COUNTERS = '''
import os
from gridloom import Agent, Message, handles

class Add(Message):
    pass

class Sum(Message):
    total: int

class Counter(Agent):
    """Its store, rows and records must agree, whenever its process dies."""

    def __init__(self):
        self.row("starts", incarnation=self.incarnation, pid=os.getpid(), found=self.store.get("total", 0))

    @handles(Add)
    def add(self, message, sender):
        total = self.store["total"] = self.store.get("total", 0) + 1
        self.row("counted", total=total)
        self.record("counted", 1, caller=sender)
        return Sum(total)

    def snapshot(self):
        return {"total": self.store.get("total", 0)}

class Caller(Agent):
    async def run(self):
        while True:
            await self.compute(self.params["flop"])
            self.record("busy_s", self.params["flop"] / self.speed)
            try:
                answer = await self.request(self.peers("counter")[0], Add(), timeout=self.params["timeout"])
                self.row("told", total=answer.total)
            except TimeoutError:
                pass
'''


def counters(folder, counter, callers, flop, timeout):
    """The section `[agents]`, whose file it writes."""
    Path(folder, "counters.py").write_text(COUNTERS)
    return {
        "counter": {"class": "counters.py:Counter", "on": counter},
        "caller": {"class": "counters.py:Caller", "on": callers, "params": {"flop": flop, "timeout": timeout}},
    }


def assert_counted_exactly(result):
    """Every sum that a caller was told is one that the counter recorded, and none was made twice or skipped."""
    counted = sorted(row["total"] for row in result.tables["counted"])
    told = [row["total"] for row in result.tables["told"]]
    assert counted == list(range(1, len(counted) + 1))
    assert result.summary["records"]["counted"]["count"] == len(counted) >= max(told)
    assert len(set(told)) == len(told)


def result_in(folder):
    summary = json.loads((folder / "summary.json").read_text())
    return result_of(folder, summary)


def local_fleet(nodes=2, top=""):
    """Writes a fleet of this machine alone."""
    Path("fleet.toml").write_text(f"{top}\n[machines.here]\nlocal = true\nnodes = {nodes}\n")
    return "fleet.toml"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def has_started(folder):
    """Whether the run's clock is going, and its nodes have reported."""
    history = Path(folder, "prometheus.jsonl")
    return history.exists() and "gridloom_node_up" in history.read_text()


def wait_for(condition, seconds):
    """Returns how long it took."""
    began = time.monotonic()
    while not condition():
        assert time.monotonic() - began < seconds
        time.sleep(0.1)
    return time.monotonic() - began
