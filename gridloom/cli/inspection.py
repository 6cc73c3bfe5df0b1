"""`gridloom inspect`: describes a scenario or an input file, or the route between two of its hosts."""

from __future__ import annotations

import math
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gridloom.model.errors import InputError, located, suggest
from gridloom.model.hosts.host import Gpus, Host
from gridloom.model.network.routes import Link, Network, Route
from gridloom.model.units import counted, format_amount, format_time, parse_size
from gridloom.readers.describe import describe_file
from gridloom.readers.graphs.topology import Topology
from gridloom.readers.kinds import FLEET, SCENARIO, recognise
from gridloom.readers.text import suffix
from gridloom.scenario.build import Scenario, built
from gridloom.scenario.changes import parse_changes
from gridloom.scenario.document import open_document
from gridloom.scenario.network import read_network_file

Facts = dict[str, Any]


def inspect_file(
    source: str, changes: Sequence[str], route: tuple[str, str] | None, size: str
) -> tuple[Facts, list[str]]:
    """Returns the facts as nested dicts, and the warnings."""
    path = Path(source)
    found = recognise(path) if os.path.isfile(path) else SCENARIO
    if found == SCENARIO or (suffix(path) == ".toml" and found != FLEET):
        with built(open_document(source, parse_changes(changes))) as scenario:
            plan = scenario.plan
            facts = _scenario(scenario) if route is None else _route(plan.hosts, plan.network, route, size)
            return facts, scenario.inputs.warnings
    if changes:
        raise InputError("it changes a scenario, and this file is not one", "Leave it out.", source, "--set")
    if route is not None:
        content = read_network_file(path)
        if isinstance(content, Topology):
            return _between_sites(content, route, size), content.warnings
        return _route(content.hosts, content.network, route, size), content.warnings
    kind, facts, warnings = describe_file(path)
    return {"kind": kind, **facts}, warnings


def _scenario(scenario: Scenario) -> Facts:
    plan = scenario.plan
    faults = f"{len(plan.host_faults)} on hosts, {len(plan.message_faults)} on messages"
    if plan.clock_faults:
        faults += f", {len(plan.clock_faults)} on clocks"
    if plan.triggers:
        faults += f", {len(plan.triggers)} fired from Python"
    checks = {"invariants": plan.invariants, "end checks": plan.end_checks}
    return {
        "kind": "scenario",
        "seed": plan.seed,
        "duration": "until the agents finish" if plan.duration_s is None else format_time(plan.duration_s),
        "hosts": len(plan.hosts),
        "memory": f"about {format_amount(scenario.memory_bytes, 'B')}",
        "network": scenario.network_kind,
        "faults": faults if plan.occurrences or plan.triggers else "none",
        **{key: ", ".join(check.name for check in own) for key, own in checks.items() if own},
        "groups": {name: _group([plan.hosts[i] for i in members]) for name, members in plan.groups.items()},
        **{system.section: dict(system.describe()) for system in scenario.systems},
    }


def _group(hosts: Sequence[Host]) -> Facts:
    churning = [host for host in hosts if host.availability is not None]
    kinds = ", ".join(sorted({host.outage for host in churning}))
    return {
        "hosts": len(hosts),
        "names": hosts[0].name if len(hosts) == 1 else f"{hosts[0].name} to {hosts[-1].name}",
        "cores": sum(host.cores for host in hosts),
        "speed": _range([host.speed for host in hosts], "f"),
        **_equipment(hosts),
        "availability": f"{counted(len(churning), 'host has', 'hosts have')} outages ({kinds})"
        if churning
        else "always on",
    }


def _equipment(hosts: Sequence[Host]) -> Facts:
    """The GPUs, disks and users of a group that has them."""
    facts: Facts = {}
    by_kind: dict[str, list[Gpus]] = {}
    for gpus in (gpus for host in hosts for gpus in host.gpus):
        by_kind.setdefault(gpus.kind, []).append(gpus)
    for kind, own in sorted(by_kind.items()):
        speeds = [gpus.speed for gpus in own for _ in range(gpus.count)]
        facts.setdefault("gpus", {})[kind] = f"{len(speeds):,} on {counted(len(own), 'host')}, {_range(speeds, 'f')}"
    if disks := [host.disk for host in hosts if host.disk < math.inf]:
        facts["disk"] = _range(disks, "B") + f", unlimited on {len(hosts) - len(disks):,}" * (len(disks) < len(hosts))
    if owned := Counter(host.user for host in hosts if host.user):
        users = len(owned) + len(hosts) - owned.total()
        facts["users"] = f"{users:,}, with up to {counted(max(owned.values()), 'host')} each"
    return facts


def _range(values: Sequence[float], unit: str) -> str:
    low, mean, high = (format_amount(v, unit) for v in (min(values), math.fsum(values) / len(values), max(values)))
    return low if low == high else f"{low} to {high}, mean {mean}"


def _route(hosts: Sequence[Host], network: Network, ends: tuple[str, str], size: str) -> Facts:
    indexes = {host.name: i for i, host in enumerate(hosts)}
    for name in ends:
        if name not in indexes:
            raise InputError(f"there is no host '{name}'", suggest(name, indexes), place="--route")
    source, target = (indexes[name] for name in ends)
    return _route_facts(network.route(source, target), network.loss(source, target), ends, size)


def _between_sites(topology: Topology, ends: tuple[str, str], size: str) -> Facts:
    with located(place="--route"):
        a, b = map(topology.find, ends)
    backbone = topology.backbone(math.inf, 0.0)
    links, names = backbone.links(a, b), (backbone.name(a), backbone.name(b))
    if upload := topology.sites[a].upload:
        links.insert(0, Link(f"a host at {names[0]} up", upload))
    if download := topology.sites[b].download:
        links.append(Link(f"a host at {names[1]} down", download))
    return _route_facts(Route(links), backbone.loss(a, b), names, size)


def _route_facts(route: Route, loss: float, ends: tuple[str, str], size: str) -> Facts:
    with located(place="--size"):
        size_bytes = parse_size(size)
    limited = route.bandwidth < math.inf
    return {
        "from": ends[0],
        "to": ends[1],
        "links": [
            {
                "name": link.name,
                "bandwidth_Bps": link.bandwidth if link.bandwidth < math.inf else "unlimited",
                "latency_s": link.latency,
                "shared": link.shared,
                **({"profiles": kinds} if route.profiles else {}),
            }
            for link, kinds in zip(route.links, _changing_properties(route), strict=True)
        ],
        "latency_s": route.latency,
        **({"loss": loss} if loss else {}),
        "slowest_link": min(route.links, key=lambda link: link.bandwidth).name if limited else "none",
        "bandwidth_Bps": route.bandwidth if limited else "unlimited",
        "transfer_size_bytes": size_bytes,
        "transfer_time_s": route.latency + size_bytes / route.bandwidth,
        **({"note": "these figures are nominal: profiles change them during a run"} if route.profiles else {}),
    }


def _changing_properties(route: Route) -> list[str]:
    """For each link, the names of the properties that change over time."""
    own = route.profiles.links if route.profiles else [None] * len(route.links)
    kinds = "bandwidth", "latency", "state"
    return [", ".join(kind for kind in kinds if getattr(link, kind, None)) or "none" for link in own]
