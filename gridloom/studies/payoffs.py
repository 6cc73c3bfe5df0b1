"""A game's runs as payoffs, and those as its findings and its tables."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any

from gridloom.model.errors import InputError
from gridloom.studies.equilibria import Payoff, Payoffs, best_response, consensus, follow, pareto_front
from gridloom.studies.study import Table


def payoff(summaries: Sequence[Mapping[str, Any]], playing: list[str], figure: str) -> Payoff:
    runs = [summary["boinc"]["projects"] for summary in summaries]
    if idle := [name for run in runs for name in run if run[name][figure] is None]:
        remedy = "Lengthen the duration, or shorten the warm-up."
        raise InputError(f"{idle[0]} has no work after the warm-up, and so no cluster equivalence", remedy)
    means = {name: fmean(run[name][figure] for run in runs) for name in runs[0]}
    bystanders = [value for name, value in means.items() if name not in playing]
    return Payoff(
        means[playing[0]], fmean(means[name] for name in playing[1:]), fmean(bystanders) if bystanders else None
    )


def findings(payoffs: Payoffs, grid: Sequence[Any], players: int, start: int, epsilon: float) -> dict[str, Any]:
    places = range(len(grid))
    responses = [best_response(payoffs, place, len(grid)) for place in places]
    shared = [(consensus(payoffs, place, players), payoffs[place, place].bystanders) for place in places]
    best = max(places, key=lambda place: shared[place][0])
    resting = [place for place in places if responses[place].gain <= epsilon]
    path, cycle = follow(responses, start, epsilon)

    def state(place: int) -> dict[str, Any]:
        lost = [
            top / own - 1 if own and top is not None else None
            for top, own in zip(shared[best], shared[place], strict=True)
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
        "best_consensus": state(best),
        "equilibria": [state(place) for place in resting],
        "path": [grid[place] for place in path],
        "cycle": [state(place) for place in cycle] if len(cycle) > 1 else [],
    }


def edge_warnings(found: Mapping[str, Any]) -> Iterator[str]:
    for state in found["equilibria"]:
        if state["on_edge"]:
            where = f"the equilibrium at {state['strategy']} is on the edge of the grid"
            yield f"{where}, so a better response may lie beyond it."


def tables_of(payoffs: Payoffs, wastes: Payoffs, grid: list[Any], players: int, epsilon: float) -> dict[str, Table]:
    front = pareto_front(payoffs)
    profiles = [[grid[s], grid[d], *payoffs[s, d], *wastes[s, d], (s, d) in front] for s, d in payoffs]
    strategies = []
    for s, strategy in enumerate(grid):
        to, gain = best_response(payoffs, s, len(grid))
        response = grid[to], payoffs[s, to].first, gain if gain < math.inf else None, gain <= epsilon
        strategies.append([strategy, consensus(payoffs, s, players), payoffs[s, s].bystanders, *response])
    figures = [f"{who}_{what}" for what in ("ce", "waste") for who in Payoff._fields]
    columns = ["strategy", "players_ce", "bystanders_ce", "best_response", "best_response_ce", "gain", "equilibrium"]
    return {"profiles": (["others", "first", *figures, "pareto"], profiles), "strategies": (columns, strategies)}
