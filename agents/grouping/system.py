"""Group scheduling and eager scheduling as a system: a server, and a volunteer on each of its hosts."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from gridloom.agents.grouping.figures.observer import ClassObserver
from gridloom.agents.grouping.figures.plots import plots
from gridloom.agents.grouping.figures.prometheus import METRICS
from gridloom.agents.grouping.figures.summary import FIGURES, SummaryBuilder
from gridloom.agents.grouping.measures import classify, true_means
from gridloom.agents.grouping.server.agent import Server
from gridloom.agents.grouping.settings import GroupingSettings, VolunteerSettings, read_settings
from gridloom.agents.grouping.setup import SECTION, SERVERS, VOLUNTEERS, Setup
from gridloom.agents.grouping.volunteer.agent import Volunteer
from gridloom.model.errors import InputError, located
from gridloom.model.hosts.windows import WindowMeans
from gridloom.model.memory import Footprint
from gridloom.model.settings import frozen, keys_of, read_table, without_effect
from gridloom.model.units import counted, format_amount
from gridloom.protocol.figures.summary import Findings, Outcome, SummaryTable
from gridloom.protocol.output import Rows
from gridloom.protocol.packing import Room, Shape
from gridloom.protocol.plan import Observer, Placement
from gridloom.protocol.sections import SystemContext, subtable_for, with_defaults
from gridloom.protocol.system import System


class Grouping(System):
    section = SECTION
    host_keys = tuple(keys_of(VolunteerSettings))
    schedulers = ("grouping", "eager")
    hosts_key = "volunteers"
    accepts_hosts = True
    error_key = "errors"
    colludes = True
    footprint = Footprint(9_000)
    endless = False
    figures = FIGURES
    headlines = ("makespan_s", "accepted")
    metrics = METRICS
    plots = staticmethod(plots)

    def __init__(self, table: Mapping[str, Any], context: SystemContext) -> None:
        if context.duration_s is None:
            raise InputError("[grouping] needs a limit", 'Add duration = "8h" at the top.', place="duration")
        self.context = context
        with located(place=SECTION):
            settings = read_settings(table, context.submission)
            self._server = context.host_of(settings.server, "server")
            self._hosts = context.hosts_of(settings.volunteers, "volunteers")
            if (settings.votes or 0) > len(self._hosts):
                raise InputError("there are fewer volunteers than votes", "Ask for fewer.", place="votes")
        inherited = subtable_for(VolunteerSettings, table)
        common: VolunteerSettings = settings
        self._volunteer_settings = context.per_host(
            SECTION, self._hosts, common, lambda own: read_table(VolunteerSettings, with_defaults(inherited, own))
        )
        self._true_means = [true_means(context.hosts[host], context.seed, context.duration_s) for host in self._hosts]
        room = cache(Room)
        rooms = [room(host.cores, host.memory) for host in map(context.hosts.__getitem__, self._hosts)]
        self._setup = Setup(settings, context, rooms, [1 - own.errors for own in self._volunteer_settings])
        if settings.votes and self._setup.workload is not None:
            self._refuse_too_few_voters(settings.votes, self._setup.workload.most_memory_bytes)
        addresses = {f"{VOLUNTEERS}@{context.hosts[host].name}": host for host in self._hosts}
        self._figures = SummaryBuilder(self._setup, self._server, addresses, context.hosts)
        self._warn_about_conflicts(settings)
        self._warn_about_ineffective_keys(table, settings)

    def placements(self) -> Sequence[Placement]:
        params = [
            frozen({"setup": self._setup, "volunteer": own, "declared": self._declared(own, means)})
            for own, means in zip(self._volunteer_settings, self._true_means, strict=True)
        ]
        return [
            Placement(SERVERS, SECTION, Server, [self._server], [frozen({"setup": self._setup})]),
            Placement(VOLUNTEERS, SECTION, Volunteer, self._hosts, params),
        ]

    def observers(self) -> Sequence[Observer]:
        return [ClassObserver(self._setup.settings.beat)]

    def describe(self) -> Mapping[str, str]:
        settings, classes, tasks = self._setup.settings, self._true_classes(), self._figures.arrivals.tasks
        return {
            "scheduler": f"{settings.scheduler}, {'with' if settings.migration else 'without'} migration",
            "volunteers": f"{len(self._hosts):,}",
            "true classes": ", ".join(f"{classes[class_]:,} {class_}" for class_ in "ABCD"),
            "tasks": "unlimited" if tasks == math.inf else f"{tasks:,}",
        }

    def on_revised(self, larger: Grouping) -> None:
        self._setup.true_trust, self._setup.hardware = larger._setup.true_trust, larger._setup.hardware
        self._figures.volunteers, self._figures.hosts = larger._figures.volunteers, larger._figures.hosts

    def on_rows(self, rows: Rows) -> None:
        self._figures.on_rows(rows)

    def gauges(self) -> Sequence[tuple[str, str, float]]:
        return [("accepted", "", self._figures.accepted), ("migrations", "", self._figures.counts["resumed"])]

    def progress(self) -> tuple[int, int] | None:
        tasks = self._setup.settings.tasks
        return None if tasks is None else (self._figures.ended, tasks)

    def summarize(self, outcome: Outcome) -> Findings:
        return self._figures.summarize(outcome)

    @staticmethod
    def summary_tables(summary: Mapping[str, Any]) -> Sequence[SummaryTable]:
        return [SummaryTable("Scheduling", FIGURES, {summary[SECTION]["scheduler"]: summary[SECTION]})]

    def _refuse_too_few_voters(self, votes: int, memory_bytes: float) -> None:
        if (hosts := self._setup.hardware.hosts_for(Shape(1, memory_bytes))) < votes:
            size = format_amount(memory_bytes, "B")
            problem = f"a task needs {size} of memory, which only {counted(hosts, 'volunteer has', 'volunteers have')}"
            raise InputError(problem, "Ask for fewer votes, or give more hosts that memory.", place=f"{SECTION}.votes")

    def _true_classes(self) -> Counter[str]:
        setup, hosts = self._setup, self.context.hosts
        return Counter(
            classify(means, setup.mean_task_s(volunteer, hosts[host].speed), setup.settings.alpha_high).class_
            for volunteer, (host, means) in enumerate(zip(self._hosts, self._true_means, strict=True))
        )

    def _declared(self, own: VolunteerSettings, means: WindowMeans) -> WindowMeans:
        declared = own.declare
        given = {"up_s": declared.up, "recovery_s": declared.recovery, "window_s": declared.window}
        return means._replace(**{k: v for k, v in given.items() if v is not None and not self._setup.settings.oracle})

    def _warn_about_ineffective_keys(self, table: Mapping[str, Any], settings: GroupingSettings) -> None:
        replicates = settings.reliability or settings.copies or settings.duplicate_last
        cases = (
            ("pairing group_max site test test_gap", settings.eager, "under eager scheduling"),
            ("checkpoints", settings.eager and settings.migration, "under eager scheduling with migration"),
            ("test_gap", settings.test is None, "without tests"),
            ("migration_cost", not settings.migration, "without migration"),
            ("max_copies", not replicates, "without reliability, copies or duplicate_last"),
            ("max_votes", not settings.voting, "without votes or correctness"),
            ("collude", not any(own.errors for own in self._volunteer_settings), "without errors"),
        )
        tables = {SECTION: table} | {f"hosts.{group}.{SECTION}": own for group, own in self.context.overrides.items()}
        for place, written in tables.items():
            for text in without_effect(place, written, *cases):
                self.context.warn(text)

    def _warn_about_conflicts(self, settings: GroupingSettings) -> None:
        warn = self.context.warn
        if settings.voting and (settings.reliability is not None or settings.copies is not None):
            warn("grouping.reliability and grouping.copies have no effect, since voting replaces replication.")
        if settings.oracle and any(own.declare != VolunteerSettings().declare for own in self._volunteer_settings):
            warn("grouping.oracle uses the true means, so grouping.declare has no effect.")
        if settings.votes and not settings.all_classes_work:
            voters = sum(count for class_, count in self._true_classes().items() if class_ in "AC")
            if 0 < voters < settings.votes:
                warn(f"classes A and C have only {counted(voters, 'volunteer')}, too few for {settings.votes} votes.")
        if settings.correctness is not None and len(self._hosts) < settings.max_votes:
            warn(f"a task may need grouping.max_votes = {settings.max_votes} votes, but there are fewer volunteers.")
