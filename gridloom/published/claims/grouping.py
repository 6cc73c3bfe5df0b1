"""Claims about group scheduling, from Kulakov, Kulakov and Zheludkov."""

from __future__ import annotations

from functools import partial
from statistics import fmean
from typing import Any

from gridloom.published.bands import below, between, exactly, near
from gridloom.published.claim import SCENARIOS, Case, ClaimGroup, Figure, Figures, pct_change

CLAIMS = ClaimGroup("grouping")
MIXES = (1, 2, 3, 4)
TASKS = 100_000

Accepted = list[list[int]]
"""The number of tasks accepted, by mix and seed."""


def accepted(scheduler: str, migration: bool) -> list[Case]:
    arm = [("grouping.scheduler", scheduler), ("grouping.migration", migration)]
    return [
        Case(
            SCENARIOS / "grouping.toml",
            [("hosts.volunteers.population", f"mix-{mix}"), *arm],
            lambda runs: [run["grouping"]["accepted"] for run in runs],
            range(1, 11),
        )
        for mix in MIXES
    ]


def _gains(arm: Accepted, baseline: Accepted) -> list[float]:
    return [fmean(map(pct_change, own, other)) for own, other in zip(arm, baseline, strict=True)]


@CLAIMS.add("G1", "fitted", accepted("group", True), accepted("eager", False))
def _with_migration(groups: Accepted, eager: Accepted) -> Figures:
    """Groups with migration do 3 to 22 % more tasks than eager scheduling."""
    gains = _gains(groups, eager)
    yield Figure("gain in %, by mix", gains, near((11.8, 13.0, 15.1, 15.9), 4), at=MIXES)
    yield Figure("over the mixes", (min(gains), max(gains)), between(3, 22), (3, 22), ("least", "most"))


@CLAIMS.add("G2", "own figure", accepted("group", False), accepted("eager", False))
def _neither_migrates(groups: Accepted, eager: Accepted) -> Figures:
    """Without migration, groups tie with eager scheduling."""
    yield Figure("the groups' gain in %, by mix", _gains(groups, eager), between(-2, 2), at=MIXES)


@CLAIMS.add("G3", "own figure", accepted("group", True), accepted("eager", True))
def _both_migrate(groups: Accepted, eager: Accepted) -> Figures:
    """If both migrate, eager scheduling beats groups."""
    yield Figure("the groups' gain in %, by mix", _gains(groups, eager), below(0), at=MIXES)


def _error_rate(exact: float, figures: dict[str, Any]) -> Figures:
    yield Figure("tasks accepted", figures["accepted"], exactly(TASKS), digits=0)
    yield Figure("the wrong part", figures["wrong_accepted"] / TASKS, near([exact], 0.004), exact, digits=4)


for _number, _votes, _exact in (("G4a", 3, 0.104), ("G4b", 5, 0.0579), ("G4c", 7, 0.0333)):
    _case = Case(SCENARIOS / "grouping-votes.toml", [("grouping.votes", _votes)], lambda runs: runs[0]["grouping"])
    _text = f"If a fifth of all results are wrong, {_votes} votes err as equation 6 says, once it is corrected"
    CLAIMS.add(_number, "reproduced", _case, statement=_text)(partial(_error_rate, _exact))
