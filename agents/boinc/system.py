"""BOINC as a system: one server for each project, and a client on each volunteer."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from gridloom.agents.boinc.client import Client
from gridloom.agents.boinc.figures import GRID_METRICS, PROJECT_METRICS, Figures
from gridloom.agents.boinc.server import Server
from gridloom.agents.boinc.setup import (
    MAX_PROJECTS,
    BoincSettings,
    ClientSettings,
    KnownProject,
    ProjectSetup,
    client_setup,
    project_setups,
)
from gridloom.model.errors import InputError, located
from gridloom.model.settings import fold, frozen, read_named, read_table
from gridloom.model.units import format_time
from gridloom.protocol.plan import Observer, Placement
from gridloom.protocol.results import Rows
from gridloom.protocol.system import Findings, Grid, Outcome, Panel, System

SECTION = "boinc"
CLIENTS = "boinc:client"
_SERVER = "boinc:server:"


class Backlogs(Observer):
    """Each project's open units and live tasks."""

    system = SECTION

    def __init__(self, agents: Sequence[str]) -> None:
        self.agents = agents

    def reduce(self, now: float, snapshots: Sequence[tuple[str, Any]]) -> list[tuple[str, str, float]]:
        return [
            (name, "project=" + address.partition("@")[0].removeprefix(_SERVER), value)
            for address, snapshot in snapshots
            for name, value in snapshot.items()
        ]

    def combine(self, parts: Sequence[Any]) -> list[tuple[str, str, float]]:
        return [(name, labels, value) for part in parts for name, labels, value in part]


class Boinc(System):
    section = SECTION
    takes_overrides = True

    def __init__(self, table: Mapping[str, Any], grid: Grid) -> None:
        assert grid.duration_s is not None
        self._grid = grid
        with located(place=SECTION):
            settings = read_table(BoincSettings, table)
            with located(place="servers"):
                hosts = grid.hosts_of(settings.servers)
            with located(place="clients"):
                self._clients = grid.hosts_of(settings.clients)
            with located(place="projects"):
                self._projects = self._read_projects(settings.projects)
        self._servers = [
            Placement(_SERVER + project.name, SECTION, Server, [hosts[k % len(hosts)]], [frozen({"setup": project})])
            for k, project in enumerate(self._projects)
        ]
        self._client_params = self._read_clients(table, settings)
        self._figures = Figures(self._projects, self._clients, grid.duration_s)
        if any(grid.hosts[host].cores > 1 for host in self._clients):
            grid.warn("a BOINC client runs one task at a time, so it uses one core of a host that has several.")

    def placements(self) -> Sequence[Placement]:
        return [*self._servers, Placement(CLIENTS, SECTION, Client, self._clients, self._client_params)]

    def observers(self) -> Sequence[Observer]:
        return [Backlogs([server.name for server in self._servers])]

    def facts(self) -> Mapping[str, str]:
        facts = {"clients": f"{len(self._clients):,}"}
        for project, server in zip(self._projects, self._servers, strict=True):
            kind = "burst" if project.burst else "continuous"
            host = self._grid.hosts[server.hosts[0]].name
            facts[f"project {project.name}"] = f"{kind}, deadline {format_time(project.typical_deadline_s)}, on {host}"
        return facts

    def see(self, rows: Rows) -> None:
        self._figures.see(rows)

    def conclude(self, outcome: Outcome) -> Findings:
        return self._figures.conclude(outcome)

    @staticmethod
    def panels(summary: Mapping[str, Any]) -> Sequence[Panel]:
        if SECTION not in summary:
            return []
        return [
            Panel("BOINC grid", GRID_METRICS, {"": summary[SECTION]}),
            Panel("BOINC projects", PROJECT_METRICS, summary[SECTION]["projects"]),
        ]

    def _read_projects(self, tables: object) -> list[ProjectSetup]:
        named = read_named(tables, lambda name, table: project_setups(name, table, self._grid))
        projects = [project for copies in named.values() for project in copies]
        if not 1 <= len(projects) <= MAX_PROJECTS:
            remedy = f"Give from 1 to {MAX_PROJECTS:,}, each under [boinc.projects.NAME]."
            raise InputError(f"there are {len(projects):,} projects", remedy)
        name, count = Counter(project.name for project in projects).most_common(1)[0]
        if count > 1:
            raise InputError(f"a project and a copy of another are both called '{name}'", "Rename one.")
        return projects

    def _read_clients(self, table: Mapping[str, Any], settings: BoincSettings) -> list[Mapping[str, Any]]:
        grid = self._grid
        weights = sum(project.weight for project in self._projects)
        known = tuple(
            KnownProject(p.name, f"{s.name}@{grid.hosts[s.hosts[0]].name}", p.weight / weights, p.reconnect_s)
            for p, s in zip(self._projects, self._servers, strict=True)
        )
        with located(place=SECTION):
            common = frozen({"setup": client_setup(settings, known, grid)})
        params = dict.fromkeys(self._clients, common)
        inherited = {fold(key): value for key, value in table.items() if fold(key) in ClientSettings.__struct_fields__}
        for group, override in grid.overrides.items():
            with located(place=f"hosts.{group}.{SECTION}"):
                own = read_table(ClientSettings, inherited | {fold(key): value for key, value in override.items()})
                members = [host for host in grid.groups[group] if host in params]
                if not members:
                    raise InputError("no host of this group is a BOINC client", "Add the group to boinc.clients.")
                if any(params[host] is not common for host in members):
                    raise InputError("another group overrides some of the same hosts", "Keep the two groups apart.")
                params |= dict.fromkeys(members, frozen({"setup": client_setup(own, known, grid)}))
        return list(params.values())
