"""Each scheduler's makespan on six 8-core hosts and on 48 one-core hosts: python benchmarks/cores.py [TASKS]

The tasks are independent, and take 30 to 90 s each. It exits with 1 if two makespans differ by more than 15 %.
"""

from __future__ import annotations

import sys

import gridloom

SCHEDULERS = ("boinc", "raap", "grouping", "eager", "discovery")
TOLERANCE = 0.15


def makespan_s(scheduler: str, hosts: int, cores: int, tasks: int) -> float:
    workload = {"scheduler": scheduler, "server": "server", "workers": "workers", "tasks": tasks}
    scenario = {
        "duration": "30d",
        "hosts": {"server": {"latency": "10ms"}, "workers": {"count": hosts, "cores": cores, "latency": "10ms"}},
        "workload": workload | {"task": {"uniform": ["30s", "90s"]}},
    }
    return float(gridloom.run(scenario, progress=False).summary["workload"]["makespan_s"])


def main() -> None:
    tasks, missed = int(sys.argv[1]) if sys.argv[1:] else 2400, False
    print("| Scheduler | 48 hosts of 1 core, s | 6 hosts of 8 cores, s | Ratio |\n|---|---|---|---|")
    for scheduler in SCHEDULERS:
        narrow, wide = makespan_s(scheduler, 48, 1, tasks), makespan_s(scheduler, 6, 8, tasks)
        print(f"| `{scheduler}` | {narrow:,.0f} | {wide:,.0f} | {wide / narrow:.3f} |", flush=True)
        missed |= abs(wide / narrow - 1) > TOLERANCE
    sys.exit(missed)


if __name__ == "__main__":
    main()
