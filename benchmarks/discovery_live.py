"""Runs 100 peers on the virtual clock and on four live nodes, and fails if their mean GIRs differ by over 0.04."""

import argparse
import sys
import tempfile
from pathlib import Path

import gridloom

SPEEDUPS = {"random": 50, "hierarchical": 50, "pbn": 50, "tide": 10}
"""Messages between nodes must take well under the shortest wait: a timeout of 5 s, or Tide's slot of 0.5 s."""
TOLERANCE = 0.04


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=SPEEDUPS)
    parser.add_argument("--duration", default="5000s")
    options = parser.parse_args()
    print("| Policy | Speedup | Virtual GIR | Live GIR | Difference | Worst lag, model s |\n|---|---|---|---|---|---|")
    worst = 0.0
    for policy in [options.only] if options.only else SPEEDUPS:
        changes = {"hosts.peers.count": 100, "duration": options.duration, "discovery.policy": policy}
        with tempfile.TemporaryDirectory() as folder:
            virtual = gridloom.run("discovery", set=changes, out=Path(folder, "virtual")).summary
            live = gridloom.run(
                "discovery", set=changes, out=Path(folder, "live"), live=True, nodes=4, speedup=SPEEDUPS[policy]
            ).summary
        expected, found = virtual["discovery"]["gir_mean"], live["discovery"]["gir_mean"]
        worst = max(worst, abs(found - expected))
        lag = live["timing"]["max_lag_s"]
        figures = f"{expected:.3f} | {found:.3f} | {found - expected:+.3f} | {lag:.1f}"
        print(f"| {policy} | {SPEEDUPS[policy]} | {figures} |", flush=True)
    sys.exit(worst > TOLERANCE)


if __name__ == "__main__":
    main()
