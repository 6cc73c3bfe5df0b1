"""The dashboard's web server: it serves the page and the list of charts, and passes queries on to Prometheus."""

from __future__ import annotations

import asyncio
import math
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from importlib import resources
from pathlib import Path
from typing import Any

import aiohttp
from aiohttp import web
from msgspec.structs import asdict

from gridloom.deploy.addresses import authority, cause_of, connectable_host, listen
from gridloom.deploy.metrics.history import History
from gridloom.deploy.metrics.prometheus import VIRTUAL_STEP_S, fetch, sample_times
from gridloom.model.errors import InputError, located
from gridloom.protocol.figures.prometheus import MODEL_TIME, Metrics, level

POINTS = 500
_OWN_WINDOW_S = 6
_OTHER_WINDOW_S = 60
"""Another Prometheus may scrape as seldom as every 15 s, and a window needs a few samples."""
_POLICY = "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:"


def is_running(history: History) -> bool:
    header = history.header
    text = not history.has_ended() and header.address and fetch(f"http://{header.address}/metrics")
    return f'run="{header.run}"'.encode() in (text or b"")


class DashboardServer:
    def __init__(
        self, folder: Path, metrics_by_system: Mapping[str, Metrics], prometheus: str, own: bool, running: bool
    ) -> None:
        self._folder = folder
        self._history = History(folder)
        self._metrics = metrics_by_system
        self._prometheus = prometheus
        self._own_prometheus = own
        self._running = running
        self._spread_out = not running

    def layout(self) -> dict[str, Any]:
        """The charts, with queries and a range of time that are ready to ask for."""
        if self._running:
            self._running = is_running(self._history)
            self._history = self._history if self._running else History(self._folder)
        history, header = self._history, self._history.header
        times = sample_times(history, not self._spread_out) or [time.time()]
        start = times[0] if self._own_prometheus else min([times[0], *history.times])
        end = time.time() if self._running else times[-1]
        grain = int(VIRTUAL_STEP_S) if self._spread_out and header.mode == "virtual" else 1  # Or samples would alias.
        step = grain * max(1, math.ceil((end - start) / POINTS / grain))
        gap = (times[-1] - times[0]) / max(1, len(times) - 1)
        least_s = _OWN_WINDOW_S if self._own_prometheus else _OTHER_WINDOW_S
        window = math.ceil(max(least_s, 4 * gap + 1, (end - start) / 50))

        def filled(query: str) -> str:
            return query.replace("$run", header.run).replace("$window", f"{window}s")

        sections = [
            {"title": e.title, "charts": [asdict(chart) | {"query": filled(chart.query)} for chart in e.charts]}
            for e in self._metrics.values()
            if e.charts
        ]
        return {
            "run": header.run,
            "mode": header.mode,
            "running": self._running,
            "range": {"start": end - step * math.floor((end - start) / step), "end": end, "step": step},
            "clock": filled(level(MODEL_TIME, how="max")),
            "firing": filled('ALERTS{alertstate="firing",run="$run"}'),
            "alerts": {alert.name: alert.text for metrics in self._metrics.values() for alert in metrics.alerts},
            "sections": sections,
        }

    @asynccontextmanager
    async def serving(self, host: str, port: int) -> AsyncIterator[str]:
        """Yields the page's URL."""
        here = Path(__file__).parent
        plotly = Path(str(resources.files("plotly") / "package_data" / "plotly.min.js"))
        self._files = {"": here / "page.html", "page.js": here / "page.js", "plotly.js": plotly}
        application = web.Application()
        application.router.add_get("/layout.json", self._layout)
        application.router.add_get("/api/v1/{kind:query|query_range}", self._proxy_query)
        application.router.add_get(r"/{name:|page\.js|plotly\.js}", self._file)
        runner = web.AppRunner(application, access_log=None, shutdown_timeout=0.1)
        await runner.setup()
        try:
            async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(30)) as self._session:
                with located(place="--listen"):
                    await web.SockSite(runner, listen(host, port)).start()
                yield f"http://{authority(connectable_host(host), runner.addresses[0][1])}/"
        finally:
            await runner.cleanup()

    async def has_data(self) -> bool:
        """Raises `InputError` if there is no Prometheus to ask."""
        layout = self.layout()
        try:
            url = f"{self._prometheus}/api/v1/query_range"
            async with self._session.get(url, params={"query": layout["clock"], **layout["range"]}) as answer:
                answer.raise_for_status()
                return bool((await answer.json())["data"]["result"])
        except (aiohttp.ClientError, OSError, ValueError, LookupError, TypeError) as error:
            cause = cause_of(error) if isinstance(error, OSError) else getattr(error, "message", "") or "wrong answer"
            problem = f"no Prometheus answers there ({cause})"
            raise InputError(problem, "Write it like http://127.0.0.1:9090.", place="--prometheus") from None

    async def _file(self, request: web.Request) -> web.StreamResponse:
        return web.FileResponse(self._files[request.match_info["name"]], headers={"Content-Security-Policy": _POLICY})

    async def _layout(self, request: web.Request) -> web.Response:
        return web.json_response(await asyncio.to_thread(self.layout))

    async def _proxy_query(self, request: web.Request) -> web.Response:
        try:
            async with self._session.get(self._prometheus + request.path, params=request.query) as answer:
                return web.Response(body=await answer.read(), status=answer.status, content_type="application/json")
        except (aiohttp.ClientError, OSError):
            return web.json_response({"status": "error", "error": "Prometheus does not answer"}, status=502)
