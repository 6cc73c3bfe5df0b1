"""Checks, from the rows of the workers themselves, that no task starts before it may."""

from __future__ import annotations

import math
from array import array
from collections.abc import Iterator

from gridloom.model.units import format_amount
from gridloom.model.workload import FiniteWorkload
from gridloom.protocol.figures.means import Violations

_ROUNDING_S = 1e-6


class Precedence:
    """Keeps for each task when a worker first began it, when one first computed it, and when it was accepted."""

    def __init__(self, workload: FiniteWorkload, violations: Violations) -> None:
        self.bytes_moved = 0.0
        self.started_s, self._computed_s, self._done_s = array("d"), array("d"), array("d")
        self._workload = workload
        self._violations = violations
        self.grow()

    def grow(self) -> None:
        """Makes room for the tasks that the workload has gained."""
        for times in (self.started_s, self._computed_s, self._done_s):
            times.extend(array("d", [math.inf]) * (self._workload.tasks - len(times)))

    def on_run(self, time_s: float, number: int, event: str, size: float) -> None:
        self.bytes_moved += size
        times = self.started_s if event == "start" else self._computed_s
        times[number] = min(times[number], time_s)
        if event == "start" and self._workload.edges and size + 1 < (due := self._workload.task(number).input_bytes):
            had = f"{format_amount(size, 'B')} of its {format_amount(due, 'B')}"
            self._violations.add(f"{self._name(number)} started with {had} of input")

    def on_done(self, time_s: float, number: int) -> None:
        self._done_s[number] = time_s

    def check(self) -> None:
        for text in self._early_starts():
            self._violations.add(text)

    def _early_starts(self) -> Iterator[str]:
        workload, started = self._workload, self.started_s
        last_of: dict[int, int] = {}
        for job, bag in enumerate(workload.bags):
            numbers = workload.numbers(job)
            earliest = min(numbers, key=started.__getitem__)
            if started[earliest] + _ROUNDING_S < bag.arrival_s:
                yield f"{self._start(earliest)}, before its job arrived at {bag.arrival_s:.9g} s"
            for other, delay_s in bag.after:
                if other not in last_of:
                    last_of[other] = max(workload.numbers(other), key=self._ended_s)
                yield from self._unless_after(earliest, last_of[other], delay_s)
            for number, parents in enumerate(bag.parents, numbers.start):
                for parent in parents:
                    yield from self._unless_after(number, numbers.start + parent, 0.0)

    def _ended_s(self, number: int) -> float:
        """When it was accepted, or when it was first computed if a worker recorded that and it was later."""
        computed_s = self._computed_s[number]
        return max(self._done_s[number], computed_s if computed_s < math.inf else 0.0)

    def _unless_after(self, child: int, parent: int, delay_s: float) -> Iterator[str]:
        ended_s = self._ended_s(parent)
        if self.started_s[child] + _ROUNDING_S < ended_s + delay_s:
            end = "was never done" if ended_s == math.inf else f"ended at {ended_s:.9g} s"
            delay = f", and it must wait {delay_s:g} s more" if delay_s else ""
            yield f"{self._start(child)}, but it depends on {self._name(parent)}, which {end}{delay}"

    def _start(self, number: int) -> str:
        return f"{self._name(number)} started at {self.started_s[number]:.9g} s"

    def _name(self, number: int) -> str:
        return self._workload.name_of(*self._workload.locate(number))
