"""A deputy's open tasks: their votes, their live copies, and the three queues of copies that wait for a volunteer."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace

from gridloom.agents.grouping.parts import CORRECT, Appointment, Copy, CopyId, RunningCopy, Task, Vote
from gridloom.agents.grouping.redundancy import independent_votes, tally

QUEUES = MIGRATED, WAITING, FRESH = 0, 1, 2
"""In the order in which they are served. WAITING holds replicas and restarts, and FRESH each task's first copy."""


@dataclass
class LiveCopy:
    """A copy that has been offered to a volunteer, or that runs."""

    holders: tuple[int, ...]
    offer: tuple[int, Copy] | None = None
    """Its queue, and the copy as it was queued, until a volunteer is seen to run it."""
    stalled: bool = False
    """Whether it has been paused for longer than `pause_limit`."""


@dataclass
class OpenTask:
    task: Task
    votes: list[Vote] = field(default_factory=list)
    live: dict[CopyId, LiveCopy] = field(default_factory=dict)
    queued: list[Copy] = field(default_factory=list)
    ended: set[CopyId] = field(default_factory=set)
    """Copies that have finished or migrated. A late message that shows one running is ignored."""
    fresh: bool = False
    """Whether its first copy is still queued."""
    decided: bool = False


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

    def queued(self, queue: int) -> Iterator[Copy]:
        return filter(self.is_queued, self._queues[queue])

    def offered(self) -> Iterator[Copy]:
        """The copies that have been issued, and that no volunteer has been seen to run yet."""
        return (live.offer[1] for entry in self.tasks.values() for live in entry.live.values() if live.offer)

    def excluded(self, copy: Copy) -> set[int]:
        """The volunteers that may not run the copy: under voting, the holders of the task's other copies."""
        entry = self.tasks[copy.task.id]
        if not entry.task.votes:
            return set()
        holders = [vote.holders for vote in entry.votes] + [live.holders for live in entry.live.values()]
        # Progress that was handed over twice is queued twice, and its holders may continue either.
        waiting = {holder for other in entry.queued for holder in other.holders}.difference(copy.holders)
        return waiting.union(*holders)

    def take(self, queue: int, can_run: Callable[[Copy], bool], volunteer: int | None) -> Copy | None:
        """Issues the queue's first copy that the volunteer can run. With None, the copy goes to a partner."""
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
        entry = self.tasks.get(running.task_id)
        if entry is None or running.copy_id in entry.ended:
            return False
        live = entry.live.setdefault(running.copy_id, LiveCopy(running.holders))
        live.holders = running.holders
        live.stalled &= running.paused
        live.offer = None if running.started else live.offer
        self._by_live_copy[running.copy_id] = entry
        return True

    def requeue(self, copy_id: CopyId) -> bool:
        """Puts an offered copy back at the front of its queue, with its progress. Returns False if it has started."""
        entry = self._by_live_copy.get(copy_id)
        if entry is None or (offer := entry.live[copy_id].offer) is None:
            return False
        self._drop_live(entry, copy_id)
        self._enqueue(min(offer[0], WAITING), offer[1], front=True)
        return True

    def unserved(self) -> Iterator[OpenTask]:
        """The tasks that have a queued copy and none that makes progress."""
        task_ids = dict.fromkeys(copy.task.id for queue in QUEUES for copy in self.queued(queue))
        entries = (self.tasks[task_id] for task_id in task_ids)
        return (entry for entry in entries if all(live.stalled for live in entry.live.values()))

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
