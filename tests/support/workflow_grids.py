"""Workflows on grids with and without faults, and a check of their order that is independent of the run's own."""

import math
import random
from collections import defaultdict

SCHEDULERS = ["boinc", "raap", "grouping", "eager", "discovery"]
REAL = {  # Tasks, edges, work and critical path
    "montage_100.dax.xml": (100, 233, 1079.34, 70.72),
    "epigenomics_100.dax.xml": (100, 122, 403400.2, 29873.25),
    "1000genome.wfformat.json": (52, 76, 2771.295, 204.686),
}
LINK_BPS = 12.5e6


def grid(scheduler, workers=4, host=None, duration="30d", faults=(), **workload):
    hosts = {"server": {"latency": "1ms"}, "workers": {"count": workers, "latency": "1ms"} | (host or {})}
    section = {"scheduler": scheduler, "server": "server", "workers": "workers"} | workload
    return {"duration": duration, "hosts": hosts, "workload": section, "faults": list(faults)}


def faulty_grid(scheduler, seed, span_s, **workload):
    """Workers come and go, and they and the server crash, a few times within `span_s`. Some messages are lost."""
    rng = random.Random(seed)
    host = {
        "cores": rng.choice([1, 2, 4]),
        "bandwidth": f"{LINK_BPS}Bps",
        "outage": rng.choice(["pause", "suspend", "crash"]),
        "availability": {"on": {"exponential": 2 * span_s}, "off": {"exponential": span_s / 4}},
    }
    crashes = {"every": {"exponential": span_s / 2}, "for": {"uniform": [0.001 * span_s, 0.1 * span_s]}}
    faults = [
        {"crash": "server-0", "until": 4 * span_s} | crashes,
        {"crash": "workers-*", "pick": 2, "until": 4 * span_s} | crashes,
        {"loss": 0.02},
        {"duplicate": 0.02},
    ]
    return grid(scheduler, 12, host, 200 * span_s, faults, **workload) | {"seed": seed}


def early_starts(result, bag, link_bps=math.inf):
    """The tasks of a run's one job that began before each parent's output could have gone up and their input down."""
    first = defaultdict(lambda: math.inf)
    for row in result.tables["workload_runs"]:
        first[row["event"], row["task"]] = min(first[row["event"], row["task"]], row["time_s"])
    assert all(("start", task) in first for task in range(bag.count)), "some tasks have no recorded start"

    def earliest_s(task):
        uploaded = [
            first["computed", parent] + bag.task(parent).output_bytes / link_bps for parent in bag.parents[task]
        ]
        return max(uploaded, default=0.0) + bag.task(task).input_bytes / link_bps

    return [task for task in range(bag.count) if first["start", task] < earliest_s(task) - 1e-6]
