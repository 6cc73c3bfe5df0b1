"""The server's record of its tasks. Each is unassigned, lent to one team, accepted or undecided."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import MutableMapping
from typing import Any, NamedTuple

from gridloom.agents.grouping.messages import NOBODY, Appointment, Copy, LentTask, ReturnedTask, Task


class TaskRecord(NamedTuple):
    task: Task
    team: int
    """NOBODY for a task that has been recalled."""
    fresh_epoch: int
    """The deputy of this epoch may assume that the task has no copies yet. 0 if none may."""
    serial: int


class TaskTable:
    """Each change to a record gets the next serial, so the last serial that a deputy saw shows what is new to it."""

    def __init__(self, store: MutableMapping[str, Any]) -> None:
        self._store = store
        self.created, self.accepted, self.undecided, self.serial = store.get("counts", (0, 0, 0, 0))
        self.open: dict[int, TaskRecord] = {}
        self._by_team: defaultdict[int, dict[int, None]] = defaultdict(dict)
        """The ids of each team's tasks, in the order of their serials."""
        self._migrated: dict[int, list[Copy]] = {}
        """By task, the migrated copies on their way from one deputy to the next. A crash loses them."""
        saved = (TaskRecord(*value) for key, value in store.items() if key.startswith("open/"))
        for record in sorted(saved, key=lambda record: record.serial):
            self.open[record.task.id] = record
            self._by_team[record.team][record.task.id] = None

    def unassigned(self, arrived: float) -> float:
        return float(arrived - self.created + len(self._by_team[NOBODY]))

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
        return self._assign(task, appointment.team, appointment.epoch)

    def lend_recalled(self, team: int) -> Task | None:
        """Lends the task that was recalled first, if there is one."""
        recalled = self._by_team[NOBODY]
        return self._assign(self.open[next(iter(recalled))].task, team, 0) if recalled else None

    def recall(self, team: int) -> None:
        for task_id in list(self._by_team[team]):
            self._assign(self.open[task_id].task, NOBODY, 0)

    def is_new_return(self, returned: ReturnedTask, team: int) -> bool:
        record = self.open.get(returned.task_id)
        return record is not None and record.team == team and record.serial <= returned.seen_serial

    def reassign(self, returned: ReturnedTask, appointment: Appointment) -> None:
        self._assign(self.open[returned.task_id].task, appointment.team, appointment.epoch if returned.fresh else 0)
        self.keep_migrated(*returned.migrated)

    def keep_migrated(self, *copies: Copy) -> None:
        """Keeps the copies for the next `Batch` of the team that has their task."""
        for copy in copies:
            record = self.open.get(copy.task.id)
            if record is not None and copy not in self._migrated.get(copy.task.id, ()):
                self._migrated.setdefault(copy.task.id, []).append(copy)
                self._assign(record.task, record.team, record.fresh_epoch)

    def close(self, task_id: int, accepted: bool) -> None:
        record = self.open.pop(task_id)
        del self._by_team[record.team][task_id], self._store[f"open/{task_id}"]
        self._migrated.pop(task_id, None)
        self.accepted += accepted
        self.undecided += not accepted
        self._save_counts()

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
