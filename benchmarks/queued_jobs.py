"""What 500 queued jobs cost against 50, under each scheduler: python benchmarks/queued_jobs.py [SCHEDULER...]

The jobs have two tasks each, and all arrive at once on ten hosts. They are all equal, or all differ in size. Start-up
is left out, as it would hide the growth: a time is that of a run in this process, less that of a run of one short
task. It exits with 1 if CPU time or messages grow more than 12 times.
"""

from __future__ import annotations

import argparse
import gc
import sys
import tempfile
import time
from collections.abc import Mapping
from typing import NamedTuple

from measuring import heading, row

import gridloom

SCHEDULERS = ("boinc", "raap", "grouping", "eager", "discovery")
SIZES = {"equal": "60s", "all different": {"uniform": ["30s", "90s"]}}
FEW, MANY = 50, 500
MOST_GROWTH = 12


class Cost(NamedTuple):
    cpu_s: float
    messages: int


def cost_of(scheduler: str, jobs: int, tasks: int, task: object) -> Cost:
    workload: Mapping[str, object] = {"scheduler": scheduler, "jobs": jobs, "tasks": tasks, "task": task}
    scenario = {
        "duration": "1d",
        "hosts": {"server": {"latency": "10ms"}, "workers": {"count": 10, "latency": "10ms"}},
        "workload": {"server": "server", "workers": "workers", **workload},
    }
    gc.collect()
    with tempfile.TemporaryDirectory() as folder:
        began_s = time.process_time()
        summary = gridloom.run(scenario, out=f"{folder}/run", progress=False).summary
        cpu_s = time.process_time() - began_s
    assert summary["workload"]["tasks_done"] == jobs * tasks, summary["workload"]
    return Cost(cpu_s, summary["messages"])


def compare(scheduler: str, size: str, repeats: int) -> bool:
    """Each time is the least of its runs. The three cases take turns, so that a busy spell does not fall on one."""
    cases = (1, 1, "1s"), (FEW, 2, SIZES[size]), (MANY, 2, SIZES[size])
    cost_of(scheduler, *cases[0])  # It imports the scheduler.
    rounds = [[cost_of(scheduler, *case) for case in cases] for _ in range(repeats)]
    start_up, few, many = map(min, zip(*rounds, strict=True))
    few_s, many_s = few.cpu_s - start_up.cpu_s, many.cpu_s - start_up.cpu_s
    growth = many_s / few_s, many.messages / few.messages
    times = f"{few_s:.3f}", f"{many_s:.3f}", f"{growth[0]:.1f}"
    row(f"`{scheduler}`", size, *times, f"{few.messages:,}", f"{many.messages:,}", f"{growth[1]:.1f}")
    return few_s > 0 and max(growth) <= MOST_GROWTH


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("schedulers", nargs="*", metavar="SCHEDULER", help="default: all five")
    parser.add_argument("--repeats", type=int, default=5, help="the runs of each case")
    options = parser.parse_args()
    counts = f"for {MANY}", "Ratio"
    heading("Scheduler", "Jobs", f"CPU s for {FEW}", *counts, f"Messages for {FEW}", *counts)
    met = [compare(name, size, options.repeats) for name in options.schedulers or SCHEDULERS for size in SIZES]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
