"""RAAP beside its baselines on the `raap` example, with paired seeds: python benchmarks/raap_allocators.py"""

from __future__ import annotations

import math
import tempfile
from statistics import fmean, stdev
from typing import Any

import gridloom

SEEDS = range(1, 21)
T_95 = 2.093
"""Student's t for 19 degrees of freedom."""
ARMS: dict[str, dict[str, Any]] = {
    f"`{name}`": {"raap.allocator": name}
    for name in ("raap", "fixed-prices", "greedy", "two-choices", "equal", "random")
} | {
    f"`{name}`, one group": {"raap.allocator": name, "raap.groups": 1, "raap.group_max": "off"}
    for name in ("raap", "greedy")
}


def figures(changes: dict[str, Any], seed: int) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        raap = gridloom.run("raap", set=changes, seed=seed, out=folder, progress=False).summary["raap"]
    own = raap["applications"].values()
    unfinished = raap["count"] - raap["finished"]
    return [*(a["completion_s"] for a in own), raap["completion_s"], raap["rounds_mean"], raap["fairness"], unfinished]


def main() -> None:
    print("| Allocator | Rich, s | Poor, s | All, s | Rounds | Jain's index | Unfinished |\n" + "|---" * 7 + "|")
    for name, changes in ARMS.items():
        *times, rounds, fairness, unfinished = zip(*(figures(changes, seed) for seed in SEEDS), strict=True)
        cells = [f"{fmean(s):.0f} ± {T_95 * stdev(s) / math.sqrt(len(s)):.0f}" for s in times]
        cells += [f"{fmean(rounds):.1f}", f"{fmean(fairness):.2f}", str(sum(unfinished))]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
