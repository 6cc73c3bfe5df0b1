"""The figures of a BOINC run (Donassolo 2011, chapter 4) and its invariants, from the rows that servers record."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from gridloom.agents.boinc.setup import ProjectSetup
from gridloom.model.units import DAY, REFERENCE_SPEED, format_time
from gridloom.protocol.results import Rows
from gridloom.protocol.system import Findings, Metric, Outcome

PROJECT_METRICS = (
    Metric("units_done", "units done", "count"),
    Metric("units_per_day", "units a day"),
    Metric("cluster_equivalence", "cluster equivalence"),
    Metric("tasks_sent", "tasks sent", "count"),
    Metric("tasks_timed_out", "tasks timed out", "count"),
    Metric("waste", "waste", "fraction"),
    Metric("miss_rate", "miss rate", "fraction"),
    Metric("batch_response_s", "batch response", "seconds"),
    Metric("batches_unfinished", "batches unfinished", "count"),
    Metric("cpu_s", "CPU time", "seconds"),
)
GRID_METRICS = (
    Metric("clients", "clients", "count"),
    Metric("on_fraction", "time on", "fraction"),
    Metric("capacity", "capacity (1 Gf machines)"),
    Metric("idle_fraction", "idle while on", "fraction"),
)
_COUNTS = (
    *("units_done", "units_stranded", "units_passed_over", "tasks_sent", "tasks_resent", "tasks_on_time"),
    *("tasks_timed_out", "tasks_live", "requests", "empty_replies", "reports"),
)
_CLIENT_COLUMNS = ("project", "client", "tasks_sent", "tasks_timed_out", "waste")


class BatchRow(NamedTuple):
    project: str
    batch: int
    arrival_s: float
    units: int | None
    flop: float
    units_done: int
    done_s: float | None


class Tally:
    """One project's rows, boiled down."""

    def __init__(self, project: ProjectSetup) -> None:
        self.project = project
        self.counts: Counter[str] = Counter()
        self.cpu_s = 0.0
        self.done_flop = 0.0
        self.done_bits = bytearray()
        self.by_batch: dict[int, tuple[int, float]] = {}
        """The units done, and when the last was."""
        self.by_client: dict[str, list[int]] = {}
        """The tasks sent, and those timed out."""
        self.saw_end = False

    def task(self, client: str, outcome: str, unit_open: bool, due: bool) -> None:
        timed_out = outcome == "timed_out"
        self.counts[f"tasks_{outcome}"] += 1
        self.counts["timed_out_open"] += timed_out and unit_open
        self.counts["tasks_due"] += due
        counts = self.by_client.setdefault(client, [0, 0])
        counts[0] += 1
        counts[1] += timed_out

    def unit(self, time_s: float, unit: int, batch: int, flop: float) -> None:
        byte, bit = divmod(unit, 8)
        self.done_bits.extend(bytes(max(0, byte + 1 - len(self.done_bits))))
        self.counts["done_twice"] += self.done_bits[byte] >> bit & 1
        self.done_bits[byte] |= 1 << bit
        self.done_flop += flop
        self.by_batch[batch] = self.by_batch.get(batch, (0, 0.0))[0] + 1, time_s

    def batches(self, end_s: float) -> list[BatchRow]:
        rows: list[BatchRow] = []
        for number in itertools.count() if self.project.burst else ():
            bag = self.project.workload.bag(number)
            if bag is None or bag.arrival_s >= end_s:
                break
            done, last_s = self.by_batch.get(number, (0, 0.0))
            done_s = last_s if done == bag.count else None
            flop = self.project.workload.flop_of(bag)
            rows.append(BatchRow(self.project.name, number, bag.arrival_s, bag.count, flop, done, done_s))
        return rows


class Figures:
    def __init__(self, projects: Sequence[ProjectSetup], clients: Sequence[int], duration_s: float) -> None:
        self._tallies = {project.name: Tally(project) for project in projects}
        self._clients = clients
        self._duration_s = duration_s

    def see(self, rows: Rows) -> None:
        if rows.table == "boinc_tasks":
            for project, client, deadline_s, outcome, unit_open in rows.pick(
                "project", "client", "deadline_s", "outcome", "unit_open"
            ):
                self._tallies[project].task(client, outcome, unit_open, deadline_s <= self._duration_s)
        elif rows.table == "boinc_units":
            for project, *unit in rows.pick("project", "time_s", "unit", "batch", "flop"):
                self._tallies[project].unit(*unit)

    def conclude(self, outcome: Outcome) -> Findings:
        self._add_records(outcome)
        tallies = list(self._tallies.values())
        batches = {tally.project.name: tally.batches(outcome.end_s) for tally in tallies}
        findings = Findings({})
        for tally in tallies:
            _check_project(tally, findings)
        projects = {}
        for table in dict.fromkeys(tally.project.table for tally in tallies):
            copies = [tally for tally in tallies if tally.project.table == table]
            projects[table] = _figures(copies, batches, outcome)
            findings.warnings += _cautions(copies[0].project, projects[table], outcome)
        findings.summary["boinc"] = {**self._grid(outcome, findings), "projects": projects}
        each = [{"project": name, **_figures([tally], batches, outcome)} for name, tally in self._tallies.items()]
        by_client = [
            [tally.project.name, client, sent, timed_out, timed_out / sent]
            for tally in tallies
            for client, (sent, timed_out) in sorted(tally.by_client.items())
        ]
        findings.tables += [
            Rows("boinc_projects", "boinc", tuple(each[0]), [list(figures.values()) for figures in each]),
            Rows("boinc_batches", "boinc", BatchRow._fields, [list(row) for rows in batches.values() for row in rows]),
            Rows("boinc_clients", "boinc", _CLIENT_COLUMNS, by_client),
        ]
        return findings

    def _add_records(self, outcome: Outcome) -> None:
        for total in outcome.totals:
            tally = self._tallies[dict(total.labels)["project"]]
            if total.name == "cpu_s":
                tally.cpu_s = total.sum
                continue
            tally.counts[total.name] = round(total.sum)
            tally.saw_end |= total.name == "units_stranded"
            if total.name in ("tasks_sent", "tasks_resent", "empty_replies"):
                tally.counts["requests"] += total.count

    def _grid(self, outcome: Outcome, findings: Findings) -> dict[str, Any]:
        use = [outcome.hosts[host] for host in self._clients if host in outcome.hosts]
        on_s = math.fsum(host.on_s for host in use)
        busy_s = math.fsum(host.busy_core_s for host in use)
        idle_s = math.fsum(max(0.0, host.on_s - host.busy_core_s) for host in use)
        capacity_flop = math.fsum(host.capacity_flop for host in use)
        cpu_s = math.fsum(tally.cpu_s for tally in self._tallies.values())
        done_flop = math.fsum(tally.done_flop for tally in self._tallies.values())
        if done_flop > capacity_flop * (1 + 1e-5):
            findings.breaches.append(f"{done_flop:.6g} flop are done, but the hosts could do only {capacity_flop:.6g}")
        # A crash takes the record of its unfinished tasks with it, and other systems use the processors too.
        all_seen = outcome.alone and not any(host.crashes for host in use)
        if not math.isclose(cpu_s, busy_s, rel_tol=1e-6, abs_tol=1e-3) and (all_seen or cpu_s > busy_s):
            findings.breaches.append(f"clients charged {cpu_s:.9g} s of CPU, but their hosts were busy {busy_s:.9g} s")
        return {
            "clients": len(self._clients),
            "on_fraction": _ratio(on_s, outcome.end_s * len(use)),
            "capacity": _ratio(capacity_flop / REFERENCE_SPEED, outcome.end_s),
            "idle_s": idle_s,
            "idle_fraction": _ratio(idle_s, on_s),
        }


def _check_project(tally: Tally, findings: Findings) -> None:
    counts, name = tally.counts, tally.project.name
    unaccounted = counts["tasks_sent"] - counts["tasks_on_time"] - counts["tasks_timed_out"] - counts["tasks_live"]
    if unaccounted > 0 and not tally.saw_end:
        counts["tasks_live"] += unaccounted
        findings.warnings.append(
            f"the server of {name} was down at the end, so its last {unaccounted:,} tasks count as live, not timed out."
        )
    elif unaccounted:
        findings.breaches.append(f"{name}: tasks sent differ from on time + timed out + live by {unaccounted}")
    if counts["done_twice"]:
        findings.breaches.append(f"{name}: {counts['done_twice']} units were counted as done twice")


def _figures(copies: Sequence[Tally], batches: dict[str, list[BatchRow]], outcome: Outcome) -> dict[str, Any]:
    """Over copies, counts are summed, waste is pooled and cluster equivalence is averaged."""
    end_s = outcome.end_s
    counts: Counter[str] = sum((tally.counts for tally in copies), Counter())
    rows = [row for tally in copies for row in batches[tally.project.name]]
    burst = copies[0].project.burst
    equivalences = []
    for tally in copies:
        own = batches[tally.project.name]
        flop = math.fsum(row.flop for row in own) if burst else tally.done_flop
        equivalences.append(_ratio(flop / REFERENCE_SPEED, _response_sum(own, end_s) if burst else end_s))
    known = [value for value in equivalences if value is not None]
    return {
        **{key: counts[key] for key in _COUNTS},
        "units_per_day": _ratio(counts["units_done"] * DAY, end_s),
        "cluster_equivalence": _ratio(math.fsum(known), len(known)),
        "waste": _ratio(counts["tasks_timed_out"], counts["tasks_sent"]) or 0.0,
        "open_waste": _ratio(counts["timed_out_open"], counts["tasks_sent"]) or 0.0,
        # Rows are tallied against the planned end, which an incomplete run did not reach.
        "miss_rate": _ratio(counts["tasks_timed_out"], counts["tasks_due"]) if outcome.complete else None,
        "batches": len(rows) if burst else None,
        "batches_unfinished": sum(row.done_s is None for row in rows) if burst else None,
        "batch_response_s": _ratio(_response_sum(rows, end_s), len(rows)),
        "cpu_s": math.fsum(tally.cpu_s for tally in copies),
    }


def _cautions(project: ProjectSetup, figures: dict[str, Any], outcome: Outcome) -> list[str]:
    name, deadline = project.table, format_time(project.typical_deadline_s)
    cautions = []
    if outcome.complete and not figures["tasks_sent"]:
        cautions.append(
            f"{name} sent no task: no request reached it, or no host could meet the deadline of {deadline}."
        )
    elif outcome.complete and outcome.end_s < 5 * project.typical_deadline_s:
        cautions.append(f"the run is shorter than five deadlines of {name} ({deadline}), so its waste is understated.")
    if outcome.complete and project.burst and 10 * figures["batches_unfinished"] > figures["batches"]:
        cautions.append(
            f"{figures['batches_unfinished']:,} of the {figures['batches']:,} batches of {name} are unfinished and "
            "count as ending with the run, so its cluster equivalence is overstated."
        )
    if figures["units_stranded"]:
        cautions.append(f"{figures['units_stranded']:,} units of {name} are stranded: every client has missed them.")
    if figures["units_passed_over"]:
        cautions.append(
            f"the send policy of {name} passed over {figures['units_passed_over']:,} task sizes, "
            "so those that were done may not be a fair sample of those given."
        )
    return cautions


def _response_sum(batches: Sequence[BatchRow], end_s: float) -> float:
    """An unfinished batch counts as ending with the run."""
    return math.fsum((end_s if row.done_s is None else row.done_s) - row.arrival_s for row in batches)


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None
