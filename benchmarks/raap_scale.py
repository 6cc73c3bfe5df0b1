"""RAAP at 1,000 and 10,000 workers, each in a process of its own: python benchmarks/raap_scale.py"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

from measuring import gridloom_run, measure

SCENARIO = Path(__file__).with_suffix(".toml")
SIZES = {1000: 26, 10_000: 256}
"""Workers, and their groups. There are ten tasks for each worker."""


def run(workers: int) -> dict[str, Any]:
    changes = {
        "hosts.workers.count": workers,
        "raap.groups": SIZES[workers],
        "raap.applications.app.copies": workers // 10,
    }
    summary = measure(gridloom_run(SCENARIO, changes)).output
    raap = summary["raap"]
    assert (raap["tasks_settled"], raap["groups"]) == (10 * workers, SIZES[workers]), raap
    return summary


def main() -> None:
    print("| Workers | Groups | Tasks settled | Messages | CPU s | us a message | Peak MB |\n" + "|---" * 7 + "|")
    cost = {}
    for workers, groups in SIZES.items():
        summary = run(workers)
        messages, timing = summary["messages"], summary["timing"]
        cost[workers] = 1e6 * timing["cpu_s"] / messages
        counts = f"{workers:,} | {groups} | {10 * workers:,} | {messages:,}"
        print(f"| {counts} | {timing['cpu_s']:.1f} | {cost[workers]:.1f} | {timing['peak_mb']:,.0f} |")
    growth = cost[10_000] / cost[1000]
    print(f"\nCPU time per message grows {growth:.2f} times; compiled: {timing['compiled']}.")
    sys.exit(growth > 2.5 or timing["peak_mb"] >= 2000)


if __name__ == "__main__":
    main()
