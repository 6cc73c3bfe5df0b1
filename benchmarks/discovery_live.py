"""Runs 100 peers on the virtual clock and on four live nodes, and fails if their mean GIRs differ by over 0.04."""

import argparse
import sys
import tempfile
from pathlib import Path

import gridloom

POLICIES = ("random", "hierarchical", "pbn", "tide")
TOLERANCE = 0.04


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--speedup", type=float, default=50)
    parser.add_argument("--duration", default="5000s")
    options = parser.parse_args()
    print("| Policy | Virtual GIR | Live GIR | Difference | Worst lag, model s |\n|---|---|---|---|---|")
    worst = 0.0
    for policy in POLICIES:
        changes = {"hosts.peers.count": 100, "duration": options.duration, "discovery.policy": policy}
        with tempfile.TemporaryDirectory() as folder:
            virtual = gridloom.run("discovery", set=changes, out=Path(folder, "virtual")).summary
            live = gridloom.run(
                "discovery", set=changes, out=Path(folder, "live"), live=True, nodes=4, speedup=options.speedup
            ).summary
        expected, found = virtual["discovery"]["gir_mean"], live["discovery"]["gir_mean"]
        worst = max(worst, abs(found - expected))
        lag = live["timing"]["max_lag_s"]
        print(f"| {policy} | {expected:.3f} | {found:.3f} | {found - expected:+.3f} | {lag:.1f} |", flush=True)
    sys.exit(worst > TOLERANCE)


if __name__ == "__main__":
    main()
