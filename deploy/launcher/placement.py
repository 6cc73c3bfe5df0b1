"""Assigns a scenario's hosts to the nodes of a fleet's machines."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence

from gridloom.deploy.machines.spec import Machine


def assign_hosts(
    hosts: int, groups: Mapping[str, Sequence[int]], machines: Sequence[Machine], nodes: Sequence[int]
) -> tuple[list[int], list[int]]:
    """Returns the node of each host, and the machine of each node. A node that would have no host is left out."""
    slots = [(m, k) for k in range(max(nodes)) for m in range(len(machines)) if k < nodes[m]]
    pinned_slots: list[tuple[int, int] | None] = [None] * hosts
    turns = [itertools.cycle(range(count)) for count in nodes]
    for name, members in groups.items():
        each = [m for m, machine in enumerate(machines) if name in machine.one_each]
        pinned = [m for m, _ in slots if name in machines[m].pinned]
        for host, m in zip(members, itertools.cycle(each or pinned), strict=False):
            pinned_slots[host] = pinned_slots[host] or (m, next(turns[m]))
    round_robin = itertools.cycle(slots)
    assigned = [slot or next(round_robin) for slot in pinned_slots]
    numbers = {slot: number for number, slot in enumerate(sorted(set(assigned)))}
    return [numbers[slot] for slot in assigned], [m for m, _ in numbers]
