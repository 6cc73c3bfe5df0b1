"""The live runtime on two nodes of this machine: `python benchmarks/fleet.py agents | messages | soak`.

Each prints a table, and exits 1 if it misses its target. The nodes run as a fleet's do, with their journals on.
"""

import asyncio
import resource
import statistics
import sys
import tempfile
import threading
import time
import urllib.request
from pathlib import Path
from typing import Any

import aiohttp
import msgspec
import psutil
import scenarios
import uvloop
from aiohttp import web
from chatter import Ping

import gridloom

HERE = Path(__file__).resolve().parent
PAIRS = 1001
SECONDS = 20
ROUNDS = 3
SOAK_METRICS = "127.0.0.1:19464"


def run(scenario: Any, shaping: bool = True, **options: Any) -> dict[str, Any]:
    """`cpu_s` and `peak_mb` in its summary cover the launcher and both nodes, start-up included."""
    with tempfile.TemporaryDirectory() as folder:
        fleet = Path(folder, "fleet.toml")
        fleet.write_text(f"shaping = {str(shaping).lower()}\n[machines.here]\nlocal = true\nnodes = 2\n")
        return gridloom.run(scenario, fleet=fleet, out=Path(folder, "run"), progress=False, **options).summary


def agents() -> bool:
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))
    crowded = {"hosts.volunteers.count": 5000, "boinc.projects.burst.batch": 5000}
    cases = [
        ("w2", scenarios.table("w2", 5000, 3600), {"duration": "10min"}, 10),
        ("BOINC base", scenarios.BOINC_BASE, {"duration": "3h", **crowded}, 180),
    ]
    print("| Scenario | Clients | Speedup | Messages | Peak MB | CPU s | Speedup achieved |\n" + "|---" * 7 + "|")
    peaks = []
    for title, scenario, changes, speedup in cases:
        summary = run(scenario, set=changes, speedup=speedup)
        timing = summary["timing"]
        peaks.append(timing["peak_mb"])
        print(
            f"| {title} | {summary['hosts'] - 1:,} | {speedup} | {summary['messages']:,} | {peaks[-1]:.0f} "
            f"| {timing['cpu_s']:.1f} | {summary['speedup_achieved']:.1f} |"
        )
    return max(peaks) < 1000


def between_nodes(caller: str) -> float:
    """Hosts go to the nodes in turn. With an odd number in each group, no agent shares a node with its echo."""
    hosts = {"left": {"count": PAIRS}, "right": {"count": PAIRS}}
    placed = {
        "echo": {"class": f"{HERE / 'chatter.py'}:Echo", "on": "left"},
        "caller": {"class": f"{HERE / 'chatter.py'}:{caller}", "on": "right"},
    }
    # The short run has the same start-up, which the POSTs are not charged either.
    short, long = (run({"duration": s, "hosts": hosts, "agents": placed}, shaping=False) for s in (0.01, SECONDS))
    assert not long["messages_lost"]
    return float((long["messages"] - short["messages"]) / (long["timing"]["cpu_s"] - short["timing"]["cpu_s"]))


async def posts() -> float:
    """One POST for each message, on connections that are kept alive, with both ends in this process."""
    decode, sent = msgspec.msgpack.Decoder(Ping).decode, 0

    async def take(request: web.BaseRequest) -> web.Response:
        decode(await request.read())
        return web.Response(status=204)

    async def call(session: aiohttp.ClientSession, url: str, until: float) -> None:
        nonlocal sent
        while time.monotonic() < until:
            async with session.post(url, data=msgspec.msgpack.encode(Ping(sent, 1, 1e9, "search"))):
                sent += 1

    runner = web.ServerRunner(web.Server(take, access_log=None))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    began, until = time.process_time(), time.monotonic() + SECONDS / 2
    async with aiohttp.ClientSession() as session:
        await asyncio.gather(*(call(session, f"http://127.0.0.1:{runner.addresses[0][1]}/", until) for _ in range(64)))
    await runner.cleanup()
    return sent / (time.process_time() - began)


def messages() -> bool:
    ways = {
        "from handler to handler": lambda: between_nodes("Bouncer"),
        "awaited requests and their replies": lambda: between_nodes("Caller"),
        "an aiohttp POST for each": lambda: uvloop.run(posts()),
    }
    rounds = [[measure() for measure in ways.values()] for _ in range(ROUNDS)]
    *own, post = medians = [statistics.median(rates) for rates in zip(*rounds, strict=True)]
    print("| Messages | For each CPU second, median | Range | Against POST |\n" + "|---" * 4 + "|")
    for name, median, rates in zip(ways, medians, zip(*rounds, strict=True), strict=True):
        print(f"| {name} | {median:,.0f} | {min(rates):,.0f} to {max(rates):,.0f} | {median / post:.1f} |")
    return min(own) >= max(100_000, 20 * post)


def soak() -> bool:
    """Flat means that no process is 3 % larger in the last quarter than in the second, by the median."""
    sizes: dict[int, list[float]] = {}
    over = threading.Event()

    def watch() -> None:
        while not over.wait(5):
            for process in (psutil.Process(), *psutil.Process().children()):
                sizes.setdefault(process.pid, []).append(process.memory_info().rss / 1e6)
            urllib.request.urlopen(f"http://{SOAK_METRICS}/metrics").read()

    threading.Thread(target=watch, daemon=True).start()
    summary = run(HERE / "soak.toml", speedup=20, metrics=SOAK_METRICS)
    over.set()
    rows = sum(table["rows"] for table in summary["tables"].values())
    print(f"{summary['timing']['wall_s'] / 60:.1f} min, {summary['messages']:,} messages, {rows:,} rows\n")
    print("| Process | MB in each quarter | Last against second |\n" + "|---" * 3 + "|")
    growths = []
    for name, series in zip(("launcher", "node 0", "node 1"), sizes.values(), strict=True):
        quarters = [statistics.median(series[k * len(series) // 4 : (k + 1) * len(series) // 4]) for k in range(4)]
        growths.append(quarters[3] / quarters[1] - 1)
        print(f"| {name} | {', '.join(f'{size:.1f}' for size in quarters)} | {growths[-1]:+.1%} |")
    return max(growths) < 0.03


if __name__ == "__main__":
    benchmarks = {function.__name__: function for function in (agents, messages, soak)}
    if len(sys.argv) != 2 or sys.argv[1] not in benchmarks:
        sys.exit(__doc__)
    sys.exit(not benchmarks[sys.argv[1]]())
