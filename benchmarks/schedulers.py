"""The five schedulers on bags and on workflows, with paired seeds: python benchmarks/schedulers.py [EXAMPLE...]"""

from __future__ import annotations

import sys

import gridloom

SCHEDULERS = ("boinc", "raap", "grouping", "eager", "discovery")
COLUMNS = {
    "Makespan, h": ("makespan_s", 1 / 3600, 1),
    "Over its bound": ("makespan_over_bound", 1, 2),
    "Mean response, min": ("response_mean_s", 1 / 60, 0),
    "90th percentile, min": ("response_p90_s", 1 / 60, 0),
    "Waste, %": ("waste", 100, 1),
    "Messages, thousands": ("messages", 1e-3, 0),
    "Busiest host's messages, %": ("busiest_message_fraction", 100, 0),
}


def compare(example: str) -> None:
    result = gridloom.sweep(example, {"workload.scheduler": SCHEDULERS}, seeds=20)
    if result.summary["failures"]:
        sys.exit(f"Some runs failed: see {result.folder}")
    points = {(row["workload.scheduler"], row["figure"]): row for row in result.tables["points"]}
    print(f"\n| `{example}` under | {' | '.join(COLUMNS)} |\n" + "|---" * (len(COLUMNS) + 1) + "|")
    for scheduler in SCHEDULERS:
        cells = []
        for key, scale, digits in COLUMNS.values():
            row = points[scheduler, f"workload.{key}"]
            cells.append(f"{scale * row['mean']:.{digits}f} ± {scale * (row['high'] - row['mean']):.{digits}f}")
        print(f"| `{scheduler}` | {' | '.join(cells)} |")


if __name__ == "__main__":
    for name in sys.argv[1:] or ("workload", "workflow"):
        compare(name)
