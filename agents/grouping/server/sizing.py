"""Chooses a task's number of copies or votes, from the settings and from the team that the task is lent to."""

from __future__ import annotations

import math
from functools import cache
from statistics import fmean

from gridloom.agents.grouping.measures import estimate_means, trust
from gridloom.agents.grouping.redundancy import copies_needed, votes_needed
from gridloom.agents.grouping.server.registry import Registry, Team
from gridloom.agents.grouping.setup import Setup
from gridloom.model.workload import Task


class RedundancySizer:
    def __init__(self, setup: Setup, registry: Registry) -> None:
        self._setup = setup
        self._registry = registry
        self.team_means = cache(self._team_means)
        """Cached, as it visits every member. The server clears the cache each beat."""

    def size(self, team: Team, task: Task) -> tuple[int, int, bool]:
        """The copies, the votes (0 without voting), and whether `max_votes` are enough for `correctness`."""
        settings = self._setup.settings
        if settings.votes is not None:
            return 1, settings.votes, True
        if settings.correctness is not None:
            votes = votes_needed(self.team_means(team.id)[2], settings.correctness, settings.max_votes)
            largest_odd = settings.max_votes - 1 + settings.max_votes % 2
            return 1, votes or largest_odd, votes is not None
        if settings.reliability is not None:
            speed, up_s, _, cores = self.team_means(team.id)
            task_s = task.flop / speed / min(task.threads, cores)
            return copies_needed(task_s, up_s, settings.reliability, settings.max_copies), 0, True
        return settings.copies or 1, 0, True

    def _team_means(self, team: int) -> tuple[float, float, float, float]:
        """The mean speed, time up between crashes, trust and cores of the volunteers that run the team's tasks."""
        settings, members = self._setup.settings, list(self._registry.teams[team].members.values())
        workers = [record for record in members if settings.all_classes_work or record.classification.class_ in "AC"]
        workers = workers or members or list(self._registry.volunteers.values())
        ups = [up_s for record in workers if (up_s := estimate_means(record.registration).crash_up_s) < math.inf]
        if settings.oracle:
            trusts = [self._setup.true_trust[record.registration.volunteer] for record in workers]
        else:
            trusts = [trust(record.outcomes["correct"], record.outcomes["wrong"]) for record in workers]
        speed = fmean(record.registration.speed for record in workers)
        cores = fmean(self._setup.hardware.rooms[record.registration.volunteer].cores for record in workers)
        return speed, fmean(ups) if ups else math.inf, fmean(trusts), cores
