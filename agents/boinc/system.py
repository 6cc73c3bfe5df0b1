"""BOINC as a system: one server for each project, and a client on each volunteer."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from gridloom.agents.boinc import cautions
from gridloom.agents.boinc.client import Client
from gridloom.agents.boinc.figures import GRID_FIGURES, GROUP_FIGURES, PROJECT_FIGURES, Figures
from gridloom.agents.boinc.footprint import IDLE_CLIENT, client_footprint
from gridloom.agents.boinc.metrics import METRICS
from gridloom.agents.boinc.observer import SERVER, Backlogs
from gridloom.agents.boinc.plots import plots
from gridloom.agents.boinc.posted import posted_project, posted_section
from gridloom.agents.boinc.projects import MAX_PROJECTS, ProjectSettings, ProjectSetup, project_setups
from gridloom.agents.boinc.server import Server
from gridloom.agents.boinc.tally import Tally
from gridloom.agents.boinc.usage import Usage
from gridloom.agents.boinc.volunteers import SECTION, ClientSettings, Volunteers
from gridloom.model.errors import InputError, located
from gridloom.model.settings import Names, Table, Time, frozen, read_named, read_table
from gridloom.model.units import format_time
from gridloom.protocol.figures.ground_truth import Clock
from gridloom.protocol.output import Rows
from gridloom.protocol.plan import Observer, Placement
from gridloom.protocol.sections import part_for
from gridloom.protocol.system import Findings, Outcome, SummaryTable, System, SystemContext

CLIENTS = "boinc:client"


class BoincSettings(ClientSettings, kw_only=True):
    servers: Names
    """Host groups. Projects are dealt to their hosts in turn."""
    clients: Names
    """Host groups."""
    projects: Table
    """Each is a `[boinc.projects.NAME]`."""
    warmup: Time = 0.0
    """The time at the start that the figures leave out. See docs/boinc-figures.md#the-warm-up."""


class Boinc(System):
    section = SECTION
    takes_overrides = True
    schedulers = ("boinc",)
    hosts_key = "clients"
    footprint = IDLE_CLIENT
    metrics = METRICS
    plots = staticmethod(plots)

    def __init__(self, table: Mapping[str, Any], context: SystemContext) -> None:
        assert context.duration_s is not None
        self._context = context
        table = table if context.submission is None else posted_section(table, context.submission)
        with located(place=SECTION):
            if astray := part_for(ProjectSettings, table).keys() - part_for(BoincSettings, table).keys():
                raise InputError("this is a key of a project", "Put it in [boinc.projects.NAME].", place=min(astray))
            settings = read_table(BoincSettings, table)
            hosts = context.hosts_of(settings.servers, "servers")
            self._clients = context.hosts_of(settings.clients, "clients")
            if settings.warmup >= context.duration_s:
                raise InputError("the warm-up takes the whole run", "Shorten it, or lengthen duration.", place="warmup")
            with located(place="projects"):
                self._projects = self._read_projects(settings.projects, settings.warmup)
        self._groups = [*settings.clients, *context.overrides]
        self._servers = list(_place_servers(self._projects, hosts))
        addresses = [f"{server.name}@{context.hosts[server.hosts[0]].name}" for server in self._servers]
        volunteers = Volunteers(context, self._clients, list(zip(self._projects, addresses, strict=True)))
        self._client_params = volunteers.read(table)
        self.footprint = client_footprint(context, self._projects, self._clients, self._client_params)
        cores = (context.hosts[host].cores for host in self._clients)
        for text in dict.fromkeys(cautions.of_settings(self._projects, self._client_params, cores)):
            context.warn(text)

    def placements(self) -> Sequence[Placement]:
        return [*self._servers, Placement(CLIENTS, SECTION, Client, self._clients, self._client_params)]

    def observers(self) -> Sequence[Observer]:
        return [Backlogs([server.name for server in self._servers])]

    def describe(self) -> Mapping[str, str]:
        facts = {"clients": f"{len(self._clients):,}"}
        for project, server in zip(self._projects, self._servers, strict=True):
            kind = "burst" if project.burst else "continuous"
            host = self._context.hosts[server.hosts[0]].name
            deadline = format_time(project.typical_deadline_s)
            facts[f"project {project.name}"] = f"{kind}, deadline {deadline}, quorum {project.quorum}, on {host}"
        return facts

    def on_rows(self, rows: Rows) -> None:
        self._figures.on_rows(rows)

    def summarize(self, outcome: Outcome) -> Findings:
        return self._figures.summarize(outcome)

    @staticmethod
    def summary_tables(summary: Mapping[str, Any]) -> Sequence[SummaryTable]:
        if SECTION not in summary:
            return []
        groups = summary[SECTION]["groups"]
        return [
            SummaryTable("BOINC grid", GRID_FIGURES, {"": summary[SECTION]}),
            *([SummaryTable("BOINC host groups", GROUP_FIGURES, groups)] if len(groups) > 1 else []),
            SummaryTable("BOINC projects", PROJECT_FIGURES, summary[SECTION]["projects"]),
        ]

    @cached_property
    def _figures(self) -> Figures:
        """Only the launcher needs them."""
        context = self._context
        assert context.duration_s is not None
        groups = _groups_by_host(context, self._groups)
        clients = {
            f"{CLIENTS}@{context.hosts[host].name}": Usage(host, context.hosts[host], params["setup"], groups[host])
            for host, params in zip(self._clients, self._client_params, strict=True)
        }
        clocks = (Clock(context, server.hosts[0]) for server in self._servers)
        tallies = (
            Tally(project, clock, context.duration_s) for project, clock in zip(self._projects, clocks, strict=True)
        )
        return Figures(context, tallies, clients, self._groups)

    def _read_projects(self, tables: Mapping[str, Any], warmup_s: float) -> list[ProjectSetup]:
        if self._context.submission is not None:
            return [posted_project(tables, self._context, warmup_s)]
        named = read_named(tables, lambda name, table: project_setups(name, table, self._context, warmup_s))
        projects = [project for copies in named.values() for project in copies]
        if not 1 <= len(projects) <= MAX_PROJECTS:
            remedy = f"Give from 1 to {MAX_PROJECTS:,}, each under [boinc.projects.NAME]."
            raise InputError(f"there are {len(projects):,} projects", remedy)
        name, count = Counter(project.name for project in projects).most_common(1)[0]
        if count > 1:
            raise InputError(f"a project and a copy of another are both called '{name}'", "Rename one.")
        return projects


def _groups_by_host(context: SystemContext, names: Sequence[str]) -> dict[int, tuple[str, ...]]:
    groups: dict[int, tuple[str, ...]] = {}
    shared: dict[tuple[str, ...], tuple[str, ...]] = {}
    for name in dict.fromkeys(names):
        for host in context.groups[name]:
            own = (*groups.get(host, ()), name)
            groups[host] = shared.setdefault(own, own)
    return groups


def _place_servers(projects: Sequence[ProjectSetup], common: Sequence[int]) -> Iterator[Placement]:
    """The projects that name the same hosts, or none, take those in turn."""
    turns: Counter[tuple[int, ...]] = Counter()
    for project in projects:
        hosts = project.hosts or common
        host = hosts[turns[project.hosts] % len(hosts)]
        turns[project.hosts] += 1
        yield Placement(SERVER + project.name, SECTION, Server, [host], [frozen({"setup": project})])
