"""The projects' game of Donassolo (2011), section 5.4: python benchmarks/published/game.py [ID...]"""

from __future__ import annotations

from functools import cache
from typing import Any

from claims import Claim, main

import gridloom

SCALE = 4
"""The published games have four times the hosts and batches, so cluster equivalences are multiplied by this."""
SEVEN = {"boinc.projects.einstein": None, "boinc.projects.burst.copies": 7, "boinc.projects.burst.batch": 150}
Verdict = tuple[str, bool | None]


@cache
def played(players: int) -> gridloom.Result:
    """Its runs are kept under runs/, and reused for as long as nothing changes."""
    return gridloom.game("boinc-game", set=SEVEN if players == 7 else {}, progress=False)


def row(players: int, slack: float) -> dict[str, Any]:
    return next(row for row in played(players).tables["strategies"] if row["strategy"] == slack)


def lowest(players: int) -> tuple[dict[str, Any], str]:
    """If noise leaves no equilibrium, the lowest value on the cycle of best responses stands in."""
    summary = played(players).summary
    state = min(summary["equilibria"] or summary["cycle"], key=lambda state: state["strategy"])
    return state, f"{'equilibrium' if summary['equilibria'] else 'no equilibrium; cycle from'} {state['strategy']}"


def best(players: int) -> float:
    return played(players).summary["best_consensus"]["strategy"]


def losses(state: dict[str, Any]) -> str:
    return f"burst {state['inefficiency']:.1%}, continuous {state['bystanders_inefficiency']:.1%}"


def row_22() -> Verdict:
    start = row(4, 1.15)
    figures = f"CEb {SCALE * start['players_ce']:.1f}; at {start['best_response']} a deviator gains {start['gain']:.0%}"
    return figures, 52 <= SCALE * start["players_ce"] <= 92 and start["best_response"] > 1.15 and start["gain"] > 0.08


def row_23() -> Verdict:
    state, words = lowest(4)
    return f"{words}, CEb {SCALE * state['players']:.1f}", 2.45 <= state["strategy"] <= 4 and state["strategy"] > best(
        4
    )


def row_24() -> Verdict:
    state, _ = lowest(4)
    holds = min(state["inefficiency"], state["bystanders_inefficiency"]) >= 0.04 and best(4) <= 2.1
    return f"{losses(state)}; best consensus {best(4)}", holds


def row_25() -> Verdict:
    state, words = lowest(7)
    holds = 2.45 <= state["strategy"] <= 5 and state["inefficiency"] >= 0.1 and state["bystanders_inefficiency"] >= 0.07
    return f"{words}; {losses(state)}; best consensus {best(7)}", holds


def row_26(figure: str, key: str) -> list[float]:
    return [row(n, slack)[figure] / lowest(n)[0][key] - 1 for n in (4, 7) for slack in (1.15, 1.25)]


def row_26_continuous() -> Verdict:
    gains = row_26("bystanders_ce", "bystanders")
    return ", ".join(f"{gain:+.1%}" for gain in gains), min(gains) > 0


def row_26_burst() -> Verdict:
    return ", ".join(f"{gain:+.1%}" for gain in row_26("players_ce", "players")), None


CLAIMS = [
    Claim(
        "22",
        "four players at slack 1.15 have CEb 71.3, and a deviator reaches 77.5",
        "CEb 52 to 92; a gain above 8 % at a higher slack",
        "right direction",
        row_22,
    ),
    Claim(
        "23",
        "their equilibrium is 2.45, with CEb 60.7",
        "2.45 to 4, above the best consensus",
        "right direction",
        row_23,
    ),
    Claim(
        "24",
        "it costs all over 10 %; the best consensus is 1.15",
        "both 4 % or more; consensus up to 2.1",
        "right direction",
        row_24,
    ),
    Claim(
        "25",
        "with seven players it costs them over 10 % and continuous projects 7 %; the best consensus is 1.25",
        "equilibrium 2.45 to 5; 10 % and 7 % or more",
        "right direction",
        row_25,
    ),
    Claim(
        "26",
        "in both games, a consensus at 1.15 or 1.25 beats the equilibrium for continuous projects",
        "all above 0",
        "right direction",
        row_26_continuous,
    ),
    Claim("26b", "and for burst projects", "none", "not reproduced", row_26_burst),
]

if __name__ == "__main__":
    main(CLAIMS)
