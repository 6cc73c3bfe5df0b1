"""Times 10,000 Tide peers over 1,500 model seconds beside SimGrid C++ on w1, and fails if they miss their limits.

It needs what run.py needs.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from measuring import gridloom_run, measure
from run import CASES, SIMGRID, build_simgrid

MOST_TIMES = 10
MOST_MB = 2500


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, default=10_000)
    hosts = parser.parse_args().hosts
    with tempfile.TemporaryDirectory() as folder:
        simgrid = measure([build_simgrid(Path(folder)), "w1", str(hosts), str(CASES["w1"].horizon)])
    tide = measure(
        gridloom_run("discovery", {"hosts.peers.count": hosts, "duration": 1500, "discovery.policy": "tide"})
    )
    times, summary = tide.cpu_s / simgrid.cpu_s, tide.output
    name = "gridloom" if summary["timing"]["compiled"] else "gridloom, not compiled"
    work = f"{summary['messages']:,} messages, steady GIR {summary['discovery']['gir_steady']:.3f}"
    print("| Run | CPU s | Times SimGrid's | Peak MB | Work |\n|---|---|---|---|---|")
    print(f"| w1, {SIMGRID} | {simgrid.cpu_s:.1f} | 1 | {simgrid.peak_mb:,.0f} | {simgrid.output['count']:,} tasks |")
    print(f"| Tide, {name} | {tide.cpu_s:.1f} | {times:.1f} | {tide.peak_mb:,.0f} | {work} |")
    if times > MOST_TIMES or tide.peak_mb >= MOST_MB:
        sys.exit(f"the limits are {MOST_TIMES} times and {MOST_MB:,} MB")


if __name__ == "__main__":
    main()
