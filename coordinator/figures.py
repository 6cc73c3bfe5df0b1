"""The summary of a RAAP run, and its tables of applications and workers."""

from __future__ import annotations

import math
import statistics
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from gridloom.coordinator.applications import Application
from gridloom.coordinator.prices import MICRO
from gridloom.coordinator.setup import SECTION, WORKERS, Setup
from gridloom.coordinator.tallies import ApplicationTally, Tallies
from gridloom.protocol.figures import mean, ratio
from gridloom.protocol.results import Rows
from gridloom.protocol.system import Findings, Grid, Metric, Outcome
from gridloom.protocol.truth import NOT_COMPUTING, outages, time_between

APPLICATION_METRICS = (
    Metric("count", "applications", "count"),
    Metric("placed", "placed in full", "count"),
    Metric("finished", "finished", "count"),
    Metric("abandoned", "abandoned", "count"),
    Metric("rejected", "rejected", "count"),
    Metric("rounds_total", "rounds", "count"),
    Metric("rounds_max", "most rounds", "count"),
    Metric("tasks", "tasks", "count"),
    Metric("tasks_settled", "tasks settled", "count"),
    Metric("spent", "credits spent"),
    Metric("placement_mean_s", "mean time to placement", "seconds"),
    Metric("completion_mean_s", "mean time to completion", "seconds"),
)
GRID_METRICS = (
    Metric("groups", "groups at the end", "count"),
    Metric("makespan_s", "makespan", "seconds"),
    Metric("utilisation", "utilisation", "fraction"),
    Metric("fairness", "Jain's index of load"),
    Metric("buddy_fraction", "placed by buddies", "fraction"),
    Metric("duplicate_runs", "duplicate runs for each slot"),
    Metric("takeovers", "takeovers", "count"),
    Metric("takeover_mean_s", "mean takeover time", "seconds"),
    Metric("splits", "groups split", "count"),
    Metric("dissolutions", "groups dissolved", "count"),
)
_WORKER_COLUMNS = (
    *("worker", "host", "initial_price", "runs", "most_running", "tasks_paid", "earned", "rewards"),
    *("group", "tasks", "load_price", "market_price", "exponent"),
)


class ApplicationRow(NamedTuple):
    application: int
    name: str
    tasks: int
    bid: float
    priority: str
    state: str
    arrival_s: float
    accepted_s: float | None
    placed: bool
    rounds: int
    placement_s: float | None
    completion_s: float | None
    tasks_settled: int
    tasks_abandoned: int
    spent: float
    runs: int
    mothers: int
    groups: int
    workers: int


def conclude(
    setup: Setup, grid: Grid, hosts: Sequence[int], tallies: Tallies, fairness: float | None, outcome: Outcome
) -> Findings:
    rows = [_application_row(k, a, tallies.applications[k]) for k, a in enumerate(setup.applications)]
    by_name: dict[str, list[ApplicationRow]] = {name: [] for name in setup.funds}
    for row in rows:
        if row.arrival_s <= outcome.end_s:
            by_name[row.name].append(row)
    arrived = [row for own in by_name.values() for row in own]
    slots_run = sum(tally.started.bit_count() for tally in tallies.applications.values())
    events = tallies.events
    summary = _pooled(arrived) | {
        "groups": setup.settings.groups + events["split"] - events["dissolved"],
        "makespan_s": _makespan(rows),
        "utilisation": ratio(
            outcome.sum_of("busy_core_s"), _core_s_on_offer(grid, hosts, rows, tallies, outcome.end_s)
        ),
        "fairness": fairness,
        "buddy_fraction": ratio(tallies.placed[True], tallies.placed.total()),
        "duplicate_runs": ratio(sum(row.runs for row in rows) - slots_run, slots_run),
        "refusals": outcome.count_of("refusals"),
        "takeovers": events["takeover"],
        "takeover_mean_s": mean(tallies.takeovers_s),
        "splits": events["split"],
        "dissolutions": events["dissolved"],
        "mothers_replaced": events["mother_replaced"],
        "rewards": sum(tally.rewards for tally in tallies.workers.values()) / MICRO,
        "applications": {name: _pooled(own) for name, own in by_name.items()},
    }
    workers = [_worker_row(k, grid.hosts[host].name, tallies) for k, host in enumerate(hosts)]
    tables = [
        Rows("raap_applications", SECTION, ApplicationRow._fields, [list(row) for row in rows]),
        Rows("raap_workers", SECTION, _WORKER_COLUMNS, workers),
    ]
    warnings = _warnings(setup, rows, tallies) if outcome.complete else []
    return Findings({SECTION: summary}, tables, warnings, tallies.audit.breaches)


def readings(setup: Setup, tallies: Tallies) -> list[tuple[str, str, float]]:
    settled: Counter[str] = Counter(dict.fromkeys(setup.funds, 0))
    spent: Counter[str] = Counter()
    for number, tally in tallies.applications.items():
        settled[setup.applications[number].name] += tally.settled
        spent[setup.applications[number].name] += tally.spent
    return [
        ("takeovers", "", tallies.events["takeover"]),
        *(("tasks_settled", f"client={name}", count) for name, count in settled.items()),
        *(("spent", f"client={name}", spent[name] / MICRO) for name in settled),
    ]


def _application_row(number: int, application: Application, tally: ApplicationTally) -> ApplicationRow:
    arrival_s = next(s for s in (tally.turn_s, round(tally.arrived_s, 9), application.bag.arrival_s) if s < math.inf)
    whole = tally.settled == application.order.tasks
    done_s = tally.paid_s if whole else None
    # The reply that says so may be lost for good, yet an application that is settled in full was placed in full.
    placed_s = min(tally.placed_s, math.inf if done_s is None else done_s)
    if tally.rejection is not None:
        state = f"rejected_{tally.rejection}"
    elif whole or tally.closed_s is not None:
        state = "finished" if whole else "abandoned"
    else:
        state = "waiting" if tally.accepted_s is None else "running"
    return ApplicationRow(
        number,
        application.name,
        *application.order,
        state=state,
        arrival_s=arrival_s,
        accepted_s=tally.accepted_s,
        placed=placed_s < math.inf,
        rounds=tally.rounds,
        placement_s=placed_s - arrival_s if placed_s < math.inf else None,
        completion_s=None if done_s is None else done_s - arrival_s,
        tasks_settled=tally.settled,
        tasks_abandoned=tally.abandoned,
        spent=tally.spent / MICRO,
        runs=tally.runs,
        mothers=0 if tally.accepted_s is None else tally.mothers,
        groups=tally.groups,
        workers=tally.workers,
    )


def _worker_row(worker: int, host: str, tallies: Tallies) -> list[Any]:
    tally = tallies.workers[worker]
    work = tally.runs, tally.most_running, tally.paid, tally.earned / MICRO, tally.rewards / MICRO
    return [worker, host, tallies.prices.get(f"{WORKERS}@{host}"), *work, *tally.final]


def _pooled(rows: Sequence[ApplicationRow]) -> dict[str, Any]:
    rounds = [row.rounds for row in rows if row.accepted_s is not None]
    return {
        "count": len(rows),
        "placed": sum(row.placed for row in rows),
        "not_placed": sum(not row.placed for row in rows),
        "finished": sum(row.state == "finished" for row in rows),
        "abandoned": sum(row.state == "abandoned" for row in rows),
        "rejected": sum(row.state.startswith("rejected") for row in rows),
        "rounds_total": sum(rounds),
        "rounds_min": min(rounds, default=None),
        "rounds_max": max(rounds, default=None),
        "rounds_mean": mean(rounds),
        "rounds_std": statistics.pstdev(rounds) if rounds else None,
        "tasks": sum(row.tasks for row in rows),
        "tasks_settled": sum(row.tasks_settled for row in rows),
        "spent": round(math.fsum(row.spent for row in rows), 6),
        "placement_mean_s": mean(row.placement_s for row in rows),
        "completion_mean_s": mean(row.completion_s for row in rows),
    }


def _makespan(rows: Sequence[ApplicationRow]) -> float | None:
    """Only a run in which every application has finished has one."""
    ends = [row.arrival_s + row.completion_s for row in rows if row.completion_s is not None]
    return max(ends) - min(row.arrival_s for row in rows) if len(ends) == len(rows) else None


def _core_s_on_offer(
    grid: Grid, hosts: Sequence[int], rows: Sequence[ApplicationRow], tallies: Tallies, end_s: float
) -> float:
    """The wait before the first application and the beats after the last would dilute the utilisation."""
    first_s = min(row.arrival_s for row in rows)
    if all(row.state not in ("waiting", "running") for row in rows):
        ended = ((row.state, tallies.applications[row.application]) for row in rows)
        end_s = max((tally.paid_s if state == "finished" else tally.closed_s) or 0.0 for state, tally in ended)
    return math.fsum(
        grid.hosts[host].cores * time_between(outages(grid, host, NOT_COMPUTING), first_s, end_s) for host in hosts
    )


def _warnings(setup: Setup, rows: Sequence[ApplicationRow], tallies: Tallies) -> list[str]:
    warnings = []
    if left := sum(row.state in ("waiting", "running") for row in rows):
        warnings.append(
            f"{left:,} of {len(rows):,} RAAP applications were still waiting or running at the end. Mean times leave "
            "them out; raap_applications.csv shows how far each got."
        )
    if lost := sum(row.state in ("abandoned", "rejected_overloaded") for row in rows):
        warnings.append(
            f"{lost:,} of {len(rows):,} RAAP applications were abandoned or rejected, and mean times leave them out."
        )
    if late := tallies.events["benchmark_late"]:
        warnings.append(f"{late:,} RAAP workers were still at their benchmarks when the first application arrived.")
    for name in setup.funds:
        if broke := sum(row.state == "rejected_no_funds" and row.name == name for row in rows):
            warnings.append(f"raap.applications.{name}.funds did not cover tasks x bid for {broke:,} applications.")
    return warnings
