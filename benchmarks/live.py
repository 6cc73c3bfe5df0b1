"""Runs the same scenarios on the virtual clock and live on two nodes, and sets the results side by side."""

import tempfile
from pathlib import Path
from typing import Any

import scenarios

import gridloom

SMALL_BASE = {"duration": "5d", "hosts.volunteers.count": 100, "boinc.projects.burst.batch": 100}
CASES: list[tuple[str, Any, dict[str, Any], float]] = [
    ("w2", scenarios.table("w2", 100, 3600), {}, 300),
    ("BOINC base", scenarios.BOINC_BASE, SMALL_BASE, 5000),
]


def work_done(summary: dict[str, Any]) -> dict[str, float]:
    if "boinc" not in summary:
        return {"round trips": summary["records"]["done_at"]["count"]}
    projects = summary["boinc"]["projects"]
    keys = ("units_done", "tasks_sent", "cluster_equivalence")
    return {f"{name} {key}": figures[key] for name, figures in projects.items() for key in keys}


def main() -> None:
    print("| Scenario | Speedup | Worst lag, model s | Figure | Virtual | Live | Difference |")
    print("|---" * 7 + "|")
    for title, scenario, changes, speedup in CASES:
        with tempfile.TemporaryDirectory() as folder:
            virtual = gridloom.run(scenario, set=changes, out=Path(folder, "virtual")).summary
            live = gridloom.run(
                scenario, set=changes, out=Path(folder, "live"), live=True, nodes=2, speedup=speedup
            ).summary
        for (name, expected), found in zip(work_done(virtual).items(), work_done(live).values(), strict=True):
            print(
                f"| {title} | {speedup} | {live['timing']['max_lag_s']:.0f} | {name} | {expected:.4g} | {found:.4g} "
                f"| {found / expected - 1:+.1%} |"
            )


if __name__ == "__main__":
    main()
