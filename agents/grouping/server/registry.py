"""The server's record of its volunteers: their classes, their teams, and how many of their results were correct."""

from __future__ import annotations

from collections.abc import MutableMapping
from dataclasses import dataclass, field
from typing import Any

from gridloom.agents.grouping.measures import classify, estimate_means
from gridloom.agents.grouping.messages import Register, Renew
from gridloom.agents.grouping.parts import NOBODY, Appointment, Classification
from gridloom.agents.grouping.setup import Setup

OUTCOMES = ("correct", "wrong", "unfinished")


@dataclass
class VolunteerRecord:
    registration: Register
    classification: Classification
    team: int
    outcomes: dict[str, int]


@dataclass
class Team:
    site: str
    group: int
    """0 for the scheduling group that is served first, and 1 for the other."""
    appointment: Appointment
    outcomes_counted: int = 0
    """How many of the outcomes that its present deputy has reported are counted."""
    members: dict[int, VolunteerRecord] = field(default_factory=dict)

    @property
    def id(self) -> int:
        return self.appointment.team


class Registry:
    """Classifies volunteers and puts them into teams. It saves each change in the server's store."""

    def __init__(self, store: MutableMapping[str, Any], setup: Setup) -> None:
        self._store = store
        self._setup = setup
        self._settings = setup.settings
        self.teams: list[Team] = []
        self.volunteers: dict[int, VolunteerRecord] = {}
        self._groups: dict[tuple[str, int], list[Team]] = {}
        """The teams of each site and scheduling group."""
        while (saved := store.get(f"team/{len(self.teams)}")) is not None:
            self._add_team(Team(*saved))
        for volunteer in range(len(setup.true_trust)):
            if (saved := store.get(f"member/{volunteer}")) is not None:
                registration, classification, team, counts = saved
                record = VolunteerRecord(registration, classification, team, dict(zip(OUTCOMES, counts, strict=True)))
                self.volunteers[volunteer] = self.teams[team].members[volunteer] = record

    def register(self, registration: Register) -> VolunteerRecord:
        """A new volunteer is classified at once. A known one keeps its class until the next `regroup`."""
        record = self.volunteers.get(registration.volunteer)
        if record is None:
            record = VolunteerRecord(registration, Classification("", 0.0, 0.0), NOBODY, dict.fromkeys(OUTCOMES, 0))
            self.volunteers[registration.volunteer] = record
            self._classify(record)
        elif registration != record.registration:
            record.registration = registration
            self._save(record)
        return record

    def regroup(self) -> list[int]:
        """Classifies all volunteers again, and returns those whose classification has changed."""
        return [volunteer for volunteer, record in sorted(self.volunteers.items()) if self._classify(record)]

    def count_outcome(self, volunteer: int, outcome: str) -> None:
        self.volunteers[volunteer].outcomes[outcome] += 1
        self._save(self.volunteers[volunteer])

    def count_reported_outcomes(self, team: Team, renewal: Renew) -> None:
        """A deputy repeats each outcome until it is acknowledged, so those already counted are skipped."""
        if outcomes := renewal.outcomes[team.outcomes_counted - renewal.outcomes_acked :]:
            for volunteer, outcome in outcomes:
                self.count_outcome(volunteer, outcome)
            team.outcomes_counted += len(outcomes)
            self._save_team(team)

    def appoint(self, team: Team, deputy: int, incarnation: int) -> None:
        team.appointment = Appointment(team.id, team.appointment.epoch + 1, deputy, incarnation)
        team.outcomes_counted = 0
        self._save_team(team)

    def partners(self, team: Team) -> list[Team]:
        """The teams of the site's other group to which this one may lend copies. They are paired round-robin."""
        own, others = self._groups[team.site, team.group], self._groups.get((team.site, 1 - team.group), [])
        pairs = min(len(own), len(others))
        return others[own.index(team) % pairs :: pairs] if pairs else []

    def _classify(self, record: VolunteerRecord) -> bool:
        """Moves the volunteer to the group of its class. Returns whether its classification has changed."""
        settings, registration = self._settings, record.registration
        task_s = self._setup.mean_task_s(registration.volunteer, registration.speed)
        classification = classify(estimate_means(registration), task_s, settings.alpha_high)
        if classification == record.classification:
            return False
        record.classification = classification
        key = ("", 0) if settings.eager else (registration.site, int(classification.class_ not in settings.pairing[:2]))
        old = None if record.team == NOBODY else self.teams[record.team]
        if old is None or (old.site, old.group) != key:
            if old is not None:
                del old.members[registration.volunteer]
            team = self._team_with_room(*key)
            record.team = team.id
            team.members[registration.volunteer] = record
        self._save(record)
        return True

    def _team_with_room(self, site: str, group: int) -> Team:
        team = min(self._groups.get((site, group), ()), key=lambda team: len(team.members), default=None)
        if team is None or (len(team.members) >= self._settings.group_max and not self._settings.eager):
            team = Team(site, group, Appointment(len(self.teams), 0, NOBODY, 0))
            self._add_team(team)
            self._save_team(team)
        return team

    def _add_team(self, team: Team) -> None:
        self.teams.append(team)
        self._groups.setdefault((team.site, team.group), []).append(team)

    def _save_team(self, team: Team) -> None:
        self._store[f"team/{team.id}"] = team.site, team.group, team.appointment, team.outcomes_counted

    def _save(self, record: VolunteerRecord) -> None:
        saved = record.registration, record.classification, record.team, tuple(record.outcomes.values())
        self._store[f"member/{record.registration.volunteer}"] = saved
