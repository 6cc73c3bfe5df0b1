"""Runs each workload on gridloom, SimGrid C++ and SimPy in turn, checks that all did the same work, and times them.

It needs g++, SimGrid's library (Debian: libsimgrid-dev) and `pip install ".[bench]"`. A time is the CPU time of a
whole process, start-up and output included.
"""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from workloads import HORIZONS

HERE = Path(__file__).resolve().parent
BASELINE = "SimGrid C++"


class Measure(NamedTuple):
    cpu_s: float
    peak_mb: float
    output: dict[str, Any]


def measure(command: list[str], folder: str) -> Measure:
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=folder) as process:
        assert process.stdout is not None
        output = process.stdout.read()
        _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode:
        sys.exit(f"{' '.join(command)} failed")
    return Measure(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6, json.loads(output))


def build_simgrid(folder: str) -> str:
    program = str(Path(folder, "simgrid_peer"))
    subprocess.run(["g++", "-O2", "-std=c++17", str(HERE / "simgrid_peer.cpp"), "-lsimgrid", "-o", program], check=True)
    return program


def commands(workload: str, hosts: int, simgrid: str) -> dict[str, list[str]]:
    size = [workload, str(hosts), str(HORIZONS[workload])]
    changes = ["--set", f"hosts.workers.count={hosts}", "--set", f"agents.worker.params.horizon={HORIZONS[workload]}"]
    return {
        "gridloom": [sys.executable, "-m", "gridloom", "run", str(HERE / f"{workload}.toml"), "--json", *changes],
        BASELINE: [simgrid, *size],
        "SimPy": [sys.executable, str(HERE / "simpy_peer.py"), *size],
    }


def checksum(output: dict[str, Any]) -> tuple[int, float]:
    figures = output["records"]["done_at"] if "records" in output else output
    return figures["count"], figures["sum"]


def compare(workload: str, measures: dict[str, list[Measure]]) -> None:
    count, total = checksum(measures[BASELINE][0].output)
    baseline_s = statistics.median(run.cpu_s for run in measures[BASELINE])
    for peer, runs in measures.items():
        for run in runs:
            own_count, own_total = checksum(run.output)
            if own_count != count or not math.isclose(own_total, total, rel_tol=1e-9):
                sys.exit(f"{workload}: {peer} gave {own_count}, {own_total!r}, but {BASELINE} gave {count}, {total!r}")
        times = [run.cpu_s for run in runs]
        median_s = statistics.median(times)
        if "timing" in runs[0].output and not runs[0].output["timing"]["compiled"]:
            peer += ", not compiled"
        print(
            f"| {workload} | {peer} | {median_s:.2f} | {min(times):.2f} to {max(times):.2f} "
            f"| {baseline_s / median_s:.2f} | {runs[0].peak_mb:.0f} | {own_count}, {own_total:.12g} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, default=10_000)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--only", choices=HORIZONS)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        simgrid = build_simgrid(folder)
        print(f"| Workload | Peer | CPU s, median | Range | Speed against {BASELINE} | Peak MB | Checksum |")
        print("|---" * 7 + "|")
        for workload in [options.only] if options.only else HORIZONS:
            peers = commands(workload, options.hosts, simgrid)
            measures: dict[str, list[Measure]] = {peer: [] for peer in peers}
            for _ in range(options.repeats):
                for peer, command in peers.items():
                    measures[peer].append(measure(command, folder))
            compare(workload, measures)


if __name__ == "__main__":
    main()
