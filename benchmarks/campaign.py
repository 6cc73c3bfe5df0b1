"""Seeded fault campaigns: python benchmarks/campaign.py SYSTEM [FIRST [LAST]]

Each seed draws a small grid, a workload and a storm of faults. The run checks its own invariants; the campaign also
demands that all the work gets done once the storm has passed.
"""

from __future__ import annotations

import argparse
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from random import Random
from typing import Any

import gridloom

STORM_S = 120
Scenario = dict[str, Any]


def storm(random: Random, server: str, group: str, hosts: int) -> list[dict[str, Any]]:
    def span() -> dict[str, float]:
        return {"at": round(random.uniform(0, STORM_S - 30), 2), "for": round(random.uniform(0.2, 30), 2)}

    def some(share: float) -> list[str]:
        return [f"{group}-{k}" for k in random.sample(range(hosts), random.randint(1, max(1, int(hosts * share))))]

    faults: list[dict[str, Any]] = [
        {"loss": random.choice((0.3, round(random.uniform(0, 0.3), 2)))},
        {"duplicate": round(random.uniform(0, 0.3), 2)},
        {"delay": {"exponential": round(random.uniform(0.01, 0.5), 2)}},
    ]
    faults += [{"delay": {"uniform": [0, 12]}, **span()} for _ in range(random.randint(0, 1))]
    faults += [{"crash": some(0.5), **span()} for _ in range(random.randint(1, 4))]
    faults += [{"crash": server, **span()} for _ in range(random.randint(0, 2))]
    faults += [{"partition": some(0.7), **span()} for _ in range(random.randint(0, 2))]
    faults += [{random.choice(("pause", "suspend")): some(0.3), **span()} for _ in range(random.randint(0, 2))]
    faults += [{"pause": server, **span()} for _ in range(random.random() < 0.2)]
    return faults


def raap_scenario(seed: int) -> Scenario:
    """Coordinators and mothers live on the workers, so crashes of workers are crashes of those too."""
    random = Random(seed)
    workers, group_max = random.randint(8, 24), random.randint(4, 8)
    applications = {
        f"app{k}": {
            "copies": random.randint(1, 2),
            "tasks": random.randint(1, 50),
            "bid": random.choice((1, 5, 50)),
            "priority": random.choice(("time", "economy")),
            "task": {"uniform": ["0.5s", "8s"]},
            "input": random.choice((0, 0, "100kB")),
            "output": random.choice((0, 0, "100kB")),
        }
        for k in range(random.randint(1, 4))
    }
    raap = {
        "gateway": "gateway",
        "workers": "workers",
        "groups": random.randint(1, 4),
        "group_max": group_max,
        "group_min": group_max // 2,
        "join": random.choice(("least_power", "round_robin")),
        "prices": {"uniform": [1, random.choice((4, 20))]},
        "mother": random.choice(("inside", "inside", "outside")),
        "start": random.choice(("random", "random", "simultaneous", "sequential")),
        "max_rounds": random.choice((5, 100)),
        "attempt_time": random.choice((0, 0, 0.3)),
        "rewards": random.choice(({}, {"availability": 0.01, "task": 0.5, "on_time": 0.1})),
        "applications": applications,
    }
    hosts = {"gateway": {"latency": "5ms"}, "workers": {"count": workers, "latency": "5ms", "bandwidth": "10Mbps"}}
    faults = storm(random, "gateway-0", "workers", workers)
    return {"seed": seed, "duration": "2h", "hosts": hosts, "raap": raap, "faults": faults}


def raap_check(result: gridloom.Result, seen: Counter[str]) -> str | None:
    raap = result.summary["raap"]
    seen.update(
        {key: raap[key] for key in ("tasks_settled", "takeovers", "splits", "dissolutions", "mothers_replaced")}
    )
    seen["gateway crashes"] += result.tables["hosts"][0]["crashes"]
    seen["duplicate runs"] += round(raap["duplicate_runs"] * raap["tasks"])
    if raap["finished"] < raap["count"]:
        return f"only {raap['finished']} of {raap['count']} applications finished"
    if result.summary["end_s"] == result.summary["duration_s"]:
        return "the system never came to rest"
    return None


def grouping_scenario(seed: int) -> Scenario:
    """Deputies live on the volunteers, whose own windows and pauses go on after the storm."""
    random = Random(seed)
    availabilities = {
        "a": {"availability": {"on": {"uniform": [60, 200]}, "off": {"exponential": 20}}},
        "b": {"availability": {"on": {"uniform": [3, 9]}, "off": {"exponential": 10}}},
        "c": {"availability": {"on": {"exponential": 40}, "off": {"exponential": 10}}, "outage": "crash"},
        "d": {"availability": {"on": {"exponential": 20}, "off": {"exponential": 8}}, "outage": "suspend"},
    }
    hosts: dict[str, Any] = {"server": {"latency": "5ms"}}
    for name, availability in availabilities.items():
        hosts[name] = {
            "count": random.randint(5, 8) if name == "a" else random.randint(1, 4),
            "latency": "5ms",
        } | availability
    hosts["d"]["grouping"] = {"declare": {"window": 10}, "errors": 0.3, "collude": random.random() < 0.5}
    grouping = {
        "server": "server",
        "volunteers": list(availabilities),
        "scheduler": random.choice(("group", "group", "group", "eager")),
        "pairing": random.choice(("AD-CB", "AD-CB", "AB-CD", "AC-BD")),
        "tasks": random.randint(20, 100),
        "task": {"uniform": ["2s", "20s"]},
        "input": random.choice((0, 0, "10kB")),
        "output": random.choice((0, 0, "10kB")),
        "migration": random.random() < 0.7,
        "migration_cost": "0.5s",
        "checkpoints": random.random() < 0.2,
        "pause_limit": random.choice((10, 60)),
        "duplicate_last": random.random() < 0.3,
        "oracle": random.random() < 0.3,
        "group_max": random.choice((4, 200)),
        "regroup": 40,
        "test": "2s",
    } | random.choice(({}, {}, {"copies": 2}, {"reliability": 0.9}, {"votes": 3, "max_votes": 3}))
    faults = storm(random, "server-0", "a", hosts["a"]["count"])
    return {"seed": seed, "duration": "2h", "hosts": hosts, "grouping": grouping, "faults": faults}


def grouping_check(result: gridloom.Result, seen: Counter[str]) -> str | None:
    grouping = result.summary["grouping"]
    seen.update({key: grouping[key] for key in ("accepted", "undecided", "migrations", "takeovers", "resignations")})
    seen["server crashes"] += result.tables["hosts"][0]["crashes"]
    finished = result.summary["end_s"] < result.summary["duration_s"]
    return None if finished else f"tasks were lost: {grouping['open']} are still open"


CAMPAIGNS: dict[str, tuple[Callable[[int], Scenario], Callable[[gridloom.Result, Counter[str]], str | None]]] = {
    "raap": (raap_scenario, raap_check),
    "grouping": (grouping_scenario, grouping_check),
}


def try_seed(system: str, seed: int, folder: Path, seen: Counter[str]) -> str | None:
    """What went wrong, with the command that repeats it; or None."""
    scenario, check = CAMPAIGNS[system]
    try:
        problem = check(gridloom.run(scenario(seed), out=folder, progress=False), seen)
    except gridloom.RunFailed as failure:
        problem = failure.result.summary["error"]["text"]
    return problem and f"seed {seed}: {problem}\nTo repeat it: python benchmarks/campaign.py {system} {seed}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("system", choices=CAMPAIGNS)
    parser.add_argument("first", type=int, nargs="?", help="alone, it runs one seed and keeps its run folder")
    parser.add_argument("last", type=int, nargs="?")
    asked = parser.parse_args()
    seeds = range(1, 1001) if asked.first is None else range(asked.first, (asked.last or asked.first) + 1)
    seen: Counter[str] = Counter()
    failed = 0
    for seed in seeds:
        with tempfile.TemporaryDirectory(prefix="campaign-") as scratch:
            folder = Path(tempfile.mkdtemp(prefix=f"campaign-{seed}-") if len(seeds) == 1 else scratch)
            if problem := try_seed(asked.system, seed, folder, seen):
                failed += 1
                print(problem, flush=True)
    print(
        f"{len(seeds) - failed:,} of {len(seeds):,} seeds passed: " + ", ".join(f"{n:,} {k}" for k, n in seen.items())
    )
    if len(seeds) == 1:
        print(f"The run is in {folder}")
    sys.exit(failed > 0)


if __name__ == "__main__":
    main()
