"""Builds discovery scenarios for tests, and reads their results."""

import json
from typing import NamedTuple

import gridloom


class Sent(NamedTuple):
    """One message of a trace. Peers are given by their numbers."""

    time_s: float
    sender: int
    receiver: int
    kind: str
    records: int


def peer_scenario(policy, count, duration, topology="exponential", up_s=None, outage="crash", faults=(), **keys):
    """A scenario of `count` peers. With `up_s` they churn, and are up for that long on average."""
    churn = {"availability": {"on": {"exponential": up_s}, "off": {"exponential": up_s / 3}}} if up_s else {}
    return {
        "duration": duration,
        "network": {"topology": topology, "bandwidth": "10Gbps", "latency": "10us"},
        "hosts": {"peers": {"count": count, "outage": outage, **churn}},
        "discovery": {"peers": "peers", "policy": {"class": policy} if isinstance(policy, type) else policy, **keys},
        "faults": list(faults),
    }


def run_figures(*arguments, seed=1, **keys):
    return gridloom.run(peer_scenario(*arguments, **keys), seed=seed, progress=False).summary["discovery"]


def series(result, name):
    return {row["time_s"]: row["value"] for row in result.tables["series"] if row["name"] == name}


def traced_messages(scenario):
    result = gridloom.run(scenario, trace="*", progress=False)
    lines = map(json.loads, (result.folder / "trace.jsonl").read_text().splitlines())
    return [
        Sent(line["time_s"], _number(line["from"]), _number(line["to"]), line["type"], line["fields"]["records"][0])
        for line in lines
        if line["event"] == "send"
    ]


def of_kind(messages, kind, sender=None):
    return [message for message in messages if message.kind == kind and sender in (None, message.sender)]


def _number(address):
    return int(address.rpartition("-")[2])
