"""The five schedulers on the `workload` example, with paired seeds: python benchmarks/schedulers.py"""

from __future__ import annotations

from paired import interval, summaries

SCHEDULERS = ("boinc", "raap", "grouping", "eager", "discovery")
COLUMNS = {
    "Makespan, h": ("makespan_s", 1 / 3600, 1),
    "Mean response, min": ("response_mean_s", 1 / 60, 0),
    "90th percentile, min": ("response_p90_s", 1 / 60, 0),
    "Waste, %": ("waste", 100, 1),
    "Messages, thousands": ("messages", 1e-3, 0),
    "Busiest host's messages, %": ("busiest_message_share", 100, 0),
}


def main() -> None:
    print(f"| Scheduler | {' | '.join(COLUMNS)} |\n" + "|---" * (len(COLUMNS) + 1) + "|")
    for scheduler in SCHEDULERS:
        runs = [summary["workload"] for summary in summaries("workload", {"workload.scheduler": scheduler})]
        cells = [interval([run[key] * scale for run in runs], digits) for key, scale, digits in COLUMNS.values()]
        print(f"| `{scheduler}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
