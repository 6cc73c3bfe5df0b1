"""The plots that need no knowledge of a system: those of its agents' records and of its observers' figures."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from gridloom.protocol.figures.plots import COLOURS, Plot, StoredRun, line, truncation_note

MAX_PLOTS = 12


def record_plots(run: StoredRun, system: str) -> Iterator[Plot]:
    """For each recorded name, the mean of the values in each sampling period."""
    names = _recorded(run, system)
    unplotted = truncation_note(MAX_PLOTS, len(names), "records have a plot")
    for name in names[:MAX_PLOTS]:
        counts, sums = (run.series(system, f"{name}.{part}") for part in ("count", "sum"))
        traces = []
        for label in islice(counts, len(COLOURS)):
            (times, count), total = counts[label], sums[label][1]
            steps = zip(count, [0.0, *count], total, [0.0, *total], strict=False)
            traces.append(line(label, times, [(new - old) / (n - m) if n > m else None for n, m, new, old in steps]))
        note = f"{truncation_note(len(COLOURS), len(counts), 'sets of labels')} {unplotted}".strip()
        yield Plot(name, run.time_title, "mean since the sample before", traces, note)


def observer_plots(run: StoredRun, system: str) -> Iterator[Plot]:
    """Each figure of the observers over time. Of the statistics of a snapshot, only the mean."""
    sampled, recorded = run.series_names(system), _recorded(run, system)
    hidden = {f"{name}.{part}" for name in recorded for part in ("count", "sum")}
    means = [name.removesuffix(".mean") for name in sampled if name.endswith(".mean")]
    hidden |= {f"{name}.{part}" for name in means for part in ("count", "sum", "min", "max")}
    names = [name for name in sampled if name not in hidden]
    for name in names[:MAX_PLOTS]:
        lines = run.series(system, name)
        traces = [line(labels, *lines[labels]) for labels in islice(lines, len(COLOURS))]
        notes = (
            truncation_note(len(COLOURS), len(lines), "sets of labels"),
            truncation_note(MAX_PLOTS, len(names), "figures"),
        )
        yield Plot(name, run.time_title, name, traces, " ".join(notes).strip())


def _recorded(run: StoredRun, system: str) -> list[str]:
    return list(dict.fromkeys(row["name"] or "" for row in run.rows("records") if row["system"] == system))
