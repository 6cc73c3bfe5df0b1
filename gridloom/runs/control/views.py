"""The answers to `status`, `where` and `state`, which change nothing."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from typing import Any

from gridloom.deploy.launcher.steering import Steering
from gridloom.model.errors import InputError, suggest
from gridloom.model.hosts.host import matching
from gridloom.runs.control.edits import as_words, begun_faults
from gridloom.scenario.build import Scenario


def time_of(steering: Steering) -> float:
    return steering.cluster.hold_s if steering.paused else steering.cluster.now_s


def status(scenario: Scenario, steering: Steering) -> dict[str, Any]:
    cluster, hosts_on = steering.cluster, Counter(steering.cluster.node_of_host)
    begun = begun_faults(scenario, math.nextafter(time_of(steering), math.inf))
    nodes = [
        {"node": node.number, "machine": node.connection.name, "up": node.state == "up", "hosts": hosts_on[node.number]}
        | {"memory_bytes": node.status.usage.memory_bytes if node.status else None}
        for node in cluster.nodes
    ]
    return {
        "state": "paused" if steering.paused else "running",
        "time_s": time_of(steering),
        "duration_s": scenario.plan.duration_s,
        "speedup": cluster.mode.speedup,
        "hosts": len(scenario.plan.hosts),
        "faults": [as_words(own[0].rule.table) for own in begun.values()],
        "nodes": nodes,
    }


def where(scenario: Scenario, steering: Steering, glob: str) -> list[dict[str, Any]]:
    """`glob` may also be an agent's address."""
    cluster, found = steering.cluster, []
    for host, agents in _agents_on(scenario, glob.rpartition("@")[2]).items():
        node = cluster.nodes[cluster.node_of_host[host]]
        place = {"machine": node.connection.name, "node": node.number, "up": node.state == "up"}
        found.append({"host": scenario.plan.hosts[host].name, **place, "agents": agents})
    return found


def state(scenario: Scenario, steering: Steering, agent: str) -> dict[str, Any]:
    """`agent` is an address, or the name of a host that has one agent."""
    on_hosts = _agents_on(scenario, agent.rpartition("@")[2])
    hosts = {address: host for host, addresses in on_hosts.items() for address in addresses}
    address = next(iter(hosts)) if "@" not in agent and len(hosts) == 1 else agent
    if address not in hosts:
        raise InputError(f"'{agent}' is not the address of one agent", suggest(agent, hosts))
    node = steering.cluster.nodes[steering.cluster.node_of_host[hosts[address]]]
    found = steering.agent_state(node, address)
    if found is None:
        raise InputError(f"{node.name}, which has {address}, is down", "Try again once it is back.")
    return {"agent": address, "time_s": time_of(steering), **found}


def _agents_on(scenario: Scenario, glob: str) -> dict[int, list[str]]:
    plan, names = scenario.plan, defaultdict(list)
    for placed in plan.placements:
        for host in placed.hosts:
            names[host].append(placed.name)
    return {i: [f"{name}@{plan.hosts[i].name}" for name in names[i]] for i in matching(plan.hosts, [glob])}
