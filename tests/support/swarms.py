"""Discovery scenarios for tests."""

import json

import gridloom


def swarm(policy, count, duration, topology="exponential", up_s=None, outage="crash", faults=(), **keys):
    churn = {"availability": {"on": {"exponential": up_s}, "off": {"exponential": up_s / 3}}} if up_s else {}
    return {
        "duration": duration,
        "network": {"topology": topology, "bandwidth": "10Gbps", "latency": "10us"},
        "hosts": {"peers": {"count": count, "outage": outage, **churn}},
        "discovery": {"peers": "peers", "policy": {"class": policy} if isinstance(policy, type) else policy, **keys},
        "faults": list(faults),
    }


def figures(*arguments, seed=1, **keys):
    return gridloom.run(swarm(*arguments, **keys), seed=seed, progress=False).summary["discovery"]


def series(result, name):
    return {row["time_s"]: row["value"] for row in result.tables["series"] if row["name"] == name}


def sent(scenario):
    """(time, sender, receiver, type, records) of every message, with peers by their numbers."""
    result = gridloom.run(scenario, trace="*", progress=False)
    lines = map(json.loads, (result.folder / "trace.jsonl").read_text().splitlines())
    return [
        (line["time_s"], _number(line["from"]), _number(line["to"]), line["type"], line["fields"]["records"][0])
        for line in lines
        if line["event"] == "send"
    ]


def _number(address):
    return int(address.rpartition("-")[2])
