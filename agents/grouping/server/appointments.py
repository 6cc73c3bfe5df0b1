"""The server's care that every team with volunteers has a living deputy, and that each volunteer knows its own."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable

import msgspec

from gridloom.agents.grouping.messages import NOBODY, SERVER, Appoint, Assign, Deposed, Register, Renew, Resign
from gridloom.agents.grouping.server.registry import Member, Roster, Team
from gridloom.agents.grouping.setup import GroupingAgent
from gridloom.protocol.liveness import FailureDetector

GATHER_BEATS = 0.1
"""The wait before an appointment, so that volunteers who come together are compared."""


class Staffing:
    def __init__(self, server: GroupingAgent, roster: Roster, deserted: Callable[[int], None]) -> None:
        self.renewals: dict[int, Renew] = {}
        """The latest of each team's present deputy."""
        self._server = server
        self._settings = server.settings
        self._roster = roster
        self._deserted = deserted
        self._deputies: FailureDetector[int] = FailureDetector(server.settings.dead)
        self._listed: defaultdict[int, set[int]] = defaultdict(set)
        self._registered_s: dict[int, float] = {}
        self._gone: set[int] = set()
        """Deputies that have left or fallen silent, until they register again."""
        self._staffed_sites: set[str] = set()
        self._serial = server.incarnation << 40
        self._awake_s = server.now
        self._due = False
        for team in roster.teams:
            if team.office.deputy == SERVER:
                self._appoint(team, SERVER)
            elif team.office.deputy != NOBODY:
                self._deputies.heard(team.id, server.now)

    def everyone_works(self, team: Team) -> bool:
        """With no volunteer of class A or C at its site, nothing would get done otherwise."""
        return self._settings.eager or self._settings.checkpoints or team.site not in self._staffed_sites

    def pardon(self) -> None:
        self._awake_s = self._server.now
        self._deputies.pardon(self._server.now)

    def register(self, entry: Register) -> None:
        known = self._roster.members.get(entry.volunteer)
        if known is not None and known.entry.incarnation > entry.incarnation:
            return
        restarted = known is not None and known.entry.incarnation < entry.incarnation
        member = self._roster.register(entry)
        for team in self._roster.teams if restarted else ():
            if team.office.deputy == entry.volunteer:
                self._replace(team)
        self._registered_s[entry.volunteer] = self._server.now
        self._gone.discard(entry.volunteer)
        if member.standing.grade in "AC":
            self._staffed_sites.add(entry.site)
        self._assign([entry.volunteer])
        if self._roster.teams[member.team].office.deputy == NOBODY:
            self._staff_soon()

    def renew(self, renewal: Renew) -> bool:
        """Whether it is the latest word of a present deputy."""
        office, server = renewal.office, self._server
        if office != self._roster.teams[office.team].office:
            server.send(server.address_of(office.deputy), Deposed(office.team, office.epoch))
            return False
        before = self.renewals.get(office.team)
        if before is not None and before.number >= renewal.number:
            return False
        self.renewals[office.team] = renewal
        if office.deputy != SERVER:
            self._deputies.heard(office.team, server.now)
        if before is None or (before.members, before.complete) != (renewal.members, renewal.complete):
            self._listed[office.team] = set(renewal.members).union(
                () if renewal.complete else self._listed[office.team]
            )
        return True

    def still_wants(self, team: int, wanted: int) -> None:
        self.renewals[team] = msgspec.structs.replace(self.renewals[team], wanted=wanted)

    def resign(self, resignation: Resign) -> None:
        team = self._roster.teams[resignation.office.team]
        if resignation.leaving and team.office == resignation.office:
            self._server.record("resignations", 1)
            self._gone.add(team.office.deputy)
            self._replace(team)

    def regroup(self) -> None:
        self._assign(volunteer for volunteer in self._roster.regroup() if self._is_present(volunteer))

    def tick(self) -> None:
        teams = self._roster.teams
        for team in [teams[number] for number in self._deputies.dead(self._server.now)]:
            self._server.record("takeovers", 1)
            self._gone.add(team.office.deputy)
            self._replace(team)
        for team in teams:
            if team.office.deputy != NOBODY and team.id not in self.renewals:
                self._server.send(self._server.address_of(team.office.deputy), Appoint(team.office))
        self._staff()

    def _is_present(self, volunteer: int) -> bool:
        if volunteer in self._gone:
            return False
        recent = self._server.now - self._registered_s.get(volunteer, -math.inf) < self._settings.dead
        return recent or volunteer in self._listed[self._roster.members[volunteer].team]

    def _staff_soon(self) -> None:
        if not self._due:
            self._due = True
            self._server.at(self._server.now + GATHER_BEATS * self._settings.beat, self._staff)

    def _staff(self) -> None:
        self._due = False
        roster = self._roster
        informed = self._server.now - self._awake_s >= self._settings.dead
        sites = set()
        for team in sorted(roster.teams, key=lambda team: team.side):
            deputy = team.office.deputy
            if self._settings.eager:
                if deputy == NOBODY:
                    self._appoint(team, SERVER)
            elif not any(map(self._is_present, team.members)):
                if informed:
                    self._vacate(team)
                    self._deserted(team.id)
            else:
                if any(self._is_present(k) for k, member in team.members.items() if member.standing.grade in "AC"):
                    sites.add(team.site)
                if self._tier(deputy) > 0 and self._tier(best := self._best(team)) < self._tier(deputy):
                    self._appoint(team, best)
        self._staffed_sites = sites if informed else sites | self._staffed_sites

    def _tier(self, deputy: int) -> int:
        """Class A is best, then class C, then the server."""
        if deputy < 0:
            return 2 if deputy == SERVER else 4
        return {"A": 0, "C": 1}.get(self._roster.members[deputy].standing.grade, 3)

    def _best(self, team: Team) -> int:
        def merit(member: Member) -> tuple[str, float, float, int]:
            return member.standing.grade, -member.standing.availability, -member.entry.speed, member.entry.volunteer

        taken = {other.office.deputy for other in self._roster.teams}
        fit = (
            member
            for volunteer, member in self._roster.members.items()
            if member.standing.grade in "AC" and member.entry.site == team.site and volunteer not in taken
        )
        best = min((member for member in fit if self._is_present(member.entry.volunteer)), key=merit, default=None)
        return SERVER if best is None else best.entry.volunteer

    def _replace(self, team: Team) -> None:
        """For a deputy that is known to have stopped."""
        self._appoint(team, self._best(team) if any(map(self._is_present, team.members)) else NOBODY)

    def _vacate(self, team: Team) -> None:
        if team.office.deputy != NOBODY:
            self._appoint(team, NOBODY)

    def _appoint(self, team: Team, deputy: int) -> None:
        server, old = self._server, team.office
        if old.deputy != NOBODY and old.deputy not in self._gone:
            server.send(server.address_of(old.deputy), Deposed(team.id, old.epoch))
        incarnation = server.incarnation if deputy < 0 else self._roster.members[deputy].entry.incarnation
        self._roster.appoint(team, deputy, incarnation)
        self.renewals.pop(team.id, None)
        self._deputies.forget(team.id)
        if deputy >= 0:
            self._deputies.heard(team.id, server.now)
        if deputy != NOBODY:
            server.row("grouping_deputies", team=team.id, epoch=team.office.epoch, deputy=server.address_of(deputy))
            server.send(server.address_of(deputy), Appoint(team.office))
            self._assign(filter(self._is_present, team.members))

    def _assign(self, volunteers: Iterable[int]) -> None:
        for volunteer in volunteers:
            member = self._roster.members[volunteer]
            self._serial += 1
            assignment = Assign(self._serial, self._roster.teams[member.team].office, member.standing)
            self._server.send(self._server.volunteers[volunteer], assignment)
