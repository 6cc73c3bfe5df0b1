"""The CPU time of an aiohttp request and its reply, on the virtual clock, on real loopback sockets and under simloop.

Both ends are in one process. simloop is left out unless it is installed, which takes Python 3.12 or later.
Usage: python benchmarks/sockets.py [REQUESTS]
"""

import asyncio
import gc
import importlib.util
import socket
import statistics
import sys
import tempfile
import time

import aiohttp
import uvloop
from aiohttp import web

import gridloom

REQUESTS = int(sys.argv[1]) if sys.argv[1:] else 5000


async def new_runner() -> web.AppRunner:
    async def hello(request: web.Request) -> web.Response:
        return web.Response(text="hello")

    app = web.Application()
    app.router.add_get("/", hello)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    return runner


async def start_server(sock: socket.socket) -> web.AppRunner:
    runner = await new_runner()
    await web.SockSite(runner, sock).start()
    return runner


async def fetch(url: str) -> None:
    async with aiohttp.ClientSession() as session:
        for _ in range(REQUESTS):
            async with session.get(url) as response:
                assert await response.text() == "hello"


async def on_loopback() -> None:
    sock = socket.create_server(("127.0.0.1", 0))
    runner = await start_server(sock)
    await fetch(f"http://127.0.0.1:{sock.getsockname()[1]}/")
    await runner.cleanup()


async def server() -> None:
    await start_server(socket.create_server(("", 80)))
    await asyncio.Event().wait()


async def client() -> None:
    await fetch("http://server-0/")


def on_the_model() -> None:
    link = {"latency": "10ms", "bandwidth": "100Mbps"}
    agents = {"server": {"class": server, "on": "server"}, "client": {"class": client, "on": "client"}}
    with tempfile.TemporaryDirectory() as folder:
        gridloom.run({"hosts": {"server": link, "client": link}, "agents": agents}, out=folder, progress=False)


def under_simloop() -> None:
    from simloop import SimLoop

    async def listen() -> web.AppRunner:
        runner = await new_runner()
        await web.TCPSite(runner, "0.0.0.0", 80).start()
        return runner

    async def main() -> None:
        runner = await loop.net.host("server-0").create_task(listen())
        await loop.net.host("client-0").create_task(client())
        await runner.cleanup()

    loop = SimLoop(seed=1)
    loop.net.set_defaults(latency=(0.02, 0.02))
    loop.run_until_complete(main())
    loop.close()


if __name__ == "__main__":
    ways = {
        "virtual clock": on_the_model,
        "loopback, asyncio": lambda: asyncio.run(on_loopback()),
        "loopback, uvloop": lambda: uvloop.run(on_loopback()),
    }
    if importlib.util.find_spec("simloop"):
        ways["simloop"] = under_simloop
    seconds: dict[str, list[float]] = {name: [] for name in ways}
    for _ in range(5):
        for name, run in ways.items():
            gc.collect()  # Or each would pay for the garbage of the one before.
            began = time.process_time()
            run()
            seconds[name].append(time.process_time() - began)
    for name, own in seconds.items():
        print(f"{name}: {statistics.median(own) / REQUESTS * 1e6:.0f} microseconds a request")
