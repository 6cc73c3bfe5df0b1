"""`gridloom.game`: BOINC projects that each choose one setting for their own cluster equivalence."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from gridloom.model.errors import InputError, located, suggest
from gridloom.model.settings import fold
from gridloom.model.units import parse_fraction
from gridloom.runs.runner import Result
from gridloom.scenario.document import Source, open_document, parse_changes
from gridloom.studies.equilibria import Payoff, Payoffs, best_response, consensus, follow, pareto_front
from gridloom.studies.study import Means, Study, Table, read_seeds
from gridloom.studies.sweep import parse_values, run_warnings
from gridloom.studies.variants import make_variant

SLACKS = (1.15, 1.25, 1.5, 1.8, 2.1, 2.45, 2.8, 3.2, 4, 5, 6)
MAX_STRATEGIES = 50


def game(
    scenario: Source,
    *,
    players: str | None = None,
    key: str = "slack",
    grid: Sequence[Any] | str | None = None,
    start: Any = None,
    epsilon: float | str = 0.02,
    seeds: int | Sequence[int] = 1,
    set: Mapping[str, Any] | Sequence[str] = (),
    out: str | os.PathLike[str] | None = None,
    jobs: int | None = None,
    dask: str | None = None,
    progress: bool = True,
) -> Result:
    """Searches the game between the copies of one project, with the options of `gridloom game`.

    The result's tables are `profiles` and `strategies`. If a run fails, the summary has `failures` and no findings.
    """
    fixed = parse_changes(set)
    document = open_document(scenario, fixed)
    make_variant(scenario, fixed)
    strategies = _read_grid(grid, key)
    with located(place="--epsilon"):
        tolerance = parse_fraction(epsilon)
    first = 0 if start is None else _place_of(start, strategies)
    tables, playing = _players(_projects(document.table), players)
    about = document.label, fixed, playing, key, strategies
    study = Study("game", document.name, about, out, Means(jobs, dask, progress))
    profiles = [(others, own) for others in range(len(strategies)) for own in range(len(strategies))]
    variants = []
    for others, own in profiles:
        values = zip(playing, [strategies[own]] + [strategies[others]] * len(playing), strict=False)
        changes = [(f'boinc.projects."{name}".{key}', value) for name, value in values]
        variants.append(make_variant(scenario, [*fixed, ("boinc.projects", tables), *changes]))
    chosen = read_seeds(seeds, variants[0].seed, len(variants))
    known = study.run(variants, chosen)
    summary: dict[str, Any] = {
        "players": playing,
        "key": key,
        "grid": strategies,
        "epsilon": tolerance,
        "seeds": chosen,
    }
    summary["failures"] = [{"seed": seed, **outcome} for (_, seed), outcome in known.items() if "error" in outcome]
    summary |= {"complete": not summary["failures"], "warnings": list(run_warnings(known.values()))}
    if summary["failures"]:
        return study.conclude(summary, {})
    runs = [[known[variant.name, seed]["summary"]["boinc"]["projects"] for seed in chosen] for variant in variants]
    payoffs, wastes = (
        {profile: _payoff(own, playing, figure) for profile, own in zip(profiles, runs, strict=True)}
        for figure in ("cluster_equivalence", "waste")
    )
    found, tables_found = _findings(payoffs, wastes, strategies, len(playing), first, tolerance)
    summary["warnings"] = found.pop("warnings") + summary["warnings"]
    return study.conclude(summary | found, tables_found)


def _read_grid(grid: Sequence[Any] | str | None, key: str) -> list[Any]:
    if grid is None and fold(key) != "slack":
        raise InputError(f"there is no default for {key}", "List its values, as in --grid 1,2,3.", place="--grid")
    values: list[Any] = list(SLACKS if grid is None else parse_values(grid) if isinstance(grid, str) else grid)
    values = [value.item() if type(value).__module__ == "numpy" else value for value in values]
    if not (2 <= len(values) <= MAX_STRATEGIES and all(isinstance(value, str | int | float) for value in values)):
        raise InputError("this is not a grid", f"Give from 2 to {MAX_STRATEGIES} values.", place="--grid")
    if len(dict.fromkeys(values)) < len(values):
        raise InputError("a value is there twice", "Remove one.", place="--grid")
    return values if any(isinstance(value, str) for value in values) else sorted(values)


def _place_of(start: Any, strategies: list[Any]) -> int:
    value = parse_values(start)[0] if isinstance(start, str) else start
    if value not in strategies:
        raise InputError(f"{start!r} is not on the grid", suggest(str(start), map(str, strategies)), place="--start")
    return strategies.index(value)


def _projects(table: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    boinc = {fold(key): value for key, value in {fold(k): v for k, v in table.items()}.get("boinc", {}).items()}
    if not boinc.get("projects"):
        raise InputError("the players are BOINC projects, and there are none", "Add [boinc.projects.NAME] with copies.")
    return {name: {fold(key): value for key, value in own.items()} for name, own in boinc["projects"].items()}


def _players(projects: dict[str, dict[str, Any]], chosen: str | None) -> tuple[dict[str, Any], list[str]]:
    """The projects with a table for each copy, which changes no result; and the names of those that play."""
    bursts = [name for name, table in projects.items() if "batch" in table]
    if chosen is None and len(bursts) != 1:
        problem = f"there are {len(bursts)} tables of burst projects"
        raise InputError(problem, "Name the one whose copies play.", place="--players")
    chosen = bursts[0] if chosen is None else chosen
    if chosen not in projects:
        raise InputError(f"there is no project '{chosen}'", suggest(chosen, projects), place="--players")
    tables: dict[str, Any] = {}
    playing: list[str] = []
    for name, table in projects.items():
        copies = int(table.get("copies", 1))
        names = [name] if copies == 1 else [f"{name}-{k}" for k in range(copies)]
        tables |= {own: table | {"copies": 1} for own in names}
        playing += names if name == chosen else []
    if len(playing) < 2:
        raise InputError("a game needs two players or more", "Set copies.", place=f"boinc.projects.{chosen}")
    return tables, playing


def _payoff(runs: Sequence[Mapping[str, Any]], playing: list[str], figure: str) -> Payoff:
    means = {name: fmean(run[name][figure] or 0.0 for run in runs) for name in runs[0]}
    bystanders = [value for name, value in means.items() if name not in playing]
    return Payoff(
        means[playing[0]], fmean(means[name] for name in playing[1:]), fmean(bystanders) if bystanders else None
    )


def _findings(
    payoffs: Payoffs, wastes: Payoffs, grid: list[Any], players: int, start: int, epsilon: float
) -> tuple[dict[str, Any], dict[str, Table]]:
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
            "players": shared[place][0],
            "bystanders": shared[place][1],
            "inefficiency": lost[0],
            "bystanders_inefficiency": lost[1],
            "on_edge": place in (0, len(grid) - 1),
        }

    warnings = [
        f"the equilibrium at {grid[place]} is on the edge of the grid, so a better response may lie beyond it."
        for place in resting
        if state(place)["on_edge"]
    ]
    found = {
        "best_consensus": state(best),
        "equilibria": [state(place) for place in resting],
        "path": [grid[place] for place in path],
        "cycle": [state(place) for place in cycle] if len(cycle) > 1 else [],
        "warnings": warnings,
    }
    front = pareto_front(payoffs)
    profiles = [[grid[s], grid[d], *payoffs[s, d], *wastes[s, d], (s, d) in front] for s, d in payoffs]
    strategies = [
        [grid[s], *shared[s], grid[to], payoffs[s, to].first, gain if gain < math.inf else None, s in resting]
        for s, (to, gain) in enumerate(responses)
    ]
    figures = [f"{who}_{what}" for what in ("ce", "waste") for who in Payoff._fields]
    columns = ["strategy", "players_ce", "bystanders_ce", "best_response", "best_response_ce", "gain", "equilibrium"]
    return found, {"profiles": (["others", "first", *figures, "pareto"], profiles), "strategies": (columns, strategies)}
