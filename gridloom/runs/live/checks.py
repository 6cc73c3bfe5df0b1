"""Runs the checks of a live run, on the rows of all its nodes."""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterable, Sequence
from itertools import count
from typing import Any

from gridloom.kernel.checks.checker import Caller, Checker
from gridloom.kernel.checks.errors import CheckFailed
from gridloom.kernel.checks.world import RunState
from gridloom.model.faults import healed_at
from gridloom.protocol.output import Failure, NodeDown, Output, Progress, Rows, RunEnd, RunListener
from gridloom.protocol.plan import Plan
from gridloom.runs.control.requests import ACTIONS_TABLE

_ORDER_NOTE = "Several agents wrote rows at this instant. If they are on different nodes, their order is not fixed."


class CheckingListener:
    """Holds rows back until every node is past their time, and then calls the checks once for each instant."""

    def __init__(self, plan: Plan, nodes: int, listener: RunListener) -> None:
        self._plan = plan
        self._listener = listener
        self._run = RunState(
            [placement.name for placement in plan.placements], healed_at(plan.faults(), plan.horizon_s)
        )
        self._checker = Checker(plan, self._run)
        self._reached_s = [0.0] * nodes
        self._waiting: list[tuple[float, int, str, Sequence[str], list[Any]]] = []
        self._serials = count()
        self._failure: Failure | None = None
        self._began = False
        self._reported: set[Caller] = set()

    def take(self, output: Output) -> None:
        self._listener.take(output)
        if isinstance(output, Rows) and output.table == ACTIONS_TABLE:
            self._run.healed_at = healed_at(self._plan.faults(), self._plan.horizon_s)
        elif isinstance(output, Rows):
            for cells in output.rows:
                heapq.heappush(self._waiting, (cells[0], next(self._serials), output.table, output.columns, cells))
        elif isinstance(output, Progress | NodeDown):
            self._reached_s[output.node] = output.time_s if isinstance(output, Progress) else output.until_s

    def warn(self, warnings: Iterable[str]) -> None:
        self._listener.warn(warnings)

    def should_continue(self, now: float) -> bool:
        self._check_before(min(self._reached_s))  # Not in `take`, which gets a node's progress before its rows.
        return self._listener.should_continue(now) and self._failure is None

    def finish(self, run_end: RunEnd) -> RunEnd:
        """Checks the last rows and the end, and adds what it has found."""
        failed = run_end.failure is not None or any(report.failure for report in run_end.reports)
        if not (failed or run_end.interrupted):
            self._check_before(math.inf)
            self._check_end(run_end)
        if self._failure is not None:
            run_end.failure, run_end.interrupted = self._failure, False
        else:
            run_end.warnings = [*run_end.warnings, *self._checker.warnings()]
        return run_end

    def _check_before(self, time_s: float) -> None:
        waiting, run = self._waiting, self._run
        while self._failure is None and (instant_s := self._next_instant()) < time_s:
            run.now, self._began, agents = max(run.now, instant_s), True, set()
            while waiting and waiting[0][0] == instant_s:
                _, _, table, columns, cells = heapq.heappop(waiting)
                run.tables[table].add(columns, cells)
                agents.add(cells[1])
            try:
                self._checker.check_invariants()
            except CheckFailed as failed:
                self._failure = failed.failure
                self._failure.text += f"\n{_ORDER_NOTE}" * (len(agents) > 1 and len(self._reached_s) > 1)
        for invariant in self._checker.invariants:
            if invariant.wants_agents and invariant not in self._reported:
                self._reported.add(invariant)
                self.warn(invariant.warnings())

    def _next_instant(self) -> float:
        return 0.0 if not self._began else self._waiting[0][0] if self._waiting else math.inf

    def _check_end(self, run_end: RunEnd) -> None:
        self._run.now = max((report.end_s for report in run_end.reports), default=self._run.now)
        try:
            if self._failure is None:
                self._checker.check_end()
        except CheckFailed as failed:
            self._failure = failed.failure
