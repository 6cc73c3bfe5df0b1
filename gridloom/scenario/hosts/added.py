"""Groups with `adds_to`, whose hosts count among the members of another group and change nothing for the others."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import cycle, islice
from typing import Any

from gridloom.model.errors import InputError, suggest
from gridloom.model.hosts.host import MAX_HOSTS
from gridloom.model.network.routes import Network, Star
from gridloom.model.settings import fold
from gridloom.scenario.hosts.keys import GroupSettings

Groups = Mapping[str, Sequence[int]]


def added_last(settings: Mapping[str, GroupSettings]) -> dict[str, GroupSettings]:
    """So the other hosts have the same numbers as without them."""
    others = [name for name, group in settings.items() if group.adds_to is None]
    for name, group in settings.items():
        if group.adds_to is not None and group.adds_to not in others:
            problem = f"'{group.adds_to}' is no group, or itself adds to one"
            raise InputError(problem, suggest(group.adds_to, others), place=f"hosts.{name}.adds_to")
    return dict(sorted(settings.items(), key=lambda item: item[1].adds_to is not None))


def with_added(groups: Groups, settings: Mapping[str, GroupSettings]) -> dict[str, Sequence[int]]:
    members = dict(groups)
    for name, group in settings.items():
        if group.adds_to is not None:
            members[group.adds_to] = [*members[group.adds_to], *groups[name]]
    return members


def attach_added(network: Network, groups: Groups, settings: Mapping[str, GroupSettings]) -> None:
    """Added hosts attach in turn to the sites of the group that they add to, so the topology does not grow."""
    if not isinstance(network, Star):
        sited: Any = network
        for name, group in settings.items():
            if group.adds_to is not None:
                hosts = islice(cycle(groups[group.adds_to]), len(groups[name]))
                sited.sites = [*sited.sites, *(sited.sites[host] for host in hosts)]


def first_added(tables: Mapping[str, Mapping[str, Any]], groups: Groups) -> int:
    """The number of the first added host, from the groups' tables."""
    added = (name for name, table in tables.items() if "adds_to" in map(fold, table))
    return min((groups[name][0] for name in added), default=MAX_HOSTS)
