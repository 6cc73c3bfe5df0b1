"""Gives each worker its initial price, from the scenario's `prices` or `scores`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from gridloom.coordinator.allocation.prices import TOLERANCE, cpu_score, initial_price
from gridloom.coordinator.settings.keys import SECTION, WorkerSettings, check_one_price_source
from gridloom.model.hosts.host import Host
from gridloom.model.random_streams import stream
from gridloom.model.settings import read_table
from gridloom.model.units import REFERENCE_SPEED, counted
from gridloom.protocol.sections import SystemContext, split_evenly


class Pricing(NamedTuple):
    """A worker's initial price and processor score, for one core. Both are None if it measures them itself."""

    price: float | None
    cpu: float | None


def read_pricing(common: WorkerSettings, context: SystemContext, workers: Sequence[int]) -> list[Pricing]:
    """A list of values is divided among the workers of the table that gives it, and anew among each added group."""

    def read_own(table: Mapping[str, Any]) -> WorkerSettings:
        own = read_table(WorkerSettings, table)
        check_one_price_source(own)
        return common if own == WorkerSettings() else own

    by_table: dict[object, tuple[WorkerSettings, list[int]]] = {}
    added = {host: name for name, hosts in context.groups.items() if hosts[0] >= context.first_added for host in hosts}
    for host, own in zip(workers, context.per_host(SECTION, workers, common, read_own), strict=True):
        by_table.setdefault((id(own), added.get(host)), (own, []))[1].append(host)
    pricing: dict[int, Pricing] = {}
    for own, members in by_table.values():
        pricing.update(zip(members, _prices_for(own, [context.hosts[host] for host in members], context), strict=True))
    if useless := sum(price is not None and price < 1 - TOLERANCE for price, _ in pricing.values()):
        context.warn(
            f"the price of {counted(useless, 'RAAP worker')} is below 1, which counts as overloaded and gets no task."
        )
    return [pricing[host] for host in workers]


def _prices_for(settings: WorkerSettings, hosts: Sequence[Host], context: SystemContext) -> list[Pricing]:
    prices = settings.prices or "model"
    if settings.scores is not None:
        machines = split_evenly(settings.scores, len(hosts), "raap.scores", context.warn)
        return [Pricing(initial_price(scores), cpu_score(scores)) for scores in machines]
    if isinstance(prices, str):
        return [_modelled(host) if prices == "model" else Pricing(None, None) for host in hosts]
    if isinstance(prices, tuple):
        given = split_evenly(prices, len(hosts), "raap.prices", context.warn)
    else:
        given = [max(TOLERANCE, prices.draw(stream(context.seed, "price", host.name))) for host in hosts]
    return [Pricing(price, price) for price in given]


def _modelled(host: Host) -> Pricing:
    cpu = host.speed / REFERENCE_SPEED
    return Pricing(initial_price([cpu] * 3 + [1.0]), cpu)
