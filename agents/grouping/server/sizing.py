"""The copies or votes that a task gets, from the settings and from the team that it is lent to. It sends nothing."""

from __future__ import annotations

import math
from statistics import fmean

from gridloom.agents.grouping.measures import trust
from gridloom.agents.grouping.redundancy import copies_needed, votes_needed
from gridloom.agents.grouping.server.registry import Roster, Team
from gridloom.agents.grouping.setup import Setup


class Sizing:
    def __init__(self, setup: Setup, roster: Roster) -> None:
        self._settings = setup.settings
        self._honesty = setup.honesty
        self._roster = roster
        self._means: dict[int, tuple[float, float, float]] = {}

    def forget(self) -> None:
        """A team's means cost a look at each member, so they are kept until this is called."""
        self._means.clear()

    def of(self, team: Team, flop: float) -> tuple[int, int, bool]:
        """The copies, the votes or 0, and False if `max_votes` cannot meet the target."""
        settings = self._settings
        if settings.votes is not None:
            return 1, settings.votes, True
        if settings.correctness is not None:
            votes = votes_needed(self._means_of(team)[2], settings.correctness, settings.max_votes)
            most_odd = settings.max_votes - 1 + settings.max_votes % 2
            return 1, votes or most_odd, votes is not None
        if settings.reliability is not None:
            speed, up_s, _ = self._means_of(team)
            return copies_needed(flop / speed, up_s, settings.reliability, settings.max_copies), 0, True
        return settings.copies or 1, 0, True

    def _means_of(self, team: Team) -> tuple[float, float, float]:
        """The speed, time up between crashes and trust of those who run the team's tasks."""
        if team.id not in self._means:
            everyone = self._settings.eager or self._settings.checkpoints
            members = [member for member in team.members.values() if everyone or member.standing.grade in "AC"]
            members = members or list(team.members.values()) or list(self._roster.members.values())
            ups = [up_s for member in members if (up_s := member.habit.crash_up_s) < math.inf]
            trusts = (
                self._honesty[member.entry.volunteer] if self._settings.oracle else trust(*member.record[:2])
                for member in members
            )
            speed = fmean(member.entry.speed for member in members)
            self._means[team.id] = speed, fmean(ups) if ups else math.inf, fmean(trusts)
        return self._means[team.id]
