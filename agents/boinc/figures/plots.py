"""The plots in the report of a BOINC run."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import accumulate, cycle, pairwise

from gridloom.agents.boinc.figures.timeline import timeline
from gridloom.agents.boinc.figures.totals.apps import OUTCOMES
from gridloom.agents.boinc.figures.totals.cohorts import NEGLIGIBLE
from gridloom.agents.boinc.server.refusals import CAUSES
from gridloom.model.units import DAY, HOUR
from gridloom.protocol.figures.means import RunningMean
from gridloom.protocol.figures.plots import (
    CATEGORY_AXIS,
    COLOURS,
    MAX_POINTS,
    Plot,
    StoredRun,
    bars,
    escape_label,
    line,
)

BINS = 40


def plots(run: StoredRun) -> Iterator[Plot]:
    if run.can_plot("Throughput", "boinc_units"):
        yield _throughput(run)
    yield _by_project(run, "cluster_equivalence", "Cluster equivalence", "1 Gf machines", 1, COLOURS[0])
    yield _by_project(run, "waste", "Waste", "tasks that miss their deadline (%)", 100, COLOURS[1])
    for more in (_outcomes, _applications, _estimates, _scheduler, _users, timeline):
        yield from more(run)


def _by_project(run: StoredRun, key: str, title: str, axis: str, scale: int, colour: str) -> Plot:
    """A project whose figure is unknown has no bar, and a note gives the reason."""
    projects, reasons = run.summary["boinc"]["projects"], run.summary.get("null_reasons", {})
    values = [None if own[key] is None else scale * own[key] for own in projects.values()]
    missing = {name: reasons[figure] for name in projects if (figure := f"boinc.projects.{name}.{key}") in reasons}
    note = f"No value for {', '.join(missing)}: {next(iter(missing.values()))}" if missing else ""
    return Plot(title, "project", axis, [bars(list(projects), values, marker={"color": colour})], note, CATEGORY_AXIS)


def _bin_width_s(run: StoredRun) -> float:
    """Whole days, where there are enough, so that daily batches do not beat against the bins.

    Runs that are plotted together have the same width, and the shortest has at least one bin.
    """
    longest_s, shortest_s = max(run.ends_s) or 1.0, min(run.ends_s) or math.inf
    if longest_s >= 5 * DAY and shortest_s >= DAY:
        return DAY * max(1, min(round(longest_s / BINS / DAY), shortest_s // DAY))
    return max(min(longest_s / BINS, shortest_s), longest_s / MAX_POINTS)


def _bin_count(run: StoredRun, width_s: float) -> int:
    """Of whole bins."""
    return int(run.summary["end_s"] / width_s + 1e-9)


def _throughput(run: StoredRun) -> Plot:
    width_s = _bin_width_s(run)
    done: defaultdict[str, Counter[int]] = defaultdict(Counter)
    for row in run.rows("boinc_units"):
        done[row["project"]][int(row["time_s"] // width_s)] += 1
    bins = range(_bin_count(run, width_s))
    times = [(k + 0.5) * width_s / run.unit_s for k in bins]
    traces = [line(name, times, [done[name][k] * DAY / width_s for k in bins]) for name in sorted(done)]
    return Plot("Throughput", run.time_title, "units a day", traces)


def _applications(run: StoredRun) -> Iterator[Plot]:
    """Only a run with several applications or versions has their table."""
    rows = list(run.rows("boinc_versions"))
    several = len({row["project"] for row in rows}) > 1
    flop: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for row in rows:
        flop[row["version"]][f"{row['project']}: {row['app']}" if several else row["app"]] += row["computed_flop"]
    if whole := sum(sum(own.values()) for own in flop.values()):
        shares = {version: {app: 100 * part / whole for app, part in own.items()} for version, own in flop.items()}
        yield _stacked("Computing by version", "application", "all computing (%)", shares)


def _outcomes(run: StoredRun) -> Iterator[Plot]:
    """Only where tasks end in other ways than the plot of waste shows."""
    projects = run.summary["boinc"]["projects"]
    if any(own.get(f"tasks_{how}") for own in projects.values() for how in ("aborted", "failed", "cancelled")):
        parts = {
            f"{name}: {app}" if app and len(projects) > 1 else app or name: figures
            for name, own in projects.items()
            for app, figures in own.get("apps", {"": own}).items()
            if figures["tasks_sent"]
        }
        shares = {
            how.replace("_", " "): {name: 100 * own[f"tasks_{how}"] / own["tasks_sent"] for name, own in parts.items()}
            for how in OUTCOMES
        }
        yield _stacked("How tasks ended", "", "tasks sent (%)", shares)


def _estimates(run: StoredRun) -> Iterator[Plot]:
    """Shows the server learning, if it does."""
    if not any((own.get("estimate_error_mean") or 0) > NEGLIGIBLE for own in run.summary["boinc"]["projects"].values()):
        return
    if not run.can_plot("Error of estimates", "boinc_tasks"):
        return
    width_s, several = _bin_width_s(run), len(run.summary["boinc"]["projects"]) > 1
    errors: defaultdict[str, defaultdict[int, RunningMean]] = defaultdict(lambda: defaultdict(RunningMean))
    for row in run.rows("boinc_tasks"):
        if row["flop"]:
            name = f"{row['project']}: {row['app']}" if several and row["app"] != row["project"] else row["app"]
            errors[name][int(row["sent_s"] // width_s)].add(100 * abs(row["estimate_flop"] / row["flop"] - 1))
    traces = [
        line(name, [(k + 0.5) * width_s / run.unit_s for k in sorted(own)], [own[k].value for k in sorted(own)])
        for name, own in sorted(errors.items())
    ]
    yield Plot("Error of estimates", run.time_title, "mean error (%)", traces, "By the time at which tasks were sent.")


def _scheduler(run: StoredRun) -> Iterator[Plot]:
    from numpy import diff, interp  # It is slow to import, and a run without a report does not need it.

    traces, width_s = [], _bin_width_s(run)
    edges = [k * width_s / run.unit_s for k in range(_bin_count(run, width_s) + 1)]
    middles = [(start + end) / 2 for start, end in pairwise(edges)]
    for labels, (times, totals) in sorted(run.series("boinc", "rpcs.sum").items()):
        rates = diff([0, *interp(edges[1:], [0, *times], [0, *totals])]) * HOUR / width_s
        traces.append(line(labels.removeprefix("project="), middles, rates.tolist()))
    if traces:
        yield Plot("Scheduler load", run.time_title, "calls an hour", traces)
    projects = run.summary["boinc"]["projects"]
    refused = {
        cause.replace("_", " "): {name: own.get(f"refused_{cause}", 0) for name, own in projects.items()}
        for cause in CAUSES
    }
    if any(any(own.values()) for own in refused.values()):
        yield _stacked("Requests refused, by cause", "project", "requests", refused)


def _users(run: StoredRun) -> Iterator[Plot]:
    credits = sorted((row["credit"] for row in run.rows("boinc_users")), reverse=True)
    if whole := sum(credits):
        users = [100 * k / len(credits) for k in range(len(credits) + 1)]
        trace = line("", users, [100 * credit / whole for credit in accumulate(credits, initial=0.0)])
        yield Plot("Credit by user", "users, those with most credit first (%)", "their credit (%)", [trace])


def _stacked(title: str, x: str, y: str, parts: Mapping[str, Mapping[str, float]]) -> Plot:
    """`parts` has the height of each part in each bar. A part keeps its colour, and is left out if it is in no bar."""
    traces = [
        bars(list(own), list(own.values()), name=escape_label(name), marker={"color": colour})
        for (name, own), colour in zip(parts.items(), cycle(COLOURS))
        if any(own.values())
    ]
    return Plot(title, x, y, traces, layout=CATEGORY_AXIS | {"barmode": "stack"})
