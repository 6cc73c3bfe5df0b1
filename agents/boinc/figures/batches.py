"""The batches of a burst project, and which of them are a fair sample for its mean response time."""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

from gridloom.agents.boinc.figures.totals.project import BatchTotals, ProjectTotals
from gridloom.agents.boinc.timing import TOLERANCE_S
from gridloom.model.units import counted

STUCK_FACTOR = 2
"""A batch that has waited this many times the longest response is stuck: the finished ones do not represent it."""
LAST_REPLIES = 1e-5
"""A run outlasts its batches by the messages still under way. Up to this part of it, that is not worth the cost of
taking it off each host's time on."""


class BatchRow(NamedTuple):
    project: str
    batch: int
    arrival_s: float
    units: int | None
    flop: float
    units_done: int
    done_s: float | None
    response_s: float | None
    warmup: bool
    wrong_flop: float
    units_failed: int
    failed_flop: float


def batch_rows(totals: ProjectTotals, end_s: float) -> Iterator[BatchRow]:
    project = totals.project
    for number in itertools.count() if project.burst else ():
        bag = project.workload.bag(number)
        if bag is None:
            break
        if (arrival_s := totals.clock.true_time(bag.arrival_s)) >= end_s:
            if project.fed is None:
                break
            continue  # Jobs that came during the run follow.
        own = totals.batches.get(number) or BatchTotals()
        done_s = own.last_s if own.done + own.failed == bag.count else None
        response_s = None if done_s is None else done_s - arrival_s
        flop, early = project.workload.flop_of(bag), arrival_s < project.warmup_s
        yield BatchRow(
            project.name, number, arrival_s, bag.count, flop, own.done, done_s, response_s, early, *own.losses()
        )


def end_of_work(projects: Collection[ProjectTotals], clients_ended_s: float, run_end_s: float) -> float:
    """BOINC stops with the last unit of a `[workload]`, or once the servers with `batches` know that all have ended.

    Another system may go on, and that time is in no figure.
    """
    finite = (one for one in projects if one.project.from_workload or one.project.batches)
    end_s = max(map(last_unit_s, finite), default=math.inf)
    margin_s = TOLERANCE_S
    fed = [one.project.fed for one in projects if one.project.fed is not None]
    if any(one.project.batches for one in projects) or any(own.is_open or own.later for own in fed):
        end_s, margin_s = max(end_s, clients_ended_s), max(margin_s, LAST_REPLIES * run_end_s)
    return end_s if end_s < run_end_s - margin_s else run_end_s


def last_unit_s(totals: ProjectTotals) -> float:
    """When a project ended the last of all its batches, or infinity."""
    ends: list[float] = []
    while (bag := totals.project.workload.bag(len(ends))) is not None:
        own = totals.batches.get(len(ends)) or BatchTotals()
        if own.done + own.failed != bag.count:
            return math.inf
        ends.append(own.last_s)
    return math.inf if len(ends) < (totals.project.batches or 0) else max(ends, default=math.inf)


def waited_s(batch: BatchRow, end_s: float) -> float:
    """Its response time, or if it is unfinished its age."""
    return end_s - batch.arrival_s if batch.response_s is None else batch.response_s


def sample_batches(batches: Sequence[BatchRow], end_s: float, finite: bool) -> Sequence[BatchRow] | None:
    """The batches of one copy that represent all, or None if none do. With `finite`, no more will come.

    If some are unfinished, a batch counts only if it arrived longer before the end than any batch has had to wait.
    So a recent one is left out whether it was quick or slow.
    """
    ages = [waited_s(batch, end_s) for batch in batches if batch.done_s is None]
    if not ages:
        return batches
    longest_s = max((batch.response_s or 0.0 for batch in batches), default=0.0)
    if finite or max(ages) > STUCK_FACTOR * longest_s:
        return None
    early = [batch for batch in batches if end_s - batch.arrival_s >= longest_s and end_s - batch.arrival_s > max(ages)]
    return None if 2 * len(early) < len(batches) or _piling_up(batches, early) else early


def _piling_up(batches: Sequence[BatchRow], early: Sequence[BatchRow]) -> bool:
    """Whether the backlog never cleared in the last third of the batches, and response times have been growing."""
    last = batches[-max(2, math.ceil(len(batches) / 3)) :]
    if any(one.done_s is not None and one.done_s <= after.arrival_s for one, after in itertools.pairwise(last)):
        return False
    times = [batch.response_s or 0.0 for batch in early]
    third = len(times) // 3
    return third == 0 or min(times[-third:]) > 1.001 * fmean(times[:third])


def why_failed(name: str, failed: int, units: int) -> str:
    return (
        f"Project {name} gave up {failed:,} of {counted(units, 'unit')}, so its batches ended before their work was "
        'done. Raise max_error_tasks, max_total_tasks and max_success_tasks, or set them to "off".'
    )


def why_unknown(name: str, batches: Sequence[BatchRow]) -> str:
    unfinished = sum(batch.done_s is None for batch in batches)
    return (
        f"Project {name} has {counted(unfinished, 'unfinished batch', 'unfinished batches')} of {len(batches):,}. "
        "Run for longer, or if batches pile up, give it less work or more hosts."
    )
