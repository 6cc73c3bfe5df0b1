"""Runs each workload on gridloom, SimGrid C++ and SimPy in turn, checks that all did the same work, and times them.

It needs g++, SimGrid's library (Debian: libsimgrid-dev) and `pip install ".[bench]"`. A time is the CPU time of a
whole process, start-up, input and output included. It exits 1 if a target is missed.
"""

import argparse
import compileall
import importlib.util
import math
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import scenarios
from measuring import Measure, gridloom_run, heading, measure, row

HERE = Path(__file__).resolve().parent
OURS, PLAIN, SIMGRID, SIMPY = "gridloom", "gridloom, not compiled", "SimGrid C++", "SimPy"
BOINC, BOINC_LIMIT, HELP, HELP_LIMIT = "boinc", 2.5, "help", 5.0


class Case(NamedTuple):
    workload: str
    hosts: int
    horizon: int
    settings: tuple[str, ...]
    """SimGrid's quickest for this workload."""
    targets: dict[str, float]
    """How many times as fast as each peer gridloom should be."""


CASES = {
    "w1": Case("w1", 10_000, 604_800, (), {SIMGRID: 5, SIMPY: 2.5}),
    "w1t": Case("w1t", 10_000, 604_800, ("--cfg=cpu/optim:TI",), {SIMGRID: 3, SIMPY: 2}),
    "w2": Case("w2", 10_000, 3600, (), {SIMGRID: 3, SIMPY: 3}),
    "w3": Case("w3", 10_000, 100, ("--cfg=network/optim:Full",), {SIMGRID: 50}),
    "w3-dense": Case("w3", 3000, 10, ("--cfg=network/optim:Full",), {SIMGRID: 2}),
}


def build_simgrid(folder: Path) -> str:
    program = str(folder / "simgrid_peer")
    subprocess.run(["g++", "-O2", "-std=c++17", str(HERE / "simgrid_peer.cpp"), "-lsimgrid", "-o", program], check=True)
    return program


class Bench:
    def __init__(self, folder: Path, repeats: int, plain_repeats: int) -> None:
        self._folder, self._repeats, self._plain_repeats = folder, repeats, plain_repeats
        self._simgrid = build_simgrid(folder)
        installed = Path(importlib.util.find_spec("gridloom").origin).parent
        shutil.copytree(installed, folder / "plain" / "gridloom", ignore=shutil.ignore_patterns("*.so", "*.pyd"))
        compileall.compile_dir(folder / "plain", quiet=1)

    def in_turn(self, commands: dict[str, list[str]]) -> dict[str, list[Measure]]:
        measures: dict[str, list[Measure]] = {peer: [] for peer in commands}
        for turn in range(self._repeats):
            for peer, command in commands.items():
                if peer != PLAIN:
                    measures[peer].append(measure(command))
                elif turn < self._plain_repeats:
                    measures[peer].append(measure(command, {"PYTHONPATH": str(self._folder / "plain")}))
        return {peer: runs for peer, runs in measures.items() if runs}

    def commands(self, case: Case) -> dict[str, list[str]]:
        size = [case.workload, str(case.hosts), str(case.horizon)]
        ours = gridloom_run(scenarios.write(self._folder, case.workload, case.hosts, case.horizon))
        commands = {OURS: ours, SIMGRID: [self._simgrid, *size, *case.settings], PLAIN: ours}
        if SIMPY in case.targets:
            commands[SIMPY] = [sys.executable, str(HERE / "simpy_peer.py"), *size]
        return commands


def check_work(name: str, measures: dict[str, list[Measure]]) -> None:
    def checksum(output: dict[str, Any]) -> tuple[int, float]:
        figures = output["records"]["done_at"] if "records" in output else output
        return figures["count"], figures["sum"]

    count, total = checksum(measures[SIMGRID][0].output)
    for peer, runs in measures.items():
        for own_count, own_total in (checksum(run.output) for run in runs):
            if own_count != count or not math.isclose(own_total, total, rel_tol=1e-9):
                sys.exit(f"{name}: {peer} gave {own_count}, {own_total!r}, but {SIMGRID} gave {count}, {total!r}")


def check_builds(name: str, measures: dict[str, list[Measure]]) -> None:
    runs = [(peer, run.output) for peer in (OURS, PLAIN) for run in measures.get(peer, ())]
    if any(output["timing"]["compiled"] != (peer == OURS) for peer, output in runs):
        sys.exit("This needs a compiled install of gridloom.")
    if len({output["digest"] for _, output in runs}) > 1:
        sys.exit(f"{name}: the digests of gridloom's runs differ")


def report(name: str, measures: dict[str, list[Measure]], targets: dict[str, float]) -> bool:
    """Prints a row for each peer, and returns whether gridloom was as many times as fast as the targets say."""
    times = {peer: sorted(run.cpu_s for run in runs) for peer, runs in measures.items()}
    speeds = {peer: statistics.median(own) / statistics.median(times[OURS]) for peer, own in times.items()}
    for peer in sorted(times, key=lambda peer: not peer.startswith(OURS)):
        own, target = times[peer], targets.get(peer)
        verdict = "" if target is None else f"{target:g}" + ("" if speeds[peer] >= target else ", missed")
        spread = f"{statistics.median(own):.2f}", f"{own[0]:.2f} to {own[-1]:.2f}"
        row(name * (peer == OURS), peer, *spread, f"{speeds[peer]:.2f}", verdict, f"{measures[peer][0].peak_mb:.0f}")
    return all(speeds[peer] >= target for peer, target in targets.items())


def compare(bench: Bench, name: str) -> bool:
    if name == HELP:
        commands = {OURS: ["-m", "gridloom", "--help"], "import asyncio": ["-c", "import asyncio"]}
        measures = bench.in_turn({peer: [sys.executable, *words] for peer, words in commands.items()})
        return report("`--help`", measures, {"import asyncio": 1 / HELP_LIMIT})
    if name == BOINC:
        ours, peer = gridloom_run(scenarios.BOINC_BASE), f"{SIMGRID} on w1"
        measures = bench.in_turn({OURS: ours, peer: bench.commands(CASES["w1"])[SIMGRID], PLAIN: ours})
        check_builds(name, measures)
        return report("BOINC base", measures, {peer: 1 / BOINC_LIMIT})
    measures = bench.in_turn(bench.commands(CASES[name]))
    check_work(name, measures)
    check_builds(name, measures)
    return report(name, measures, CASES[name].targets)


def main() -> None:
    names = [*CASES, BOINC, HELP]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=names, nargs="+", default=names)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--plain-repeats", type=int, default=1, help="of the uncompiled runs, which take the longest")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), options.repeats, options.plain_repeats)
        heading("Workload", "Peer", "CPU s, median", "Range", "Times gridloom's", "Target", "Peak MB")
        met = [compare(bench, name) for name in options.only]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
