"""Runs each workload on gridloom, SimGrid C++ and SimPy in turn, checks that all did the same work, and times them.

It needs g++, SimGrid's library (Debian: libsimgrid-dev) and `pip install ".[bench]"`. With --release, gridloom 0.1.0 is
a peer too. A time is the CPU time of a whole process, start-up, input and output included. It exits 1 if a target is
missed.
"""

import argparse
import compileall
import importlib.util
import math
import operator
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple

import scenarios
from measuring import Measure, gridloom_run, heading, measure, row

HERE = Path(__file__).resolve().parent
EXAMPLES = HERE.parent / "examples"
OURS, PLAIN, RELEASE, SIMGRID, SIMPY = "gridloom", "gridloom, not compiled", "0.1.0", "SimGrid C++", "SimPy"
SIMGRID_W1 = f"{SIMGRID} on w1"
HELP, HELP_LIMIT = "help", 5.0


class Case(NamedTuple):
    workload: str
    hosts: int
    horizon: int
    settings: tuple[str, ...]
    """SimGrid's quickest for this workload."""
    targets: dict[str, float]
    """How many times as fast as each peer gridloom should be."""


class SystemCase(NamedTuple):
    scenario: Path
    changes: dict[str, object]
    checksum: tuple[str, ...]
    """Figures that count the work. The digests of two releases differ."""
    targets: dict[str, float]


CASES = {
    "w1": Case("w1", 10_000, 604_800, (), {RELEASE: 1.4, SIMGRID: 5, SIMPY: 2.5}),
    "w1t": Case("w1t", 10_000, 604_800, ("--cfg=cpu/optim:TI",), {RELEASE: 1.4, SIMGRID: 3, SIMPY: 2}),
    "w2": Case("w2", 10_000, 3600, (), {RELEASE: 1.4, SIMGRID: 3, SIMPY: 3}),
    "w3": Case("w3", 10_000, 100, ("--cfg=network/optim:Full",), {RELEASE: 1.5, SIMGRID: 50}),
    "w3-dense": Case("w3", 3000, 10, ("--cfg=network/optim:Full",), {RELEASE: 1.5, SIMGRID: 2}),
}
SYSTEMS = {
    "boinc": SystemCase(
        scenarios.BOINC_BASE, {}, ("end_s", "boinc.projects.burst.units_done"), {RELEASE: 2.5, SIMGRID_W1: 0.4}
    ),
    "raap": SystemCase(
        EXAMPLES / "raap-thesis.toml",
        {"hosts.workers.count": 5000, "raap.groups": 64, "raap.applications.app.copies": 1000},
        ("raap.tasks_settled", "raap.spent", "raap.rounds_total"),
        {RELEASE: 4},
    ),
    "grouping": SystemCase(
        EXAMPLES / "grouping.toml",
        {"hosts.volunteers.count": 2000},
        ("grouping.accepted", "grouping.useful_flop"),
        {RELEASE: 4},
    ),
    "discovery": SystemCase(
        EXAMPLES / "discovery.toml", {"hosts.peers.count": 2000}, ("messages", "discovery.gir_mean"), {RELEASE: 2}
    ),
}


def build_simgrid(folder: Path) -> str:
    program = str(folder / "simgrid_peer")
    subprocess.run(["g++", "-O2", "-std=c++17", str(HERE / "simgrid_peer.cpp"), "-lsimgrid", "-o", program], check=True)
    return program


class Bench:
    def __init__(self, folder: Path, repeats: int, plain_repeats: int, release: Path | None) -> None:
        self._release = release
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

    def speed_beside(self, ours: list[str], other: list[str]) -> float:
        """How many times as fast ours is while both share one core, so that the machine's load slows both alike.

        Ours runs again until the other ends, which would otherwise have the core's caches to itself.
        """
        pin, speeds = ["taskset", "-c", str(min(os.sched_getaffinity(0)))], []
        with ThreadPoolExecutor(1) as pool:
            for _ in range(self._repeats):
                theirs, own_s = pool.submit(measure, pin + other), []
                while not theirs.done():
                    own_s.append(measure(pin + ours).cpu_s)
                speeds.append(theirs.result().cpu_s / statistics.mean(own_s[:-1] or own_s))
        return statistics.median(speeds)

    def builds(self, ours: list[str]) -> dict[str, list[str]]:
        """One command of gridloom's, for each build of it."""
        return {OURS: ours, PLAIN: ours} | ({RELEASE: [str(self._release), *ours[1:]]} if self._release else {})

    def commands(self, case: Case) -> dict[str, list[str]]:
        size = [case.workload, str(case.hosts), str(case.horizon)]
        commands = self.builds(gridloom_run(scenarios.write(self._folder, case.workload, case.hosts, case.horizon)))
        commands[SIMGRID] = [self._simgrid, *size, *case.settings]
        if SIMPY in case.targets:
            commands[SIMPY] = [sys.executable, str(HERE / "simpy_peer.py"), *size]
        return commands


def check_work(name: str, measures: dict[str, list[Measure]], keys: tuple[str, ...]) -> None:
    def checksum(output: dict[str, Any]) -> list[float]:
        figures = output.get("records", {}).get("done_at", output)
        return [reduce(operator.getitem, key.split("."), figures) for key in keys]

    ours = checksum(measures[OURS][0].output)
    for peer in measures.keys() - {SIMGRID_W1}:
        for own in (checksum(run.output) for run in measures[peer]):
            if not all(map(math.isclose, own, ours)):
                sys.exit(f"{name}: {peer} gave {own} for {', '.join(keys)}, but {OURS} gave {ours}")


def check_builds(name: str, measures: dict[str, list[Measure]]) -> None:
    runs = [(peer, run.output) for peer in (OURS, PLAIN, RELEASE) for run in measures.get(peer, ())]
    if any(output["timing"]["compiled"] == (peer == PLAIN) for peer, output in runs):
        sys.exit("This needs compiled installs of gridloom.")
    if any(output["version"] != RELEASE for peer, output in runs if peer == RELEASE):
        sys.exit(f"--release must be a Python that has gridloom {RELEASE}.")
    if len({output["digest"] for peer, output in runs if peer != RELEASE}) > 1:
        sys.exit(f"{name}: the digests of gridloom's runs differ")


def report(name: str, measures: dict[str, list[Measure]], targets: dict[str, float], paired: dict[str, float]) -> bool:
    """Prints a row for each peer, and returns whether gridloom was as many times as fast as the targets say.

    A speed in `paired` takes the place of the ratio of the medians.
    """
    times = {peer: sorted(run.cpu_s for run in runs) for peer, runs in measures.items()}
    speeds = {peer: statistics.median(own) / statistics.median(times[OURS]) for peer, own in times.items()} | paired
    for peer in sorted(times, key=lambda peer: not peer.startswith(OURS)):
        own, target = times[peer], targets.get(peer)
        verdict = "" if target is None else f"{target:g}" + ("" if speeds[peer] >= target else ", missed")
        spread = f"{statistics.median(own):.2f}", f"{own[0]:.2f} to {own[-1]:.2f}"
        row(name * (peer == OURS), peer, *spread, f"{speeds[peer]:.2f}", verdict, f"{measures[peer][0].peak_mb:.0f}")
    return all(speeds[peer] >= target for peer, target in targets.items() if peer in speeds)


def compare(bench: Bench, name: str) -> bool:
    if name == HELP:
        commands = {OURS: ["-m", "gridloom", "--help"], "import asyncio": ["-c", "import asyncio"]}
        measures = bench.in_turn({peer: [sys.executable, *words] for peer, words in commands.items()})
        return report("`--help`", measures, {"import asyncio": 1 / HELP_LIMIT}, {})
    if name in SYSTEMS:
        scenario, changes, checksum, targets = SYSTEMS[name]
        commands = bench.builds(gridloom_run(scenario, changes))
        if SIMGRID_W1 in targets:
            commands[SIMGRID_W1] = bench.commands(CASES["w1"])[SIMGRID]
    else:
        commands, checksum, targets = bench.commands(CASES[name]), ("count", "sum"), CASES[name].targets
    measures = bench.in_turn(commands)
    check_work(name, measures, checksum)
    check_builds(name, measures)
    paired = {RELEASE: bench.speed_beside(commands[OURS], commands[RELEASE])} if RELEASE in commands else {}
    return report(name, measures, targets, paired)


def main() -> None:
    names = [*CASES, *SYSTEMS, HELP]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=names, nargs="+", default=names)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--plain-repeats", type=int, default=1, help="of the uncompiled runs, which take the longest")
    parser.add_argument("--release", type=Path, metavar="PYTHON", help=f"a Python that has gridloom {RELEASE}")
    options = parser.parse_args()
    release = options.release and options.release.absolute()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), options.repeats, options.plain_repeats, release)
        heading("Workload", "Peer", "CPU s, median", "Range", "Times gridloom's", "Target", "Peak MB")
        met = [compare(bench, name) for name in options.only]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
