"""Figures that a run cannot give, because work was unfinished or not measured, and lower bounds on them."""

from __future__ import annotations

from gridloom.model.units import counted
from gridloom.protocol.figures.summary import Figure, Outcome, Unknown

NOT_ALONE = Unknown("Another system shares the run, and hosts measure all systems together. Run this one alone.")
NOT_MEASURED = Unknown("Some of the hosts' computing was not measured, as when a live node dies. Repeat the run.")


def with_lower_bound(figure: Figure) -> tuple[Figure, Figure]:
    """The figure, and its bound: `makespan_at_least_s` for `makespan_s`, or `bytes_at_least` for `bytes`."""
    key = figure.key.removesuffix("_s") + "_at_least" + "_s" * figure.key.endswith("_s")
    return figure, Figure(key, f"{figure.label}, at least", figure.unit)


def longer_run(outcome: Outcome) -> str:
    """The remedy for a figure that unfinished work leaves unknown."""
    return "Lengthen duration." if outcome.complete else "Let it run to its end."


def unknown_if_unfinished(outcome: Outcome, ended: int, tasks: int) -> Unknown | None:
    """Stands for a figure that needs all tasks to have ended. None if they have."""
    left = f"{tasks - ended:,} of {counted(tasks, 'task')}"
    return None if ended == tasks else Unknown(f"The run ended with {left} not done. {longer_run(outcome)}")
