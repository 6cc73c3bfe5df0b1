"""The plots of what users' own agents record."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from gridloom.protocol.figures.plots import COLOURS, Plot, StoredRun, first_of, line

MAX_RECORDS = 12


def plots(run: StoredRun) -> Iterator[Plot]:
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
