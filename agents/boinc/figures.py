"""The summary, the tables and the invariants of a BOINC run, from the rows that its agents record."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from gridloom.agents.boinc import cautions
from gridloom.agents.boinc.ending import own_end, use_until
from gridloom.agents.boinc.intake import take_rows
from gridloom.agents.boinc.pool import Pool
from gridloom.agents.boinc.tally import BatchRow, Tally, project_figures
from gridloom.agents.boinc.usage import Usage
from gridloom.protocol.figures import Breaches
from gridloom.protocol.results import Rows
from gridloom.protocol.system import Findings, Grid, Metric, Outcome

PROJECT_METRICS = (
    Metric("units_done", "units done", "count"),
    Metric("units_per_day", "units a day"),
    Metric("cluster_equivalence", "cluster equivalence"),
    Metric("tasks_sent", "tasks sent", "count"),
    Metric("tasks_timed_out", "tasks timed out", "count"),
    Metric("waste", "waste", "fraction"),
    Metric("miss_rate", "miss rate", "fraction"),
    Metric("tasks_per_unit", "tasks for each unit"),
    Metric("results_invalid", "invalid results", "count"),
    Metric("wrong_accepted", "wrong answers accepted", "count"),
    Metric("turnaround_p50_s", "turnaround, median", "seconds"),
    Metric("turnaround_p99_s", "turnaround, 99 %", "seconds"),
    Metric("batch_response_mean_s", "batch response", "seconds"),
    Metric("batches_unfinished", "batches unfinished", "count"),
    Metric("requests_per_second", "requests a second"),
    Metric("credit", "credit"),
    Metric("cpu_s", "CPU time", "seconds"),
)
GRID_METRICS = (
    Metric("clients", "clients", "count"),
    Metric("on_fraction", "time on", "fraction"),
    Metric("capacity", "capacity (1 Gf cores)"),
    Metric("idle_fraction", "idle share", "fraction"),
    Metric("wasted_fraction", "wasted share", "fraction"),
    Metric("share_violation", "share violation"),
    Metric("monotony", "monotony"),
)
GROUP_METRICS = (
    *GRID_METRICS,
    Metric("miss_rate", "miss rate", "fraction"),
    Metric("turnaround_mean_s", "turnaround, mean", "seconds"),
    Metric("results_invalid", "invalid results", "count"),
    Metric("credit", "credit"),
)


class Figures:
    def __init__(self, grid: Grid, tallies: Iterable[Tally], clients: dict[str, Usage], groups: Sequence[str]) -> None:
        self._grid = grid
        self._tallies = {tally.project.name: tally for tally in tallies}
        self._clients = clients
        """By address."""
        self._groups = {name: grid.groups[name] for name in groups}

    def see(self, rows: Rows) -> None:
        take_rows(rows, self._tallies, self._clients)

    def conclude(self, outcome: Outcome) -> Findings:
        findings = Findings({})
        for total in outcome.totals:
            self._tallies[dict(total.labels)["project"]].total(total)
        for usage in self._clients.values():
            for project, account in usage.accounts.items():
                self._tallies[project].cpu_s += account.cpu_s
        for tally in self._tallies.values():
            tally.close(findings.warnings, findings.breaches)
        end_s = own_end(self._tallies.values(), outcome.end_s)
        hosts, projects = self._hosts(outcome, end_s, findings), self._projects(end_s, outcome.complete, findings)
        findings.summary["boinc"] = {**hosts, "projects": projects}
        return findings

    def _projects(self, end_s: float, complete: bool, findings: Findings) -> dict[str, Any]:
        each = [(tally, list(tally.batches(end_s))) for tally in self._tallies.values()]
        projects = {}
        for table in dict.fromkeys(tally.project.table for tally, _ in each):
            copies = [copy for copy in each if copy[0].project.table == table]
            project = copies[0][0].project
            projects[table] = project_figures(copies, end_s, complete)
            findings.warnings += cautions.of_figures(project, projects[table], end_s - project.warmup_s, complete)
        by_copy = ({"project": copy[0].project.name, **project_figures([copy], end_s, complete)} for copy in each)
        by_client = (
            {"project": project, "client": address, **account.figures(complete)}
            for project in self._tallies
            for address, usage in self._clients.items()
            if (account := usage.accounts.get(project))
        )
        findings.tables += [
            _table("boinc_projects", by_copy),
            Rows("boinc_batches", "boinc", BatchRow._fields, [list(row) for _, rows in each for row in rows]),
            _table("boinc_clients", by_client, ("project", "client")),
        ]
        return projects

    def _hosts(self, outcome: Outcome, end_s: float, findings: Findings) -> dict[str, Any]:
        grid, pools = Pool(), {name: Pool() for name in self._groups}
        groups_of: dict[int, tuple[str, ...]] = {}
        for name, members in self._groups.items():
            groups_of |= {host: (*groups_of.get(host, ()), name) for host in members}
        breaches = Breaches()

        def add(usage: Usage) -> dict[str, Any]:
            use, groups = outcome.hosts[usage.place], groups_of[usage.place]
            for text in usage.breaches(use, outcome.alone):
                breaches.add(text)
            own = Pool.of(usage, use if end_s == outcome.end_s else use_until(end_s, use, self._grid), outcome.alone)
            for pool in (grid, *map(pools.__getitem__, groups)):
                pool.add(own)
            return {"host": usage.host.name, "groups": ";".join(groups), **own.figures(end_s, outcome.complete)}

        findings.tables.append(_table("boinc_hosts", map(add, self._clients.values())))
        findings.breaches += breaches
        done_flop = math.fsum(tally.computed_flop for tally in self._tallies.values())
        if done_flop > grid.capacity_flop * (1 + 1e-5):
            findings.breaches.append(f"{done_flop:.6g} flop are done, but the hosts could do {grid.capacity_flop:.6g}")
        whole, *parts = (
            {"clients": pool.clients, **pool.figures(end_s, outcome.complete)} for pool in (grid, *pools.values())
        )
        groups = dict(zip(pools, parts, strict=True))
        findings.tables.append(_table("boinc_groups", ({"group": name, **own} for name, own in groups.items())))
        return {**whole, "groups": groups}


def _table(name: str, rows: Iterable[Mapping[str, Any]], columns: tuple[str, ...] = ()) -> Rows:
    cells: list[list[Any]] = []
    for row in rows:
        columns = columns if cells else tuple(row)
        cells.append(list(row.values()))
    return Rows(name, "boinc", columns, cells)
