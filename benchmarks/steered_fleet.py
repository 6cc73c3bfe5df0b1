"""A fleet of network namespaces under random `gridloom ctl` faults. It needs root, `ip`, `nft` and `sshd`.

BOINC runs a workload that is sized to outlast the faults. Then all is healed and the run is stopped. Its replay on
the virtual clock must have the same figures, and is then run on to the last task, which would take the fleet as long
again. It exits 1 if that fails, a task ends twice, a node goes down, or memory is not level.
"""

import argparse
import statistics
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from random import Random
from typing import Any

import psutil
import tomli_w

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))

from fleets import result_in
from lan import LAUNCHER, Lan
from live_checks import differences

import gridloom

TASK_S = 240
MAX_GROWTH = 0.03
"""Level means that no process is so much larger in the last quarter of the faults than in the second, by the median."""


def scenario(hosts: int, model_s: float) -> dict[str, Any]:
    workers = {"count": hosts, "speed": {"uniform": ["0.8Gf", "1.2Gf"]}, "latency": "50ms", "bandwidth": "20Mbps"}
    workload = {"scheduler": "boinc", "server": "hub", "workers": "workers", "input": "100kB", "output": "10kB"}
    workload |= {
        "tasks": round(hosts * model_s / TASK_S),
        "task": {"uniform": [f"{TASK_S / 2}s", f"{3 * TASK_S / 2}s"]},
    }
    return {
        "duration": "7d",
        "hosts": {"hub": {"latency": "50ms", "bandwidth": "10Gbps"}, "workers": workers},
        "workload": workload,
        "boinc": {"projects": {"workload": {"reconnect": TASK_S}}},
    }


def random_fault(random: Random, hosts: int) -> dict[str, Any]:
    """Three in ten last until they are healed, and those of the server never do."""
    verb = random.choice(
        ["crash", "crash", "pause", "suspend", "partition", "loss", "duplicate", "delay", "skew", "hub"]
    )
    if verb == "hub":
        return {random.choice(["crash", "partition"]): "hub-0", "for": random.randint(1, 10)}
    amounts = {"loss": 0.2, "duplicate": 0.2, "delay": {"exponential": "1s"}, "skew": "5s"}
    fault = {verb: amounts[verb], "hosts": "workers-*"} if verb in amounts else {verb: "workers-*"}
    fault["pick"] = random.randint(1, max(1, hosts // 30))
    return fault | ({"for": random.randint(5, 120)} if random.random() < 0.7 else {})


def torment(control: gridloom.Control, launcher: int, options: argparse.Namespace) -> dict[str, list[float]]:
    """Returns each process's sizes in MB."""
    random, sizes, waits = Random(options.seed), dict[str, list[float]](), []
    control.status()
    began = time.monotonic()
    control.add_hosts(10)
    while time.monotonic() - began < 60 * options.minutes:
        asked = time.monotonic()
        control.heal() if random.random() < 0.1 else control.fault(random_fault(random, options.hosts))
        waits.append(time.monotonic() - asked)
        status = control.status()
        sizes.setdefault("launcher", []).append(psutil.Process(launcher).memory_info().rss / 1e6)
        for node in filter(lambda node: node["up"] and node["memory_bytes"], status["nodes"]):
            sizes.setdefault(f"node {node['node']}", []).append(node["memory_bytes"] / 1e6)
        time.sleep(max(0.0, asked + options.every - time.monotonic()))
    print(f"{len(waits)} actions in {options.minutes:g} min, in which the clock came to {status['time_s']:,.0f} s.")
    print(f"An action took {statistics.median(waits):.2f} s by the median, and {max(waits):.2f} s at most.", flush=True)
    control.heal()
    control.stop()
    return sizes


def is_level(sizes: dict[str, list[float]]) -> bool:
    quarters = {
        name: [statistics.median(own[k * len(own) // 4 : (k + 1) * len(own) // 4]) for k in range(4)]
        for name, own in sizes.items()
    }
    growth = {name: own[3] / own[1] - 1 for name, own in quarters.items()}
    others = sorted(growth.keys() - {"launcher", "node 0"}, key=growth.__getitem__)
    print("\n| Process | MB in each quarter | Last against second |\n" + "|---" * 3 + "|")
    for name, note in (
        ("launcher", ""),
        ("node 0", ", with the server"),
        *((own, ", the worst other") for own in others[-1:]),
    ):
        print(f"| {name}{note} | {', '.join(f'{size:.1f}' for size in quarters[name])} | {growth[name]:+.1%} |")
    return max(growth.values()) < MAX_GROWTH


def nothing_is_lost(folder: Path, tasks: int) -> bool:
    result = result_in(folder)
    summary, ends = result.summary, Counter((row["job"], row["task"]) for row in result.tables["workload_tasks"])
    once = sum(count == 1 for count in ends.values())
    replay = gridloom.run(folder, out=folder.with_name("replay"), progress=False).summary
    differing, done = differences(replay, summary), summary["workload"]["tasks_done"]
    longer = gridloom.run(folder, set={"duration": "7d"}, out=folder.with_name("longer"), progress=False).summary
    print(f"\nThe fleet has done {done:,} tasks, and {once:,} ended exactly once.")
    print(f"Its replay goes on to do {longer['workload']['tasks_done']:,} of {tasks:,}.")
    print(f"{summary['messages']:,} messages, of which faults took {summary['messages_lost']:,}.")
    print(
        f"{summary['fleet']['node_crashes']} nodes went down. The run took {summary['timing']['wall_s'] / 60:.1f} min."
    )
    print(f"{len(differing)} figures differ in the replay.", *differing, sep="\n")
    whole = summary["complete"] and done == once and longer["workload"]["tasks_done"] == tasks
    return whole and not summary["fleet"]["node_crashes"] and not differing


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--machines", type=int, default=30)
    parser.add_argument("--hosts", type=int, default=3000)
    parser.add_argument("--minutes", type=float, default=20, help="the wall time for which faults are made")
    parser.add_argument("--every", type=float, default=5, help="the wall seconds from one action to the next")
    parser.add_argument("--speedup", type=float, default=1)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    table = scenario(options.hosts, 60 * options.minutes * options.speedup)
    with tempfile.TemporaryDirectory() as base, Lan(Path(base, "lan"), options.machines) as lan:
        join = {"listen": f"{LAUNCHER}:7600", "secret_file": "fleet.secret", "wait": "10min"}
        fleet = {"join": join, "machines": {"room": {"join": options.machines, "nodes": 1}}}
        (lan.work / "fleet.toml").write_text(tomli_w.dumps(fleet))
        (lan.work / "scenario.toml").write_text(tomli_w.dumps(table))
        run = lan.gridloom(
            "run", "scenario.toml", "--fleet", "fleet.toml", "--speedup", options.speedup, "--out", "run"
        )
        wait_for_file(lan.work / "fleet.secret", run)
        for k in range(options.machines):
            where = "--name", f"pc{k}", "--folder", lan.home(k)
            lan.gridloom("node", "--join", join["listen"], "--secret-file", "fleet.secret", *where, on=k)
        wait_for_file(lan.work / "run" / "control.json", run)
        level = is_level(torment(gridloom.Control(lan.work / "run"), run.pid, options))
        run.communicate()
        if run.returncode:
            sys.exit(run.errors())
        return nothing_is_lost(lan.work / "run", table["workload"]["tasks"]) and level


def wait_for_file(file: Path, run: Any) -> None:
    while not file.exists():
        if run.poll() is not None:
            sys.exit(run.errors())
        time.sleep(0.1)


if __name__ == "__main__":
    sys.exit(not main())
