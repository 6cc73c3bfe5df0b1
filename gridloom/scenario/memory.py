"""Refuses a scenario that cannot fit in memory, before its hosts are made."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Mapping, Sequence

from gridloom.model.errors import InputError
from gridloom.model.hosts.host import MAX_HOSTS
from gridloom.model.memory import BARE_HOST, Footprint, memory_limit
from gridloom.model.units import counted, format_amount

Load = tuple[str, Sequence[str], Footprint]
"""A section's heading, the host groups that it names, and the memory that it takes on them."""


def check_memory(
    hosts: int, groups: Mapping[str, Sequence[int]], loads: Sequence[Load], allowed: float | None
) -> float:
    """Returns the estimate, in bytes."""
    parts = [(heading, _size(groups, names), footprint) for heading, names, footprint in loads]

    def needed(total: int) -> float:
        return BARE_HOST.of(total) + sum(footprint.of(size * total / hosts) for _, size, footprint in parts)

    limit, source = (allowed, "max_memory allows") if allowed else memory_limit()
    if needed(hosts) <= limit and hosts <= MAX_HOSTS:
        return needed(hosts)
    problem = f"{counted(hosts, 'host needs', 'hosts need')} about {format_amount(needed(hosts), 'B')} of memory"
    for heading, size, footprint in parts:
        if footprint.of(size) > needed(hosts) / 2:
            problem += f", most of it for [{heading}]"
    fitting = bisect_right(range(1, min(hosts, MAX_HOSTS) + 1), limit, key=needed)
    if fitting == MAX_HOSTS:
        raise InputError(problem, f"The limit is {MAX_HOSTS:,} hosts.", place="hosts")
    raise InputError(
        f"{problem}, and {source} {format_amount(limit, 'B')}",
        f"Use at most {fitting:,}. If the run spans several machines, give their total as max_memory at the top.",
        place="hosts",
    )


def _size(groups: Mapping[str, Sequence[int]], names: Sequence[str]) -> int:
    """Generated groups are disjoint ranges, which may be too long to list. Only groups of a platform overlap."""
    named = [groups[name] for name in set(names) if name in groups]
    return sum(map(len, named)) if all(isinstance(group, range) for group in named) else len(set().union(*named))
