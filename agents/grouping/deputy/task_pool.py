# Compiled with mypyc.
"""A deputy's open tasks: their votes, their live copies, and the three queues of copies that wait for a volunteer."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from typing import Final

from msgspec.structs import replace

from gridloom.agents.grouping.parts import CORRECT, Appointment, Copy, CopyId, RunningCopy, Task, Vote
from gridloom.agents.grouping.redundancy import independent_votes, tally

MIGRATED: Final = 0
WAITING: Final = 1
FRESH: Final = 2
QUEUES: Final[tuple[int, ...]] = MIGRATED, WAITING, FRESH
"""In the order in which they are served. WAITING holds replicas and restarts, and FRESH each task's first copy."""


class LiveCopy:
    """A copy that has been offered to a volunteer, or that runs."""

    def __init__(self, holders: tuple[int, ...], offer: tuple[int, Copy] | None = None) -> None:
        self.holders = holders
        self.offer = offer
        """Its queue, and the copy as it was queued, until a volunteer is seen to run it."""
        self.stalled = False
        """Whether it has been paused for longer than `pause_limit`."""


class OpenTask:
    def __init__(self, task: Task, fresh: bool) -> None:
        self.task = task
        self.votes: list[Vote] = []
        self.live: dict[CopyId, LiveCopy] = {}
        self.queued: list[Copy] = []
        self.ended: set[CopyId] = set()
        """Copies that have finished or migrated. A late message that shows one running is ignored."""
        self.fresh = fresh
        """Whether its first copy is still queued."""
        self.decided = False


class TaskPool:
    def __init__(self, appointment: Appointment, max_votes: int) -> None:
        self.team, self.epoch = appointment.team, appointment.epoch
        self.tasks: dict[int, OpenTask] = {}
        self._by_live_copy: dict[CopyId, OpenTask] = {}
        self._max_votes = max_votes
        self._queues: list[deque[Copy]] = [deque() for _ in QUEUES]
        self._issued = 0

    def add(self, task: Task, fresh: bool) -> OpenTask:
        """A fresh task queues one copy. Its replicas are queued when that one is issued."""
        if task.id not in self.tasks:
            self.tasks[task.id] = OpenTask(task, fresh=fresh)
            if fresh:
                self._enqueue(FRESH, _new_copy(task))
        return self.tasks[task.id]

    def close(self, task_id: int) -> dict[CopyId, LiveCopy]:
        """Removes the task, if it is here, and returns its live copies."""
        live = self.tasks.pop(task_id).live if task_id in self.tasks else {}
        for copy_id in live:
            del self._by_live_copy[copy_id]
        return live

    def has_queued(self, queue: int) -> bool:
        copies = self._queues[queue]
        while copies and not self.is_queued(copies[0]):
            copies.popleft()
        return bool(copies)

    def has_any_queued(self, queues: tuple[int, ...]) -> bool:
        return any(self.has_queued(queue) for queue in queues)

    def queued(self, queue: int) -> list[Copy]:
        return [copy for copy in self._queues[queue] if self.is_queued(copy)]

    def offered(self) -> list[Copy]:
        """The copies that have been issued, and that no volunteer has been seen to run yet."""
        return [live.offer[1] for entry in self.tasks.values() for live in entry.live.values() if live.offer]

    def excluded(self, copy: Copy) -> set[int]:
        """The volunteers that may not run the copy: under voting, the holders of the task's other copies."""
        entry = self.tasks[copy.task.id]
        if not entry.task.votes:
            return set()
        holders = [vote.holders for vote in entry.votes] + [live.holders for live in entry.live.values()]
        # Progress that was handed over twice is queued twice, and its holders may continue either.
        waiting = {holder for other in entry.queued for holder in other.holders}.difference(copy.holders)
        return waiting.union(*holders)

    def take(self, queues: tuple[int, ...], can_run: Callable[[Copy], bool], volunteer: int | None) -> Copy | None:
        """Issues the first copy of these queues that the volunteer can run. With None, the copy goes to a partner."""
        for queue in queues:
            if self.has_queued(queue) and (copy := self._take_from(queue, can_run, volunteer)) is not None:
                return copy
        return None

    def _take_from(self, queue: int, can_run: Callable[[Copy], bool], volunteer: int | None) -> Copy | None:
        copies, passed = self._queues[queue], []
        while self.has_queued(queue) and not can_run(copies[0]):
            passed.append(copies.popleft())
        copy = copies.popleft() if copies else None
        copies.extendleft(reversed(passed))
        if copy is None:
            return None
        entry = self.tasks[copy.task.id]
        entry.queued = [other for other in entry.queued if other is not copy]
        entry.fresh = False
        if queue == FRESH:
            for _ in range(max(entry.task.copies, entry.task.votes) - 1):
                self._enqueue(WAITING, _new_copy(entry.task))
        return self._issue(entry, queue, copy, volunteer)

    def duplicate(self, can_run: Callable[[Copy], bool], volunteer: int, max_copies: int) -> Copy | None:
        """Issues one more copy of the oldest task among those with the fewest live copies."""
        entries = [entry for entry in self.tasks.values() if not entry.decided and 0 < len(entry.live) < max_copies]
        for entry in sorted(entries, key=lambda entry: (len(entry.live), entry.task.id)):
            if can_run(copy := _new_copy(entry.task)):
                return self._issue(entry, FRESH, copy, volunteer)
        return None

    def mark_running(self, running: RunningCopy) -> bool:
        """Adopts the copy if an earlier deputy issued it. Returns False if it has ended, or its task is not here."""
        entry, copy_id = self.tasks.get(running.task_id), running.copy_id
        if entry is None or (entry.ended and copy_id in entry.ended):
            return False
        live = entry.live.get(copy_id)
        if live is None:
            live = entry.live[copy_id] = LiveCopy(running.holders)
            self._by_live_copy[copy_id] = entry
        live.holders = running.holders
        live.stalled = live.stalled and running.paused
        if live.offer is not None and running.started:
            live.offer = None
        return True

    def requeue(self, copy_id: CopyId) -> bool:
        """Puts an offered copy back at the front of its queue, with its progress. Returns False if it has started."""
        entry = self._by_live_copy.get(copy_id)
        if entry is None or (offer := entry.live[copy_id].offer) is None:
            return False
        self._drop_live(entry, copy_id)
        self._enqueue(min(offer[0], WAITING), offer[1], front=True)
        return True

    def unserved(self) -> list[OpenTask]:
        """The tasks that have a queued copy and none that makes progress."""
        entries = {copy.task.id: self.tasks[copy.task.id] for queue in QUEUES for copy in self.queued(queue)}
        return [entry for entry in entries.values() if all(live.stalled for live in entry.live.values())]

    def mark_lost(self, copy_id: CopyId) -> tuple[int, ...]:
        """Returns the copy's holders."""
        if (entry := self._by_live_copy.get(copy_id)) is None:
            return ()
        holders = entry.live[copy_id].holders
        self._drop_live(entry, copy_id)
        self.queue_restarts(entry)
        return holders

    def mark_stalled(self, copy_id: CopyId) -> None:
        if (entry := self._by_live_copy.get(copy_id)) is not None:
            entry.live[copy_id].stalled = True
            self.queue_restarts(entry)

    def migrate(self, copy: Copy) -> None:
        entry = self.tasks.get(copy.task.id)
        if entry is not None and copy.id not in entry.ended:
            entry.ended.add(copy.id)
            self._drop_live(entry, copy.id)
            self._enqueue(MIGRATED, copy)

    def add_vote(self, vote: Vote) -> bool:
        """Returns whether the vote counts. One does not if it comes too late, or shares a holder with another."""
        entry = self.tasks[vote.task_id]
        if vote not in entry.votes:
            entry.ended.add(vote.copy_id)
            self._drop_live(entry, vote.copy_id)
            if not entry.decided:
                entry.votes = independent_votes([*entry.votes, vote])
                entry.decided = tally(entry.votes, entry.task.votes, self._max_votes) is not None
        return vote in entry.votes

    def queue_restarts(self, entry: OpenTask) -> None:
        """Replaces every lost vote, but lost replicas only when none is left."""
        if not (entry.decided or entry.fresh):
            expected = len(entry.queued) + sum(not live.stalled for live in entry.live.values())
            for _ in range(max(1, entry.task.votes - len(entry.votes)) - expected):
                self._enqueue(WAITING, _new_copy(entry.task, restart=True))

    def is_queued(self, copy: Copy) -> bool:
        entry = self.tasks.get(copy.task.id)
        # A task that was returned and lent again may have left copies behind in a queue.
        return entry is not None and not entry.decided and any(other is copy for other in entry.queued)

    def _enqueue(self, queue: int, copy: Copy, front: bool = False) -> None:
        self.tasks[copy.task.id].queued.append(copy)
        (self._queues[queue].appendleft if front else self._queues[queue].append)(copy)

    def _issue(self, entry: OpenTask, queue: int, copy: Copy, volunteer: int | None) -> Copy:
        self._issued += 1
        copy_id = self.team, self.epoch, self._issued
        entry.live[copy_id] = LiveCopy(copy.holders if volunteer is None else (*copy.holders, volunteer), (queue, copy))
        self._by_live_copy[copy_id] = entry
        return replace(copy, id=copy_id)

    def _drop_live(self, entry: OpenTask, copy_id: CopyId) -> None:
        entry.live.pop(copy_id, None)
        self._by_live_copy.pop(copy_id, None)


def _new_copy(task: Task, restart: bool = False) -> Copy:
    """A copy with no progress. It gets its real id when it is issued."""
    return Copy((-1, 0, 0), task, task.flop, CORRECT, (), restart)
