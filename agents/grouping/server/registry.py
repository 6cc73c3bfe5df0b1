"""The server's record of its volunteers and their teams. It decides, writes to its book, and sends nothing."""

from __future__ import annotations

from collections.abc import MutableMapping
from dataclasses import dataclass, field
from typing import Any

from gridloom.agents.grouping.measures import believed, classify
from gridloom.agents.grouping.messages import NOBODY, Office, Register, Standing
from gridloom.agents.grouping.setup import Setup
from gridloom.model.hosts.windows import WindowMeans

OUTCOMES = ("correct", "wrong", "unfinished")


@dataclass
class Member:
    entry: Register
    standing: Standing
    team: int
    record: tuple[int, int, int] = (0, 0, 0)
    """Its count of each of `OUTCOMES`."""

    @property
    def habit(self) -> WindowMeans:
        return believed(WindowMeans(*self.entry.declared), self.entry.log)


@dataclass
class Team:
    site: str
    side: int
    """0 for the scheduling group that is served first, and 1 for the other."""
    office: Office
    reported: int = 0
    """How many of its present deputy's reports have been counted."""
    members: dict[int, Member] = field(default_factory=dict)

    @property
    def id(self) -> int:
        return self.office.team


class Roster:
    def __init__(self, book: MutableMapping[str, Any], setup: Setup) -> None:
        self._book = book
        self._setup = setup
        self._settings = setup.settings
        self.teams: list[Team] = []
        self.members: dict[int, Member] = {}
        self._sides: dict[tuple[str, int], list[Team]] = {}
        while (saved := book.get(f"team/{len(self.teams)}")) is not None:
            self._found(Team(*saved))
        for volunteer in range(len(setup.honesty)):
            if (saved := book.get(f"member/{volunteer}")) is not None:
                member = self.members[volunteer] = Member(*saved)
                self.teams[member.team].members[volunteer] = member

    def register(self, entry: Register) -> Member:
        """Only a newcomer is classified here."""
        member = self.members.get(entry.volunteer)
        if member is None:
            member = self.members[entry.volunteer] = Member(entry, Standing("", 0.0, 0.0), NOBODY)
            self._classify(member)
        elif entry != member.entry:
            member.entry = entry
            self._save(member)
        return member

    def regroup(self) -> list[int]:
        """Classifies everyone anew. Returns those whose standing has changed."""
        return [volunteer for volunteer, member in sorted(self.members.items()) if self._classify(member)]

    def count(self, volunteer: int, outcome: str) -> None:
        member = self.members[volunteer]
        correct, wrong, unfinished = (
            count + (name == outcome) for name, count in zip(OUTCOMES, member.record, strict=True)
        )
        member.record = correct, wrong, unfinished
        self._save(member)

    def appoint(self, team: Team, deputy: int, incarnation: int) -> None:
        team.office, team.reported = Office(team.id, team.office.epoch + 1, deputy, incarnation), 0
        self.save_team(team)

    def save_team(self, team: Team) -> None:
        self._book[f"team/{team.id}"] = team.site, team.side, team.office, team.reported

    def partners(self, team: Team) -> list[Team]:
        """The teams of a site's two groups are paired off in turn."""
        own, others = self._sides[team.site, team.side], self._sides.get((team.site, 1 - team.side), [])
        pairs = min(len(own), len(others))
        return others[own.index(team) % pairs :: pairs] if pairs else []

    def _classify(self, member: Member) -> bool:
        settings, volunteer = self._settings, member.entry.volunteer
        standing = classify(member.habit, self._setup.task_flop / member.entry.speed, settings.alpha_high)
        if standing == member.standing:
            return False
        member.standing = standing
        key = ("", 0) if settings.eager else (member.entry.site, int(standing.grade not in settings.pairing[:2]))
        old = None if member.team == NOBODY else self.teams[member.team]
        if old is None or (old.site, old.side) != key:
            if old is not None:
                del old.members[volunteer]
            team = self._team_with_room(*key)
            member.team = team.id
            team.members[volunteer] = member
        self._save(member)
        return True

    def _team_with_room(self, site: str, side: int) -> Team:
        team = min(self._sides.get((site, side), ()), key=lambda team: len(team.members), default=None)
        if team is None or (len(team.members) >= self._settings.group_max and not self._settings.eager):
            team = self._found(Team(site, side, Office(len(self.teams), 0, NOBODY, 0)))
            self.save_team(team)
        return team

    def _found(self, team: Team) -> Team:
        self.teams.append(team)
        self._sides.setdefault((team.site, team.side), []).append(team)
        return team

    def _save(self, member: Member) -> None:
        self._book[f"member/{member.entry.volunteer}"] = member.entry, member.standing, member.team, member.record
