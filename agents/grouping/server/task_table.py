"""The server's record of its tasks. Each is unassigned, lent to one team, accepted or undecided."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, MutableMapping
from typing import Any, NamedTuple

from gridloom.agents.grouping.parts import NOBODY, Appointment, Copy, LentTask, ReturnedTask, Task, Vote
from gridloom.agents.grouping.redundancy import independent_votes
from gridloom.agents.grouping.setup import Setup
from gridloom.protocol.packing import Room


class TaskRecord(NamedTuple):
    task: Task
    team: int
    """NOBODY for a task that has been recalled."""
    fresh_epoch: int
    """The deputy of this epoch may assume that the task has no copies yet. 0 if none may. Of a recalled task, 1
    if the next deputy may."""
    serial: int


class TaskTable:
    """Each change to a record gets the next serial, so the last serial that a deputy saw shows what is new to it."""

    def __init__(self, store: MutableMapping[str, Any], setup: Setup) -> None:
        self._store = store
        self._setup = setup
        self.created: int
        self.created, self.accepted, self.undecided, self.serial = store.get("counts", (0, 0, 0, 0))
        self.open: dict[int, TaskRecord] = {}
        self.needs: Counter[tuple[float, int]] = Counter()
        """The open tasks that some volunteers cannot hold, by the least memory and the number of hosts they need."""
        self._need_of: dict[int, tuple[float, int]] = {}
        self._votes_seen: dict[int, list[Vote]] = {}
        self._by_team: defaultdict[int, dict[int, None]] = defaultdict(dict)
        """The ids of each team's tasks, in the order of their serials."""
        self._migrated: dict[int, list[Copy]] = {}
        """By task, the migrated copies on their way from one deputy to the next. A crash loses them."""
        saved = (TaskRecord(*value) for key, value in store.items() if key.startswith("open/"))
        for record in sorted(saved, key=lambda record: record.serial):
            self.open[record.task.id] = record
            self._by_team[record.team][record.task.id] = None
            self._add_need(record.task)

    def recalled(self) -> int:
        return len(self._by_team[NOBODY])

    def lent(self) -> int:
        return sum(len(task_ids) for team, task_ids in self._by_team.items() if team != NOBODY)

    def migrated_copies(self) -> list[Copy]:
        return [copy for copies in self._migrated.values() for copy in copies]

    def lent_since(self, appointment: Appointment, seen_serial: int) -> tuple[LentTask, ...]:
        """The team's tasks that are new to its deputy. The migrated copies that it has received are dropped here."""
        for task_id in list(self._migrated):
            if self.open[task_id].team == appointment.team and self.open[task_id].serial <= seen_serial:
                del self._migrated[task_id]
        lent = []
        for task_id in reversed(self._by_team[appointment.team]):
            record = self.open[task_id]
            if record.serial <= seen_serial:
                break
            migrated = tuple(self._migrated.get(task_id, ()))
            lent.append(LentTask(record.task, record.fresh_epoch == appointment.epoch and not migrated, migrated))
        return tuple(reversed(lent))

    def lend_new(self, task: Task, appointment: Appointment) -> Task:
        self.created += 1
        self._add_need(task)
        return self._assign(task, appointment.team, appointment.epoch)

    def first_recalled(self, memory_bytes: float) -> TaskRecord | None:
        """The task that was recalled first, of those that fit in this memory."""
        if not self._by_team[NOBODY]:
            return None
        records, room = map(self.open.__getitem__, self._by_team[NOBODY]), Room(1, memory_bytes)
        return next((record for record in records if room.fits_when_idle(record.task)), None)

    def lend_recalled(self, appointment: Appointment, memory_bytes: float) -> Task | None:
        if (record := self.first_recalled(memory_bytes)) is None:
            return None
        return self._assign(record.task, appointment.team, appointment.epoch if record.fresh_epoch else 0)

    def move(self, task: Task, team: int) -> None:
        self._assign(task, team, 0)

    def recall(self, team: int) -> None:
        for task_id in list(self._by_team[team]):
            self.move(self.open[task_id].task, NOBODY)

    def is_new_return(self, returned: ReturnedTask, team: int) -> bool:
        record = self.open.get(returned.task_id)
        return record is not None and record.team == team and record.serial <= returned.seen_serial

    def reassign(self, returned: ReturnedTask, appointment: Appointment | None) -> None:
        """With None, the task is recalled."""
        team, epoch = (NOBODY, 1) if appointment is None else (appointment.team, appointment.epoch)
        self._assign(self.open[returned.task_id].task, team, epoch if returned.fresh else 0)
        self.keep_migrated(*returned.migrated)

    def keep_migrated(self, *copies: Copy) -> None:
        """Keeps the copies for the next `Batch` of the team that has their task."""
        for copy in copies:
            record = self.open.get(copy.task.id)
            if record is not None and copy not in self._migrated.get(copy.task.id, ()):
                self._migrated.setdefault(copy.task.id, []).append(copy)
                self._assign(record.task, record.team, record.fresh_epoch)

    def collect_votes(self, task_id: int, votes: Iterable[Vote]) -> list[Vote]:
        """Returns these votes and those that came before. They come one by one while a task moves between teams."""
        seen = self._votes_seen[task_id] = independent_votes([*votes, *self._votes_seen.get(task_id, ())])
        return seen

    def close(self, task_id: int, accepted: bool) -> None:
        record = self.open.pop(task_id)
        del self._by_team[record.team][task_id], self._store[f"open/{task_id}"]
        self._migrated.pop(task_id, None)
        self._votes_seen.pop(task_id, None)
        if (need := self._need_of.pop(task_id, None)) is not None:
            self.needs -= Counter([need])
        self.accepted += accepted
        self.undecided += not accepted
        self._save_counts()

    def _add_need(self, task: Task) -> None:
        if size := self._setup.hardware.least_memory(task):
            need = self._need_of[task.id] = size, max(1, task.votes)
            self.needs[need] += 1

    def _assign(self, task: Task, team: int, fresh_epoch: int) -> Task:
        if task.id in self.open:
            del self._by_team[self.open[task.id].team][task.id]
        self.serial += 1
        record = self.open[task.id] = TaskRecord(task, team, fresh_epoch, self.serial)
        self._by_team[team][task.id] = None
        self._store[f"open/{task.id}"] = tuple(record)
        self._save_counts()
        return task

    def _save_counts(self) -> None:
        self._store["counts"] = self.created, self.accepted, self.undecided, self.serial
