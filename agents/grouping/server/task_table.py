"""The server's only record of its tasks: unassigned, lent to one team, accepted or undecided. It sends nothing."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, MutableMapping
from typing import Any, NamedTuple

from gridloom.agents.grouping.messages import NOBODY, Copy, Loan, Office, Returned, Work
from gridloom.model.workload import Task


class Lent(NamedTuple):
    work: Work
    team: int
    """NOBODY for a task that has been called back."""
    epoch: int
    """That in which it is fresh, or 0."""
    serial: int


class Loans:
    """Each change of a team's loans gets the next serial, so a deputy's last serial says what it has yet to hear."""

    def __init__(self, book: MutableMapping[str, Any], task_of: Callable[[int], Task]) -> None:
        self._book = book
        self._task_of = task_of
        self.issued, self.accepted, self.undecided, self.serial = book.get("counts", (0, 0, 0, 0))
        self.open: dict[int, Lent] = {}
        self._by_team: defaultdict[int, dict[int, None]] = defaultdict(dict)
        """In the order of their serials."""
        self._progress: dict[int, list[Copy]] = {}
        """Migrated copies on their way from one deputy to the next. A crash loses them."""
        saved = (Lent(*value) for key, value in book.items() if key.startswith("open/"))
        for lent in sorted(saved, key=lambda lent: lent.serial):
            self.open[lent.work.task] = lent
            self._by_team[lent.team][lent.work.task] = None

    def unassigned(self, arrived: float) -> float:
        return float(arrived - self.issued + len(self._by_team[NOBODY]))

    def lent(self) -> int:
        return sum(len(tasks) for team, tasks in self._by_team.items() if team != NOBODY)

    def progress(self) -> list[Copy]:
        return [copy for copies in self._progress.values() for copy in copies]

    def unseen(self, office: Office, seen: int) -> list[Loan]:
        for task in [task for task in self._progress if self.open[task].team == office.team]:
            if self.open[task].serial <= seen:
                del self._progress[task]
        loans = []
        for task in reversed(self._by_team[office.team]):
            lent = self.open[task]
            if lent.serial <= seen:
                break
            migrated = tuple(self._progress.get(task, ()))
            loans.append(Loan(lent.work, lent.epoch == office.epoch and not migrated, migrated))
        return loans[::-1]

    def lend(self, office: Office, redundancy: Callable[[float], tuple[int, int]]) -> Work:
        """A task that was called back, or else the next. `redundancy` gives the copies and votes for so many flop."""
        if recalled := self._by_team[NOBODY]:
            work = self.open[next(iter(recalled))].work
            self._enter(work, office.team, 0)
            return work
        flop, input_bytes, output_bytes = self._task_of(self.issued)
        work = Work(self.issued, flop, round(input_bytes), round(output_bytes), *redundancy(flop))
        self.issued += 1
        self._enter(work, office.team, office.epoch)
        return work

    def recall(self, team: int) -> None:
        for task in list(self._by_team[team]):
            self._enter(self.open[task].work, NOBODY, 0)

    def is_from(self, returned: Returned, team: int) -> bool:
        """False for a repeat."""
        lent = self.open.get(returned.task)
        return lent is not None and lent.team == team and lent.serial <= returned.seen

    def pass_on(self, returned: Returned, office: Office) -> None:
        self._enter(self.open[returned.task].work, office.team, office.epoch if returned.fresh else 0)
        for copy in returned.migrated:
            self.keep_progress(copy)

    def keep_progress(self, copy: Copy) -> None:
        lent = self.open.get(copy.work.task)
        if lent is not None and copy not in self._progress.get(copy.work.task, ()):
            self._progress.setdefault(copy.work.task, []).append(copy)
            self._enter(lent.work, lent.team, lent.epoch)

    def close(self, task: int, accepted: bool) -> None:
        lent = self.open.pop(task)
        del self._by_team[lent.team][task], self._book[f"open/{task}"]
        self._progress.pop(task, None)
        self.accepted += accepted
        self.undecided += not accepted
        self._save_counts()

    def _enter(self, work: Work, team: int, epoch: int) -> None:
        if work.task in self.open:
            del self._by_team[self.open[work.task].team][work.task]
        self.serial += 1
        lent = self.open[work.task] = Lent(work, team, epoch, self.serial)
        self._by_team[team][work.task] = None
        self._book[f"open/{work.task}"] = tuple(lent)
        self._save_counts()

    def _save_counts(self) -> None:
        self._book["counts"] = self.issued, self.accepted, self.undecided, self.serial
