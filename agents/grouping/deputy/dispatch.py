# Compiled with mypyc.
"""The dispatch policy: which idle volunteer gets which copy, under group scheduling and under eager scheduling."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial

from gridloom.agents.grouping.deputy.members import Member, Members
from gridloom.agents.grouping.deputy.task_pool import MIGRATED, QUEUES, TaskPool
from gridloom.agents.grouping.messages import Lend
from gridloom.agents.grouping.parts import NO_CORES, Copy, IdleCores
from gridloom.agents.grouping.settings import GroupingSettings
from gridloom.protocol.packing import Room

Match = tuple[Member, Copy]
Accepts = Callable[[Member, Copy], bool]


class Dispatcher:
    def __init__(self, settings: GroupingSettings, pool: TaskPool, members: Members) -> None:
        self.worker_classes = "ACBD" if settings.all_classes_work else "AC"
        """The classes that take any kind of copy, in the order in which they are served."""
        self._settings = settings
        self._voting = settings.voting
        self._pool = pool
        self._members = members

    def idle_workers(self) -> IdleCores:
        return self._members.idle_cores(self.worker_classes)

    def largest_worker(self) -> Room:
        """The worker with the most memory, whether it is idle or not."""
        members, classes = self._members.present.values(), self.worker_classes
        return Room(1, max([member.room.memory_bytes for member in members if member.class_ in classes], default=0.0))

    def has_work(self, out_of_tasks: bool) -> bool:
        """False if there is neither a copy to give out nor a reservation to end, as after most heartbeats."""
        return self._pool.has_any_queued(QUEUES) or bool(self._members.reserved) or self._duplicates(out_of_tasks)

    def is_full(self) -> bool:
        """Without this limit, a team with too few voters would fetch a new task for each vote, and finish none."""
        return self._voting and len(self._pool.tasks) >= 2 * self._members.cores

    def tasks_wanted(self) -> IdleCores:
        return NO_CORES if self.is_full() else self.idle_workers()

    def match_class_b(self) -> Iterator[Match]:
        """Class B is asked first for migrated copies, since it can do nothing else."""
        if not self._settings.eager and self._pool.has_queued(MIGRATED):
            yield from self._match(self._members.ranked_idle("B"), (MIGRATED,), self._can_start)

    def match_workers(self, out_of_tasks: bool) -> Iterator[Match]:
        """A member that is reserved for a copy is served again if another member takes that copy."""
        pool, reserved = self._pool, self._members.reserved
        self._release_members()
        while pool.has_any_queued(QUEUES):
            can_run = partial(self._starts_or_reserves, {id(copy) for copy in reserved.values()})
            yield from self._match(self._workers_in_order(), QUEUES, can_run)
            if not (reserved and self._release_members()):
                break
        if self._duplicates(out_of_tasks):
            yield from self._duplicate()

    def _duplicates(self, out_of_tasks: bool) -> bool:
        return out_of_tasks and self._settings.duplicate_last and bool(self._pool.tasks)

    def _release_members(self) -> bool:
        """Ends the reservations for copies that no longer wait, or that their member may no longer run."""
        members = self._members
        ended = [
            volunteer
            for volunteer, copy in members.reserved.items()
            if not (self._pool.is_queued(copy) and self._may_run(members.present[volunteer], copy))
        ]
        for volunteer in ended:
            del members.reserved[volunteer]
        return bool(ended)

    def find_borrower(self, lend: Lend, no_fresh_task: bool) -> Member | None:
        """The member for a partner's copy: one of class B if it has migrated, or else a worker with nothing to do."""
        classes = ("B" if lend.copy.holders else "") + (self.worker_classes if no_fresh_task else "")
        for member in self._members.ranked_idle(classes):
            if member.volunteer not in lend.excluded and self._has_room(member, lend.copy):
                return member
        return None

    def _workers_in_order(self) -> Iterable[Member]:
        members = self._members
        return list(members.idle.values()) if self._settings.eager else members.ranked_idle(self.worker_classes)

    def _match(self, members: Iterable[Member], queues: tuple[int, ...], can_run: Accepts) -> Iterator[Match]:
        """Fills each member in turn. The caller books each match before it asks for the next."""
        pool, reserved, smallest = self._pool, self._members.reserved, None
        if self._members.list_rooms:
            tasks = [copy.task for queue in queues for copy in pool.queued(queue)]
            smallest = min(tasks, key=lambda task: task.memory_bytes, default=None)
        for member in members:
            if smallest is not None and not member.room.fits_when_idle(smallest):
                continue
            if member.volunteer in reserved and not member.room.fits_now(reserved[member.volunteer].task):
                continue
            accepts = partial(can_run, member)
            while member.free_cores > 0:
                copy = pool.take(queues, accepts, member.volunteer)
                if copy is None:
                    break
                reserved.pop(member.volunteer, None)
                yield member, copy
            if not pool.has_any_queued(queues):
                break

    def _duplicate(self) -> Iterator[Match]:
        pool, settings = self._pool, self._settings
        for member in self._workers_in_order():
            can_start = partial(self._can_start, member)
            while member.free_cores > 0 and (copy := pool.duplicate(can_start, member.volunteer, settings.max_copies)):
                yield member, copy
            if not (member.running or self._voting or self._members.list_rooms):
                break  # No task is left that any other member could duplicate.

    def _starts_or_reserves(self, waiting: set[int], member: Member, copy: Copy) -> bool:
        """Whether the member can start the copy. If it lacks only the room, the copy reserves it.

        `waiting` has the `id` of each copy that has reserved a member already.
        """
        if self._can_start(member, copy):
            return True
        reserved = self._members.reserved
        if member.volunteer not in reserved and id(copy) not in waiting and self._may_run(member, copy):
            reserved[member.volunteer] = copy
            waiting.add(id(copy))
        return False

    def _can_start(self, member: Member, copy: Copy) -> bool:
        return self._has_room(member, copy) and member.volunteer not in self._pool.excluded(copy)

    def _has_room(self, member: Member, copy: Copy) -> bool:
        is_free = self._members.reserved.get(member.volunteer, copy) is copy
        return is_free and member.room.fits_now(copy.task) and not member.holds(copy.task.id)

    def _may_run(self, member: Member, copy: Copy) -> bool:
        """Whether it could start the copy if it had room."""
        fits = member.room.fits_when_idle(copy.task) and not member.holds(copy.task.id)
        return fits and member.volunteer not in self._pool.excluded(copy)
