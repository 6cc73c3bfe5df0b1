"""The summary of a RAAP run, and its tables of applications and workers."""

from __future__ import annotations

import math
import statistics
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from gridloom.coordinator.agent import WORKERS, Setup
from gridloom.coordinator.allocation.prices import MICRO
from gridloom.coordinator.figures.tallies import ApplicationTally, Tallies
from gridloom.coordinator.settings.applications import Application
from gridloom.coordinator.settings.keys import SECTION
from gridloom.model.units import counted
from gridloom.protocol.figures.ground_truth import Clock
from gridloom.protocol.figures.means import mean, ratio
from gridloom.protocol.output import Rows
from gridloom.protocol.system import Figure, Findings, Outcome, SystemContext

STREAM_LENGTHS = 10
"""A run that ends while applications keep arriving has time averages only if it lasts this many times as long as each
table's first application."""

APPLICATION_FIGURES = (
    Figure("count", "applications", "count"),
    Figure("placed", "placed in full", "count"),
    Figure("finished", "finished", "count"),
    Figure("abandoned", "abandoned", "count"),
    Figure("rejected", "rejected", "count"),
    Figure("unfinished", "still waiting or running", "count"),
    Figure("rounds_total", "rounds", "count"),
    Figure("rounds_total_at_least", "rounds, at least", "count"),
    Figure("rounds_max", "most rounds", "count"),
    Figure("tasks", "tasks", "count"),
    Figure("tasks_settled", "tasks settled", "count"),
    Figure("spent", "credits spent"),
    Figure("placement_mean_s", "mean time to placement", "seconds"),
    Figure("placement_mean_at_least_s", "mean time to placement, at least", "seconds"),
    Figure("completion_mean_s", "mean time to completion", "seconds"),
    Figure("completion_mean_at_least_s", "mean time to completion, at least", "seconds"),
)
GRID_FIGURES = (
    Figure("groups", "groups at the end", "count"),
    Figure("makespan_s", "makespan", "seconds"),
    Figure("makespan_at_least_s", "makespan, at least", "seconds"),
    Figure("utilisation", "utilisation", "fraction"),
    Figure("fairness", "Jain's index of load"),
    Figure("buddy_fraction", "placed by buddies", "fraction"),
    Figure("duplicate_runs", "duplicate runs for each slot"),
    Figure("takeovers", "takeovers", "count"),
    Figure("takeover_mean_s", "mean takeover time", "seconds"),
    Figure("takeover_mean_at_least_s", "mean takeover time, at least", "seconds"),
    Figure("splits", "groups split", "count"),
    Figure("dissolutions", "groups dissolved", "count"),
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
    ended_s: float | None
    """The time of its last payment if it finished, and else of its closing or rejection."""

    @property
    def is_open(self) -> bool:
        return self.state in ("waiting", "running")


class _Section:
    """One section of the summary. It adds the reasons for its null figures to `reasons`, under their dotted keys."""

    def __init__(self, place: str, reasons: dict[str, str]) -> None:
        self.values: dict[str, Any] = {}
        self._place = place
        self._reasons = reasons

    def add(self, reason: str = "", /, **values: Any) -> None:
        """Adds figures. If there is a `reason`, they are null."""
        self.values |= dict.fromkeys(values) if reason else values
        if reason:
            self._reasons |= {f"{self._place}.{key}": reason for key in values}


def summarize(
    setup: Setup,
    context: SystemContext,
    hosts: Sequence[int],
    client: int,
    tallies: Tallies,
    fairness: float | None,
    outcome: Outcome,
) -> Findings:
    end_s, events = outcome.end_s, tallies.events
    clock = Clock(context, client)
    rows = [_application_row(k, a, tallies.applications[k], clock) for k, a in enumerate(setup.applications)]
    arrived = [row for row in rows if row.arrival_s <= end_s]
    by_name: dict[str, list[ApplicationRow]] = {name: [] for name in setup.funds}
    for row in arrived:
        by_name[row.name].append(row)
    null_reasons = _NullReasons(setup, rows, outcome)
    waited_s = {row.application: _waited_s(setup, row, tallies, end_s) for row in arrived}
    reasons: dict[str, str] = {}
    figures = _add_application_figures(_Section(SECTION, reasons), arrived, waited_s, null_reasons)

    first_s = min(row.arrival_s for row in rows)
    last_s = end_s if null_reasons.unfinished else max(row.ended_s or 0.0 for row in rows)
    no_makespan = null_reasons.of(row for row in rows if row.state != "finished")
    figures.add(groups=setup.settings.groups + events["split"] - events["dissolved"])
    figures.add(no_makespan, makespan_s=last_s - first_s)
    figures.add(makespan_at_least_s=max(0.0, (end_s if no_makespan else last_s) - first_s))

    no_averages = "" if _is_long_stream(setup, by_name, end_s) else null_reasons.unfinished
    unsampled = "No sample found a task running. Lower raap.probe." * (
        fairness is None and bool(tallies.placed.total())
    )
    figures.add(no_averages, utilisation=tallies.busy.utilisation(first_s, last_s))
    figures.add(no_averages or unsampled, fairness=fairness)

    slots_run = sum(tally.started.bit_count() for tally in tallies.applications.values())
    figures.add(
        null_reasons.of(row for row in arrived if row.is_open),
        buddy_fraction=ratio(tallies.placed[True], tallies.placed.total()),
        duplicate_runs=ratio(sum(row.runs for row in rows) - slots_run, slots_run),
    )
    figures.add(refusals=outcome.count_of("refusals"), takeovers=events["takeover"])

    takeover_s, so_far_s = tallies.takeovers.mean_s(end_s), tallies.takeovers.mean_so_far_s(end_s)
    under_way = "The longest takeover was still under way when the run ended. Let applications arrive for longer."
    figures.add(under_way * (takeover_s is None and so_far_s is not None), takeover_mean_s=takeover_s)
    figures.add(
        takeover_mean_at_least_s=so_far_s if takeover_s is None else takeover_s,
        splits=events["split"],
        dissolutions=events["dissolved"],
        mothers_replaced=events["mother_replaced"],
        rewards=sum(tally.rewards for tally in tallies.workers.values()) / MICRO,
        applications={
            name: _add_application_figures(
                _Section(f"{SECTION}.applications.{name}", reasons), own, waited_s, null_reasons
            ).values
            for name, own in by_name.items()
        },
    )
    workers = [_worker_row(k, context.hosts[host].name, tallies) for k, host in enumerate(hosts)]
    tables = [
        Rows("raap_applications", SECTION, ApplicationRow._fields, [list(row) for row in rows]),
        Rows("raap_workers", SECTION, _WORKER_COLUMNS, workers),
    ]
    return Findings(
        {SECTION: figures.values}, tables, list(_warnings(rows, tallies)), tallies.invariants.violations, reasons
    )


def gauges(setup: Setup, tallies: Tallies) -> list[tuple[str, str, float]]:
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


def _application_row(number: int, application: Application, tally: ApplicationTally, clock: Clock) -> ApplicationRow:
    arrival_s = tally.turn_s if tally.turn_s < math.inf else clock.true_time(application.bag.arrival_s)
    whole = tally.settled == application.order.tasks
    done_s = tally.paid_s if whole else None
    # The last `Reply` may never reach the mother task, yet an application that is settled in full was placed in full.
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
        placement_s=max(0.0, placed_s - arrival_s) if placed_s < math.inf else None,
        completion_s=None if done_s is None else done_s - arrival_s,
        tasks_settled=tally.settled,
        tasks_abandoned=tally.abandoned,
        spent=tally.spent / MICRO,
        runs=tally.runs,
        mothers=0 if tally.accepted_s is None else tally.mothers,
        groups=tally.groups,
        workers=tally.workers,
        ended_s=done_s if whole else tally.closed_s,
    )


def _worker_row(worker: int, host: str, tallies: Tallies) -> list[Any]:
    tally = tallies.workers[worker]
    work = tally.runs, tally.most_running, tally.paid, tally.earned / MICRO, tally.rewards / MICRO
    return [worker, host, tallies.prices.get(f"{WORKERS}@{host}"), *work, *tally.final]


class _NullReasons:
    """Explains why a figure that needs every application to end, or to finish, is null."""

    def __init__(self, setup: Setup, rows: Sequence[ApplicationRow], outcome: Outcome) -> None:
        whole = counted(len(rows), "RAAP application")
        if not outcome.complete:
            remedy = "Let the run go on to its end."
        elif any(application.repeats_until_s >= outcome.end_s for application in setup.applications):
            remedy = "End the arrivals earlier with until, so that the last ones have time to finish."
        else:
            remedy = "Raise duration."
        left = sum(row.is_open for row in rows)
        self.unfinished = f"{left:,} of {whole} had not ended when the run did. {remedy}" if left else ""
        self._lost = (
            f"{sum(not row.is_open and row.state != 'finished' for row in rows):,} of {whole} ended abandoned or "
            'rejected. With "retry" for raap.on_partial and raap.on_rejected, and enough funds, none does.'
        )

    def of(self, lacking: Iterable[ApplicationRow]) -> str:
        """The reason for a figure that these applications have no value for. Empty if there are none."""
        are_open = {row.is_open for row in lacking}
        return self._lost if False in are_open else self.unfinished if are_open else ""


def _waited_s(setup: Setup, row: ApplicationRow, tallies: Tallies, end_s: float) -> float:
    """The time from its arrival to the end of the run. In a sequence, an application arrives only at its turn."""
    queued = setup.settings.start == "sequential" and tallies.applications[row.application].turn_s == math.inf
    return 0.0 if queued else end_s - row.arrival_s


def _add_application_figures(
    figures: _Section, rows: Sequence[ApplicationRow], waited_s: Mapping[int, float], null_reasons: _NullReasons
) -> _Section:
    rounds = [row.rounds for row in rows if row.accepted_s is not None]
    figures.add(
        count=len(rows),
        placed=sum(row.placed for row in rows),
        not_placed=sum(not row.placed for row in rows),
        finished=sum(row.state == "finished" for row in rows),
        abandoned=sum(row.state == "abandoned" for row in rows),
        rejected=sum(row.state.startswith("rejected") for row in rows),
        unfinished=sum(row.is_open for row in rows),
    )
    figures.add(
        null_reasons.of(row for row in rows if row.is_open),
        rounds_total=sum(rounds),
        rounds_min=min(rounds, default=None),
        rounds_max=max(rounds, default=None),
        rounds_mean=mean(rounds),
        rounds_std=statistics.pstdev(rounds) if rounds else None,
    )
    figures.add(
        rounds_total_at_least=sum(rounds),
        rounds_max_at_least=max(rounds, default=None),
        tasks=sum(row.tasks for row in rows),
        tasks_settled=sum(row.tasks_settled for row in rows),
        spent=round(math.fsum(row.spent for row in rows), 6),
    )
    for name in ("placement", "completion"):
        times = [(row, getattr(row, f"{name}_s")) for row in rows]
        least_s = mean(waited_s[row.application] if time_s is None else time_s for row, time_s in times)
        figures.add(null_reasons.of(row for row, time_s in times if time_s is None), **{f"{name}_mean_s": least_s})
        figures.add(**{f"{name}_mean_at_least_s": least_s})
    return figures


def _is_long_stream(setup: Setup, by_name: Mapping[str, Sequence[ApplicationRow]], end_s: float) -> bool:
    """Whether applications kept arriving to the end, and filling the grid took only a small part of the run."""
    firsts = [own[0] for own in by_name.values() if own]
    streams = [row for row in firsts if setup.applications[row.application].repeats_until_s >= end_s]
    if not streams:
        return False
    limit_s = (end_s - min(row.arrival_s for row in streams)) / STREAM_LENGTHS
    return all(row.ended_s is not None and row.ended_s - row.arrival_s <= limit_s for row in firsts)


def _warnings(rows: Sequence[ApplicationRow], tallies: Tallies) -> Iterator[str]:
    if late := tallies.events["benchmark_late"]:
        yield f"the first application arrived before {counted(late, 'RAAP worker')} had finished the benchmarks."
    for name, count in Counter(row.name for row in rows if row.state == "rejected_no_funds").items():
        yield f"raap.applications.{name}.funds did not cover tasks x bid for {counted(count, 'application')}."
