"""Divides the volunteers' computing into useful, lost, redundant, test and open work, with each flop counted once."""

from __future__ import annotations

import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Container

from gridloom.protocol.figures.means import Violations

KINDS = ("useful", "lost", "redundant", "test", "open")


class Accounting:
    """Follows each copy's progress from volunteer to volunteer. Rows of different volunteers may come in any order."""

    def __init__(self, violations: Violations) -> None:
        self._violations = violations
        self._incarnations: dict[str, int] = {}
        self._running: defaultdict[str, dict[int, tuple[float, float]]] = defaultdict(dict)
        """By volunteer and task: the task's flop, and the progress with which the volunteer took the copy."""
        self._handovers: Counter[tuple[int, float]] = Counter()
        """By task and progress: how often that progress was handed over, less how often it was resumed."""
        self._waiting: set[tuple[int, float]] = set()
        """The handovers that a deputy or the server holds at the end."""
        self._running_at_end: list[tuple[str, int, float]] = []
        self._total, self._largest = array("d"), array("d")
        """For each task, the sum and the maximum of the progress of its copies that were not lost."""
        self._useful_flop = 0.0
        self._failed_flop = 0.0
        """The work of the tasks that are undecided or have a wrong result. One copy of each counts as lost."""
        self._lost_flop = 0.0
        self.crashed_flop = 0.0
        """An upper bound on what volunteers computed on the copies that their crashes destroyed."""

    def begin_copy(self, volunteer: str, cores: int, incarnation: int, task: int, flop: float, done: float) -> None:
        if self._incarnations.get(volunteer) != incarnation:
            self._incarnations[volunteer] = incarnation
            self._count_crash(volunteer)
        running = self._running[volunteer]
        if task in running:
            self._violations.add(f"{volunteer} ran two copies of task {task} at once")
        elif len(running) >= cores:
            self._violations.add(f"{volunteer} ran more copies at once than it has cores")
        running[task] = flop, done
        self._count_handover(task, done, -1)

    def end_copy(self, volunteer: str, event: str, task: int, done: float, kept: float) -> None:
        """`kept` is the progress that a handover passes on."""
        self._running[volunteer].pop(task, None)
        if event in ("handed_over", "abandoned"):
            self._lost_flop += done - kept
            self._count_handover(task, kept, 1)
        else:
            self._add_progress(task, done)

    def end_task(self, flop: float, correct: bool) -> None:
        if correct:
            self._useful_flop += flop
        else:
            self._failed_flop += flop

    def add_unfinished(self, agent: str, task: int, done: float, running: bool) -> None:
        if running:
            self._running_at_end.append((agent, task, done))
        else:
            self._waiting.add((task, done))

    def close(self, open_tasks: Container[int], test_flop: float) -> dict[str, float]:
        """The flop of each kind, leaving out what volunteers computed on a copy or test that a crash ended."""
        for volunteer, task, done in self._running_at_end:
            self.end_copy(volunteer, "unfinished", task, done, 0.0)
        for volunteer in list(self._running):
            self._count_crash(volunteer)
        self._settle_handovers(open_tasks)
        ended = math.fsum(total for task, total in enumerate(self._total) if task not in open_tasks)
        return {
            "useful": self._useful_flop,
            "lost": self._lost_flop + self._failed_flop,
            "redundant": ended - self._useful_flop - self._failed_flop,
            "test": test_flop,
            "open": math.fsum(total for task, total in enumerate(self._total) if task in open_tasks),
        }

    def _add_progress(self, task: int, done: float) -> None:
        self._extend_to(task)
        self._total[task] += done
        self._largest[task] = max(self._largest[task], done)

    def _extend_to(self, task: int) -> None:
        for column in (self._total, self._largest):
            column.extend([0.0] * (task + 1 - len(column)))

    def _count_handover(self, task: int, done: float, count: int) -> None:
        if done:
            self._handovers[task, done] += count
            if not self._handovers[task, done]:
                del self._handovers[task, done]

    def _count_crash(self, volunteer: str) -> None:
        for flop, done in self._running.pop(volunteer, {}).values():
            self._lost_flop += done
            self.crashed_flop += flop - done

    def _settle_handovers(self, open_tasks: Container[int]) -> None:
        """Progress that nobody resumed is open or lost. Progress that two volunteers resumed counts only once."""
        for (task, done), count in sorted(self._handovers.items(), key=lambda item: -item[1]):
            if count < 0:
                self._extend_to(task)
                shared = min(-count * done, self._total[task] - self._largest[task])
                self._total[task] -= shared
                self._lost_flop -= -count * done - shared
            elif task in open_tasks and (task, done) in self._waiting:
                for _ in range(count):
                    self._add_progress(task, done)
            else:
                self._lost_flop += count * done
