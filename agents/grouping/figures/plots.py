"""The plots of a group-scheduling run."""

from __future__ import annotations

from collections.abc import Iterator

from gridloom.protocol.figures.plots import NAMES, Plot, StoredRun, bars, line


def plots(run: StoredRun) -> Iterator[Plot]:
    figures = run.summary["grouping"]
    kinds = [
        kind for kind in ("useful", "lost", "redundant", "test", "open") if figures[f"{kind}_fraction"] is not None
    ]
    if kinds:
        shares = bars(kinds, [100 * figures[f"{kind}_fraction"] for kind in kinds])
        yield Plot("Where the computing went", "", "% of all", [shares], layout=NAMES)
    busy = [line(label.replace("=", " "), *points) for label, points in run.series("grouping", "busy").items()]
    yield Plot("Volunteers that have a copy", run.time_title, "volunteers", busy)
