"""Best responses and the Pareto front of a symmetric game on a grid of strategies (Donassolo 2011, section 5.4)."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple


class Payoff(NamedTuple):
    """The cluster equivalences in one profile: the first player may deviate, and all the others play alike."""

    first: float
    others: float
    """The mean of the other players."""
    bystanders: float | None
    """The mean of the projects that do not play."""


Profile = tuple[int, int]
"""The other players' strategy and the first player's, as indexes into the grid."""
Payoffs = Mapping[Profile, Payoff]


class Response(NamedTuple):
    best: int
    gain: float
    """The relative gain over playing as the others do: 0.1 is 10 % more."""


def consensus(payoffs: Payoffs, strategy: int, players: int) -> float:
    """The players' mean payoff when all of them play `strategy`."""
    payoff = payoffs[strategy, strategy]
    return (payoff.first + (players - 1) * payoff.others) / players


def best_response(payoffs: Payoffs, strategy: int, size: int) -> Response:
    """The first player's best answer to `strategy`. On a tie it prefers `strategy` itself, and then the lowest."""
    best = max(range(size), key=lambda own: (payoffs[strategy, own].first, own == strategy, -own))
    staying, moving = payoffs[strategy, strategy].first, payoffs[strategy, best].first
    return Response(best, moving / staying - 1 if staying else float("inf") if moving else 0.0)


def response_path(responses: Sequence[Response | None], start: int, epsilon: float) -> tuple[list[int], list[int]]:
    """Follows best responses from `start`. Returns the path and its final cycle, of length 1 at an equilibrium.

    The cycle is empty if the path reaches a strategy whose best response is unknown.
    """
    path = [start]
    while (response := responses[path[-1]]) is not None:
        best = path[-1] if response.gain <= epsilon else response.best
        if best in path:
            return path, path[path.index(best) :]
        path.append(best)
    return path, []


def pareto_front(payoffs: Payoffs) -> list[Profile]:
    """The profiles that no other one dominates. The bystanders' payoff counts too."""

    def dominates(a: Payoff, b: Payoff) -> bool:
        return a != b and all((mine or 0.0) >= (theirs or 0.0) for mine, theirs in zip(a, b, strict=True))

    return [key for key, own in payoffs.items() if not any(dominates(other, own) for other in payoffs.values())]
