"""The dispatch policy: which idle volunteer gets which copy, under group scheduling and under eager scheduling."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from gridloom.agents.grouping.deputy.members import Member, Members
from gridloom.agents.grouping.deputy.task_pool import MIGRATED, QUEUES, TaskPool
from gridloom.agents.grouping.messages import Copy, Lend
from gridloom.agents.grouping.settings import GroupingSettings

Match = tuple[Member, Copy]


class Dispatcher:
    def __init__(self, settings: GroupingSettings, pool: TaskPool, members: Members) -> None:
        self.worker_classes = "ACBD" if settings.all_classes_work else "AC"
        """The classes that take any kind of copy, in the order in which they are served."""
        self._settings = settings
        self._pool = pool
        self._members = members

    def idle_workers(self) -> int:
        return self._members.count_idle(self.worker_classes)

    def is_full(self) -> bool:
        """Without this limit, a team with too few voters would fetch a new task for each vote, and finish none."""
        return self._settings.voting and len(self._pool.tasks) >= 2 * len(self._members.present)

    def tasks_wanted(self) -> int:
        return 0 if self.is_full() else self.idle_workers()

    def match_class_b(self) -> Iterator[Match]:
        """Class B is asked first for migrated copies, since it can do nothing else."""
        if not self._settings.eager and self._pool.has_queued(MIGRATED):
            yield from self._match(self._members.ranked_idle("B"), (MIGRATED,))

    def match_workers(self, out_of_tasks: bool) -> Iterator[Match]:
        pool, settings = self._pool, self._settings
        if any(map(pool.has_queued, QUEUES)):
            yield from self._match(self._workers_in_order(), QUEUES)
        if out_of_tasks and settings.duplicate_last and pool.tasks:
            for member in self._workers_in_order():
                if (copy := pool.duplicate(self._can_run(member), member.volunteer, settings.max_copies)) is not None:
                    yield member, copy
                elif not settings.voting:
                    break

    def find_borrower(self, lend: Lend, no_fresh_task: bool) -> Member | None:
        """The member for a partner's copy: one of class B if it has migrated, or else a worker with nothing to do."""
        classes = ("B" if lend.copy.holders else "") + (self.worker_classes if no_fresh_task else "")
        allowed = (member for member in self._members.ranked_idle(classes) if member.volunteer not in lend.excluded)
        return next((member for member in allowed if not member.has_result(lend.copy.task.id)), None)

    def _workers_in_order(self) -> Iterable[Member]:
        members = self._members
        return list(members.idle.values()) if self._settings.eager else members.ranked_idle(self.worker_classes)

    def _match(self, members: Iterable[Member], queues: tuple[int, ...]) -> Iterator[Match]:
        pool = self._pool
        for member in members:
            can_run = self._can_run(member)
            copy = next(filter(None, (pool.take(queue, can_run, member.volunteer) for queue in queues)), None)
            if copy is not None:
                yield member, copy
            if not any(map(pool.has_queued, queues)):
                break

    def _can_run(self, member: Member) -> Callable[[Copy], bool]:
        return lambda copy: member.volunteer not in self._pool.excluded(copy) and not member.has_result(copy.task.id)
