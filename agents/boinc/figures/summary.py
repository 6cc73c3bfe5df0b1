"""The summary, the tables and the invariants of a BOINC run, from the rows that its agents record."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from gridloom.agents.boinc.figures.batches import BatchRow, batch_rows, end_of_work, last_unit_s
from gridloom.agents.boinc.figures.hosts import HostPool, counts_of, task_figures, use_until
from gridloom.agents.boinc.figures.projects import ProjectFigures, RunFacts
from gridloom.agents.boinc.figures.totals.client import Account, ClientTotals
from gridloom.agents.boinc.figures.totals.project import ProjectTotals
from gridloom.agents.boinc.figures.totals.rows import add_rows
from gridloom.agents.boinc.scenario.warnings import result_warnings
from gridloom.agents.boinc.timing import TOLERANCE_S
from gridloom.protocol.figures.means import Violations
from gridloom.protocol.figures.summary import Findings, Outcome, Unknown, split_unknown
from gridloom.protocol.output import Rows
from gridloom.protocol.plan import Placement
from gridloom.protocol.scheduling.known_jobs import KnownJobs
from gridloom.protocol.sections import SystemContext


class Summarizer:
    """Sums rows during the run, and turns the totals into findings at its end."""

    def __init__(
        self, context: SystemContext, servers: Sequence[Placement], clients: Placement, groups: Sequence[str]
    ) -> None:
        self._context = context
        self._groups = list(dict.fromkeys(groups))
        self._totals: dict[str, ProjectTotals] = {}
        self._jobs: KnownJobs | None = None
        for server in servers:
            project = server.params[0]["setup"]
            if project.fed is not None:
                self._jobs = KnownJobs(project.fed)
                project = replace(project, workload=self._jobs.workload)
            self._totals[project.name] = ProjectTotals(project, context, server.hosts[0])
        groups_of = _groups_by_host(context, self._groups)
        self._clients: dict[str, ClientTotals] = {}
        for index, params in zip(clients.hosts, clients.params, strict=True):
            host = context.hosts[index]
            address = f"{clients.name}@{host.name}"
            self._clients[address] = ClientTotals(address, index, host, params["setup"], groups_of[index])

    def on_rows(self, rows: Rows) -> None:
        if self._jobs is not None:
            self._jobs.on_rows(rows)
        add_rows(rows, self._totals, self._clients)

    def summarize(self, outcome: Outcome) -> Findings:
        findings = Findings({})
        for total in outcome.totals:
            self._totals[dict(total.labels)["project"]].add_counter(total)
        clients_ended_s = max(client.ended_s for client in self._clients.values())
        end_s = end_of_work(self._totals.values(), clients_ended_s, outcome.end_s)
        run = self._run_facts(end_s, outcome.complete)
        for totals in self._totals.values():
            totals.close(
                end_s, outcome.complete, run.batches_ended and bool(totals.project.batches), findings.violations
            )
        copies = {name: (totals, list(batch_rows(totals, end_s))) for name, totals in self._totals.items()}
        tables = {
            table: ProjectFigures([copy for copy in copies.values() if copy[0].project.table == table], run)
            for table in dict.fromkeys(totals.project.table for totals in self._totals.values())
        }
        by_copy = {name: tables[totals.project.table] for name, totals in self._totals.items()}
        hosts = self._hosts(outcome, end_s, by_copy, findings)
        projects = {}
        for table, project in tables.items():
            figures = project.figures | ({"apps": apps} if (apps := project.app_figures()) else {})
            projects[table] = split_unknown(figures, f"boinc.projects.{table}", findings.null_reasons)
            findings.warnings += result_warnings(project.project, projects[table], outcome.complete, end_s)
        batches = [list(row) for _, rows in copies.values() for row in rows]
        findings.tables += [
            *_project_tables([copy for table in tables.values() for copy in table.copies]),
            *self._user_table(),
            Rows("boinc_batches", "boinc", BatchRow._fields, batches),
            _table("boinc_clients", self._by_client(by_copy), ("project", "client")),
        ]
        users = len({client.user or client.host_index for client in self._clients.values()})
        rpcs = sum(own["rpcs"] for own in projects.values())
        findings.summary["boinc"] = {
            **hosts,
            "users": users,
            "rpcs": rpcs,
            "projects": projects,
        }
        return findings

    def _run_facts(self, end_s: float, complete: bool) -> RunFacts:
        clients = self._clients.values()
        # A speed profile may take a host above its nominal speed.
        peak = math.fsum(math.inf if one.speed_varies else one.speed * one.cores for one in clients)
        peak += math.fsum(client.gpu_speed for client in clients)
        error_free = not any(client.setup.settings.error_rate or client.setup.settings.cheat_rate for client in clients)
        reached_end = complete and end_s + TOLERANCE_S >= (self._context.duration_s or 0.0)
        last_s = max((last_unit_s(one) for one in self._totals.values() if one.project.batches), default=math.inf)
        return RunFacts(end_s, reached_end, last_s < math.inf, peak, error_free)

    def _user_table(self) -> list[Rows]:
        """Only if some user owns several hosts. One that owns a single host goes by the host's name."""
        if not any(client.user for client in self._clients.values()):
            return []
        hosts: Counter[str] = Counter()
        totals: defaultdict[str, Account] = defaultdict(Account)
        for client in self._clients.values():
            user = client.user or client.host_name
            hosts[user] += 1
            for account in client.accounts:
                totals[user].add(account)
        return [
            _table("boinc_users", ({"user": user, "clients": hosts[user], **counts_of(totals[user])} for user in hosts))
        ]

    def _by_client(self, projects: Mapping[str, ProjectFigures]) -> Iterator[dict[str, Any]]:
        for name, project in projects.items():
            for address, client in self._clients.items():
                account = client.find_account(name)
                if account is not None and (account.sent or account.used_s or account.credit or account.invalid):
                    figures = task_figures({project: account}, {project: account.estimate(project.rule)})
                    yield {"project": name, "client": address, **figures}

    def _hosts(
        self, outcome: Outcome, end_s: float, projects: Mapping[str, ProjectFigures], findings: Findings
    ) -> dict[str, Any]:
        warmup_s = min(end_s, next(iter(projects.values())).project.warmup_s)
        by_groups: defaultdict[tuple[str, ...], HostPool] = defaultdict(HostPool)
        violations, capacities = Violations(), []

        def add(client: ClientTotals) -> dict[str, Any]:
            use = outcome.hosts[client.host_index]
            for text in client.violations(use, outcome.alone):
                violations.add(text)
            use = use if end_s == outcome.end_s else use_until(end_s, use, self._context)
            capacities.append(use.capacity_flop * client.cores + use.on_s * client.gpu_speed)
            own = HostPool.of(client, use, use_until(warmup_s, use, self._context), outcome.alone, projects)
            by_groups[client.groups].add(own)
            figures = own.figures(end_s - warmup_s, lambda project, account: account.estimate(project.rule))
            return {"host": client.host_name, "groups": ";".join(client.groups), **figures, "user": client.user}

        def of_group(group: str | None) -> dict[str, Any]:
            pool = HostPool()
            for groups, part in by_groups.items():
                if group is None or group in groups:
                    pool.add(part)
            figures = pool.figures(end_s - warmup_s, lambda project, _: project.work.tasks_of(group))
            name = "boinc" if group is None else f"boinc.groups.{group}"
            return {"clients": pool.clients, **split_unknown(figures, name, findings.null_reasons)}

        findings.tables.append(_table("boinc_hosts", map(add, self._clients.values())))
        findings.violations += violations
        done_flop, most_flop = math.fsum(totals.right_flop for totals in self._totals.values()), math.fsum(capacities)
        if done_flop > most_flop * (1 + 1e-5):
            findings.violations.append(f"{done_flop:.6g} flop are done, but the hosts could do {most_flop:.6g}")
        whole, groups = of_group(None), {name: of_group(name) for name in self._groups}
        findings.tables.append(_table("boinc_groups", ({"group": name, **own} for name, own in groups.items())))
        return {**whole, "groups": groups}


def _project_tables(copies: Sequence[ProjectFigures]) -> Iterator[Rows]:
    """Applications and versions have a table only if a project has several."""
    yield _table("boinc_projects", ({"project": copy.project.name, **copy.figures} for copy in copies))
    if any(len(copy.project.apps) > 1 for copy in copies):
        yield _table("boinc_apps", (row for copy in copies for row in copy.app_rows()))
    if any(len(app.versions) > 1 or len(copy.project.apps) > 1 for copy in copies for app in copy.project.apps):
        yield _table("boinc_versions", (row for copy in copies for row in copy.version_rows()))


def _groups_by_host(context: SystemContext, names: Sequence[str]) -> dict[int, tuple[str, ...]]:
    """Hosts in the same groups share one tuple."""
    groups: dict[int, tuple[str, ...]] = {}
    shared: dict[tuple[str, ...], tuple[str, ...]] = {}
    for name in names:
        for host in context.groups[name]:
            own = (*groups.get(host, ()), name)
            groups[host] = shared.setdefault(own, own)
    return groups


def _table(name: str, rows: Iterable[Mapping[str, Any]], columns: tuple[str, ...] = ()) -> Rows:
    cells: list[list[Any]] = []
    for row in rows:
        columns = columns if cells else tuple(row)
        cells.append([None if isinstance(value, Unknown) else value for value in row.values()])
    return Rows(name, "boinc", columns, cells)
