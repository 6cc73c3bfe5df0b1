"""JoiN as a system: a gateway, a client, and a volunteer on each worker's host."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from gridloom.coordinator import hypercube
from gridloom.coordinator.allocator import Allocator, Rules
from gridloom.coordinator.applications import Application, from_workload, read_applications
from gridloom.coordinator.audit import Audit
from gridloom.coordinator.baselines import ALLOCATORS
from gridloom.coordinator.client import Client
from gridloom.coordinator.exhibit import EXHIBIT
from gridloom.coordinator.figures import APPLICATION_METRICS, GRID_METRICS, conclude, readings
from gridloom.coordinator.gateway import Gateway
from gridloom.coordinator.observer import Market
from gridloom.coordinator.prices import TOLERANCE, cpu_score, initial_price
from gridloom.coordinator.settings import RaapSettings, WorkerSettings, check_pricing, read_settings
from gridloom.coordinator.setup import CLIENT, GATEWAY, SECTION, WORKERS, Setup
from gridloom.coordinator.tallies import Tallies
from gridloom.coordinator.volunteer import Volunteer
from gridloom.model.errors import InputError, located
from gridloom.model.footprint import Footprint
from gridloom.model.settings import frozen, read_table
from gridloom.model.streams import stream
from gridloom.model.units import REFERENCE_SPEED
from gridloom.protocol.plan import Observer, Placement
from gridloom.protocol.results import Rows
from gridloom.protocol.system import Findings, Grid, Outcome, Panel, System

BENCHMARK_BID = 100.0
MANY_BEATS = 1e9

Pricing = tuple[float | None, float | None]
"""A worker's initial price and processor score. None if it measures them itself."""


class Raap(System):
    section = SECTION
    takes_overrides = True
    schedulers = ("raap",)
    hosts_key = "workers"
    footprint = Footprint(9_000)
    endless = False
    exhibit = EXHIBIT

    def __init__(self, table: Mapping[str, Any], grid: Grid) -> None:
        if grid.duration_s is None:
            problem = "[raap] ends with its last application, but needs a limit in case one can never be placed"
            raise InputError(problem, 'Add duration = "1h" at the top.', place="duration")
        self._grid = grid
        posting = grid.posting
        with located(place=SECTION):
            settings = read_settings(table, posting, len(grid.hosts_of(posting.workers if posting else ())))
            with located(place="gateway"):
                self._gateway = grid.host_of(settings.gateway)
            with located(place="client"):
                self._client = grid.host_of(settings.client or settings.gateway)
            with located(place="workers"):
                self._workers = grid.hosts_of(settings.workers)
            with located(place="allocator"):
                allocator = grid.read_policy(settings.allocator, ALLOCATORS, Allocator)
            self._check_groups(settings)
        self._pricing = self._read_pricing(settings)
        with located(place=SECTION):
            applications, funds = self._read_applications(settings)
        self._setup = Setup(settings, _rules(settings), *allocator, applications, funds, posting is not None)
        self._tallies = Tallies(Audit(applications, funds, settings.host_cap))
        self._market = Market(settings.probe)
        if applications[-1].bag.arrival_s / settings.beat * len(self._workers) > MANY_BEATS:
            grid.warn(f"the workers will send over {MANY_BEATS:,.0f} heartbeats. For long tasks, raise raap.beat.")

    def placements(self) -> Sequence[Placement]:
        common = [frozen({"setup": self._setup})]
        params = [frozen({"setup": self._setup, "price": price, "cpu": cpu}) for price, cpu in self._pricing]
        return [
            Placement(GATEWAY, SECTION, Gateway, [self._gateway], common),
            Placement(WORKERS, SECTION, Volunteer, self._workers, params),
            Placement(CLIENT, SECTION, Client, [self._client], common),
        ]

    def observers(self) -> Sequence[Observer]:
        return [self._market]

    def facts(self) -> Mapping[str, str]:
        settings, applications = self._setup.settings, self._setup.applications
        prices = [price for price, _ in self._pricing if price is not None]
        return {
            "profile": settings.profile,
            "allocator": self._setup.allocator.__name__
            if isinstance(settings.allocator, Mapping)
            else settings.allocator,
            "workers": f"{len(self._workers):,}",
            "prices": f"{min(prices):.4g} to {max(prices):.4g}" if prices else "measured at the start",
            "groups": f"{settings.groups:,}, each with {hypercube.dimension(settings.groups)} buddies",
            "applications": f"{len(applications):,}, of {sum(a.order.tasks for a in applications):,} tasks",
        }

    def see(self, rows: Rows) -> None:
        self._tallies.see(rows)

    def readings(self) -> Sequence[tuple[str, str, float]]:
        return readings(self._setup, self._tallies)

    def conclude(self, outcome: Outcome) -> Findings:
        return conclude(self._setup, self._grid, self._workers, self._tallies, self._market.fairness, outcome)

    @staticmethod
    def panels(summary: Mapping[str, Any]) -> Sequence[Panel]:
        if SECTION not in summary:
            return []
        return [
            Panel("RAAP grid", GRID_METRICS, {"": summary[SECTION]}),
            Panel("RAAP applications", APPLICATION_METRICS, summary[SECTION]["applications"]),
        ]

    def _read_applications(self, settings: RaapSettings) -> tuple[list[Application], dict[str, int]]:
        """A workload bids enough for any worker, unless it is told otherwise."""
        if self._grid.posting is None:
            with located(place="applications"):
                return read_applications(settings, self._grid)
        bid = settings.bid or max(price or BENCHMARK_BID for price, _ in self._pricing)
        return from_workload(self._grid.posting.workload, bid, settings.priority)

    def _check_groups(self, settings: RaapSettings) -> None:
        workers, groups = len(self._workers), settings.groups
        if groups > workers:
            problem = f"there are more groups than the {workers:,} workers"
            raise InputError(problem, "Each needs a worker to coordinate it: use fewer.", place="groups")
        if groups > 1 and workers < groups * (settings.group_min or 0):
            self._grid.warn(
                f"{workers:,} workers are too few for {groups:,} groups of raap.group_min = {settings.group_min}, "
                "so some groups will dissolve."
            )

    def _read_pricing(self, settings: RaapSettings) -> list[Pricing]:
        grid = self._grid
        common: WorkerSettings = settings
        alike: dict[int, tuple[WorkerSettings, list[int]]] = {}
        for host, own in zip(self._workers, grid.overridden(SECTION, self._workers, common, _read_own), strict=True):
            own = common if own == WorkerSettings() else own
            alike.setdefault(id(own), (own, []))[1].append(host)
        pricing = {h: p for own, hosts in alike.values() for h, p in zip(hosts, self._deal(own, hosts), strict=True)}
        if useless := sum(price is not None and price < 1 - TOLERANCE for price, _ in pricing.values()):
            grid.warn(f"{useless:,} RAAP workers have a price below 1, so they count as overloaded and get no task.")
        return [pricing[host] for host in self._workers]

    def _deal(self, settings: WorkerSettings, places: Sequence[int]) -> list[Pricing]:
        hosts = [self._grid.hosts[place] for place in places]
        prices = settings.prices or "model"
        listed: Any = settings.scores or prices
        if isinstance(listed, tuple):
            if len(listed) > len(hosts):
                self._grid.warn(f"{len(listed)} prices are listed for {len(hosts)} RAAP workers, so some go unused.")
            dealt = [listed[k * len(listed) // len(hosts)] for k in range(len(hosts))]
            return [(initial_price(x), cpu_score(x)) if settings.scores else (x, x) for x in dealt]
        if prices == "benchmark":
            return [(None, None)] * len(hosts)
        if prices == "model":
            scores = [(host.speed / REFERENCE_SPEED, host.cores) for host in hosts]
            return [(initial_price([cpu * cores] * 3 + [1.0]), cpu) for cpu, cores in scores]
        drawn = [max(TOLERANCE, listed.draw(stream(self._grid.seed, "price", host.name))) for host in hosts]
        return [(price, price) for price in drawn]


def _read_own(table: Mapping[str, Any]) -> WorkerSettings:
    own = read_table(WorkerSettings, table)
    check_pricing(own)
    return own


def _rules(settings: RaapSettings) -> Rules:
    streaks = settings.streak_down or settings.streak, settings.streak_up or settings.streak
    limits = settings.k_min, settings.k_max
    return Rules(settings.market_step, *streaks, settings.performance_factor, settings.host_cap, settings.trim, *limits)
