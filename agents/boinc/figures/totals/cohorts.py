# Compiled with mypyc.
"""Sums over tasks and units, binned by how long they lasted, and estimates that allow for the unfinished ones."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from typing import Final

from gridloom.agents.boinc.figures.totals.percentiles import product_limit

NEGLIGIBLE: Final = 0.0005
"""The share of tasks with an unknown outcome that waste and turnaround may leave out. It prints as 0.0 %."""
SMALL: Final = 0.01
"""The same for a figure that changes in proportion to that share, such as cluster equivalence."""
MIN_DUE_SHARE: Final = 0.9


class TaskSums:
    def __init__(self) -> None:
        self.count = 0.0
        self.on_time = 0.0
        self.missed = 0.0
        """Those that timed out, or that their client aborted."""
        self.missed_open = 0.0
        self.failed = 0.0
        self.turnaround_s = 0.0
        self.longest_s = 0.0
        """The longest turnaround."""
        self.answers = 0.0
        """The answers that came on time for an open unit."""
        self.right_flop = 0.0
        """The work of the right ones among them."""
        self.computed_flop = 0.0
        self.redundant_flop = 0.0
        self.wasted_flop = 0.0
        self.used_s = 0.0
        """Their time on cores and GPUs, with the GPUs weighed in cores."""
        self.wasted_s = 0.0

    def add_task(self, outcome: str, took_s: float, unit_open: bool, right_flop: float) -> None:
        self.count += 1
        if outcome == "on_time":
            self.on_time += 1
            self.turnaround_s += took_s
            self.longest_s = max(self.longest_s, took_s)
            if unit_open:
                self.answers += 1
                self.right_flop += right_flop
        elif outcome == "failed":
            self.failed += 1
        elif outcome != "cancelled":
            self.missed += 1
            self.missed_open += 1 if unit_open else 0

    def add(self, other: TaskSums, weight: float) -> None:
        self.count += weight * other.count
        self.on_time += weight * other.on_time
        self.missed += weight * other.missed
        self.missed_open += weight * other.missed_open
        self.failed += weight * other.failed
        self.turnaround_s += weight * other.turnaround_s
        self.longest_s = max(self.longest_s, other.longest_s)
        self.answers += weight * other.answers
        self.right_flop += weight * other.right_flop
        self.computed_flop += weight * other.computed_flop
        self.redundant_flop += weight * other.redundant_flop
        self.wasted_flop += weight * other.wasted_flop
        self.used_s += weight * other.used_s
        self.wasted_s += weight * other.wasted_s


class TaskEstimate:
    """The expected sums of some tasks once all have ended, scaled up from a sample of them."""

    def __init__(self, sent: float, sample: TaskSums, unknown: float) -> None:
        self.sums = TaskSums()
        if sample.count:
            self.sums.add(sample, sent / sample.count)
        self.unknown = unknown
        """The share of the tasks that the sample does not represent."""
        self.turnarounds: list[tuple[float, float]] = []
        """The longest turnaround and the weight of each bin."""


class DueSampleRule:
    """Says when the tasks that were due within the run are a fair sample of all tasks.

    They can be, since they are chosen by their deadlines and not by their outcomes, and all have ended.
    """

    def __init__(self, reached_end: bool, deadlines_vary: bool) -> None:
        self._reached_end = reached_end
        self._deadlines_vary = deadlines_vary

    def allows(self, due: float, sent: float) -> bool:
        """If deadlines grow with sizes that have no limit, large tasks are the ones left out, so they must be few."""
        return self._reached_end and due > 0 and (not self._deadlines_vary or due >= MIN_DUE_SHARE * sent)

    def prefers(self, due: float, sent: float) -> bool:
        return self._reached_end and not self._deadlines_vary and 2 * due >= sent


class TaskCohort:
    """The tasks that were sent after the warm-up, binned by the time until their report or their deadline."""

    def __init__(self) -> None:
        self.due: dict[int, TaskSums] = defaultdict(TaskSums)
        self.not_due: dict[int, TaskSums] = defaultdict(TaskSums)
        self.live: Counter[int] = Counter()
        """Counts, by the bin of their age at the end."""

    def add(self, other: TaskCohort) -> None:
        _merge(self.due, other.due)
        _merge(self.not_due, other.not_due)
        self.live.update(other.live)

    def estimate(self, rule: DueSampleRule) -> TaskEstimate:
        ended: dict[int, TaskSums] = defaultdict(TaskSums)
        _merge(ended, self.due)
        _merge(ended, self.not_due)
        counts = {bin_index: sums.count for bin_index, sums in ended.items()}
        sent = math.fsum(counts.values()) + math.fsum(self.live.values())
        due = math.fsum([sums.count for sums in self.due.values()])
        weights, left_over = product_limit(counts, self.live)
        if self.live and (rule.prefers(due, sent) or (left_over > NEGLIGIBLE * sent and rule.allows(due, sent))):
            ended, weights, left_over = self.due, dict.fromkeys(sorted(self.due), 1.0), 0.0
        sample = TaskSums()
        for bin_index, weight in weights.items():
            sample.add(ended[bin_index], weight)
        estimate = TaskEstimate(sent, sample, left_over / sent if sent else 0.0)
        estimate.turnarounds = [
            (ended[bin_index].longest_s, ended[bin_index].on_time * w) for bin_index, w in weights.items()
        ]
        return estimate


def _merge(bins: dict[int, TaskSums], more: dict[int, TaskSums]) -> None:
    for bin_index, sums in more.items():
        bins[bin_index].add(sums, 1.0)


class UnitSums:
    def __init__(self) -> None:
        self.count = 0.0
        self.failed = 0.0
        self.longest_s = 0.0
        self.tasks = 0.0
        self.wrong = 0.0
        self.right_flop = 0.0
        """The work of those that were done with the right answer."""
        self.answers = 0.0
        """The answers that they had when they ended."""
        self.right_answers_flop = 0.0

    def add_done(self, flop: float, tasks: int, answers: int, right_answers: int, right: bool) -> None:
        self._add_ended(flop, tasks, answers, right_answers)
        if right:
            self.right_flop += flop
        else:
            self.wrong += 1

    def add_failed(self, flop: float, tasks: int, answers: int, right_answers: int) -> None:
        self._add_ended(flop, tasks, answers, right_answers)
        self.failed += 1

    def _add_ended(self, flop: float, tasks: int, answers: int, right_answers: int) -> None:
        self.count += 1
        self.tasks += tasks
        self.answers += answers
        self.right_answers_flop += right_answers * flop

    def add(self, other: UnitSums, weight: float) -> None:
        self.count += weight * other.count
        self.failed += weight * other.failed
        self.longest_s = max(self.longest_s, other.longest_s)
        self.tasks += weight * other.tasks
        self.wrong += weight * other.wrong
        self.right_flop += weight * other.right_flop
        self.answers += weight * other.answers
        self.right_answers_flop += weight * other.right_answers_flop


class UnitEstimate:
    """The units that are done or have failed, weighted to represent the open ones too."""

    def __init__(self, left_over: float) -> None:
        self.sums = UnitSums()
        self.left_over = left_over
        """The weight of the units that take too long for the run to measure."""
        self.turnarounds: list[tuple[float, float]] = []


class UnitCohort:
    """The units whose first task was sent after the warm-up, binned by the time from then until they ended."""

    def __init__(self) -> None:
        self.ended: dict[int, UnitSums] = defaultdict(UnitSums)
        self.open: Counter[int] = Counter()
        """Counts, by the bin of their age at the end."""

    def add(self, other: UnitCohort) -> None:
        for bin_index, sums in other.ended.items():
            self.ended[bin_index].add(sums, 1.0)
        self.open.update(other.open)

    def estimate(self) -> UnitEstimate:
        weights, left_over = product_limit({bin_index: sums.count for bin_index, sums in self.ended.items()}, self.open)
        estimate = UnitEstimate(left_over)
        for bin_index, weight in weights.items():
            sums = self.ended[bin_index]
            estimate.sums.add(sums, weight)
            estimate.turnarounds.append((sums.longest_s, (sums.count - sums.failed) * weight))
        return estimate
