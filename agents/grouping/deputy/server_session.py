"""A deputy's dealings with the server: its lease, the tasks lent to it, and the results that it commits."""

from __future__ import annotations

from itertools import islice

from gridloom.agents.grouping.deputy.members import Crew
from gridloom.agents.grouping.deputy.task_queue import Board
from gridloom.agents.grouping.messages import (
    Batch,
    Commit,
    Committed,
    Copy,
    CopyId,
    Office,
    Renew,
    ResultAck,
    Returned,
    Vote,
)
from gridloom.agents.grouping.setup import GroupingAgent
from gridloom.protocol.liveness import Lease
from gridloom.protocol.retries import Outbox


class Liaison:
    def __init__(self, agent: GroupingAgent, office: Office, board: Board, crew: Crew) -> None:
        self.dry = False
        """Whether the server is out of tasks for this team."""
        self.seen = -1
        self.rebuilt_s = agent.now + agent.settings.dead
        self._agent = agent
        self._office = office
        self._board = board
        self._crew = crew
        self._lease = Lease(agent.settings.lease)
        self._renewals = 0
        self._asking = False
        self._reported = 0
        self._reports: list[tuple[int, str]] = []
        self._idle_elsewhere = 0
        self._returned: list[tuple[int, Returned]] = []
        """Each with the number of the first renewal that lists it."""
        self._commits: Outbox[tuple[CopyId, ...]] = Outbox(agent, agent.settings.beat)

    def leased(self) -> bool:
        return self._lease.holds(self._agent.now)

    def stop(self) -> None:
        self._lease = Lease(0)
        self._commits.clear()

    def report(self, volunteer: int, outcome: str, count: int = 1) -> None:
        self._reports += [(volunteer, outcome)] * count

    def ask_for(self, wanted: int) -> None:
        """Asks at once, unless it is of no use or an answer is on its way."""
        if wanted and not (self.dry or self._asking):
            self.renew(wanted)

    def return_unserved(self) -> None:
        """Gives back what this team has nobody for, while another has idle volunteers."""
        for entry in list(islice(self._board.unserved(), self._idle_elsewhere if self.leased() else 0)):
            self._board.close(entry.work.task)
            migrated = tuple([copy for copy in entry.queued if copy.holders])
            self._returned.append((self._renewals + 1, Returned(entry.work.task, self.seen, entry.fresh, migrated)))

    def returning(self) -> list[Copy]:
        """The migrated copies of the tasks that it is giving back."""
        return [copy for _, returned in self._returned for copy in returned.migrated]

    def renew(self, wanted: int) -> None:
        agent = self._agent
        self._renewals += 1
        self._asking = True
        renewal = Renew(
            office=self._office,
            number=self._renewals,
            sent_s=agent.now,
            wanted=wanted,
            seen=self.seen,
            members=self._crew.members,
            complete=agent.now >= self.rebuilt_s,
            reported=self._reported,
            reports=tuple(self._reports),
            returned=tuple([task for _, task in self._returned]),
        )
        agent.send(agent.server, renewal)

    def take(self, batch: Batch) -> bool:
        """False if it is stale."""
        if batch.epoch != self._office.epoch or batch.serial < self.seen:
            return False
        self._lease.extend(batch.sent_s)
        self._asking, self.dry, self._idle_elsewhere = False, batch.dry, batch.idle_elsewhere
        self._returned = [(number, task) for number, task in self._returned if number > batch.number]
        if batch.reported > self._reported:
            del self._reports[: batch.reported - self._reported]
            self._reported = batch.reported
        for loan in batch.loans if batch.serial > self.seen else ():
            entry = self._board.add(loan.work, loan.fresh)
            for copy in loan.migrated:
                self._board.migrate(copy)
            if self._agent.now >= self.rebuilt_s:
                self._board.top_up(entry)
        self.seen = batch.serial
        return True

    def commit(self, task: int, votes: list[Vote]) -> None:
        key = tuple([vote.copy for vote in votes])
        if key not in self._commits:
            self._commits.put(key, self._agent.server, Commit(self._office.team, task, tuple(votes)))

    def committed(self, answer: Committed) -> None:
        self._commits.withdraw(answer.copies)
        for copy, volunteer in zip(answer.copies, answer.voters, strict=True) if answer.closed else ():
            self._agent.send(self._agent.volunteers[volunteer], ResultAck(copy))
