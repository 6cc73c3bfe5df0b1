"""The analysis of a symmetric game on a grid of strategies (Donassolo 2011, section 5.4). It runs nothing."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple


class Payoff(NamedTuple):
    """Cluster equivalences, where one player may deviate from what all the others play."""

    first: float
    """Of that player."""
    others: float
    """The mean of the other players."""
    bystanders: float | None
    """The mean of the projects that do not play."""


Profile = tuple[int, int]
"""The places on the grid of the others' strategy, and of the first player's."""
Payoffs = Mapping[Profile, Payoff]


class Response(NamedTuple):
    best: int
    gain: float
    """Over what the same player has when it does as the others do, as a part of that."""


def consensus(payoffs: Payoffs, strategy: int, players: int) -> float:
    payoff = payoffs[strategy, strategy]
    return (payoff.first + (players - 1) * payoff.others) / players


def best_response(payoffs: Payoffs, strategy: int, size: int) -> Response:
    """On a tie, the player stays, or else takes the lowest."""
    best = max(range(size), key=lambda own: (payoffs[strategy, own].first, own == strategy, -own))
    staying, moving = payoffs[strategy, strategy].first, payoffs[strategy, best].first
    return Response(best, moving / staying - 1 if staying else float("inf") if moving else 0.0)


def follow(responses: Sequence[Response | None], start: int, epsilon: float) -> tuple[list[int], list[int]]:
    """The strategies that best responses lead through, and the cycle that they end in: one strategy if they rest.

    The path ends with no cycle at a strategy whose best response is unknown.
    """
    path = [start]
    while (response := responses[path[-1]]) is not None:
        best = path[-1] if response.gain <= epsilon else response.best
        if best in path:
            return path, path[path.index(best) :]
        path.append(best)
    return path, []


def pareto_front(payoffs: Payoffs) -> list[Profile]:
    """The profiles that no other sampled one beats for some and equals for the rest, bystanders included."""

    def beats(a: Payoff, b: Payoff) -> bool:
        return a != b and all((mine or 0.0) >= (theirs or 0.0) for mine, theirs in zip(a, b, strict=True))

    return [profile for profile, own in payoffs.items() if not any(beats(other, own) for other in payoffs.values())]
