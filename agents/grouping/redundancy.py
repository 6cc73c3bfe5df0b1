"""Replication and majority voting: how many copies or votes a task needs, and how its votes are counted."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable

from gridloom.agents.grouping.parts import Vote

UNDECIDED = -1


def copies_needed(task_s: float, up_s: float, reliability: float, max_copies: int = 5) -> int:
    """The fewest copies of which one finishes with that probability. `up_s` is the mean time up between crashes."""
    failure = -math.expm1(-task_s / up_s) if up_s > 0 else 1.0  # It is 0 if each crash came before the first beat.
    return next((copies for copies in range(1, max_copies) if failure**copies <= 1 - reliability), max_copies)


def vote_error(votes: int, trust: float) -> float:
    """The chance that most of an odd number of independent votes are wrong."""
    wrong = range(votes // 2 + 1, votes + 1)
    return math.fsum(math.comb(votes, k) * (1 - trust) ** k * trust ** (votes - k) for k in wrong)


def votes_needed(trust: float, correctness: float, max_votes: int = 15) -> int | None:
    """The fewest votes whose majority is right with that probability. None if `max_votes` are too few."""
    odd = range(1, max_votes + 1, 2) if trust > 0.5 else ()
    return next((votes for votes in odd if vote_error(votes, trust) <= 1 - correctness + 1e-12), None)


def independent_votes(votes: Iterable[Vote]) -> list[Vote]:
    """Leaves out each vote that shares a holder with an earlier one."""
    kept: list[Vote] = []
    holders: set[int] = set()
    for vote in votes:
        if holders.isdisjoint(vote.holders):
            holders.update(vote.holders)
            kept.append(vote)
    return kept


def tally(votes: Iterable[Vote], needed: int, max_votes: int) -> int | None:
    """The digest that has over half of `needed` votes. Without one: UNDECIDED at `max_votes`, and None before."""
    counts: Counter[int] = Counter()
    for vote in independent_votes(votes):
        counts[vote.digest] += 1
        if counts[vote.digest] > needed // 2:
            return vote.digest
    return UNDECIDED if counts.total() >= max_votes else None
