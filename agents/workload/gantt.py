"""The Gantt chart of a workload's run: when each worker computed each task, with the critical path marked."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from heapq import heappop, heappush
from itertools import accumulate
from typing import NamedTuple

from gridloom.agents.workload.summary import CRITICAL_TABLE
from gridloom.protocol.figures.plots import COLOURS, MAX_POINTS, Plot, StoredRun, Trace, escape_label, line, spans
from gridloom.protocol.submission import RUNS_TABLE, TASKS_TABLE

MAX_ROWS = 128
MAX_BARS = 4000
MAX_LABELS = 24


class _Bar(NamedTuple):
    start: float
    end: float
    row: int
    task: int


def gantt_chart(run: StoredRun) -> Iterator[Plot]:
    """Nothing if no worker has recorded a computed task."""
    copies, unfinished = _read_copies(run)
    if not copies:
        return
    bars, first_rows, lanes = _lay_out(copies, {host for _, host in unfinished})
    per_row = math.ceil(lanes / MAX_ROWS)
    bars = sorted(bar._replace(row=bar.row // per_row) for bar in bars)
    first_rows = {host: lane // per_row for host, lane in first_rows.items()}
    critical = {row["task"] for row in run.rows(CRITICAL_TABLE)}
    on_path = [bar for bar in bars if bar.task in critical]
    names = _names(run) if len(bars) <= MAX_BARS else {}
    traces = [_trace("task", [bar for bar in bars if bar.task not in critical], names, COLOURS[5])]
    if on_path:
        traces.append(_trace("critical path", on_path, names, COLOURS[1]))
    if 0 < len(on_path) <= MAX_ROWS:
        x, y = [time for bar in on_path for time in bar[:2]], [bar.row for bar in on_path for _ in range(2)]
        style = {"color": COLOURS[1], "width": 1}
        traces.append(line("", x, y, mode="lines+markers", line=style, marker={"size": 4}, showlegend=False))
    if shown := unfinished[:: 1 + len(unfinished) // MAX_POINTS]:
        x, y = [time for time, _ in shown], [first_rows[host] for _, host in shown]
        marker = {"symbol": "x", "size": 5, "color": COLOURS[7]}
        traces.append(line("began, but did not end there", x, y, mode="markers", marker=marker))
    rows = math.ceil(lanes / per_row)
    labels = list(first_rows.items())[:: math.ceil(len(first_rows) / MAX_LABELS)]
    ticks = {"tickvals": [row for _, row in labels], "ticktext": [escape_label(host) for host, _ in labels]}
    layout = {
        "barmode": "overlay",
        "height": max(340, min(640, 160 + 12 * rows)),
        "legend": {"orientation": "h", "x": 1, "xanchor": "right", "y": 1, "yanchor": "bottom"},
        "xaxis": {"rangemode": "tozero"},
        "yaxis": {"range": [rows - 0.5, -0.5], "showgrid": False, "zeroline": False, **ticks},
    }
    notes = ["A bar lasts from a task's start to its end, with any time that its host was off."]
    notes += [f"Each row holds {per_row:,} tasks that run side by side."] * (per_row > 1)
    notes += ["Bars that lie close together are joined."] * (len(bars) > MAX_BARS)
    yield Plot("Gantt chart", run.time_title, "", traces, " ".join(notes), layout)


def _read_copies(run: StoredRun) -> tuple[dict[str, list[_Bar]], list[tuple[float, str]]]:
    """The copies that each host computed, and the time and the host of each other start."""
    copies: dict[str, list[_Bar]] = defaultdict(list)
    began: dict[tuple[int, str], float] = {}
    unfinished = []
    for row in run.rows(RUNS_TABLE):
        time, host = row["time_s"] / run.unit_s, row["agent"].partition("@")[2]
        start = began.pop((row["task"], host), None)
        if row["event"] == "start":
            began[row["task"], host] = time
            unfinished += [] if start is None else [(start, host)]
        elif start is not None:
            copies[host].append(_Bar(start, time, 0, row["task"]))
    return copies, unfinished + [(start, host) for (_, host), start in began.items()]


def _lay_out(copies: Mapping[str, list[_Bar]], others: Iterable[str]) -> tuple[list[_Bar], dict[str, int], int]:
    """Gives a host as many lanes as it ran tasks at once. Returns the bars, hosts' first lanes, and a count."""
    bars, first_lanes, lanes = [], {}, 0
    for host in sorted({*copies, *others}, key=lambda name: (name.rstrip("0123456789"), len(name), name)):
        first_lanes[host] = lanes
        ends: list[tuple[float, int]] = []
        for bar in sorted(copies.get(host, ())):
            lane = heappop(ends)[1] if ends and ends[0][0] <= bar.start else lanes + len(ends)
            heappush(ends, (bar.end, lane))
            bars.append(bar._replace(row=lane))
        lanes += max(1, len(ends))
    return bars, first_lanes, lanes


def _names(run: StoredRun) -> dict[int, str]:
    jobs = list(run.rows("workload_jobs"))
    firsts = [0, *accumulate(job["tasks"] for job in jobs)]
    return {
        firsts[row["job"]] + row["task"]: f"task {row.get('name') or row['task']} of job {job['name'] or job['job']}"
        for row in run.rows(TASKS_TABLE)
        for job in jobs[row["job"] : row["job"] + 1]
    }


def _trace(name: str, bars: Sequence[_Bar], names: Mapping[int, str], colour: str) -> Trace:
    """`bars` are sorted by their start."""
    gap = max((bar.end for bar in bars), default=0.0) / 4000
    while len(bars) > MAX_BARS:
        bars, gap = _joined(bars, gap), 2 * gap
    starts, ends, rows = [bar.start for bar in bars], [bar.end for bar in bars], [bar.row for bar in bars]
    hover = {"hovertext": [escape_label(names.get(bar.task, "")) for bar in bars], "hoverinfo": "text"}
    outline = {"width": 0.5, "color": COLOURS[0] if name == "task" and names else colour}
    return spans(name, starts, ends, rows, marker={"color": colour, "line": outline}, **hover)


def _joined(bars: Sequence[_Bar], gap: float) -> list[_Bar]:
    joined: list[_Bar] = []
    last_in_row: dict[int, int] = {}
    for bar in bars:
        last = last_in_row.get(bar.row)
        if last is not None and bar.start <= joined[last].end + gap:
            joined[last] = joined[last]._replace(end=max(bar.end, joined[last].end))
        else:
            last_in_row[bar.row] = len(joined)
            joined.append(bar)
    return joined
