"""The summary, the tables and the invariants of a BOINC run, from the rows that its agents record."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from gridloom.agents.boinc import cautions
from gridloom.agents.boinc.batches import BatchRow, batch_rows
from gridloom.agents.boinc.ending import own_end, use_until
from gridloom.agents.boinc.holdings import TOLERANCE_S
from gridloom.agents.boinc.intake import take_rows
from gridloom.agents.boinc.pool import Pool, task_figures
from gridloom.agents.boinc.project_figures import ProjectFigures, RunFacts
from gridloom.agents.boinc.tally import Tally
from gridloom.agents.boinc.unknown import reasons_of, with_nulls
from gridloom.agents.boinc.usage import Usage
from gridloom.protocol.figures.means import Violations
from gridloom.protocol.output import Rows
from gridloom.protocol.system import Figure, Findings, Outcome, SystemContext

PROJECT_FIGURES = (
    Figure("units_done", "units done", "count"),
    Figure("units_per_day", "units a day"),
    Figure("cluster_equivalence", "cluster equivalence"),
    Figure("cluster_equivalence_at_most", "cluster equivalence, at most"),
    Figure("tasks_sent", "tasks sent", "count"),
    Figure("tasks_timed_out", "tasks timed out", "count"),
    Figure("waste", "waste", "fraction"),
    Figure("miss_rate", "miss rate", "fraction"),
    Figure("tasks_per_unit", "tasks for each unit"),
    Figure("results_invalid", "invalid results", "count"),
    Figure("wrong_accepted", "wrong answers accepted", "count"),
    Figure("turnaround_p50_s", "turnaround, median", "seconds"),
    Figure("turnaround_p99_s", "turnaround, 99 %", "seconds"),
    Figure("batch_response_mean_s", "batch response", "seconds"),
    Figure("batch_response_mean_at_least_s", "batch response, at least", "seconds"),
    Figure("batches_unfinished", "batches unfinished", "count"),
    Figure("requests_per_second", "requests a second"),
    Figure("credit", "credit"),
    Figure("cpu_s", "CPU time", "seconds"),
)
GRID_FIGURES = (
    Figure("clients", "clients", "count"),
    Figure("on_fraction", "time on", "fraction"),
    Figure("capacity", "capacity (1 Gf cores)"),
    Figure("idle_fraction", "idle share", "fraction"),
    Figure("wasted_fraction", "wasted share", "fraction"),
    Figure("share_violation", "share violation"),
    Figure("monotony", "monotony"),
)
GROUP_FIGURES = (
    *GRID_FIGURES,
    Figure("miss_rate", "miss rate", "fraction"),
    Figure("turnaround_mean_s", "turnaround, mean", "seconds"),
    Figure("results_invalid", "invalid results", "count"),
    Figure("credit", "credit"),
)


class Figures:
    def __init__(
        self, context: SystemContext, tallies: Iterable[Tally], clients: dict[str, Usage], groups: Sequence[str]
    ) -> None:
        self._context = context
        self._tallies = {tally.project.name: tally for tally in tallies}
        self._clients = clients
        """By address."""
        self._groups = list(dict.fromkeys(groups))

    def on_rows(self, rows: Rows) -> None:
        take_rows(rows, self._tallies, self._clients)

    def summarize(self, outcome: Outcome) -> Findings:
        findings = Findings({})
        for total in outcome.totals:
            self._tallies[dict(total.labels)["project"]].total(total)
        end_s = own_end(self._tallies.values(), outcome.end_s)
        for tally in self._tallies.values():
            tally.close(end_s, outcome.complete, findings.violations)
        run = self._run_facts(end_s, outcome.complete)
        copies = {name: (tally, list(batch_rows(tally, end_s))) for name, tally in self._tallies.items()}
        tables = {
            table: ProjectFigures([copy for copy in copies.values() if copy[0].project.table == table], run)
            for table in dict.fromkeys(tally.project.table for tally in self._tallies.values())
        }
        by_copy = {name: tables[tally.project.table] for name, tally in self._tallies.items()}
        hosts = self._hosts(outcome, end_s, by_copy, findings)
        projects = {}
        for table, project in tables.items():
            projects[table] = with_nulls(project.figures)
            findings.null_reasons |= reasons_of(project.figures, f"boinc.projects.{table}")
            findings.warnings += cautions.of_figures(project.project, projects[table], outcome.complete)
        each = ({"project": copy.project.name, **copy.figures} for table in tables.values() for copy in table.copies)
        findings.tables += [
            _table("boinc_projects", each),
            Rows(
                "boinc_batches", "boinc", BatchRow._fields, [list(row) for _, rows in copies.values() for row in rows]
            ),
            _table("boinc_clients", self._by_client(by_copy), ("project", "client")),
        ]
        findings.summary["boinc"] = {**hosts, "projects": projects}
        return findings

    def _run_facts(self, end_s: float, complete: bool) -> RunFacts:
        clients = self._clients.values()
        # A speed profile may take a host above its nominal speed.
        peak = math.fsum(math.inf if u.host.speed_profile else u.host.speed * u.host.cores for u in clients)
        faultless = not any(usage.setup.conduct.error_rate or usage.setup.conduct.cheat_rate for usage in clients)
        return RunFacts(end_s, complete and end_s + TOLERANCE_S >= (self._context.duration_s or 0.0), peak, faultless)

    def _by_client(self, projects: Mapping[str, ProjectFigures]) -> Iterator[dict[str, Any]]:
        for name, project in projects.items():
            for address, usage in self._clients.items():
                account = usage.accounts.get(name)
                if account is not None and (account.sent or account.cpu_s or account.credit or account.invalid):
                    figures = task_figures({project: account}, {project: account.estimate(project.rule)})
                    yield {"project": name, "client": address, **figures}

    def _hosts(
        self, outcome: Outcome, end_s: float, projects: Mapping[str, ProjectFigures], findings: Findings
    ) -> dict[str, Any]:
        warmup_s = min(end_s, next(iter(projects.values())).project.warmup_s)
        kinds: defaultdict[tuple[str, ...], Pool] = defaultdict(Pool)
        violations, capacities = Violations(), []

        def add(usage: Usage) -> dict[str, Any]:
            use = outcome.hosts[usage.place]
            for text in usage.violations(use, outcome.alone):
                violations.add(text)
            use = use if end_s == outcome.end_s else use_until(end_s, use, self._context)
            capacities.append(use.capacity_flop * usage.host.cores)
            own = Pool.of(usage, use, use_until(warmup_s, use, self._context), outcome.alone, projects)
            kinds[usage.groups].add(own)
            figures = own.figures(end_s - warmup_s, lambda project, account: account.estimate(project.rule))
            return {"host": usage.host.name, "groups": ";".join(usage.groups), **figures}

        def of_group(group: str | None) -> dict[str, Any]:
            pool = Pool()
            for groups, part in kinds.items():
                if group is None or group in groups:
                    pool.add(part)
            figures = pool.figures(end_s - warmup_s, lambda project, _: project.tasks(group))
            findings.null_reasons |= reasons_of(figures, "boinc" if group is None else f"boinc.groups.{group}")
            return {"clients": pool.clients, **with_nulls(figures)}

        findings.tables.append(_table("boinc_hosts", map(add, self._clients.values())))
        findings.violations += violations
        done_flop, most_flop = math.fsum(tally.right_flop for tally in self._tallies.values()), math.fsum(capacities)
        if done_flop > most_flop * (1 + 1e-5):
            findings.violations.append(f"{done_flop:.6g} flop are done, but the hosts could do {most_flop:.6g}")
        whole, groups = of_group(None), {name: of_group(name) for name in self._groups}
        findings.tables.append(_table("boinc_groups", ({"group": name, **own} for name, own in groups.items())))
        return {**whole, "groups": groups}


def _table(name: str, rows: Iterable[Mapping[str, Any]], columns: tuple[str, ...] = ()) -> Rows:
    cells: list[list[Any]] = []
    for row in rows:
        columns = columns if cells else tuple(row)
        cells.append(list(with_nulls(row).values()))
    return Rows(name, "boinc", columns, cells)
