"""A game's runs as payoffs, and those as its findings and its tables.

A figure that a run cannot tell is NaN in a payoff, and None in whatever depends on it. A finding does not depend on
it if even its upper bound would not change the finding.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any

from gridloom.model.errors import InputError
from gridloom.runs.figures import NoValue, RunFigures
from gridloom.studies.equilibria import (
    Payoff,
    Payoffs,
    Profile,
    Response,
    best_response,
    consensus,
    follow,
    pareto_front,
)
from gridloom.studies.study import Table

Summaries = Sequence[Mapping[str, Any]]


def payoff(summaries: Summaries, playing: list[str], figure: str) -> Payoff:
    """Raises `NoValue` unless every run has the figure for every project."""
    found = partial_payoff(summaries, playing, figure)
    if not _is_known(found):
        raise NoValue(figure)
    return found


def partial_payoff(summaries: Summaries, playing: list[str], figure: str) -> Payoff:
    return _mean_payoff(summaries, playing, lambda figures: math.nan if figures[figure] is None else figures[figure])


def upper_bound(summaries: Summaries, playing: list[str]) -> Payoff:
    """Of the cluster equivalences: each itself if it is known, or else its bound, or else infinity."""

    def highest(figures: Mapping[str, Any]) -> float:
        known = (figures.get(key) for key in ("cluster_equivalence", "cluster_equivalence_at_most"))
        return next((value for value in known if value is not None), math.inf)

    return _mean_payoff(summaries, playing, highest)


def _mean_payoff(summaries: Summaries, playing: list[str], read: Callable[[Mapping[str, Any]], float]) -> Payoff:
    runs = [summary["boinc"]["projects"] for summary in summaries]
    means = {name: fmean(read(run[name]) for run in runs) for name in runs[0]}
    bystanders = [value for name, value in means.items() if name not in playing]
    return Payoff(
        means[playing[0]], fmean(means[name] for name in playing[1:]), fmean(bystanders) if bystanders else None
    )


def missing_payoffs(runs: Mapping[Profile, Summaries], grid: Sequence[Any]) -> list[dict[str, Any]]:
    """For each profile that lacks a cluster equivalence, the first project and seed that do, and why."""
    missing: dict[Profile, dict[str, Any]] = {}
    for (others, first), summaries in runs.items():
        for summary in summaries:
            for name, figures in summary["boinc"]["projects"].items():
                if figures["cluster_equivalence"] is not None:
                    continue
                reason = RunFigures(summary).reason(f"boinc.projects.{name}.cluster_equivalence")
                if reason is None:
                    remedy = "Lengthen the duration, or shorten the warm-up."
                    raise InputError(f"{name} has no work after the warm-up, and so no cluster equivalence", remedy)
                where = {"others": grid[others], "first": grid[first], "project": name, "seed": summary["seed"]}
                missing.setdefault((others, first), where | {"reason": reason})
    return list(missing.values())


def findings(
    payoffs: Payoffs, grid: Sequence[Any], players: int, start: int, epsilon: float, bounds: Payoffs | None = None
) -> dict[str, Any]:
    """`bounds` has the upper bound of each payoff, and is needed only if some are unknown."""
    places, highest = range(len(grid)), bounds or payoffs
    stable = [_is_equilibrium(payoffs, highest, place, len(grid), epsilon) for place in places]
    shared = [(_known(consensus(payoffs, s, players)), _known(payoffs[s, s].bystanders)) for s in places]
    leader = max(places, key=lambda place: consensus(highest, place, players))
    best = None if shared[leader][0] is None else leader
    responses = [_response(payoffs, highest, place, len(grid)) for place in places]
    path, cycle = follow([Response(s, 0.0) if stable[s] else responses[s] for s in places], start, epsilon)

    def state(place: int) -> dict[str, Any]:
        lost = [
            top / own - 1 if own and top is not None else None
            for top, own in zip((None, None) if best is None else shared[best], shared[place], strict=True)
        ]
        return {
            "strategy": grid[place],
            "players_ce": shared[place][0],
            "bystanders_ce": shared[place][1],
            "players_inefficiency": lost[0],
            "bystanders_inefficiency": lost[1],
            "on_edge": place in (0, len(grid) - 1),
        }

    return {
        "best_consensus": None if best is None else state(best),
        "equilibria": [state(place) for place in places if stable[place]],
        "undecided": [grid[place] for place in places if stable[place] is None],
        "path": [grid[place] for place in path],
        "cycle": [state(place) for place in cycle] if len(cycle) > 1 else [],
    }


def edge_warnings(found: Mapping[str, Any]) -> Iterator[str]:
    for state in found["equilibria"]:
        if state["on_edge"]:
            where = f"the equilibrium at {state['strategy']} is on the edge of the grid"
            yield f"{where}, so a better response may lie beyond it."


def tables_of(
    payoffs: Payoffs, bounds: Payoffs, wastes: Payoffs, grid: list[Any], players: int, epsilon: float
) -> dict[str, Table]:
    front = pareto_front(payoffs) if all(map(_is_known, payoffs.values())) else None
    profiles = [
        [grid[s], grid[d], *map(_known, (*payoffs[s, d], *wastes[s, d])), None if front is None else (s, d) in front]
        for s, d in payoffs
    ]
    strategies = []
    for s, strategy in enumerate(grid):
        best: Sequence[Any] = None, None, None
        if (response := _response(payoffs, bounds, s, len(grid))) is not None:
            best = grid[response.best], payoffs[s, response.best].first, _known(response.gain)
        shared = _known(consensus(payoffs, s, players)), _known(payoffs[s, s].bystanders)
        strategies.append([strategy, *shared, *best, _is_equilibrium(payoffs, bounds, s, len(grid), epsilon)])
    figures = [f"{who}_{what}" for what in ("ce", "waste") for who in Payoff._fields]
    columns = ["strategy", "players_ce", "bystanders_ce", "best_response", "best_response_ce", "gain", "equilibrium"]
    return {"profiles": (["others", "first", *figures, "pareto"], profiles), "strategies": (columns, strategies)}


def _known(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None


def _is_known(payoff: Payoff) -> bool:
    return not any(value is not None and math.isnan(value) for value in payoff)


def _response(payoffs: Payoffs, bounds: Payoffs, strategy: int, size: int) -> Response | None:
    """None unless staying is known, and so is a deviation that no unknown one can beat."""
    response = best_response(bounds, strategy, size)
    return None if any(math.isnan(payoffs[strategy, own].first) for own in (strategy, response.best)) else response


def _is_equilibrium(payoffs: Payoffs, bounds: Payoffs, strategy: int, size: int, epsilon: float) -> bool | None:
    """Yes if no deviation can gain, no if one is known to gain, and otherwise None."""
    if (response := _response(payoffs, bounds, strategy, size)) is not None:
        return response.gain <= epsilon
    if not math.isnan(payoffs[strategy, strategy].first) and best_response(bounds, strategy, size).gain <= epsilon:
        return True
    enough = bounds[strategy, strategy].first * (1 + epsilon)
    return False if any(payoffs[strategy, own].first > enough for own in range(size)) else None
