"""The figures of a party: what it earned and spent, and what everybody else did."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from gridloom.coordinator.allocation.prices import MICRO
from gridloom.coordinator.figures.tables import ApplicationRow
from gridloom.coordinator.figures.tallies import WorkerTally
from gridloom.coordinator.settings.parties import Party
from gridloom.protocol.figures.means import mean
from gridloom.protocol.figures.summary import Figure, Unknown

PARTY_FIGURES = (
    Figure("net_credits", "net credits", better="higher"),
    Figure("earned", "credits earned"),
    Figure("spent", "credits spent"),
    Figure("phantoms_spent", "credits spent on phantoms"),
    Figure("phantoms_returned", "of those, paid to its own workers"),
    Figure("completion_mean_s", "mean time to completion", "seconds", "lower"),
    Figure("others_spent", "credits spent by the others", better="lower"),
    Figure("others_earned", "credits earned by the others", better="higher"),
    Figure("others_completion_mean_s", "the others' mean time to completion", "seconds", "lower"),
)


def party_figures(
    party: Party,
    rows: Sequence[ApplicationRow],
    workers: Mapping[int, WorkerTally],
    unknown_if_any: Callable[[Iterable[ApplicationRow]], Unknown | None],
) -> dict[str, Any]:
    """Work that was not done was not paid for, so a sum of credits is unknown if any work that it covers is undone."""
    own = [row for row in rows if row.name in party.accounts]
    others = [row for row in rows if row.name not in party.accounts]
    phantoms = [row for row in own if row.phantom]

    def unknown(covered: Sequence[ApplicationRow]) -> Unknown | None:
        return unknown_if_any(row for row in covered if (row.is_open if row.phantom else row.state != "finished"))

    def completion_s(covered: Sequence[ApplicationRow]) -> Unknown | float | None:
        real = [row for row in covered if not row.phantom]
        return unknown(real) or mean(row.completion_s or 0.0 for row in real)

    # The reward for availability grows with the run's length, which any phantom can stretch.
    incomes = {worker: tally.earned + tally.task_rewards for worker, tally in workers.items()}
    earned = sum(incomes.get(worker, 0) for worker in party.workers)
    returned = sum(
        tally.from_phantoms.get(account, 0)
        for worker, tally in workers.items()
        if worker in party.workers
        for account in party.accounts
    )
    no_earnings = unknown(rows) if party.workers else None
    return {
        "net_credits": no_earnings or unknown(own) or round(earned / MICRO - spent_by(own), 6),
        "earned": no_earnings or earned / MICRO,
        "spent": unknown(own) or spent_by(own),
        "phantoms_spent": unknown(phantoms) or spent_by(phantoms),
        "phantoms_returned": unknown(phantoms) or returned / MICRO,
        "completion_mean_s": completion_s(own),
        "others_spent": unknown(others) or spent_by(others),
        "others_earned": unknown(rows) or (sum(incomes.values()) - earned) / MICRO,
        "others_completion_mean_s": completion_s(others),
    }


def spent_by(rows: Iterable[ApplicationRow]) -> float:
    return round(math.fsum(row.spent for row in rows), 6)
