"""The plots in the report of a workload's run."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Any

from gridloom.agents.workload.gantt import gantt_chart
from gridloom.model.units import counted
from gridloom.protocol.figures.plots import Plot, StoredRun, line, time_axis

_STEPS = {"shape": "hv"}


def plots(run: StoredRun) -> Iterator[Plot]:
    end_s = run.summary["end_s"]
    jobs = list(run.rows("workload_jobs"))
    if run.can_plot("Tasks", "workload_tasks"):
        yield _tasks(run, jobs, end_s)
    if any(job["response_s"] is not None for job in jobs):
        yield _responses(jobs, end_s)
    if run.can_plot("Gantt chart", "workload_runs", "workload_tasks"):
        yield from gantt_chart(run)


def _tasks(run: StoredRun, jobs: Sequence[Mapping[str, Any]], end_s: float) -> Plot:
    submitted = sorted((job for job in jobs if job["arrival_s"] <= end_s), key=lambda job: job["arrival_s"])
    arrived = [0, *accumulate(job["tasks"] for job in submitted)]
    done = sorted(row["time_s"] / run.unit_s for row in run.rows("workload_tasks") if row["done"])
    times = [0, *(job["arrival_s"] / run.unit_s for job in submitted), end_s / run.unit_s]
    traces = [
        line("arrived", times, [*arrived, arrived[-1]], line=_STEPS),
        line("done", [0, *done], range(len(done) + 1), line=_STEPS),
    ]
    return Plot("Tasks", run.time_title, "tasks", traces)


def _responses(jobs: Sequence[Mapping[str, Any]], end_s: float) -> Plot:
    """With unfinished jobs it draws two bounds: as if they never ended, and as if they ended with the run."""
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
