"""Does a virtual run on a calibration predict a fleet? `python benchmarks/calibration.py [MBIT ...]`, as root.

A BOINC server's machine is limited by `tc tbf`, on a LAN of network namespaces. For each rate the script calibrates the
fleet, runs the scenario on it with `shaping = false`, and runs it virtually on the calibration. Each rate takes about
four minutes. It exits 1 if a prediction is more than 5 % off.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

import gridloom

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))
from lan import Lan
from real_network import SCENARIO, limit

SEEDS = 10
TOLERANCE = 0.05


def output_of(lan: Any, *words: object) -> dict[str, Any]:
    process = lan.gridloom(*words, "--json")
    text = process.stdout.read()
    if process.wait():
        sys.exit(process.errors())
    return dict(json.loads(text))


def units(summary: dict[str, Any]) -> int:
    return int(summary["boinc"]["projects"]["p"]["units_done"])


def predicted_units(lan: Any, seed: int, changes: list[str]) -> int:
    with tempfile.TemporaryDirectory() as out:
        return units(gridloom.run(lan.work / "scenario.toml", seed=seed, set=changes, out=out, progress=False).summary)


def compare(lan: Any, mbit: float, options: argparse.Namespace) -> bool:
    limit(lan.machines[0], "eth0", mbit)
    lab = f"lab-{mbit:g}.toml"
    found = output_of(lan, "calibrate", "--fleet", "fleet.toml", "--out", lab, "--trial", options.trial)
    upload = {key: 8e-6 * rate for key, rate in found["machines"][lan.addresses[0]]["upload_Bps"].items()}
    jitter_ms = 1000 * statistics.mean(machine["jitter_s"] for machine in found["machines"].values())
    predicted = [predicted_units(lan, seed, [*options.set, f"network.file={lab}"]) for seed in range(1, SEEDS + 1)]
    real, loads, changes = [], [], [f"--set={change}" for change in options.set]
    for _ in range(options.runs):
        real.append(units(output_of(lan, "run", "scenario.toml", "--fleet", "fleet.toml", *changes)))
        loads.append(os.getloadavg()[1])
    mean = statistics.mean(predicted)
    print(
        f"| {mbit:g} | {upload['median']:.2f} ({upload['low']:.2f} to {upload['high']:.2f}) | {jitter_ms:.1f} "
        f"| {', '.join(map(str, real))} | {predicted[0]} "
        f"| {mean:.1f} ({min(predicted)} to {max(predicted)}) | {max(loads):.1f} |",
        flush=True,
    )
    return all(abs(predicted[0] - count) <= TOLERANCE * count for count in real)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mbit", nargs="*", type=float, default=[5, 10, 50], help="the limits, in Mbit/s")
    parser.add_argument("--runs", type=int, default=1, help="fleet runs for each limit")
    parser.add_argument("--trial", default="2s", help="as for gridloom calibrate")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="change the scenario")
    parser.add_argument("--unpinned", action="store_true", help="let two volunteers share the server's machine")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Lan(Path(folder, "lan")) as lan:
        (lan.work / "scenario.toml").write_text(SCENARIO)
        desk = {"address": lan.addresses[0], "nodes": 1, "hosts": "server"}
        room = {"address": lan.addresses[1:], "nodes": 1} | ({} if options.unpinned else {"hosts": "volunteers"})
        lan.fleet(machines={"desk": desk, "room": room}, shaping=False)
        print("| Limit, Mbit/s | Measured | Jitter, ms | Fleet's units | Predicted | Over 10 seeds | Load |")
        print("|---" * 7 + "|")
        met = [compare(lan, mbit, options) for mbit in options.mbit]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
