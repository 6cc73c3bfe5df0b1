# Compiled with mypyc.
"""The totals of an application and of its versions. They leave out the warm-up, unless they say otherwise."""

from __future__ import annotations

from collections import defaultdict
from typing import Final

from gridloom.agents.boinc.figures.totals.cohorts import TaskCohort, UnitCohort

OUTCOMES: Final = ("on_time", "timed_out", "aborted", "failed", "cancelled", "live")
"""Of a task, on its server."""


class AppTotals:
    def __init__(self) -> None:
        self.versions: dict[str, VersionTotals] = {}
        self.tasks: dict[tuple[str, ...], TaskCohort] = defaultdict(TaskCohort)
        """By the groups that their host is in."""
        self.units = UnitCohort()
        self.units_done = 0
        self.units_failed = 0
        self.units_trusted = 0
        self.wrong_accepted = 0
        self.results_valid = 0
        self.results_invalid = 0
        self.credit = 0.0
        self.late_credit = 0.0
        self.open_since: dict[int, float] = {}
        """When each open unit's first task was sent. This and the rest include the warm-up."""
        self.misses = 0
        self.answers = 0
        """The answers that came for an open unit."""
        self.final_answers = 0
        """Those of them that finished it."""
        self.stranded_answers = 0
        """Those of them that are for stranded units."""
        self.late_answers = 0
        self.late_right_flop = 0.0

    def version(self, name: str) -> VersionTotals:
        version = self.versions.get(name)
        if version is None:
            version = self.versions[name] = VersionTotals(self)
        return version

    def add_late_answer(self, right_flop: float) -> None:
        self.answers += 1
        self.late_answers += 1
        self.late_right_flop += right_flop

    def add_result(self, valid: bool, late: bool, credit: float) -> None:
        if valid:
            self.results_valid += 1
        else:
            self.results_invalid += 1
        self.credit += credit
        if late:
            self.late_credit += credit


class VersionTotals:
    def __init__(self, app: AppTotals) -> None:
        self.app = app
        self.outcomes: dict[str, int] = dict.fromkeys(OUTCOMES, 0)
        self.estimates = 0
        """The tasks whose estimate is known."""
        self.estimate_ratios = 0.0
        self.estimate_errors = 0.0
        self.computed_flop = 0.0
        self.redundant_flop = 0.0
        self.cpu_s = 0.0
        self.gpu_s = 0.0

    def add_estimate(self, estimate_flop: float, flop: float) -> None:
        if flop > 0:
            ratio = estimate_flop / flop if estimate_flop else 1.0
            self.estimates += 1
            self.estimate_ratios += ratio
            self.estimate_errors += abs(ratio - 1)
