"""A deputy's dealings with the other scheduling group, to which it lends copies: only that group books its own."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

from gridloom.agents.grouping.deputy.members import Crew
from gridloom.agents.grouping.deputy.task_queue import MIGRATED, WAITING, Board
from gridloom.agents.grouping.messages import NOBODY, Copy, CopyId, Declined, Lend, Notice, Office
from gridloom.agents.grouping.setup import GroupingAgent
from gridloom.protocol.retries import Outbox


@dataclass
class Partner:
    office: Office
    heard_s: float = -math.inf
    number: int = 0
    helpers: int = 0
    spare: int = 0
    migrating: bool = False


class Partners:
    def __init__(self, agent: GroupingAgent, office: Office, board: Board, crew: Crew) -> None:
        self.first = True
        self.lending: Outbox[CopyId] = Outbox(agent, agent.settings.beat)
        self._agent = agent
        self._signature = office.team, office.epoch
        self._board = board
        self._crew = crew
        self._partners: dict[int, Partner] = {}
        self._told: tuple[int, int, bool] | None = None
        self._notices = 0

    def meet(self, offices: tuple[Office, ...]) -> None:
        known = {partner.office: partner for partner in self._partners.values()}
        if any(office not in known for office in offices):
            self._told = None
        self._partners = {o.team: known.get(o) or Partner(o) for o in offices if o.deputy != NOBODY}

    def address(self, team: int) -> str | None:
        partner = self._partners.get(team)
        return None if partner is None else self._agent.address_of(partner.office.deputy)

    def hear(self, notice: Notice) -> bool:
        """Whether it is a partner's latest."""
        partner = self._partners.get(notice.origin)
        if partner is None or partner.office.epoch != notice.epoch or notice.number <= partner.number:
            return False
        offer = notice.helpers, notice.spare, notice.migrating
        self._partners[notice.origin] = Partner(partner.office, self._agent.now, notice.number, *offer)
        return True

    def declined(self, team: int) -> None:
        """Until its next notice, it has nobody."""
        if team in self._partners:
            self._partners[team].helpers = self._partners[team].spare = 0

    def decline(self, team: int, copy: CopyId) -> None:
        if address := self.address(team):
            self._agent.send(address, Declined(team, *self._signature, copy))

    def come_first(self) -> bool:
        """Whether the first group has migrated work, for which this one's helpers are kept."""
        return not self.first and any(partner.migrating for partner in self._present())

    def lend_to_helpers(self, lent: Callable[[Copy], None]) -> None:
        for partner in self._present():
            while partner.helpers and self._lend(partner, MIGRATED, lent):
                partner.helpers -= 1

    def lend_to_spare(self, lent: Callable[[Copy], None]) -> None:
        for partner in self._present():
            while partner.spare and (self._lend(partner, WAITING, lent) or self._lend(partner, MIGRATED, lent)):
                partner.spare -= 1

    def tell(self, spare: int, anyway: bool) -> None:
        offer = self._crew.count("B"), spare, self._board.has(MIGRATED)
        if not self._partners or (offer == self._told and not anyway):
            return
        self._told = offer
        self._notices += 1
        copies = [running for hand in self._crew.hands.values() if (running := hand.running) is not None]
        for team, partner in self._partners.items():
            borrowed = tuple([running for running in copies if running.copy[0] == team])
            origin, epoch = self._signature
            notice = Notice(team, origin, epoch, self._notices, *offer, borrowed)
            self._agent.send(self._agent.address_of(partner.office.deputy), notice)

    def _present(self) -> list[Partner]:
        since_s = self._agent.now - self._agent.settings.dead
        return [partner for partner in self._partners.values() if partner.heard_s > since_s]

    def _lend(self, partner: Partner, queue: int, lent: Callable[[Copy], None]) -> bool:
        copy = self._board.take(queue, lambda copy: True, None)
        if copy is not None:
            barred = tuple(sorted(self._board.barred(copy).difference(copy.holders)))
            lend = Lend(partner.office.team, *self._signature, copy, barred)
            self.lending.put(copy.id, self._agent.address_of(partner.office.deputy), lend)
            lent(copy)
        return copy is not None
