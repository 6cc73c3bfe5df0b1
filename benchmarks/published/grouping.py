"""The results of Kulakov, Kulakov and Zheludkov on group scheduling: python benchmarks/published/grouping.py [ID...]"""

from __future__ import annotations

from statistics import fmean
from typing import Any

from claims import Claim, main, measured

MIXES = (1, 2, 3, 4)
SEEDS = range(1, 11)
Verdict = tuple[str, bool | None]


def accepted(mix: int, arm: str, seed: int) -> int:
    grouping = {"server": "server", "volunteers": "volunteers", "oracle": True, "task": "16m", "beat": "20s"}
    grouping |= {"scheduler": arm.partition("+")[0], "migration": "+" in arm}
    hosts = {"server": {}, "volunteers": {"count": 200, "population": f"mix-{mix}"}}
    return measured({"seed": seed, "duration": "480m", "hosts": hosts, "grouping": grouping})["grouping"]["accepted"]


def gains(arm: str, baseline: str) -> list[float]:
    """In per cent, for each mix: the mean over paired runs."""
    return [100 * fmean(accepted(mix, arm, s) / accepted(mix, baseline, s) - 1 for s in SEEDS) for mix in MIXES]


def listed(values: list[float]) -> str:
    return ", ".join(f"{value:+.1f}" for value in values) + " %"


def g1() -> Verdict:
    found = gains("group+migration", "eager")
    near = all(abs(gain - model) <= 4 for gain, model in zip(found, (11.8, 13.0, 15.1, 15.9), strict=True))
    return listed(found), near and all(3 <= gain <= 22 for gain in found)


def g2() -> Verdict:
    found = gains("group", "eager")
    return listed(found), all(abs(gain) <= 2 for gain in found)


def g3() -> Verdict:
    found = gains("group+migration", "eager+migration")
    return listed(found), max(found) < 0


def error_rate(votes: int) -> float:
    grouping: dict[str, Any] = {"server": "server", "volunteers": "volunteers", "task": "1m", "beat": "5m"}
    grouping |= {"tasks": 100_000, "votes": votes, "errors": 0.2, "oracle": True}
    hosts = {"server": {}, "volunteers": {"count": 50}}
    figures = measured({"duration": "30d", "hosts": hosts, "grouping": grouping})["grouping"]
    assert figures["accepted"] == 100_000
    return figures["wrong_accepted"] / figures["accepted"]


def g4() -> Verdict:
    rates = [error_rate(votes) for votes in (3, 5, 7)]
    near = all(abs(rate - exact) <= 0.004 for rate, exact in zip(rates, (0.104, 0.0579, 0.0333), strict=True))
    return ", ".join(f"{rate:.4f}" for rate in rates), near


CLAIMS = [
    Claim(
        "G1",
        "groups with migration do 3 to 22 % more tasks than eager scheduling",
        "that, and within 4 points of 11.8, 13.0, 15.1 and 15.9",
        "fitted",
        g1,
    ),
    Claim("G2", "not published: groups against eager, both without migration", "within 2 %", "own figure", g2),
    Claim("G3", "not published: groups against eager, both with migration", "negative in every mix", "own figure", g3),
    Claim(
        "G4",
        "equation 6, corrected: 3, 5 and 7 votes err at 0.104, 0.0579 and 0.0333 if a fifth of results are wrong",
        "within 0.004, over 100,000 tasks",
        "reproduced",
        g4,
    ),
]

if __name__ == "__main__":
    main(CLAIMS)
