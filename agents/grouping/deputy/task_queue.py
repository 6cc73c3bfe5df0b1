"""A deputy's open tasks: their votes, and their copies that run or wait for a volunteer. It sends nothing."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from gridloom.agents.grouping.messages import RIGHT, Copy, CopyId, Running, Vote, Work
from gridloom.agents.grouping.redundancy import independent, verdict

NO_ID = (-1, 0, 0)
MIGRATED, WAITING, FRESH = range(3)


@dataclass
class Live:
    holders: tuple[int, ...]
    offered: tuple[int, Copy] | None = None
    """Its queue and itself as it was there, until a volunteer is seen to run it."""
    stalled: bool = False


@dataclass
class Open:
    work: Work
    votes: list[Vote] = field(default_factory=list)
    live: dict[CopyId, Live] = field(default_factory=dict)
    queued: list[Copy] = field(default_factory=list)
    over: set[CopyId] = field(default_factory=set)
    """Copies that have been finished or handed over, whatever a late message says."""
    fresh: bool = False
    """Whether its first copy has yet to be given out."""
    decided: bool = False


class Board:
    def __init__(self, signature: tuple[int, int], max_votes: int) -> None:
        self.tasks: dict[int, Open] = {}
        self.owners: dict[CopyId, Open] = {}
        self._signature = signature
        self._max_votes = max_votes
        self._queues: tuple[deque[Copy], ...] = deque(), deque(), deque()
        self._issued = 0

    def add(self, work: Work, fresh: bool) -> Open:
        """A fresh task queues one copy. Its replicas follow once that has started."""
        if work.task not in self.tasks:
            self.tasks[work.task] = Open(work, fresh=fresh)
            if fresh:
                self._queue(FRESH, Copy(NO_ID, work, work.flop, RIGHT, ()))
        return self.tasks[work.task]

    def close(self, task: int) -> Open | None:
        entry = self.tasks.pop(task, None)
        for copy in entry.live if entry is not None else ():
            del self.owners[copy]
        return entry

    def has(self, queue: int) -> bool:
        copies = self._queues[queue]
        while copies and not self._is_wanted(copies[0]):
            copies.popleft()
        return bool(copies)

    def waiting(self, queue: int) -> Iterator[Copy]:
        return filter(self._is_wanted, self._queues[queue])

    def offered(self) -> Iterator[Copy]:
        """The copies that have been issued, and that no volunteer has been seen to run yet."""
        return (live.offered[1] for entry in self.tasks.values() for live in entry.live.values() if live.offered)

    def barred(self, copy: Copy) -> set[int]:
        """Under voting, those who have touched another copy of its task."""
        entry = self.tasks[copy.work.task]
        if not entry.work.votes:
            return set()
        holders = [vote.holders for vote in entry.votes] + [live.holders for live in entry.live.values()]
        return set().union(*holders, *(other.holders for other in entry.queued if other is not copy))

    def take(self, queue: int, suits: Callable[[Copy], bool], volunteer: int | None) -> Copy | None:
        """Issues the first suitable copy of a queue to a volunteer, or with None to another team."""
        if not self.has(queue):
            return None
        copies = self._queues[queue]
        place = next((k for k, copy in enumerate(copies) if self._is_wanted(copy) and suits(copy)), None)
        if place is None:
            return None
        copy = copies[place]
        del copies[place]
        entry = self.tasks[copy.work.task]
        entry.queued = [other for other in entry.queued if other is not copy]
        entry.fresh = False
        issued = self._issue(entry, queue, copy, volunteer)
        for _ in range(max(entry.work.copies, entry.work.votes) - 1 if queue == FRESH else 0):
            self._queue(WAITING, Copy(NO_ID, entry.work, entry.work.flop, RIGHT, ()))
        return issued

    def duplicate(self, suits: Callable[[Copy], bool], volunteer: int, most: int) -> Copy | None:
        """Issues one more copy of the oldest task among those with the fewest."""
        entries = [entry for entry in self.tasks.values() if not entry.decided and 0 < len(entry.live) < most]
        for entry in sorted(entries, key=lambda entry: (len(entry.live), entry.work.task)):
            copy = Copy(NO_ID, entry.work, entry.work.flop, RIGHT, ())
            if suits(copy):
                return self._issue(entry, FRESH, copy, volunteer)
        return None

    def see(self, running: Running) -> bool:
        """Adopts a copy that it did not know. False if the copy is of no use."""
        entry = self.tasks.get(running.task)
        if entry is None or running.copy in entry.over:
            return False
        live = entry.live.setdefault(running.copy, Live(running.holders))
        live.holders = running.holders
        live.stalled &= running.paused
        live.offered = None if running.begun else live.offered
        self.owners[running.copy] = entry
        return True

    def give_back(self, copy: CopyId) -> bool:
        """A copy that has not begun returns to the front of its queue, with its progress."""
        entry = self.owners.get(copy)
        offered = None if entry is None else entry.live[copy].offered
        if entry is not None and offered is not None:
            self._end(entry, copy)
            self._queue(min(offered[0], WAITING), offered[1], front=True)
        return offered is not None

    def unserved(self) -> Iterator[Open]:
        """The tasks that wait with no copy running."""
        tasks = dict.fromkeys(copy.work.task for queue in (MIGRATED, WAITING, FRESH) for copy in self.waiting(queue))
        return (entry for entry in map(self.tasks.__getitem__, tasks) if all(c.stalled for c in entry.live.values()))

    def lose(self, copy: CopyId) -> tuple[int, ...]:
        """Returns who held it."""
        entry = self.owners.get(copy)
        if entry is None:
            return ()
        holders = entry.live[copy].holders
        self._end(entry, copy)
        self.top_up(entry)
        return holders

    def stall(self, copy: CopyId) -> None:
        if (entry := self.owners.get(copy)) is not None:
            entry.live[copy].stalled = True
            self.top_up(entry)

    def migrate(self, copy: Copy) -> None:
        entry = self.tasks.get(copy.work.task)
        if entry is not None and copy.id not in entry.over:
            entry.over.add(copy.id)
            self._end(entry, copy.id)
            self._queue(MIGRATED, copy)

    def vote(self, vote: Vote) -> bool:
        """Whether it counts, now or already. The task's `decided` says whether that was enough."""
        entry = self.tasks[vote.task]
        if vote not in entry.votes:
            entry.over.add(vote.copy)
            self._end(entry, vote.copy)
            if not entry.decided:
                entry.votes = independent([*entry.votes, vote])
                entry.decided = verdict(entry.votes, entry.work.votes, self._max_votes) is not None
        return vote in entry.votes

    def top_up(self, entry: Open) -> None:
        """Every lost vote is replaced, but lost replicas only when none is left."""
        work, coming = entry.work, len(entry.queued) + sum(not live.stalled for live in entry.live.values())
        needed = max(1, work.votes - len(entry.votes))
        for _ in range(0 if entry.decided or entry.fresh else needed - coming):
            self._queue(WAITING, Copy(NO_ID, work, work.flop, RIGHT, (), restart=True))

    def _is_wanted(self, copy: Copy) -> bool:
        entry = self.tasks.get(copy.work.task)
        # A task that was returned and lent again may have left copies behind in a queue.
        return entry is not None and not entry.decided and any(other is copy for other in entry.queued)

    def _queue(self, queue: int, copy: Copy, front: bool = False) -> None:
        self.tasks[copy.work.task].queued.append(copy)
        (self._queues[queue].appendleft if front else self._queues[queue].append)(copy)

    def _issue(self, entry: Open, queue: int, copy: Copy, volunteer: int | None) -> Copy:
        self._issued += 1
        name = (*self._signature, self._issued)
        entry.live[name] = Live(copy.holders if volunteer is None else (*copy.holders, volunteer), (queue, copy))
        self.owners[name] = entry
        return Copy(name, copy.work, copy.flop, copy.digest, copy.holders, copy.restart)

    def _end(self, entry: Open, copy: CopyId) -> None:
        entry.live.pop(copy, None)
        self.owners.pop(copy, None)
