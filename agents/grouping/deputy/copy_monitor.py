"""A deputy's watch over its team's copies, wherever they run, until each is finished, handed over or lost."""

from __future__ import annotations

import math
from collections.abc import Callable

from gridloom.agents.grouping import messages as m
from gridloom.agents.grouping.deputy.lending import Partners
from gridloom.agents.grouping.deputy.server_session import Liaison
from gridloom.agents.grouping.deputy.task_queue import Board
from gridloom.agents.grouping.setup import GroupingAgent
from gridloom.protocol.liveness import FailureDetector


class Oversight:
    """A successor collects beats for `dead` before it restarts any task. `changed` is called when work may wait."""

    def __init__(
        self,
        agent: GroupingAgent,
        office: m.Office,
        board: Board,
        server: Liaison,
        partners: Partners,
        changed: Callable[[], None],
    ) -> None:
        self._agent = agent
        self._settings = settings = agent.settings
        self._office = office
        self._board = board
        self._server = server
        self._partners = partners
        self._changed = changed
        self._silence: FailureDetector[m.CopyId] = FailureDetector(settings.dead)
        self._pauses: FailureDetector[m.CopyId] = FailureDetector(settings.pause_limit or math.inf)
        self._rebuilt = False

    def pardon(self) -> None:
        self._silence.pardon(self._agent.now)

    def tick(self) -> None:
        now, board = self._agent.now, self._board
        for copy in self._silence.dead(now):
            self._partners.lending.withdraw(copy)
            if not board.give_back(copy):
                self._lose(copy)
        for copy in self._pauses.dead(now):
            board.stall(copy)
        if not self._rebuilt and now >= self._server.rebuilt_s:
            self._rebuilt = True
            for entry in board.tasks.values():
                board.top_up(entry)

    def watch(self, copy: m.Copy) -> None:
        if copy.id[0] == self._office.team:
            self._silence.heard(copy.id, self._agent.now)

    def see(self, running: m.Running, now: float) -> None:
        if running.copy[0] != self._office.team:
            return
        if self._board.see(running):
            self._silence.heard(running.copy, now)
            if not running.paused:
                self._pauses.forget(running.copy)
            elif running.copy not in self._pauses:
                self._pauses.heard(running.copy, now)
        elif self._server.leased() and running.task not in self._board.tasks:
            self._agent.send(self._agent.volunteers[running.holders[-1]], m.Cancel(running.task))

    def handover(self, copy: m.Copy) -> None:
        if copy.work.task not in self._board.tasks:
            if address := self._partners.address(copy.id[0]):
                self._agent.send(address, m.Handover(copy.id[0], copy))
            return
        self._partners.lending.withdraw(copy.id)
        self._silence.forget(copy.id)
        if self._settings.migration:
            self._board.migrate(copy)
        elif self._settings.checkpoints:
            self._pauses.heard(copy.id, self._agent.now)
        else:
            self._lose(copy.id)
        self._changed()

    def result(self, vote: m.Vote, forwarded: bool = False) -> None:
        agent, entry = self._agent, self._board.tasks.get(vote.task)
        if entry is None:
            if address := None if forwarded else self._partners.address(vote.copy[0]):
                agent.send(address, m.Result(vote.copy[0], vote))
            elif self._server.leased() and not (forwarded and vote.copy[0] != self._office.team):
                self._server.commit(vote.task, [vote])
            return
        news = vote.copy not in entry.over
        self._partners.lending.withdraw(vote.copy)
        if not self._board.vote(vote):
            agent.send(agent.volunteers[vote.holders[-1]], m.ResultAck(vote.copy))
        if entry.decided:
            self._server.commit(vote.task, entry.votes)
        elif news and self._rebuilt_or_fresh(vote):
            self._board.top_up(entry)
            self._changed()

    def committed(self, answer: m.Committed) -> None:
        self._server.committed(answer)
        entry = self._board.close(answer.task) if answer.closed else None
        for copy, live in entry.live.items() if entry is not None else ():
            self._partners.lending.withdraw(copy)
            for volunteer in live.holders[-1:]:
                self._agent.send(self._agent.volunteers[volunteer], m.Cancel(answer.task))

    def _lose(self, copy: m.CopyId) -> None:
        self._pauses.forget(copy)
        for volunteer in self._board.lose(copy)[-1:]:
            self._server.report(volunteer, "unfinished")

    def _rebuilt_or_fresh(self, vote: m.Vote) -> bool:
        return self._rebuilt or vote.copy[:2] == (self._office.team, self._office.epoch)
