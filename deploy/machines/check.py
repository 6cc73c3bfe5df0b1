"""The check before a start, and the dealing of hosts to the machines that have passed it."""

from __future__ import annotations

import itertools
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gridloom.deploy.addresses import authority
from gridloom.deploy.machines import messages
from gridloom.deploy.machines.connection import Link, Lost, Ready
from gridloom.deploy.machines.pool import Crew
from gridloom.deploy.machines.spec import MAX_NODES, Machine, MachineError
from gridloom.deploy.package import source_hash
from gridloom.deploy.tls import MAX_UNAUTHENTICATED
from gridloom.model.units import format_time

CHECK_S = 1800.0
"""For a machine to be set up, and to answer. The time to join comes on top."""
_SPARE_FILES = 64


@dataclass
class Verdict:
    link: Link
    facts: messages.Facts | None = None
    problem: str = ""

    def figures(self) -> dict[str, Any]:
        facts, link = self.facts, self.link
        if facts is None or link.opening is None:
            return {"problem": self.problem}
        return {
            "address": facts.address,
            "python": facts.python,
            "compiled": facts.compiled,
            "nodes": facts.nodes,
            "free_ports": facts.ports,
            "open_files": facts.open_files,
            "clock_offset_s": round(link.reading.unix_offset_s, 6),
            "round_trip_s": round(link.reading.round_trip_s, 6),
            "shipped_bytes": link.opening.shipped_bytes,
        } | ({"problem": self.problem} if self.problem else {})


def check(crew: Crew, arrived: Callable[[Verdict], None]) -> list[Verdict]:
    """Raises `MachineError` only for what concerns no single machine."""
    crew.call()
    verdicts = {link: Verdict(link) for link in crew.links}
    for link, event in _answers(crew, verdicts, crew.links):
        if isinstance(event, Ready):
            verdicts[link].facts = event.facts
        arrived(verdicts[link])
    fit = {link: verdict.facts for link, verdict in verdicts.items() if verdict.facts and not verdict.problem}
    nodes = sum(facts.nodes for facts in fit.values())
    if nodes > MAX_NODES:
        raise MachineError(f"the machines would run {nodes} nodes, and the limit is {MAX_NODES}", "Lower `nodes`.")
    for link, facts in fit.items():
        verdicts[link].problem = _unfitness(link.machine, facts, nodes)
    if len(fit) > 1:
        _try_all_pairs(crew, verdicts, fit)
    return list(verdicts.values())


def _answers(crew: Crew, verdicts: Mapping[Link, Verdict], asked: Sequence[Link]) -> Iterator[tuple[Link, object]]:
    """One event of each link. A machine may also be lost after it has answered."""
    waiting = set(asked)
    limit_s = CHECK_S + (crew.fleet.door.wait_s if crew.fleet.door else 0.0)
    deadline = time.monotonic() + limit_s
    while waiting:
        if time.monotonic() > deadline:
            for link in waiting:
                verdicts[
                    link
                ].problem = f"it was not ready in {format_time(limit_s)}. Check its load, disk and network."
            return
        if happened := crew.next_event(0.1):
            link, event = happened
            if isinstance(event, Lost):
                verdicts[link].problem = str(event.error)
            if link in waiting:
                waiting.remove(link)
                yield link, event


def _unfitness(machine: Machine, facts: messages.Facts, nodes: int) -> str:
    needed = nodes + MAX_UNAUTHENTICATED + _SPARE_FILES
    if machine.way == "join" and facts.source != source_hash():
        return "its gridloom is not the same as the launcher's. Install the same one on both."
    if machine.way != "local" and facts.open_files < needed:
        remedy = "Raise the hard limit `nofile` in /etc/security/limits.conf, or LimitNOFILE in the service."
        return f"it allows {facts.open_files} open files, and a node may need {needed}. {remedy}"
    return ""


def _try_all_pairs(crew: Crew, verdicts: Mapping[Link, Verdict], fit: Mapping[Link, messages.Facts]) -> None:
    """Nodes dial the nodes of later machines. A machine that some cannot reach gets the blame."""
    links = [link for link in fit if not verdicts[link].problem]
    for k, link in enumerate(links):
        crew.send(link, messages.Reach([(fit[later].address, fit[later].ports[0]) for later in links[k + 1 :]]))
    for link, event in _answers(crew, verdicts, links):
        for place, cause in event.failures if isinstance(event, messages.Reached) else ():
            target = links[links.index(link) + 1 + place]
            verdicts[target].problem = verdicts[target].problem or (
                f"{link.name} cannot reach it at {authority(fit[target].address, fit[target].ports[0])} ({cause}). "
                "Set `ports` to a range that the firewalls let through, or `listen` to its address on the LAN."
            )


def deal(
    hosts: int, groups: Mapping[str, Sequence[int]], machines: Sequence[Machine], nodes: Sequence[int]
) -> tuple[list[int], list[int]]:
    """The node of each host, and the machine of each node. A node that would have no host is left out."""
    slots = [(m, k) for k in range(max(nodes)) for m in range(len(machines)) if k < nodes[m]]
    homes: list[tuple[int, int] | None] = [None] * hosts
    turns = [itertools.cycle(range(count)) for count in nodes]
    for name, members in groups.items():
        each = [m for m, machine in enumerate(machines) if name in machine.one_each]
        pinned = [m for m, _ in slots if name in machines[m].pinned]
        for host, m in zip(members, itertools.cycle(each or pinned), strict=False):
            homes[host] = homes[host] or (m, next(turns[m]))
    spread = itertools.cycle(slots)
    dealt = [home or next(spread) for home in homes]
    numbers = {slot: number for number, slot in enumerate(sorted(set(dealt)))}
    return [numbers[slot] for slot in dealt], [m for m, _ in numbers]
