"""Claims about RAAP, from Chávez's dissertation (about 1999), chapter 5."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import product
from random import Random
from statistics import fmean, pstdev
from typing import Any

from gridloom.coordinator import Allocator, Demand, Row, Rules, initial_price
from gridloom.published.bands import RISING, at_least, at_most, below, between, exactly, near
from gridloom.published.claim import Case, ClaimGroup, Figure, Figures, pct_change
from gridloom.scenario.document import EXAMPLES

CLAIMS = ClaimGroup("raap")
SIZES = (10, 50, 100, 150)
BIDS = (1, 10, 50)
STARTS = ("simultaneous", "random", "sequential")
CELLS = tuple(product(SIZES, BIDS, STARTS))
TWENTY, THIRTY = range(1, 21), range(1, 31)

Rows = list[dict[str, Any]]


def thesis(
    read: Callable[[Mapping[str, Rows]], Any],
    applications: dict[str, Any],
    start: str,
    seeds: Sequence[int] = (),
    **keys: Any,
) -> Case:
    """A case of the `raap-thesis` example. With `seeds`, its value is a list of what `read` returns for each."""
    changes = [(f"raap.{key}", value) for key, value in {"applications": applications, "start": start, **keys}.items()]
    return Case(
        EXAMPLES / "raap-thesis.toml",
        changes,
        lambda runs: [read(run["rows"]) for run in runs] if seeds else read(runs[0]["rows"]),
        seeds or (1,),
        ("raap_applications", "raap_workers"),
    )


def cell(read: Callable[[Mapping[str, Rows]], Any], size: int, bid: int, start: str, **more: Any) -> Case:
    return thesis(read, {"app": {"copies": 10, "tasks": size, "bid": bid}}, start, **more)


rounds = partial(cell, lambda tables: [row["rounds"] for row in tables["raap_applications"]])
failures = partial(cell, lambda tables: sum(not row["placed"] for row in tables["raap_applications"]))
workers = partial(cell, lambda tables: tables["raap_workers"])


def poor_rounds(size: int, rich: int) -> Case:
    def read(tables: Mapping[str, Rows]) -> float:
        return fmean(row["rounds"] for row in tables["raap_applications"] if row["name"] == "poor")

    mix = {"rich": {"copies": rich, "tasks": size, "bid": 50}} if rich else {}
    return thesis(read, mix | {"poor": {"copies": 10 - rich, "tasks": size, "bid": 1}}, "random", THIRTY)


@CLAIMS.add("R1", "reproduced")
def _prices() -> Figures:
    """Three machines' benchmark scores give their prices."""
    scores = (1, 1, 1, 1), (2.75, 2.98, 4.05, 35.62), (526.32, 232.56, 16.80, 54.54)
    published = 1.41, 35.76, 264.27
    yield Figure("price, by machine", [*map(initial_price, scores)], near(published, 0.05), published, (1, 2, 3), 2)


@CLAIMS.add("R2", "reproduced", [failures(*where) for where in CELLS])
def _hundred_rounds(failed: list[int]) -> Figures:
    """With 100 rounds, everything is placed."""
    yield Figure("applications placed, of 360", 360 - sum(failed), exactly(360), 360, digits=0)


@CLAIMS.add("R3", "reproduced", {where: failures(*where, max_rounds=50) for where in CELLS})
def _fifty_rounds(failed: dict[tuple[int, int, str], int]) -> Figures:
    """With 50 rounds, only a sequential start with bid 1 has failures."""
    there = [failed[size, 1, "sequential"] for size in SIZES]
    yield Figure("failures there, by tasks", there, exactly(1), at=SIZES, digits=0)
    yield Figure("elsewhere", sum(failed.values()) - sum(there), exactly(0), 0, digits=0)


def _failures_in_ten_rounds(start: str) -> list[Case]:
    seeds = TWENTY if start == "random" else (1,)
    return [failures(size, bid, start, max_rounds=10, seeds=seeds) for size, bid in product(SIZES, BIDS)]


@CLAIMS.add("R4", "reproduced", *map(_failures_in_ten_rounds, STARTS))
def _ten_rounds(*starts: list[list[int]]) -> Figures:
    """With 10 rounds, many fail: fewest if they start together, and most if in sequence."""
    failed = [sum(map(fmean, cells)) for cells in starts]
    yield Figure("failures, of 120", failed, RISING, at=STARTS)
    yield Figure("simultaneous", failed[0], between(18, 30), digits=0)
    yield Figure("sequential", failed[2], between(37, 49), digits=0)


def _both_starts(bid: int) -> list[list[Case]]:
    return [[rounds(size, bid, "simultaneous"), rounds(size, bid, "random", seeds=TWENTY)] for size in SIZES]


@CLAIMS.add("R5", "in part", *map(_both_starts, BIDS))
def _equal_rounds(*bids: list[Any]) -> Figures:
    """Random and simultaneous starts take equal rounds."""
    poor, middle, rich = (
        [fmean(abs(pct_change(sum(run), sum(together))) for run in random) for together, random in cells]
        for cells in bids
    )
    yield Figure("mean gap in % at bid 1, by tasks", poor, at_most(2), [0] * 4, SIZES)
    yield Figure("at bid 10", middle[1:], below(6), [0] * 3, SIZES[1:])
    yield Figure("at bid 10 with 10 tasks", middle[0], None, 0)
    yield Figure("at bid 50", rich, None, [0] * 4, SIZES)


@CLAIMS.add("R6", "fitted", *([rounds(size, bid, start) for size, start in product(SIZES, STARTS)] for bid in (1, 10)))
def _higher_bid(poor: list[list[int]], middle: list[list[int]]) -> Figures:
    """Bid 10 takes about half the rounds of bid 1."""
    yield Figure("fall in rounds, %", -pct_change(sum(map(sum, middle)), sum(map(sum, poor))), between(45, 57), 50)


@CLAIMS.add(
    "R7a",
    "in part",
    [rounds(10, 50, start) for start in STARTS],
    {size: [rounds(size, 50, start, task_time=0.5) for start in STARTS] for size in SIZES[1:]},
)
def _one_round(small: list[list[int]], brief: dict[int, list[list[int]]]) -> Figures:
    """At bid 50 each application takes one round, if it has 10 tasks, or if tasks last 0.5 s in place of 10.5 s."""
    yield Figure("mean rounds with 10 tasks", [*map(fmean, small)], exactly(1), (1, 1, 1), STARTS)
    for size, cells in brief.items():
        band = exactly(1) if size == 50 else None
        yield Figure(f"with {size} of 0.5 s", [*map(fmean, cells)], band, (1, 1, 1), STARTS)


@CLAIMS.add("R7b", "not reproduced", [rounds(size, 50, "simultaneous") for size in SIZES[1:]])
def _more_rounds(cells: list[list[int]]) -> Figures:
    """At bid 50 each application takes one round, even with many tasks of 10.5 s."""
    yield Figure("mean rounds, by tasks", [*map(fmean, cells)], None, (1, 1, 1), SIZES[1:])


@CLAIMS.add("R8", "reproduced", [rounds(150, bid, "sequential") for bid in (1, 10)])
def _first_three(cells: list[list[int]]) -> Figures:
    """In sequence, the first three applications of 150 tasks need the most rounds."""
    ratios = [fmean(ten[:3]) / fmean(ten[3:]) for ten in cells]
    yield Figure("times the others' rounds, by bid", ratios, at_least(1.5), at=(1, 10), digits=2)


@CLAIMS.add("R9", "reproduced", workers(50, 50, "random"), workers(50, 1, "random"))
def _end_prices(rich: Rows, poor: Rows) -> Figures:
    """Load prices return to the initial ones; market prices end above them after bid 50, and below after bid 1."""
    moved = sum(row["load_price"] != row["initial_price"] for row in rich + poor)
    yield Figure("load prices that differ", moved, exactly(0), 0, digits=0)
    high, low = (fmean(row["market_price"] / row["initial_price"] for row in rows) for rows in (rich, poor))
    yield Figure("market over initial price, bid 50", high, between(1.05, 1.35), digits=2)
    yield Figure("bid 1", low, below(0.1), digits=3)


@CLAIMS.add(
    "R10", "not reproduced", *([rounds(*where, start) for where in product(SIZES, BIDS[:2])] for start in STARTS[:2])
)
def _spread(*starts: list[list[int]]) -> Figures:
    """Rounds differ less between applications if they start at random."""
    yield Figure("mean standard deviation", [fmean(map(pstdev, cells)) for cells in starts], at=STARTS[:2])


@CLAIMS.add("R11", "reproduced")
def _worked_example() -> Figures:
    """The worked example of figure 4.5 chooses workers 22 down to 9."""
    prices = [80, 70, 70, 60, 60, 50, 40] + [30] * 7 + [20] * 4 + [10] * 4
    allocator = Allocator(Rules(host_cap=False, trim=False), {}, Random())
    rows, demand = [Row(worker, price) for worker, price in enumerate(prices, start=1)], Demand(10, 30, "economy")
    gathered, offered = allocator.gather(rows, demand)
    chosen = [row.worker for row, _ in gathered]
    ends = "first", "last", "in all"
    yield Figure("workers chosen", (chosen[0], chosen[-1], len(chosen)), exactly(22, 9, 14), (22, 9, 14), ends, 0)
    yield Figure("the sum of their prices", offered, exactly(300), 300, digits=0)
    given = [award.row.worker for award in allocator.choose(rows, demand) if award.tasks == 1]
    yield Figure("workers given one task", (given[0], given[-1], len(given)), exactly(22, 13, 10), (), ends, 0)


@CLAIMS.add("R12", "reproduced", [[poor_rounds(size, 9), poor_rounds(size, 0)] for size in SIZES])
def _mixed_budgets(pairs: list[list[list[float]]]) -> Figures:
    """A poor application among nine rich ones needs more rounds than among its equals."""
    ratios = [fmean(alone) / fmean(equal) for alone, equal in pairs]
    yield Figure("times the rounds, by tasks", ratios, at_least(4), at=SIZES)


@CLAIMS.add(
    "bound",
    "fitted",
    [rounds(*where) for where in CELLS],
    rounds(10, 1, "sequential", prices={"uniform": [10, 50]}, seeds=TWENTY),
)
def _most_rounds(cells: list[list[int]], uniform: list[list[int]]) -> Figures:
    """No application needs more than 67 attempts."""
    yield Figure("most rounds with our prices, which it guided", max(map(max, cells)), at_most(67), 67, digits=0)
    most = [*map(max, uniform)]
    name = "with prices uniform in 10 to 50, over 20 seeds"
    yield Figure(name, (min(most), max(most)), None, (67, 67), ("lowest", "highest"), 0)


@CLAIMS.add(
    "model",
    "own figure",
    {(bid, start): [rounds(size, bid, start) for size in SIZES] for bid in BIDS[1:] for start in STARTS[::2]},
)
def _model(found: dict[tuple[int, str], list[list[int]]]) -> Figures:
    """Rounds agree with the simpler model, which has ticks and no messages."""
    expected = {10: (16, 45, 56, 71), 50: (10, 46, 100, 109)}
    for (bid, start), cells in found.items():
        yield Figure(f"bid {bid}, {start}, by tasks", [*map(sum, cells)], exactly(*expected[bid]), (), SIZES, 0)
