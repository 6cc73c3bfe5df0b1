"""The plots in the report of a BOINC run."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice

from gridloom.model.errors import InputError, suggest
from gridloom.model.units import DAY
from gridloom.protocol.figures.plots import CATEGORY_AXIS, COLOURS, Plot, StoredRun, bars, line, spans, time_axis

BINS = 40
MAX_TASKS = 120


def plots(run: StoredRun) -> Iterator[Plot]:
    yield _throughput(run)
    yield _by_project(run, "cluster_equivalence", "Cluster equivalence", "1 Gf machines", 1, COLOURS[0])
    yield _by_project(run, "waste", "Waste", "tasks that time out (%)", 100, COLOURS[1])
    yield from _timeline(run)


def _by_project(run: StoredRun, key: str, title: str, axis: str, scale: int, colour: str) -> Plot:
    """A project whose figure is unknown has no bar, and a note gives the reason."""
    projects, reasons = run.summary["boinc"]["projects"], run.summary.get("null_reasons", {})
    values = [None if own[key] is None else scale * own[key] for own in projects.values()]
    missing = {name: reasons[figure] for name in projects if (figure := f"boinc.projects.{name}.{key}") in reasons}
    note = f"No value for {', '.join(missing)}: {next(iter(missing.values()))}" if missing else ""
    return Plot(title, "project", axis, [bars(list(projects), values, marker={"color": colour})], note, CATEGORY_AXIS)


def _throughput(run: StoredRun) -> Plot:
    """Bins of whole days, where there are enough, so that daily batches do not beat against them."""
    end_s = run.summary["end_s"] or 1.0
    width_s = DAY * max(1, round(end_s / BINS / DAY)) if end_s >= 5 * DAY else end_s / BINS
    done: defaultdict[str, Counter[int]] = defaultdict(Counter)
    for row in run.rows("boinc_units"):
        done[row["project"]][int(row["time_s"] // width_s)] += 1
    bins = range(int(end_s / width_s + 1e-9))
    times = [(k + 0.5) * width_s / run.unit_s for k in bins]
    traces = [line(name, times, [done[name][k] * DAY / width_s for k in bins]) for name in sorted(done)]
    return Plot("Throughput", run.time_title, "units a day", traces)


def _timeline(run: StoredRun) -> Iterator[Plot]:
    """One host's tasks. The default host has the median number of tasks among those that served the most projects."""
    host = run.host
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
    for number, project in enumerate(sorted({row["project"] for row in run.rows("boinc_projects")})):
        places = [k for k, row in enumerate(tasks) if row["project"] == project]
        times = [tasks[k]["sent_s"] / unit_s for k in places], [ends[k] / unit_s for k in places]
        colour = {"color": COLOURS[number % len(COLOURS)]}
        # Its outline keeps a task of an hour visible among those of weeks.
        traces.append(spans(project, *times, places, marker=colour | {"line": colour | {"width": 1.5}}))
    missed = [k for k, row in enumerate(tasks) if row["outcome"] == "timed_out"]
    cross = {"mode": "markers", "marker": {"symbol": "x-thin-open", "color": "black"}}
    traces += [line("timed out", [ends[k] / unit_s for k in missed], missed, **cross)] if missed else []
    note = f"From sending to report or deadline; {len(tasks):,} of its {counts[host]:,} tasks. --host picks another."
    layout = {"barmode": "overlay", "bargap": 0.1, "yaxis": {"autorange": "reversed"}}
    yield Plot(f"The tasks of {host}", title, "task", traces, note, layout)
