"""The results of Chávez's dissertation on RAAP (about 1999), chapter 5: python benchmarks/published/raap.py [ID...]"""

from __future__ import annotations

from itertools import product
from random import Random
from statistics import fmean, pstdev
from typing import Any

from claims import Claim, main, measured

import gridloom
from gridloom.coordinator import Allocator, Demand, Row, Rules, initial_price

SIZES = (10, 50, 100, 150)
BIDS = (1, 10, 50)
STARTS = ("simultaneous", "random", "sequential")
RUNS = range(1, 21)
Verdict = tuple[str, bool | None]


def _read(result: gridloom.Result) -> dict[str, list[dict[str, Any]]]:
    return {"applications": result.tables["raap_applications"], "workers": result.tables["raap_workers"]}


def run(applications: dict[str, Any], start: str, rounds: int = 100, seed: int = 1, task_s: float = 10.5) -> Any:
    raap = {"profile": "thesis", "gateway": "gateway", "workers": "workers", "prices": [50, 40, 30, 20, 10]}
    raap |= {"max_rounds": rounds, "start": start, "task_time": task_s, "applications": applications}
    hosts = {"gateway": {}, "workers": {"count": 50}}
    return measured({"seed": seed, "duration": "1h", "hosts": hosts, "raap": raap}, _read)


def cell(size: int, bid: int, start: str, rounds: int = 100, seed: int = 1, task_s: float = 10.5) -> Any:
    return run({"app": {"copies": 10, "tasks": size, "bid": bid}}, start, rounds, seed, task_s)


def rounds_of(*where: Any, **more: Any) -> list[int]:
    return [row["rounds"] for row in cell(*where, **more)["applications"]]


def failures(*where: Any) -> int:
    return sum(not row["placed"] for row in cell(*where)["applications"])


def listed(values: Any, form: str = "g") -> str:
    return ", ".join(format(value, form) for value in values)


def r1() -> Verdict:
    scores = (1, 1, 1, 1), (2.75, 2.98, 4.05, 35.62), (526.32, 232.56, 16.80, 54.54)
    prices = [initial_price(four) for four in scores]
    return listed(prices, ".2f"), all(abs(a - b) <= 0.05 for a, b in zip(prices, (1.41, 35.76, 264.27), strict=True))


def r2() -> Verdict:
    placed = 360 - sum(failures(*where, 100) for where in product(SIZES, BIDS, STARTS))
    return f"{placed} of 360", placed == 360


def r3() -> Verdict:
    failed = {where: failures(*where, 50) for where in product(SIZES, BIDS, STARTS)}
    expected = [failed.pop((size, 1, "sequential")) for size in SIZES]
    elsewhere = sum(failed.values())
    return f"{listed(expected)} there, {elsewhere} elsewhere", expected == [1] * 4 and not elsewhere


def r4() -> Verdict:
    def total(start: str, seed: int = 1) -> int:
        return sum(failures(size, bid, start, 10, seed) for size, bid in product(SIZES, BIDS))

    low, middle, high = total("simultaneous"), fmean(total("random", seed) for seed in RUNS), total("sequential")
    holds = 18 <= low <= 30 and 37 <= high <= 49 and low < middle < high
    return f"{low} simultaneous, {middle:.1f} random, {high} sequential", holds


def r5() -> Verdict:
    def gap(size: int, bid: int) -> float:
        together = sum(rounds_of(size, bid, "simultaneous"))
        return fmean(abs(sum(rounds_of(size, bid, "random", 100, seed)) / together - 1) for seed in RUNS)

    poor, middle = [gap(size, 1) for size in SIZES], [gap(size, 10) for size in SIZES[1:]]
    return f"bid 1: {listed(poor, '.1%')}; bid 10: {listed(middle, '.1%')}", max(poor) <= 0.02 and max(middle) < 0.06


def r6() -> Verdict:
    poor, middle = (sum(sum(rounds_of(size, bid, start)) for size, start in product(SIZES, STARTS)) for bid in (1, 10))
    return f"{1 - middle / poor:.1%} ({poor} to {middle})", 0.45 <= 1 - middle / poor <= 0.57


def r7() -> Verdict:
    small = [sum(rounds_of(10, 50, start)) for start in STARTS]
    quick = [sum(rounds_of(50, 50, start, task_s=0.5)) for start in STARTS]
    return f"rounds of ten: {listed(small)} and {listed(quick)}", small + quick == [10] * 6


def r7_otherwise() -> Verdict:
    return f"rounds of ten: {listed(sum(rounds_of(size, 50, 'simultaneous')) for size in SIZES[1:])}", None


def r8() -> Verdict:
    rounds = [rounds_of(150, bid, "sequential") for bid in (1, 10)]
    ratios = [fmean(ten[:3]) / fmean(ten[3:]) for ten in rounds]
    return f"{listed(ratios, '.2f')} times", min(ratios) >= 1.5


def r9() -> Verdict:
    tables = [cell(50, bid, "random")["workers"] for bid in (50, 1)]
    rich, poor = (fmean(row["market_price"] / row["initial_price"] for row in rows) for rows in tables)
    rested = all(row["load_price"] == row["initial_price"] for rows in tables for row in rows)
    figures = f"L {'=' if rested else 'is not'} P; M/P {rich:.2f} and {poor:.3f}"
    return figures, rested and 1.05 <= rich <= 1.35 and poor < 0.1


def r10() -> Verdict:
    cells = list(product(SIZES, BIDS[:2]))
    random = fmean(pstdev(rounds_of(*where, "random")) for where in cells)
    together = fmean(pstdev(rounds_of(*where, "simultaneous")) for where in cells)
    return f"mean deviation {random:.1f} random, {together:.1f} simultaneous", None


def r11() -> Verdict:
    prices = [80, 70, 70, 60, 60, 50, 40] + [30] * 7 + [20] * 4 + [10] * 4
    allocator = Allocator(Rules(host_cap=False, trim=False), {}, Random())
    rows, demand = [Row(worker, price) for worker, price in enumerate(prices, start=1)], Demand(10, 30, "economy")
    chosen, offered = allocator.gather(rows, demand)
    workers = [row.worker for row, _ in chosen]
    given = [(award.row.worker, award.tasks) for award in allocator.choose(rows, demand)]
    holds = (workers, offered, given) == (list(range(22, 8, -1)), 300, [(k, 1) for k in range(22, 12, -1)])
    return f"{workers[0]} to {workers[-1]}, A = {offered:g}; tasks on {given[0][0]} to {given[-1][0]}", holds


def r12() -> Verdict:
    def poor_rounds(size: int, rich: int) -> float:
        mix = {"rich": {"copies": rich, "tasks": size, "bid": 50}} if rich else {}
        mix["poor"] = {"copies": 10 - rich, "tasks": size, "bid": 1}
        rows = [row for seed in range(1, 31) for row in run(mix, "random", seed=seed)["applications"]]
        return fmean(row["rounds"] for row in rows if row["name"] == "poor")

    ratios = [poor_rounds(size, 9) / poor_rounds(size, 0) for size in SIZES]
    return f"{listed(ratios, '.1f')} times", min(ratios) >= 4


CLAIMS = [
    Claim("R1", "three machines' scores give prices of 1.41, 35.76 and 264.27", "within 0.05", "reproduced", r1),
    Claim("R2", "with 100 rounds, everything is placed", "360 of 360", "reproduced", r2),
    Claim(
        "R3",
        "with 50 rounds, only a sequential start with bid 1 has failures",
        "one in each of those 4 cells, none elsewhere",
        "reproduced",
        r3,
    ),
    Claim(
        "R4",
        "with 10 rounds, many fail: fewest if simultaneous, most if sequential",
        "of 120: 18 to 30, 37 to 49, and random between",
        "reproduced",
        r4,
    ),
    Claim(
        "R5",
        "random and simultaneous starts take equal rounds",
        "mean gap within 2 % at bid 1, and under 6 % at bid 10 from 50 tasks up",
        "reproduced",
        r5,
    ),
    Claim("R6", "bid 10 takes about 50 % fewer rounds than bid 1", "45 to 57 %", "fitted", r6),
    Claim(
        "R7",
        "at bid 50, each application takes one round",
        "exact for 10 tasks, and for 50 that end within a tick",
        "reproduced",
        r7,
    ),
    Claim("R7b", "the same for 50, 100 and 150 tasks of 10.5 s", "none", "not reproduced", r7_otherwise),
    Claim(
        "R8",
        "in sequence, the first three of 150 tasks need the most rounds",
        "1.5 times the others or more, at bids 1 and 10",
        "reproduced",
        r8,
    ),
    Claim(
        "R9",
        "L returns to P; M ends above P after bid 50 and below it after bid 1",
        "M/P 1.05 to 1.35, and under 0.10",
        "reproduced",
        r9,
    ),
    Claim("R10", "rounds differ less between applications if they start at random", "none", "not reproduced", r10),
    Claim(
        "R11", "figure 4.5 chooses workers 22 to 9, with A = 300", "exact; a task each on 22 to 13", "reproduced", r11
    ),
    Claim(
        "R12",
        "a poor application among nine rich ones needs more rounds than among its equals",
        "4 times or more, for each size",
        "reproduced",
        r12,
    ),
]

if __name__ == "__main__":
    main(CLAIMS)
