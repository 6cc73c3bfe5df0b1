"""Appoints a deputy for each team that has volunteers, replaces one that fails, and tells each volunteer its deputy."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache

from gridloom.agents.grouping.deputy.host import DeputyHost
from gridloom.agents.grouping.messages import Appoint, Assign, Deposed, Register, Renew, Resign
from gridloom.agents.grouping.parts import NOBODY, SERVER, IdleCores
from gridloom.agents.grouping.server.registry import Registry, Team
from gridloom.protocol.liveness import FailureDetector
from gridloom.protocol.message import Message

APPOINTMENT_DELAY_BEATS = 0.1
"""The wait before a team gets a deputy, so that volunteers that register together are all candidates."""


class AppointmentManager:
    def __init__(self, server: DeputyHost, registry: Registry, on_team_empty: Callable[[int], None]) -> None:
        self.renewals: dict[int, Renew] = {}
        """By team, the latest renewal of its present deputy."""
        self.wanted: dict[int, IdleCores] = {}
        """By team, the idle cores of that renewal for which it has not been lent a task."""
        self.memories = cache(self._memories)
        """Cached until the next review, as it visits every volunteer."""
        self._server = server
        self._settings = server.settings
        self._registry = registry
        self._on_team_empty = on_team_empty
        self._detector: FailureDetector[int] = FailureDetector(server.settings.dead)
        self._reported_members: defaultdict[int, set[int]] = defaultdict(set)
        self._registered_s: dict[int, float] = {}
        self._departed: set[int] = set()
        """Deputies that have left or timed out, until they register again."""
        self._sites_with_a_or_c: set[str] = set()
        self._serial = server.incarnation << 40  # Higher than any from before a crash.
        self._up_since_s = server.now
        self._review_pending = False
        for team in registry.teams:
            if team.appointment.deputy == SERVER:
                self._appoint(team, SERVER)
            elif team.appointment.deputy != NOBODY:
                self._detector.heartbeat(team.id, server.now)

    def has_a_or_c(self, site: str) -> bool:
        return site in self._sites_with_a_or_c

    def reset_timeouts(self) -> None:
        self._up_since_s = self._server.now
        self._detector.reset_all(self._server.now)

    def register(self, registration: Register) -> None:
        volunteer = registration.volunteer
        known = self._registry.volunteers.get(volunteer)
        last_incarnation = registration.incarnation if known is None else known.registration.incarnation
        if registration.incarnation < last_incarnation:
            return
        record = self._registry.register(registration)
        if registration.incarnation > last_incarnation:  # It has crashed, and with it any deputy that it ran.
            for team in self._registry.teams:
                if team.appointment.deputy == volunteer:
                    self._replace_deputy(team)
        self._registered_s[volunteer] = self._server.now
        self._departed.discard(volunteer)
        if record.classification.class_ in "AC":
            self._sites_with_a_or_c.add(registration.site)
        self._assign([volunteer])
        if self._registry.teams[record.team].appointment.deputy == NOBODY and not self._review_pending:
            self._review_pending = True
            self._server.at(self._server.now + APPOINTMENT_DELAY_BEATS * self._settings.beat, self._review)

    def renew(self, renewal: Renew) -> bool:
        """Returns False for a renewal that is out of date, or that comes from a replaced deputy."""
        appointment, team, server = renewal.appointment, renewal.appointment.team, self._server
        if appointment != self._registry.teams[team].appointment:
            self._send(appointment.deputy, Deposed(team, appointment.epoch))
            return False
        last = self.renewals.get(team)
        if last is not None and last.number >= renewal.number:
            return False
        self.renewals[team], self.wanted[team] = renewal, IdleCores.of(renewal.wanted)
        if appointment.deputy != SERVER:
            self._detector.heartbeat(team, server.now)
        if last is None or (last.members, last.members_complete) != (renewal.members, renewal.members_complete):
            if renewal.members_complete:
                self._reported_members[team].clear()
            self._reported_members[team].update(renewal.members)
        return True

    def resign(self, resignation: Resign) -> None:
        team = self._registry.teams[resignation.appointment.team]
        if resignation.leaving and team.appointment == resignation.appointment:
            self._server.record("resignations", 1)
            self._departed.add(team.appointment.deputy)
            self._replace_deputy(team)

    def regroup(self) -> None:
        self._assign(filter(self.is_present, self._registry.regroup()))

    def tick(self) -> None:
        """Replaces the deputies that have timed out, and repeats each `Appoint` that no renewal has confirmed."""
        teams = self._registry.teams
        for team_id in self._detector.pop_dead(self._server.now):
            self._server.record("takeovers", 1)
            self._departed.add(teams[team_id].appointment.deputy)
            self._replace_deputy(teams[team_id])
        for team in teams:
            if team.appointment.deputy != NOBODY and team.id not in self.renewals:
                self._send(team.appointment.deputy, Appoint(team.appointment))
        self._review()

    def is_present(self, volunteer: int) -> bool:
        """Whether it has registered within `dead`, or its deputy lists it."""
        if volunteer in self._departed:
            return False
        recent = self._server.now - self._registered_s.get(volunteer, -math.inf) < self._settings.dead
        return recent or volunteer in self._reported_members[self._registry.volunteers[volunteer].team]

    def _memories(self, site: str) -> tuple[list[float], float]:
        """The memory of each present A or C of the site, the largest first, and the most that any B or D there has."""
        rooms, workers, others = self._server.setup.hardware.rooms, [], 0.0
        for volunteer, record in self._registry.volunteers.items():
            if record.registration.site == site and record.classification.class_ in "BD":
                others = max(others, rooms[volunteer].memory_bytes)
            elif record.registration.site == site and self.is_present(volunteer):
                workers.append(rooms[volunteer].memory_bytes)
        return sorted(workers, reverse=True), others

    def _review(self) -> None:
        """Gives each team a deputy of the best class that is free, and takes the tasks of an empty team back."""
        self._review_pending = False
        self.memories.cache_clear()
        knows_who_is_present = self._server.now - self._up_since_s >= self._settings.dead
        sites = set()
        for team in sorted(self._registry.teams, key=lambda team: team.group):
            deputy = team.appointment.deputy
            if self._settings.eager:
                if deputy == NOBODY:
                    self._appoint(team, SERVER)
            elif any(map(self.is_present, team.members)):
                if any(self.is_present(k) for k, r in team.members.items() if r.classification.class_ in "AC"):
                    sites.add(team.site)
                if self._rank(deputy) > 0 and self._rank(best := self._best_candidate(team)) < self._rank(deputy):
                    self._appoint(team, best)
            elif knows_who_is_present:
                if deputy != NOBODY:
                    self._appoint(team, NOBODY)
                self._on_team_empty(team.id)
        self._sites_with_a_or_c = sites if knows_who_is_present else sites | self._sites_with_a_or_c

    def _rank(self, deputy: int) -> int:
        """The lowest is best: class A, class C, the server, class B or D, nobody."""
        if deputy < 0:
            return 2 if deputy == SERVER else 4
        return {"A": 0, "C": 1}.get(self._registry.volunteers[deputy].classification.class_, 3)

    def _best_candidate(self, team: Team) -> int:
        """The site's best free volunteer, of either group, by class, availability and speed; or else the server."""
        deputies = {other.appointment.deputy for other in self._registry.teams}
        candidates = (
            (record.classification.class_, -record.classification.availability, -record.registration.speed, volunteer)
            for volunteer, record in self._registry.volunteers.items()
            if record.classification.class_ in "AC" and record.registration.site == team.site
            if volunteer not in deputies and self.is_present(volunteer)
        )
        return min(candidates, default=(SERVER,))[-1]

    def _replace_deputy(self, team: Team) -> None:
        """Appoints the successor of a deputy that is known to have stopped."""
        self._appoint(team, self._best_candidate(team) if any(map(self.is_present, team.members)) else NOBODY)

    def _appoint(self, team: Team, deputy: int) -> None:
        server, old = self._server, team.appointment
        if old.deputy != NOBODY and old.deputy not in self._departed:
            self._send(old.deputy, Deposed(team.id, old.epoch))
        incarnation = server.incarnation if deputy < 0 else self._registry.volunteers[deputy].registration.incarnation
        self._registry.appoint(team, deputy, incarnation)
        self.renewals.pop(team.id, None)
        self.wanted.pop(team.id, None)
        self._detector.unwatch(team.id)
        if deputy >= 0:
            self._detector.heartbeat(team.id, server.now)
        if deputy != NOBODY:
            address = server.roles.address_of(deputy)
            server.row("grouping_deputies", team=team.id, epoch=old.epoch + 1, deputy=address)
            self._send(deputy, Appoint(team.appointment))
            self._assign(filter(self.is_present, team.members))

    def _assign(self, volunteers: Iterable[int]) -> None:
        for volunteer in volunteers:
            record = self._registry.volunteers[volunteer]
            self._serial += 1
            assignment = Assign(self._serial, self._registry.teams[record.team].appointment, record.classification)
            self._send(volunteer, assignment)

    def _send(self, number: int, message: Message) -> None:
        roles = self._server.roles
        roles.send(roles.address_of(number), message)
