"""Workflows under the five schedulers. FOLDER holds the files that tests/support/workflow_grids.py names.

faults FOLDER  no task starts early and all are done, through churn and crashes
path FOLDER    Epigenomics on 128 always-on hosts with free links ends within 15 % of its critical path
scale          ten times the tasks cost at most 12 times the time and the memory
"""

from __future__ import annotations

import argparse
import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from measuring import gridloom_run, heading, measure, row

import gridloom
from gridloom.readers.jobs.job_file import read_jobs

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))

from workflow_grids import LINK_BPS, REAL, SCHEDULERS, early_starts, faulty_grid, grid


def problem_with(file: Path, scheduler: str, seed: int) -> str:
    (bag,) = read_jobs(file).jobs()
    tasks, _, work_s, path_s = REAL[file.name]
    span_s = max(path_s, work_s / 12, sum(bag.task(task).input_bytes for task in range(tasks)) / LINK_BPS / 12)
    with tempfile.TemporaryDirectory() as folder:
        try:
            result = gridloom.run(faulty_grid(scheduler, seed, span_s, file=str(file)), out=folder, progress=False)
        except gridloom.RunFailed as error:
            return f"seed {seed}: {error}"
        if (done := result.summary["workload"]["tasks_done"]) < tasks:
            return f"seed {seed}: only {done} tasks are done"
        early = early_starts(result, bag, LINK_BPS)
    return f"seed {seed}: the tasks {early} started early" if early else ""


def faults(options: argparse.Namespace) -> bool:
    heading("File", "Scheduler", "Seeds", "Failed")
    passed, seeds = True, range(options.first, options.first + options.seeds)
    with ProcessPoolExecutor(options.jobs) as pool:
        for name in REAL:
            for scheduler in options.schedulers:
                problems = list(filter(None, pool.map(partial(problem_with, options.folder / name, scheduler), seeds)))
                row(name, scheduler, len(seeds), len(problems))
                print(*problems, sep="\n", end="\n" * bool(problems), file=sys.stderr)
                passed &= not problems
    return passed


def path(options: argparse.Namespace) -> bool:
    heading("Scheduler", "Makespan, s", "Over the critical path, %")
    excesses = []
    for scheduler in options.schedulers:
        scenario = grid(scheduler, 128, file=str(options.folder / "epigenomics_100.dax.xml"))
        with tempfile.TemporaryDirectory() as folder:
            found = gridloom.run(scenario, out=folder, progress=False).summary["workload"]
        excesses.append(found["makespan_s"] / found["critical_path_s"] - 1)
        row(scheduler, f"{found['makespan_s']:,.0f}", f"{100 * excesses[-1]:.1f}")
    return max(excesses) <= 0.15


def scale(options: argparse.Namespace) -> bool:
    """The `workflow` example's hosts, always on, with one layered job."""
    heading("Scheduler", f"CPU s for {options.tasks // 10:,}", f"for {options.tasks:,}", "Ratio", "MB", "MB", "Ratio")
    ratios = []
    for scheduler in options.schedulers:
        keys = {"scheduler": scheduler, "jobs": 1, "width": 400, "output": "100kB"}
        changes = {f"workload.{key}": value for key, value in keys.items()}
        changes |= {"duration": "1y", "hosts.volunteers.availability": ""}
        small, large = (
            measure(gridloom_run("workflow", changes | {"workload.tasks": tasks}))
            for tasks in (options.tasks // 10, options.tasks)
        )
        assert large.output["workload"]["tasks_done"] == options.tasks
        ratios += [large.cpu_s / small.cpu_s, large.peak_mb / small.peak_mb]
        cells = small.cpu_s, large.cpu_s, ratios[-2], small.peak_mb, large.peak_mb, ratios[-1]
        row(scheduler, *(f"{cell:.1f}" for cell in cells))
    return max(ratios) <= 12


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("check", choices=("faults", "path", "scale"))
    parser.add_argument("folder", nargs="?", type=lambda text: Path(text).absolute(), default=".")
    parser.add_argument("--schedulers", nargs="+", choices=SCHEDULERS, default=SCHEDULERS)
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--first", type=int, default=1, help="the first seed")
    parser.add_argument("--tasks", type=int, default=100_000, help="of the larger workflow")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="processes")
    options = parser.parse_args()
    sys.exit(not {"faults": faults, "path": path, "scale": scale}[options.check](options))


if __name__ == "__main__":
    main()
