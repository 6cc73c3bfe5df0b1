"""Claims about the game between BOINC projects, from Donassolo (2011), section 5.4. CE is cluster equivalence."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from gridloom.published.bands import above, at_least, at_most, between
from gridloom.published.claim import Case, ClaimGroup, Figure, Figures, Search, Summaries, pct_change
from gridloom.runs.figures import NoValue
from gridloom.scenario.document import EXAMPLES, open_document
from gridloom.studies.analysis.equilibria import Payoff, Payoffs, Profile, best_response, consensus
from gridloom.studies.analysis.payoffs import findings, payoff_of
from gridloom.studies.game import SLACKS, game_profiles

CLAIMS = ClaimGroup("boinc")
EPSILON = 0.02
SCALE = 4
"""The published games have four times the hosts and batches, so cluster equivalences are multiplied by this."""
KINDS = ("burst", "continuous")
_PROFILES = [(others, own) for others in range(len(SLACKS)) for own in range(len(SLACKS))]


class _BoundedPayoff(Payoff):
    """The payoff of a profile in which a player's batches pile up, so that its CE is only an upper bound."""


def _payoff(runs: Summaries, playing: list[str]) -> Payoff:
    projects = runs[0]["boinc"]["projects"]
    values = {name: own["cluster_equivalence"] for name, own in projects.items()}
    values |= {name: projects[name]["cluster_equivalence_at_most"] for name in playing}
    if None in values.values():
        raise NoValue("cluster_equivalence")
    found = payoff_of(values, playing)
    return _BoundedPayoff(*found) if any(projects[name]["cluster_equivalence"] is None for name in playing) else found


def _count_of_bounds(*games: Payoffs) -> Figures:
    count = sum(isinstance(own, _BoundedPayoff) for payoffs in games for own in payoffs.values())
    if count:
        yield Figure("profiles in which batches pile up, so that a burst CE is an upper bound", count, digits=0)


def _profiles(fixed: Sequence[tuple[str, Any]]) -> dict[Profile, Case]:
    scenario = EXAMPLES / "boinc-game.toml"
    playing, profiles = game_profiles(open_document(scenario, fixed).table, None, "slack", SLACKS)
    read = partial(_payoff, playing=playing)
    return {profile: Case(scenario, [*fixed, *changes], read) for profile, changes in profiles.items()}


def _next_profiles(known: Payoffs) -> list[Profile]:
    """The claims need only each consensus and the lowest equilibrium, which take about a third of all runs.

    A slack is no equilibrium if one deviation from it gains. Deviating to the next higher slack usually does.
    """
    if not known:
        return [(others, own) for others, own in _PROFILES if own - others in (0, 1)]
    for others in range(len(SLACKS)):
        if best_response(_filled(known), others, len(SLACKS)).gain <= EPSILON:
            return [profile for profile in _PROFILES if profile[0] == others]
    return _PROFILES


def _filled(known: Payoffs) -> Payoffs:
    """Gives a payoff of 0 to each profile that has not been run, so that it is nobody's best response."""
    return {profile: known.get(profile, Payoff(0, 0, 0)) for profile in _PROFILES}


_SEVEN = [("boinc.projects.einstein", None), ("boinc.projects.burst.copies", 7), ("boinc.projects.burst.batch", 150)]
FOUR = Search(_profiles([]), _next_profiles)
SEVEN = Search(_profiles(_SEVEN), _next_profiles)


def _solve(payoffs: Payoffs, players: int) -> tuple[str, dict[str, Any], float]:
    """Returns a figure's name for the lowest equilibrium, that equilibrium, and the best consensus."""
    found = findings(_filled(payoffs), SLACKS, players, 0, EPSILON)
    name = "the lowest equilibrium" if found["equilibria"] else "no equilibrium; the lowest slack on the cycle"
    lowest = min(found["equilibria"] or found["cycle"], key=lambda state: state["strategy"])
    return name, lowest, found["best_consensus"]["strategy"]


@CLAIMS.add("22", "right direction", {profile: case for profile, case in FOUR.cases.items() if profile[0] == 0})
def _deviation(payoffs: Payoffs) -> Figures:
    """Game-4: if all have a slack of 1.15, one gains by raising its own."""
    best, gain = best_response(payoffs, 0, len(SLACKS))
    yield Figure("burst CE", SCALE * consensus(payoffs, 0, 4), between(52, 92), 71.3)
    yield Figure("the best response", SLACKS[best], above(1.15), digits=2)
    yield Figure("its gain, %", 100 * gain, above(8), round(pct_change(77.5, 71.3), 1))
    yield from _count_of_bounds(payoffs)


@CLAIMS.add("23", "right direction", FOUR)
def _equilibrium(payoffs: Payoffs) -> Figures:
    """Game-4: the equilibrium is at a high slack."""
    name, lowest, best = _solve(payoffs, 4)
    yield Figure(name, lowest["strategy"], between(2.45, 4), 2.45, digits=2)
    yield Figure("less the best consensus", lowest["strategy"] - best, above(0), 1.3, digits=2)
    yield Figure("burst CE there", SCALE * lowest["players_ce"], published=60.7)
    yield from _count_of_bounds(payoffs)


@CLAIMS.add("24", "right direction", FOUR)
def _inefficiency(payoffs: Payoffs) -> Figures:
    """Game-4: the equilibrium costs every project over 10 %."""
    _, lowest, best = _solve(payoffs, 4)
    losses = 100 * lowest["players_inefficiency"], 100 * lowest["bystanders_inefficiency"]
    yield Figure("inefficiency, %", losses, at_least(4), (10, 10), KINDS)
    yield Figure("the best consensus", best, at_most(2.1), 1.15, digits=2)
    yield from _count_of_bounds(payoffs)


@CLAIMS.add("25", "right direction", SEVEN)
def _seven(payoffs: Payoffs) -> Figures:
    """Game-7: the equilibrium costs the burst projects over 10 %, and the continuous one 7 %."""
    name, lowest, best = _solve(payoffs, 7)
    yield Figure(name, lowest["strategy"], between(2.45, 5), digits=2)
    yield Figure("burst inefficiency, %", 100 * lowest["players_inefficiency"], at_least(10), 10)
    yield Figure("continuous inefficiency, %", 100 * lowest["bystanders_inefficiency"], at_least(7), 7)
    yield Figure("the best consensus", best, published=1.25, digits=2)
    yield from _count_of_bounds(payoffs)


@CLAIMS.add("26a", "right direction", FOUR, SEVEN)
def _bystanders_gain(four: Payoffs, seven: Payoffs) -> Figures:
    """A consensus at a low slack beats the equilibrium for continuous projects."""
    for players, payoffs in ((4, four), (7, seven)):
        at_equilibrium = _solve(payoffs, players)[1]["bystanders_ce"]
        gains = [pct_change(payoffs[place, place].bystanders or 0.0, at_equilibrium) for place in (0, 1)]
        yield Figure(f"Game-{players}: gain in CE in %, by slack", gains, above(0), at=SLACKS[:2])
    yield from _count_of_bounds(four, seven)


@CLAIMS.add("26b", "not reproduced", FOUR, SEVEN)
def _players_gain(four: Payoffs, seven: Payoffs) -> Figures:
    """A consensus at a low slack beats the equilibrium for burst projects."""
    for players, payoffs in ((4, four), (7, seven)):
        at_equilibrium = _solve(payoffs, players)[1]["players_ce"]
        gains = [pct_change(consensus(payoffs, place, players), at_equilibrium) for place in (0, 1)]
        yield Figure(f"Game-{players}: gain in CE in %, by slack", gains, at=SLACKS[:2])
    yield from _count_of_bounds(four, seven)
