"""The lines of a run's charts: Prometheus evaluates each chart's query for each step of model time."""

from __future__ import annotations

import asyncio
import math
import time
from collections.abc import Mapping, Sequence
from typing import Any

import aiohttp
import msgspec

from gridloom.deploy.addresses import cause_of
from gridloom.deploy.metrics.history import History, Mark, RunHeader
from gridloom.deploy.metrics.prometheus import VIRTUAL_STEP_S, backfilled_prometheus, export_times
from gridloom.deploy.metrics.timeline import Timeline
from gridloom.model.errors import InputError
from gridloom.protocol.figures.prometheus import MAX_STEPS, MODEL_TIME, Chart, Metrics, level

_APART_S = 600
"""The Unix time between the steps in a temporary Prometheus. A series that has ended would show for five minutes."""
_OTHER_WINDOW_S = 60
"""Another Prometheus may scrape as seldom as every 15 s, and a range of samples needs a few."""


class Line(msgspec.Struct):
    labels: dict[str, str]
    values: list[float | None]
    """One for each step."""


class DrawnChart(msgspec.Struct):
    title: str
    unit: str
    stacked: bool
    lines: list[Line]
    error: str = ""


class Section(msgspec.Struct):
    name: str
    title: str
    charts: list[DrawnChart]


class Drawing(msgspec.Struct):
    edges_s: list[float]
    """The model times between which the steps lie."""
    sections: list[Section]
    marks: list[Mark]


class QueryError(Exception):
    """Prometheus has refused a query."""


async def ask(url: str, kind: str, parameters: Mapping[str, Any], session: aiohttp.ClientSession) -> Any:
    """Raises `InputError` if there is no Prometheus to ask."""
    try:
        async with session.post(f"{url}/api/v1/{kind}", data=parameters) as response:
            answer = await response.json()
        if answer["status"] != "success":
            raise QueryError(answer["error"])
        return answer["data"]["result"]
    except (aiohttp.ClientError, OSError, ValueError, LookupError, TypeError) as error:
        cause = cause_of(error) if isinstance(error, OSError) else "wrong answer"
        problem = f"no Prometheus answers at {url} ({cause})"
        raise InputError(problem, "Write it like http://127.0.0.1:9090.", place="--prometheus") from None


def new_session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(60))


class Charts:
    def __init__(self, history: History, metrics_by_system: Mapping[str, Metrics], other: str | None) -> None:
        """`other` is the URL of the user's Prometheus. Without one, each drawing has its own for a moment."""
        self._history = history
        self._metrics = metrics_by_system
        self._other = other
        self._timeline = Timeline(metrics_by_system)
        self._drawing = Drawing([0.0], [], [])

    def draw(self, going: bool) -> Drawing:
        """Of all that the run has saved by now. It blocks, and runs an event loop of its own."""
        timeline, header, known = self._timeline, self._history.header, len(self._timeline.unix_times)
        for sample in self._history.new_samples():
            timeline.add(sample)
        if self._other is not None:
            self._drawing = self._from_other(self._other, header, going)
        elif timeline.end_s > 0 and (len(timeline.unix_times) > known or not self._drawing.sections):
            edges = timeline.edges()
            now = int(time.time())
            times = range(now - _APART_S * len(edges), now, _APART_S)
            with backfilled_prometheus(header, times, timeline.in_steps(edges)) as url:
                self._drawing = asyncio.run(self._evaluate(url, times[1:], False))
        self._drawing.marks = list(timeline.marks.values())
        return self._drawing

    def _from_other(self, url: str, header: RunHeader, going: bool) -> Drawing:
        """It has scraped the run or been given its export, so the steps are those of its own time."""
        times = self._timeline.unix_times or [time.time()]
        start = min(times[0], export_times(header, times)[0]) - 1
        end = math.ceil(time.time() if going else times[-1])
        step = VIRTUAL_STEP_S * math.ceil((end - start) / MAX_STEPS / VIRTUAL_STEP_S)
        return asyncio.run(self._evaluate(url, range(end, int(start), -step)[::-1], True))

    async def _evaluate(self, url: str, times: range, other: bool) -> Drawing:
        span = {"start": times[0], "end": times[-1], "step": times.step}

        async def lines_of(query: str, at: Sequence[int]) -> list[Line]:
            result = await ask(url, "query_range", span | {"query": self._filled(query, times.step, other)}, session)
            lines = []
            for line in result:
                values = {round(unix_s): float(f"{float(text):.12g}") for unix_s, text in line["values"]}
                labels = {label: text for label, text in line["metric"].items() if label not in ("run", "__name__")}
                lines.append(Line(labels, [x if math.isfinite(x := values.get(t, math.nan)) else None for t in at]))
            return lines

        async def drawn(chart: Chart) -> DrawnChart:
            try:
                return DrawnChart(chart.title, chart.unit, chart.stacked, await lines_of(chart.query, ends))
            except QueryError as error:
                return DrawnChart(chart.title, chart.unit, chart.stacked, [], str(error))

        async with new_session() as session:
            edges_s, ends = [0.0], []
            for clock in await lines_of(level(MODEL_TIME, how="max"), times):
                for unix_s, model_s in zip(times, clock.values, strict=True):
                    if model_s is not None and model_s > edges_s[-1]:
                        edges_s.append(model_s)
                        ends.append(unix_s)
            shown = [(name, metrics) for name, metrics in self._metrics.items() if metrics.charts and ends]
            sections = [Section(name, own.title, await asyncio.gather(*map(drawn, own.charts))) for name, own in shown]
        return Drawing(edges_s, sections, [])

    def _filled(self, query: str, step_s: int, other: bool) -> str:
        if other and "$window" not in query and "_total" not in query:
            query = f"avg_over_time(({query})[{1000 * step_s - 1}ms:{VIRTUAL_STEP_S}s])"
        range_ms = 1000 * max(step_s, _OTHER_WINDOW_S * other) + 1  # Prometheus 3 leaves out a range's first instant.
        query = query.replace("[$window]", f"[{range_ms}ms]").replace("$window", f"{step_s}s")
        return query.replace("$run", self._history.header.run)
