"""What the charts mark: warm-ups, faults and `ctl` actions."""

from __future__ import annotations

import math
from collections import Counter

from msgspec.structs import replace

from gridloom.deploy.metrics.history import Mark
from gridloom.deploy.metrics.registry import Values
from gridloom.model.faults import Occurrence
from gridloom.protocol.figures.prometheus import MARKS, MARKS_ACTIVE, PREFIX
from gridloom.scenario.build import Scenario

_MOST_NAMED = 3


class Marks:
    def __init__(self, scenario: Scenario) -> None:
        self._scenario = scenario
        self._planned: dict[Mark, float] = {}
        """Each warm-up and fault, without its end, and that end."""
        self._occurrences = -1
        self._waiting: list[Mark] = []
        """Those of them that have not begun, the next last."""
        self._begun: set[Mark] = set()
        self._active: dict[Mark, None] = {}
        self._counts: Counter[tuple[str, str]] = Counter()
        self._unsaved: list[Mark] = []

    def add_action(self, time_s: float, action: str, text: str) -> None:
        self._begin(Mark("ctl", action, text, time_s, time_s))
        self._occurrences = -1  # It may have ended faults.

    def set_node(self, name: str, up: bool, time_s: float) -> None:
        text = f"{name} is down"
        mark = next((mark for mark in self._active if mark.text == text), None)
        if mark is not None and up:
            self._end(mark, time_s)
        elif mark is None and not up:
            self._begin(Mark("fault", "node down", text, time_s))

    def advance(self, now: float) -> None:
        if self._occurrences != len(self._scenario.plan.occurrences):
            self._read_plan()
        while self._waiting and self._waiting[-1].start_s <= now:
            self._begun.add(self._waiting[-1])
            self._begin(self._waiting.pop())
        for mark in [mark for mark in self._active if mark in self._begun]:
            if (end_s := self._planned.get(mark, now)) <= now:
                self._end(mark, end_s)

    def values(self) -> Values:
        if not self._counts:
            return {}
        active: Counter[tuple[str, str]] = Counter((mark.kind, mark.what) for mark in self._active)
        return {
            (PREFIX + name, (("kind", kind), ("what", what))): counts[kind, what]
            for kind, what in self._counts
            for name, counts in ((MARKS, self._counts), (MARKS_ACTIVE, active))
        }

    def take_unsaved(self) -> list[Mark]:
        marks, self._unsaved = self._unsaved, []
        return marks

    def _read_plan(self) -> None:
        occurrences = self._scenario.plan.occurrences
        self._occurrences = len(occurrences)
        warming = (system for system in self._scenario.systems if system.warmup_s)
        self._planned = {Mark("warm-up", own.section, f"{own.section}.warmup", 0.0): own.warmup_s for own in warming}
        for fault in occurrences:
            mark = Mark("fault", fault.rule.verb, _describe(fault), fault.start_s)
            self._planned[mark] = max(fault.end_s, self._planned.get(mark, -math.inf))
        self._waiting = sorted(self._planned.keys() - self._begun, key=lambda mark: (-mark.start_s, mark.text))

    def _begin(self, mark: Mark) -> None:
        self._counts[mark.kind, mark.what] += 1
        self._unsaved.append(mark)
        if mark.end_s is None:
            self._active[mark] = None

    def _end(self, mark: Mark, end_s: float) -> None:
        del self._active[mark]
        self._unsaved.append(replace(mark, end_s=end_s))


def _describe(fault: Occurrence) -> str:
    rule = fault.rule
    text = f"{rule.verb} {rule.amount:g}" if rule.verb in ("loss", "duplicate") else rule.verb
    if fault.hosts is None:
        return text
    if len(fault.hosts) > _MOST_NAMED:
        return f"{text}: {rule.host_names[min(fault.hosts)]} and {len(fault.hosts) - 1:,} other hosts"
    return f"{text}: {', '.join(rule.host_names[host] for host in sorted(fault.hosts))}"
