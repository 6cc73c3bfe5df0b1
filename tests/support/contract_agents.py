"""What the contract tests share: small scenarios, and agents that note what they see."""

import pytest

from gridloom import Agent, Message, handles


class Note(Message):
    text: str = ""


class File(Message):
    size: int
    text: str = ""

    def wire_size(self):
        return self.size


class Actor(Agent):
    def note(self, what):
        self.row("notes", what=str(what))

    @property
    def other(self):
        return self.peers("b" if self.address.startswith("a@") else "a")[0]


class Listener(Actor):
    @handles(Note)
    @handles(File)
    def on_message(self, message, sender):
        self.note(message.text)


def pair(a, b=None, host_a=None, host_b=None, **top):
    """Agent `a` on host x-0 and agent `b` on host y-0, one second apart. Live, they are on different nodes."""
    agents = {"a": {"class": a, "on": "x"}, "b": {"class": b or Listener, "on": "y"}}
    hosts = {"x": {"latency": 0.5} | (host_a or {}), "y": {"latency": 0.5} | (host_b or {})}
    return {"hosts": hosts, "agents": agents, **top}


def assert_notes(result, agent, expected):
    """The (time, text) notes of the agents of a name."""
    rows = result.tables.get("notes", [])
    rows = sorted((row for row in rows if row["agent"].startswith(f"{agent}@")), key=lambda row: row["time_s"])
    assert [(row["time_s"], row["what"]) for row in rows] == [
        (pytest.approx(time, abs=1e-6), what) for time, what in expected
    ]
