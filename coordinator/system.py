"""JoiN as a `System`: it reads `[raap]`, places a gateway, a client and the volunteers, and gives their figures."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from gridloom.coordinator.allocation.allocator import Allocator
from gridloom.coordinator.allocation.baselines import ALLOCATORS
from gridloom.coordinator.allocation.prices import to_micro
from gridloom.coordinator.allocation.records import Rules
from gridloom.coordinator.client import Client
from gridloom.coordinator.figures.invariants import Invariants
from gridloom.coordinator.figures.observer import MarketObserver
from gridloom.coordinator.figures.parties import PARTY_FIGURES
from gridloom.coordinator.figures.plots import plots
from gridloom.coordinator.figures.prometheus import METRICS, gauges
from gridloom.coordinator.figures.summary import APPLICATION_FIGURES, GRID_FIGURES, Summary
from gridloom.coordinator.figures.tables import WORKER_COLUMNS, ApplicationRow, application_row, worker_row
from gridloom.coordinator.figures.tallies import Tallies
from gridloom.coordinator.figures.utilisation import BusyTime
from gridloom.coordinator.gateway.agent import Gateway
from gridloom.coordinator.group import hypercube
from gridloom.coordinator.settings.application_tables import read_applications
from gridloom.coordinator.settings.applications import (
    MAX_FUNDS,
    WORKLOAD,
    Application,
    Batching,
    from_workload,
    needs_batches,
)
from gridloom.coordinator.settings.defaults import read_settings
from gridloom.coordinator.settings.initial_prices import read_pricing
from gridloom.coordinator.settings.keys import SECTION, RaapSettings, WorkerSettings
from gridloom.coordinator.settings.parties import read_parties
from gridloom.coordinator.settings.warnings import ineffective_keys
from gridloom.coordinator.setup import CLIENT, GATEWAY, WORKERS, Sample, Setup
from gridloom.coordinator.volunteer import Volunteer
from gridloom.model.errors import InputError, located
from gridloom.model.memory import Footprint
from gridloom.model.settings import frozen, keys_of
from gridloom.model.units import REFERENCE_SPEED, counted
from gridloom.protocol.figures.ground_truth import HostClock
from gridloom.protocol.figures.summary import Findings, Outcome, SummaryTable
from gridloom.protocol.output import Rows
from gridloom.protocol.plan import Observer, Placement
from gridloom.protocol.sections import SystemContext
from gridloom.protocol.system import System

BENCHMARK_BID = 100.0
"""Stands in for a price that is measured later, when a workload's default bid is chosen."""
MANY_BEATS = 1e9


class Raap(System):
    section = SECTION
    host_keys = tuple(keys_of(WorkerSettings))
    figures = (*GRID_FIGURES, *APPLICATION_FIGURES, *PARTY_FIGURES)
    headlines = ("completion_mean_s", "rounds_total")
    schedulers = ("raap",)
    hosts_key = "workers"
    accepts_hosts = True
    footprint = Footprint(7_500)
    endless = False
    metrics = METRICS
    plots = staticmethod(plots)

    def __init__(self, table: Mapping[str, Any], context: SystemContext) -> None:
        if context.duration_s is None:
            problem = "[raap] ends with its last application, but needs a limit in case one can never be placed"
            raise InputError(problem, 'Add duration = "1h" at the top.', place="duration")
        self.context = context
        submission = context.submission
        with located(place=SECTION):
            workers = context.own_hosts_of(submission.workers if submission else ())
            settings = read_settings(table, submission, len(workers))
            self._gateway = context.host_of(settings.gateway, "gateway")
            self._client = context.host_of(settings.client or settings.gateway, "client")
            self._workers = context.hosts_of(settings.workers, "workers")
            with located(place="allocator"):
                self._allocator = context.read_policy(settings.allocator, ALLOCATORS, Allocator)
            self._check_groups(settings)
        self._pricing = read_pricing(settings, context, self._workers)
        with located(place=SECTION):
            applications, funds, batching = self._read_applications(settings)
            with located(place="parties"):
                self._parties = read_parties(settings, context, funds, self._workers)
        make_allocator = partial(self._allocator.cls, _rules(settings), self._allocator.params)
        tracks_memory = submission is not None and submission.workload.may_need_memory
        memories = submission.workload.worker_memories if submission else []
        self._setup = Setup(settings, make_allocator, applications, funds, tracks_memory, memories, batching)
        submitted = list(applications)
        cores = [context.hosts[host].cores for host in self._workers]
        self._tallies = Tallies(
            batching,
            submitted,
            Invariants(submitted, funds, settings.host_cap, cores),
            BusyTime(context, self._workers),
        )
        self._market = MarketObserver(settings.probe)
        scores = zip(self._workers, self._pricing, strict=True)
        priced_at_speed = all(cpu == context.hosts[host].speed / REFERENCE_SPEED for host, (_, cpu) in scores)
        for text in ineffective_keys(table, settings, self._allocator, len(self._workers), priced_at_speed):
            context.warn(text)
        bags = batching.workload.bags if batching else [applications[-1].bag]
        if bags and bags[-1].arrival_s / settings.beat * len(self._workers) > MANY_BEATS:
            context.warn(f"the workers will send over {MANY_BEATS:,.0f} heartbeats. For long tasks, raise raap.beat.")

    def placements(self) -> Sequence[Placement]:
        submission = self.context.submission
        common = [frozen({"setup": self._setup, "error_rates": submission.error_rates if submission else {}})]
        params = [frozen({"setup": self._setup, "price": price, "cpu": cpu}) for price, cpu in self._pricing]
        return [
            Placement(GATEWAY, SECTION, self._gateway_class(), [self._gateway], common),
            Placement(WORKERS, SECTION, Volunteer, self._workers, params),
            Placement(CLIENT, SECTION, Client, [self._client], common),
        ]

    def observers(self) -> Sequence[Observer]:
        return [self._market]

    def describe(self) -> Mapping[str, str]:
        settings, applications = self._setup.settings, self._setup.applications
        prices = [price for price, _ in self._pricing if price is not None]
        buddies = counted(hypercube.dimension(settings.groups), "buddy", "buddies")
        tasks = counted(sum(application.order.tasks for application in applications), "task")
        return {
            "profile": settings.profile,
            "allocator": self._allocator.name,
            "workers": f"{len(self._workers):,}",
            "prices": f"{min(prices):.4g} to {max(prices):.4g}" if prices else "measured at the start",
            "groups": f"{settings.groups:,}, each with {buddies}",
            "applications": "batches of ready tasks" if self._setup.batching else f"{len(applications):,}, of {tasks}",
        }

    def on_revised(self, newer: Raap) -> None:
        if len(newer._setup.applications) > len(self._setup.applications):
            self._setup.applications = newer._setup.applications
            self._setup.funds.update(newer._setup.funds)
            self._setup.on_more()

    def on_rows(self, rows: Rows) -> None:
        self._tallies.on_rows(rows)

    def gauges(self) -> Sequence[Sample]:
        return gauges(self._setup, self._tallies)

    def summarize(self, outcome: Outcome) -> Findings:
        setup, tallies, clock = self._setup, self._tallies, HostClock(self.context, self._client)
        rows = [application_row(k, a, tallies.applications[k], clock) for k, a in enumerate(tallies.submitted)]
        workers = [worker_row(k, self.context.hosts[host].name, tallies) for k, host in enumerate(self._workers)]
        tables = [
            Rows("raap_applications", SECTION, ApplicationRow._fields, [list(row) for row in rows]),
            Rows("raap_workers", SECTION, WORKER_COLUMNS, workers),
        ]
        summary = Summary(setup, tallies, rows, outcome)
        figures, warnings = summary.figures(self._market.fairness.value, self._parties), list(summary.warnings())
        return Findings.of(SECTION, figures, tables=tables, warnings=warnings, violations=tallies.invariants.violations)

    @staticmethod
    def summary_tables(summary: Mapping[str, Any]) -> Sequence[SummaryTable]:
        tables = [
            SummaryTable("RAAP grid", GRID_FIGURES, {"": summary[SECTION]}),
            SummaryTable("RAAP applications", APPLICATION_FIGURES, summary[SECTION]["applications"]),
        ]
        if parties := summary[SECTION].get("parties"):
            tables.append(SummaryTable("RAAP parties", PARTY_FIGURES, parties))
        return tables

    def _gateway_class(self) -> type[Gateway]:
        if self.context.submission is None:
            return Gateway
        from gridloom.coordinator.gateway.workload import BatchGateway, JobGateway

        return BatchGateway if self._setup.batching else JobGateway

    def _read_applications(self, settings: RaapSettings) -> tuple[list[Application], dict[str, int], Batching | None]:
        """By default a workload bids enough for any worker."""
        if self.context.submission is None:
            with located(place="applications"):
                return *read_applications(settings, self.context), None
        own = self._pricing[: len(self.context.own_hosts_of(settings.workers))]
        bid = settings.bid or max(price or BENCHMARK_BID for price, _ in own)
        workload = self.context.submission.workload
        if not needs_batches(workload):
            return *from_workload(workload, bid, settings.priority), None
        fewest_cores = min(self.context.hosts[host].cores for host in self._workers[: len(own)])
        return [], {WORKLOAD: to_micro(MAX_FUNDS)}, Batching(workload, bid, settings.priority, fewest_cores)

    def _check_groups(self, settings: RaapSettings) -> None:
        workers, groups = len(self._workers), settings.groups
        if groups > workers:
            problem = f"there are {groups:,} groups for {counted(workers, 'worker')}"
            raise InputError(problem, "Each needs a worker to coordinate it: use fewer.", place="groups")
        if groups > 1 and workers < groups * (settings.group_min or 0):
            self.context.warn(
                f"{workers:,} workers are too few for {groups:,} groups of raap.group_min = {settings.group_min}, "
                "so some groups will dissolve."
            )


def _rules(settings: RaapSettings) -> Rules:
    return Rules(
        market_step=settings.market_step,
        streak_down=settings.streak_down or settings.streak,
        streak_up=settings.streak_up or settings.streak,
        performance_factor=settings.performance_factor,
        host_cap=settings.host_cap,
        trim=settings.trim,
        k_min=settings.k_min,
        k_max=settings.k_max,
        reserve_price=settings.reserve_price,
    )
