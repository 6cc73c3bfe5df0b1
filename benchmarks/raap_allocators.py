"""RAAP beside its baselines on the `raap` example, with paired seeds: python benchmarks/raap_allocators.py"""

from __future__ import annotations

from statistics import fmean
from typing import Any

from paired import interval, summaries

ALLOCATORS = ("raap", "fixed-prices", "greedy", "two-choices", "equal", "random")
CENTRAL = {"raap.groups": 1, "raap.group_max": "off"}
ARMS: dict[str, dict[str, Any]] = {f"`{name}`": {"raap.allocator": name} for name in ALLOCATORS}
ARMS |= {f"`{name}`, one group": {"raap.allocator": name, **CENTRAL} for name in ("raap", "greedy")}


def main() -> None:
    print("| Allocator | Rich, s | Poor, s | All, s | Rounds | Jain's index | Unfinished |\n" + "|---" * 7 + "|")
    for name, changes in ARMS.items():
        runs = [summary["raap"] for summary in summaries("raap", changes)]
        cells = [interval([run["applications"][kind]["completion_s"] for run in runs]) for kind in ("rich", "poor")]
        cells.append(interval([run["completion_s"] for run in runs]))
        cells += [f"{fmean(run['rounds_mean'] for run in runs):.1f}", f"{fmean(run['fairness'] for run in runs):.2f}"]
        print(f"| {name} | {' | '.join(cells)} | {sum(run['count'] - run['finished'] for run in runs)} |", flush=True)


if __name__ == "__main__":
    main()
