"""Times one sweep on one core and on two, and fails unless two are 1.7 times as fast. It needs a quiet machine."""

from __future__ import annotations

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gridloom

LEAST = 1.7
EXAMPLE, VARY = "discovery", "discovery.policy=pbn,xbn"


def sweep(cores: list[int], seeds: int, out: Path) -> float:
    """The wall time of the whole command, which finds for itself how many cores it has."""
    os.sched_setaffinity(0, cores)
    command = [sys.executable, "-m", "gridloom", "sweep", EXAMPLE, f"--vary={VARY}", f"--seeds={seeds}", f"--out={out}"]
    start, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, check=True, capture_output=True)
    wall_s, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu_s = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(f"| {len(cores)} | {2 * seeds} | {wall_s:.1f} | {cpu_s:.1f} |", flush=True)
    return wall_s


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=50, help="about how long the sweep is to take on one core")
    seconds, cores = parser.parse_args().seconds, sorted(os.sched_getaffinity(0))
    if len(cores) < 2:
        sys.exit("This needs two cores.")
    with tempfile.TemporaryDirectory() as folder:
        one, two = Path(folder, "one"), Path(folder, "two")
        trial = gridloom.run(EXAMPLE, set=VARY.partition(",")[0], out=Path(folder, "trial"), progress=False)
        seeds = max(1, round(seconds / trial.summary["timing"]["wall_s"] / 2))
        print("| Cores | Runs | Wall s | CPU s |\n|---|---|---|---|")
        speedup = sweep(cores[:1], seeds, one) / sweep(cores[:2], seeds, two)
        same = all((one / name).read_bytes() == (two / name).read_bytes() for name in ("runs.csv", "points.csv"))
    print(f"Two cores are {speedup:.2f} times as fast, and give {'the same' if same else 'OTHER'} tables.")
    sys.exit(speedup < LEAST or not same)


if __name__ == "__main__":
    main()
