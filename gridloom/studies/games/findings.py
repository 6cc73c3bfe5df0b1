"""The summary and the tables of one game, which is one point of `--vary`."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from gridloom.studies.games.equilibria import Game
from gridloom.studies.games.lineup import Consensus, Profile
from gridloom.studies.games.payoffs import CE, WASTED
from gridloom.studies.games.price import gain_curve, least_prices
from gridloom.studies.games.sample import finite
from gridloom.studies.games.shapley import COALITION_COLUMNS, shapley
from gridloom.studies.study import Table
from gridloom.studies.values import as_cell
from gridloom.studies.worker import RUN_FOLDER

_SIDES = ("first", "others", "bystanders")
_PROFILE_COLUMNS = ("others", "first", *(f"{who}_{what}" for what in ("ce", "waste") for who in _SIDES), "pareto")
_STRATEGY_COLUMNS = (
    *("strategy", "players_ce", "bystanders_ce", "best_response", "best_response_ce", "gain", "equilibrium"),
    *("player", "gain_low", "gain_high", "equilibrium_beyond_noise"),
    *(f"{who}_ce_{end}" for who in ("players", "bystanders") for end in ("low", "high")),
)


def reported_figures(game: Game) -> list[str]:
    return list(dict.fromkeys((CE, "waste", WASTED, "clients_left", game.priced)))


def findings(game: Game, least_price: bool, with_shapley: bool) -> tuple[dict[str, Any], dict[str, Table]]:
    label, verdicts, (path, cycle) = game.lineup.label, game.verdicts, game.path
    summary = {
        "best_consensus": game.best_consensus and state_of(game, game.best_consensus),
        "tied": list(map(label, game.tied)),
        "equilibria": [state_of(game, own) for own in game.equilibria],
        "undecided": [label(own) for own, verdict in verdicts.items() if verdict.by_means is None],
        "possible_equilibria": list(map(label, game.possible_equilibria)),
        "path": list(map(label, path)),
        "cycle": [state_of(game, own) for own in cycle] if len(cycle) > 1 else [],
        "outcome": game.outcome and state_of(game, game.outcome),
    }
    more: dict[str, Table] = {}
    if least_price:
        summary["least_prices"] = prices = least_prices(game)
        more["prices"] = ("price", "gain", "gain_low", "gain_high"), list(gain_curve(game, prices))
    if with_shapley:
        summary["shapley"], coalitions = shapley(game)
        more["coalitions"] = COALITION_COLUMNS, coalitions
    needed = [CE, *[game.priced] * bool(game.price or least_price)]
    counts = {"profiles": len(game.payoffs.runs), "missing_payoffs": list(game.payoffs.missing(needed))}
    figures = reported_figures(game)
    kept = [RUN_FOLDER] * any(RUN_FOLDER in run for runs in game.payoffs.runs.values() for run in runs)
    return summary | counts, {
        "profiles": ((*_PROFILE_COLUMNS, "player"), list(_profile_rows(game))),
        "strategies": (_STRATEGY_COLUMNS, list(_strategy_rows(game))),
        "projects": (("strategy", "project", "figure", "mean", "low", "high"), list(_project_rows(game, figures))),
        "payoffs": (
            ("profile", "seed", "project", "strategy", *figures, *kept),
            list(_payoff_rows(game, figures, kept)),
        ),
        **more,
    }


def state_of(game: Game, consensus: Consensus) -> dict[str, Any]:
    """What the summary says of a consensus that was examined."""
    lineup = game.lineup
    state: dict[str, Any] = {"strategy": lineup.label(consensus)}
    for who, names in (("players", lineup.playing), ("bystanders", lineup.bystanders)):
        state[f"{who}_ce"] = game.ce(consensus, names).mean if names else None
        losses = _inefficiency(game, consensus, names) if state[f"{who}_ce"] else (None, None, None)
        state |= {f"{who}_inefficiency{end}": loss for end, loss in zip(("", "_low", "_high"), losses, strict=True)}
    choices = {
        player.name: {key: as_cell(value) for key, value in player.strategies[own].items()}
        for player, own in zip(lineup.players, consensus, strict=True)
    }
    verdict = game.verdicts[consensus]
    about = {"equilibrium": verdict.by_means, "equilibrium_beyond_noise": verdict.beyond_noise}
    return state | {"on_edge": lineup.on_edge(consensus), "choices": choices, **about}


def _inefficiency(game: Game, consensus: Consensus, names: Sequence[str]) -> Sequence[float | None]:
    """The interval allows for every pair of consensuses, since the runs pick both ends of the comparison."""
    if game.best_consensus is None:
        return None, None, None
    own, rivals = game.ce(consensus, names), math.comb(len(game.ranking), 2)
    more = game.ce(game.best_consensus, names) - own
    if more.mean is None:
        return None, None, None
    return [finite(value / own.mean_at_least) for value in (more.mean, more.low(rivals), more.high(rivals))]


def _profile_rows(game: Game) -> Iterator[list[Any]]:
    lineup = game.lineup
    entries = [(own, *key, profile) for own in game.examined for key, profile in lineup.deviations(own).items()]
    front = _pareto_front(game, list(dict.fromkeys(entry[-1] for entry in entries))) if game.exhaustive else None
    for consensus, place, strategy, profile in entries:
        player = lineup.players[place]
        sides = player.copies[:1], [name for name in lineup.playing if name != player.copies[0]], lineup.bystanders
        means = [game.payoffs.of(profile, own, name).mean if own else None for name in (CE, "waste") for own in sides]
        on_front = None if front is None else profile in front
        yield [lineup.label(consensus), player.label(strategy), *means, on_front, player.name]


def _pareto_front(game: Game, profiles: Sequence[Profile]) -> set[Profile] | None:
    """The profiles that no other one dominates, for each project's first copy, its others, and the bystanders."""
    lineup = game.lineup
    sides = [*(part for own in lineup.players for part in (own.copies[:1], own.copies[1:])), lineup.bystanders]
    means = np.array(
        [[game.payoffs.of(profile, names).mean for names in sides if names] for profile in profiles], float
    )
    if np.isnan(means).any():
        return None
    beaten = (((means >= own).all(axis=1) & (means > own).any(axis=1)).any() for own in means)
    return {profile for profile, is_beaten in zip(profiles, beaten, strict=True) if not is_beaten}


def _strategy_rows(game: Game) -> Iterator[list[Any]]:
    lineup = game.lineup
    for consensus, verdict in game.verdicts.items():
        players = game.ce(consensus, lineup.playing).cells()
        bystanders = game.ce(consensus, lineup.bystanders).cells() if lineup.bystanders else [None] * 3
        for place, response in enumerate(game.responses(consensus)):
            player = lineup.players[place]
            best: list[Any] = [None, None]
            if response.best is not None:
                profile = lineup.deviation(consensus, place, response.best)
                best = [player.label(response.best), game.payoffs.of(profile, player.copies[:1]).mean]
            yield [
                *(lineup.label(consensus), players[0], bystanders[0], *best, finite(response.gain), verdict.by_means),
                *(player.name, response.low, response.high, verdict.beyond_noise, *players[1:], *bystanders[1:]),
            ]


def _project_rows(game: Game, figures: Sequence[str]) -> Iterator[list[Any]]:
    lineup = game.lineup
    for consensus in sorted({*game.ranking, *game.examined}):
        for name, copies in lineup.projects.items():
            for figure in figures:
                sample = game.payoffs.of(lineup.profile(consensus), copies, figure)
                yield [lineup.label(consensus), name, figure, *sample.cells()]


def _payoff_rows(game: Game, figures: Sequence[str], of_run: Sequence[str]) -> Iterator[list[Any]]:
    lineup = game.lineup
    for profile, summaries in game.payoffs.runs.items():
        played = {
            name: player.label(strategy)
            for player, strategies in zip(lineup.players, profile, strict=True)
            for name, strategy in zip(player.copies, strategies, strict=True)
        }
        for summary in summaries:
            for name, own in summary["boinc"]["projects"].items():
                cells = *map(own.get, figures), *map(summary.get, of_run)
                yield [lineup.describe(profile), summary["seed"], name, played.get(name), *cells]
