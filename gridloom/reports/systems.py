"""The plots of each system's runs, by its key in the summary."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import accumulate, islice
from typing import Any

from gridloom.model.units import counted
from gridloom.reports import boinc, raap
from gridloom.reports.plots import COLOURS, NAMES, Plot, Section, bars, first_of, line, time_axis
from gridloom.reports.stored import Stored

MAX_RECORDS = 12
_STEPS = {"shape": "hv"}


def _discovery(run: Stored, host: str | None) -> Iterator[Plot]:
    gir, giv, low, high = (
        run.series("discovery", name).get("", ([], [])) for name in ("gir", "giv", "lir_min", "lir_max")
    )
    edge: dict[str, Any] = {"line": {"width": 0}, "showlegend": False}
    below, above = ([mean + sign * spread for mean, spread in zip(gir[1], giv[1], strict=True)] for sign in (-1, 1))
    traces = [
        line("lowest LIR", *low, **edge),
        line("lowest to highest LIR", *high, line={"width": 0}, fill="tonexty", fillcolor="rgba(0,114,178,0.12)"),
        line("GIR - GIV", gir[0], below, **edge),
        line("GIR ± GIV", gir[0], above, line={"width": 0}, fill="tonexty", fillcolor="rgba(0,114,178,0.3)"),
        line("GIR", *gir, line={"color": COLOURS[0], "width": 1.5}),
    ]
    yield Plot(
        "GIR and its spread over the peers", run.time_title, "information", traces, layout={"yaxis": {"range": [0, 1]}}
    )
    sent = sorted((row["model_bytes"] for row in run.rows("discovery_peers")), reverse=True)
    yield Plot("Load", "peer, busiest first", "model bytes sent", [line("", range(1, len(sent) + 1), sent)])


def _grouping(run: Stored, host: str | None) -> Iterator[Plot]:
    figures = run.summary["grouping"]
    kinds = [
        kind for kind in ("useful", "lost", "redundant", "test", "open") if figures[f"{kind}_fraction"] is not None
    ]
    if kinds:
        shares = bars(kinds, [100 * figures[f"{kind}_fraction"] for kind in kinds])
        yield Plot("Where the computing went", "", "% of all", [shares], layout=NAMES)
    busy = [line(label.replace("=", " "), *points) for label, points in run.series("grouping", "busy").items()]
    yield Plot("Volunteers that have a copy", run.time_title, "volunteers", busy)


def _workload(run: Stored, host: str | None) -> Iterator[Plot]:
    end_s = run.summary["end_s"]
    jobs = list(run.rows("workload_jobs"))
    come = [job for job in jobs if job["arrival_s"] <= end_s]
    arrived = [0, *accumulate(job["tasks"] for job in come)]
    done = sorted(row["time_s"] / run.unit_s for row in run.rows("workload_tasks") if row["done"])
    times = [0, *(job["arrival_s"] / run.unit_s for job in come), end_s / run.unit_s]
    traces = [
        line("arrived", times, [*arrived, arrived[-1]], line=_STEPS),
        line("done", [0, *done], range(len(done) + 1), line=_STEPS),
    ]
    yield Plot("Tasks", run.time_title, "tasks", traces)
    if any(job["response_s"] is not None for job in jobs):
        yield _responses(jobs, end_s)


def _responses(jobs: Sequence[Mapping[str, Any]], end_s: float) -> Plot:
    """With unfinished jobs, the true curve lies between those of their never ending and of their ending at once."""
    done = [job["response_s"] for job in jobs if job["response_s"] is not None]
    unfinished = [
        max(0.0, end_s - job["arrival_s"]) for job in jobs if job["response_s"] is None and not job["tasks_failed"]
    ]
    curves = {"at least": done, "at most": done + unfinished} if unfinished else {"": done}
    longest_s = max(done + unfinished)
    title, unit_s = time_axis(longest_s)
    traces = []
    for name, responses in curves.items():
        times = [response / unit_s for response in (0, *sorted(responses), longest_s)]
        shares = [100 * k / len(jobs) for k in (*range(len(responses) + 1), len(responses))]
        traces.append(line(name, times, shares, line=_STEPS))
    note = f"The run ended with {len(unfinished):,} of {counted(len(jobs), 'job')} not done." if unfinished else ""
    return Plot("Response times", title.replace("model time", "response"), "jobs done within it (%)", traces, note)


def _records(run: Stored, host: str | None) -> Iterator[Plot]:
    names = list(run.summary["records"])
    unplotted = first_of(MAX_RECORDS, len(names), "records have a plot")
    for name in names[:MAX_RECORDS]:
        counts, sums = (run.series("agents", f"{name}.{part}") for part in ("count", "sum"))
        traces = []
        for label in islice(counts, len(COLOURS)):
            (times, count), total = counts[label], sums[label][1]
            steps = zip(count, [0.0, *count], total, [0.0, *total], strict=False)
            traces.append(line(label, times, [(new - old) / (n - m) if n > m else None for n, m, new, old in steps]))
        note = f"{first_of(len(COLOURS), len(counts), 'sets of labels')} {unplotted}".strip()
        yield Plot(name, run.time_title, "mean since the sample before", traces, note)


_PLOTS: dict[str, tuple[str, Callable[[Stored, str | None], Iterator[Plot]]]] = {
    "workload": ("Workload", _workload),
    "boinc": ("BOINC", boinc.plots),
    "raap": ("RAAP", raap.plots),
    "discovery": ("Discovery", _discovery),
    "grouping": ("Group scheduling", _grouping),
    "records": ("Your agents", _records),
}


def plotted(run: Stored, host: str | None) -> list[Section]:
    return [Section(title, list(plots(run, host))) for key, (title, plots) in _PLOTS.items() if run.summary.get(key)]
