"""A deputy's dealings with the server: its lease, the tasks lent to it, and the results that it commits."""

from __future__ import annotations

from gridloom.agents.grouping.board import Board
from gridloom.agents.grouping.crew import Crew
from gridloom.agents.grouping.messages import Batch, Commit, Committed, CopyId, Office, Renew, ResultAck, Vote
from gridloom.agents.grouping.setup import GroupingAgent
from gridloom.protocol.liveness import Lease
from gridloom.protocol.resending import Outbox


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

    def renew(self, wanted: int) -> None:
        agent = self._agent
        self._renewals += 1
        self._asking = True
        members = self._crew.members, agent.now >= self.rebuilt_s
        reports = self._reported, tuple(self._reports)
        agent.send(agent.server, Renew(self._office, self._renewals, agent.now, wanted, self.seen, *members, *reports))

    def take(self, batch: Batch) -> bool:
        """False if it is stale."""
        if batch.epoch != self._office.epoch or batch.serial < self.seen:
            return False
        self._lease.extend(batch.sent_s)
        self._asking, self.dry = False, batch.dry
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

    def commit(self, task: int, votes: list[Vote], restarted: bool) -> None:
        key = tuple([vote.copy for vote in votes])
        if key not in self._commits:
            self._commits.put(key, self._agent.server, Commit(self._office.team, task, tuple(votes), restarted))

    def committed(self, answer: Committed) -> None:
        self._commits.withdraw(tuple([copy for copy, _ in answer.voters]))
        for copy, volunteer in answer.voters:
            self._agent.send(self._agent.volunteers[volunteer], ResultAck(copy))
