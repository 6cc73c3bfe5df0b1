"""The plot of one host's tasks, in the report of a BOINC run."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from operator import itemgetter
from typing import Any

from gridloom.model.errors import InputError, suggest
from gridloom.protocol.figures.plots import COLOURS, Plot, StoredRun, line, spans, time_axis

MAX_TASKS = 120
_MARKS = {
    "timed_out": "x-thin-open",
    "aborted": "triangle-down-open",
    "failed": "square-open",
    "cancelled": "circle-open",
}


def timeline(run: StoredRun) -> Iterator[Plot]:
    """One host's tasks. The default host has the median number of tasks among those that served the most projects."""
    host = run.host
    if not run.can_plot(f"The tasks of {host or 'a host'}", "boinc_tasks"):
        return
    sent = Counter((row["client"].partition("@")[2], row["project"]) for row in run.rows("boinc_tasks"))
    counts, served = Counter(name for name, _ in sent.elements()), Counter(name for name, _ in sent)
    if host is not None and host not in counts:
        raise InputError(f"no host '{host}' had a task", suggest(host, counts), place="--host")
    if not counts:
        return
    most = max(served.values())
    candidates = [name for name, _ in counts.most_common() if served[name] == most]
    host = host or candidates[len(candidates) // 2]
    own = (row for row in run.rows("boinc_tasks") if row["client"].partition("@")[2] == host)
    tasks = list(islice(sorted(own, key=lambda row: (row["sent_s"], row["task"])), MAX_TASKS))
    ends = [run.summary["end_s"] if row["ended_s"] is None else row["ended_s"] for row in tasks]
    title, unit_s = time_axis(max(ends))
    traces = []
    names, name_of = _kinds(run)
    for number, name in enumerate(names):
        places = [k for k, row in enumerate(tasks) if name_of(row) == name]
        times = [tasks[k]["sent_s"] / unit_s for k in places], [ends[k] / unit_s for k in places]
        colour = {"color": COLOURS[number % len(COLOURS)]}
        # Its outline keeps a task of an hour visible among those of weeks.
        traces.append(spans(name, *times, places, marker=colour | {"line": colour | {"width": 1.5}}))
    for outcome, symbol in _MARKS.items():
        if places := [k for k, row in enumerate(tasks) if row["outcome"] == outcome]:
            marks = {"mode": "markers", "marker": {"symbol": symbol, "color": "black"}}
            traces.append(line(outcome.replace("_", " "), [ends[k] / unit_s for k in places], places, **marks))
    note = f"From sending to report or deadline; {len(tasks):,} of its {counts[host]:,} tasks."
    layout = {"barmode": "overlay", "bargap": 0.1, "yaxis": {"autorange": "reversed"}}
    yield Plot(f"The tasks of {host}", title, "task", traces, note, layout)


def _kinds(run: StoredRun) -> tuple[list[str], Callable[[Mapping[str, Any]], str]]:
    """What tasks are coloured by: their project, or if there is only one, their application and version."""
    projects, versions = (
        sorted({row["project"] for row in run.rows("boinc_projects")}),
        list(run.rows("boinc_versions")),
    )
    if len(projects) > 1 or not versions:
        return projects, itemgetter("project")
    name_of = "{app}, {version}".format_map
    return list(map(name_of, versions)), name_of
