"""The dashboard's web server: it serves the page, the run's state and alerts, and the lines of its charts."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from importlib import resources
from pathlib import Path
from typing import Any

import msgspec
from aiohttp import web

from gridloom.deploy.addresses import authority, connectable_host, listen
from gridloom.deploy.metrics.charts import Charts, Drawing, QueryError, ask, new_session
from gridloom.deploy.metrics.history import RunHeader
from gridloom.model.errors import InputError, located
from gridloom.protocol.figures.prometheus import Metrics

_POLICY = "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:"
_REST = 3
"""While the run goes, the charts are drawn anew only after this many times as long as drawing them took."""


class RunState(msgspec.Struct):
    state: str
    going: bool
    text: str
    error: str | None


class DashboardServer:
    def __init__(
        self,
        header: RunHeader,
        metrics_by_system: Mapping[str, Metrics],
        charts: Charts,
        read_state: Callable[[], RunState],
        alerting: str | None,
    ) -> None:
        """`alerting` is the URL of a Prometheus that evaluates the run's alerts, if there is one."""
        self._header = header
        self._alerts = {alert.name: alert.text for metrics in metrics_by_system.values() for alert in metrics.alerts}
        self._charts = charts
        self._read_state = read_state
        self._alerting = alerting
        self._drawing = asyncio.Lock()
        self._drawn: tuple[Drawing, RunState] | None = None
        self._due = 0.0

    async def drawing(self) -> Drawing:
        async with self._drawing:
            state, began = self._read_state(), time.monotonic()
            if self._drawn is None or (self._drawn[1].going and (began > self._due or not state.going)):
                self._drawn = await asyncio.to_thread(self._charts.draw, state.going), state
                self._due = time.monotonic() + _REST * (time.monotonic() - began)
            return self._drawn[0]

    @asynccontextmanager
    async def serving(self, host: str, port: int) -> AsyncIterator[str]:
        """Yields the page's URL."""
        here = Path(__file__).parent
        plotly = Path(str(resources.files("plotly") / "package_data" / "plotly.min.js"))
        self._files = {"": here / "page.html", "page.js": here / "page.js", "plotly.js": plotly}
        application = web.Application()
        application.router.add_get(r"/{name:state|charts}.json", self._data)
        application.router.add_get(r"/{name:|page\.js|plotly\.js}", self._file)
        runner = web.AppRunner(application, access_log=None, shutdown_timeout=0.1)
        await runner.setup()
        try:
            with located(place="--listen"):
                await web.SockSite(runner, listen(host, port)).start()
            yield f"http://{authority(connectable_host(host), runner.addresses[0][1])}/"
        finally:
            await runner.cleanup()

    async def _file(self, request: web.Request) -> web.StreamResponse:
        return web.FileResponse(self._files[request.match_info["name"]], headers={"Content-Security-Policy": _POLICY})

    async def _data(self, request: web.Request) -> web.Response:
        try:
            data = await (self._state() if request.match_info["name"] == "state" else self.drawing())
        except (InputError, OSError, QueryError) as error:
            return web.Response(text=str(error), status=502)
        return web.Response(body=msgspec.json.encode(data), content_type="application/json")

    async def _state(self) -> dict[str, Any]:
        state = self._read_state()
        alerts = await self._firing(self._alerting) if state.going and self._alerting else []
        return {"run": self._header.run, "mode": self._header.mode, "alerts": alerts, **msgspec.structs.asdict(state)}

    async def _firing(self, url: str) -> list[dict[str, Any]]:
        query = f'ALERTS{{alertstate="firing",run="{self._header.run}"}}'
        try:
            async with new_session() as session:
                firing = [alert["metric"] for alert in await ask(url, "query", {"query": query}, session)]
        except (InputError, QueryError):
            return [{"labels": {}, "text": "The alerts are unknown, since Prometheus does not answer."}]
        hidden = "__name__", "alertname", "alertstate", "run"
        return [
            {
                "labels": {label: text for label, text in alert.items() if label not in hidden},
                "text": self._alerts.get(alert["alertname"], alert["alertname"]),
            }
            for alert in firing
        ]
