"""One project's rows boiled down, and its figures (Donassolo 2011, chapter 4)."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from gridloom.agents.boinc.conduct import RIGHT
from gridloom.agents.boinc.holdings import TOLERANCE_S
from gridloom.agents.boinc.percentiles import Percentiles
from gridloom.agents.boinc.projects import ProjectSetup
from gridloom.model.units import DAY, REFERENCE_SPEED
from gridloom.protocol.figures import ratio
from gridloom.protocol.results import Total
from gridloom.protocol.truth import Clock

_COUNTS = (
    *("units_done", "units_stranded", "units_passed_over", "units_trusted", "wrong_accepted", "tasks_sent"),
    *("tasks_resent", "tasks_on_time", "tasks_timed_out", "tasks_live", "results_valid", "results_invalid"),
    *("requests", "empty_replies", "reports"),
)
_HIDDEN = ("timed_out_open", "tasks_due", "tasks_of_done")
_REPLIES = ("tasks_sent", "tasks_resent", "empty_replies")
_WITHOUT_ROWS = (*_REPLIES, "reports", "units_passed_over", "units_stranded")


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


class Tally:
    """`counts` and all that is public cover the time after the warm-up. The invariants cover the whole run."""

    def __init__(self, project: ProjectSetup, clock: Clock, duration_s: float) -> None:
        self.project = project
        self.clock = clock
        """Its server's, which gave every time in its rows but `time_s`."""
        self.counts: Counter[str] = Counter()
        self.cpu_s = 0.0
        self.credit = 0.0
        self.done_flop = 0.0
        self.turnarounds = Percentiles()
        self.unit_turnarounds = Percentiles()
        self.computed_flop = 0.0
        """Of the units done with the right answer, warm-up included."""
        self._due_by_s = duration_s - TOLERANCE_S
        self._unaccounted = 0
        self._done_bits = bytearray()
        self._done_twice = 0
        self._by_batch: dict[int, tuple[int, float]] = {}
        """The units done, and when the last was."""
        self._saw_end = False
        self.unsettled = False
        """Whether its server was down at the end, leaving the fate of some tasks unknown."""

    def task(self, sent_s: float, deadline_s: float, took_s: float, outcome: str, unit_open: bool) -> bool | None:
        """Returns whether the task fell due within the run, or None if it does not count."""
        self._unaccounted -= 1
        if sent_s < self.project.warmup_s:
            return None
        counts = self.counts
        counts["tasks_" + outcome] += 1
        if outcome == "on_time":
            self.turnarounds.add(took_s)
        elif outcome == "timed_out" and unit_open:
            counts["timed_out_open"] += 1
        due = outcome == "timed_out" or (outcome == "on_time" and deadline_s < self._due_by_s)
        counts["tasks_due"] += due
        return due

    def unit(
        self, time_s: float, unit: int, batch: int, flop: float, sent_s: float, tasks: int, trusted: bool, answer: str
    ) -> None:
        byte, bit = unit >> 3, unit & 7
        if byte >= len(self._done_bits):
            self._done_bits.extend(bytes(byte + 1024 - len(self._done_bits)))
        self._done_twice += self._done_bits[byte] >> bit & 1
        self._done_bits[byte] |= 1 << bit
        self._by_batch[batch] = self._by_batch.get(batch, (0, 0.0))[0] + 1, time_s
        self.computed_flop += flop if answer == RIGHT else 0.0
        if time_s > self.project.warmup_s:
            self.done_flop += flop
            self.unit_turnarounds.add(time_s - self.clock.true_time(sent_s))
            counts = self.counts
            counts["units_done"] += 1
            counts["tasks_of_done"] += tasks
            counts["units_trusted"] += trusted
            counts["wrong_accepted"] += answer != RIGHT

    def result(self, time_s: float, valid: bool, credit: float) -> bool:
        """Returns whether it counts."""
        if time_s > self.project.warmup_s:
            self.counts["results_valid" if valid else "results_invalid"] += 1
            self.credit += credit
        return time_s > self.project.warmup_s

    def total(self, total: Total) -> None:
        name = total.name.removeprefix("warmup_")
        sign = 1 if name == total.name else -1
        if name in _WITHOUT_ROWS:
            self.counts[name] += sign * round(total.sum)
        if name in _REPLIES:
            self.counts["requests"] += sign * total.count
        self._saw_end |= name == "units_stranded"
        self._unaccounted += round(total.sum) if total.name == "tasks_sent" else 0

    def close(self, warnings: list[str], breaches: list[str]) -> None:
        name, counts = self.project.name, self.counts
        if self._unaccounted > 0 and not self._saw_end:
            self.unsettled = True
            counts["tasks_live"] = counts["tasks_sent"] - counts["tasks_on_time"] - counts["tasks_timed_out"]
            warnings.append(
                f"the server of {name} was down at the end, "
                f"so its last {self._unaccounted:,} tasks count as live, not timed out."
            )
        elif self._unaccounted:
            breaches.append(f"{name}: tasks sent differ from on time + timed out + live by {self._unaccounted}")
        if self._done_twice:
            breaches.append(f"{name}: {self._done_twice} units were counted as done twice")

    def batches(self, end_s: float) -> Iterator[BatchRow]:
        project = self.project
        for number in itertools.count() if project.burst else ():
            bag = project.workload.bag(number)
            if bag is None or (arrival_s := self.clock.true_time(bag.arrival_s)) >= end_s:
                break
            done, last_s = self._by_batch.get(number, (0, 0.0))
            done_s, response_s = (last_s, last_s - arrival_s) if done == bag.count else (None, None)
            flop, early = project.workload.flop_of(bag), arrival_s < project.warmup_s
            yield BatchRow(project.name, number, arrival_s, bag.count, flop, done, done_s, response_s, early)


def project_figures(copies: Sequence[tuple[Tally, list[BatchRow]]], end_s: float, complete: bool) -> dict[str, Any]:
    """Over copies, counts are summed, ratios are pooled and cluster equivalence is averaged."""
    tallies = [tally for tally, _ in copies]
    project = tallies[0].project
    span_s = max(0.0, end_s - project.warmup_s)
    counts = {key: sum(tally.counts[key] for tally in tallies) for key in (*_COUNTS, *_HIDDEN)}
    rows = [row for _, batches in copies for row in batches if not row.warmup]
    complete = complete and not any(tally.unsettled for tally in tallies)
    known = [value for tally, own in copies if (value := _equivalence(tally, own, end_s)) is not None]
    return {
        **{key: counts[key] for key in _COUNTS},
        "units_per_day": ratio(counts["units_done"] * DAY, span_s),
        "cluster_equivalence": ratio(math.fsum(known), len(known)),
        "waste": ratio(counts["tasks_timed_out"], counts["tasks_sent"]) or 0.0,
        "open_waste": ratio(counts["timed_out_open"], counts["tasks_sent"]) or 0.0,
        # Rows are tallied against the planned end, which an incomplete run or a crashed server did not reach.
        "miss_rate": ratio(counts["tasks_timed_out"], counts["tasks_due"]) if complete else None,
        "tasks_per_unit": ratio(counts["tasks_of_done"], counts["units_done"]),
        "wrong_fraction": ratio(counts["wrong_accepted"], counts["units_done"]),
        "batches": len(rows) if project.burst else None,
        "batches_unfinished": sum(row.done_s is None for row in rows) if project.burst else None,
        "batch_response_mean_s": ratio(_response_sum(rows, end_s), len(rows)),
        **Percentiles.merged(tally.turnarounds for tally in tallies).named("turnaround"),
        **Percentiles.merged(tally.unit_turnarounds for tally in tallies).named("unit_turnaround"),
        "requests_per_second": ratio(counts["requests"], span_s),
        "reports_per_second": ratio(counts["reports"], span_s),
        "credit": math.fsum(tally.credit for tally in tallies),
        "cpu_s": math.fsum(tally.cpu_s for tally in tallies),
    }


def _equivalence(tally: Tally, batches: Sequence[BatchRow], end_s: float) -> float | None:
    if not tally.project.burst:
        return ratio(tally.done_flop / REFERENCE_SPEED, max(0.0, end_s - tally.project.warmup_s))
    counted = [row for row in batches if not row.warmup]
    return ratio(math.fsum(row.flop for row in counted) / REFERENCE_SPEED, _response_sum(counted, end_s))


def _response_sum(batches: Sequence[BatchRow], end_s: float) -> float:
    """An unfinished batch counts as ending with the run."""
    return math.fsum((end_s if row.done_s is None else row.done_s) - row.arrival_s for row in batches)
