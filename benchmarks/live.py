"""Runs the same scenarios on the virtual clock and live, and gives the speedup achieved and the figures that differ."""

import sys
from pathlib import Path
from typing import Any

import scenarios

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))

from live_checks import CASES, UNLIMITED, differences, summary_of

SMALL_BASE = {"duration": "5d", "hosts.volunteers.count": 100, "boinc.projects.burst.batch": 100}
RUNS: list[tuple[str, Any, dict[str, Any], float]] = [
    ("w2", scenarios.table("w2", 100, 3600), {}, 300),
    ("BOINC base", scenarios.BOINC_BASE, SMALL_BASE, 5000),
    ("three systems", CASES / "all.toml", {}, 100),
]


def main() -> None:
    print("| Scenario | Messages | `--speedup` | Achieved on 2 nodes | With no ceiling, on 1 node | On 2 | On 3 |")
    print("|---" * 7 + "|")
    differing = []
    for title, scenario, changes, ceiling in RUNS:
        virtual, cells = summary_of(scenario, set=changes), []
        for nodes, speedup in (2, ceiling), (1, UNLIMITED), (2, UNLIMITED), (3, UNLIMITED):
            live = summary_of(scenario, set=changes, live=True, nodes=nodes, speedup=speedup)
            cells.append(f"{live['speedup_achieved']:,.0f}")
            differing += [f"{title}, --nodes {nodes}: {text}" for text in differences(virtual, live)]
        print(f"| {title} | {virtual['messages']:,} | {ceiling:,} | {' | '.join(cells)} |", flush=True)
    print("\n".join(differing) or "Every live run has the virtual figures.")
    sys.exit(bool(differing))


if __name__ == "__main__":
    main()
