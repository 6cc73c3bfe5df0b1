"""The plots in the report of a group-scheduling run."""

from __future__ import annotations

from collections.abc import Iterator

from gridloom.agents.grouping.figures.accounting import KINDS
from gridloom.protocol.figures.plots import CATEGORY_AXIS, Plot, StoredRun, bars, line


def plots(run: StoredRun) -> Iterator[Plot]:
    figures = run.summary["grouping"]
    if kinds := [kind for kind in KINDS if figures[f"{kind}_fraction"] is not None]:
        shares = bars(kinds, [100 * figures[f"{kind}_fraction"] for kind in kinds])
        yield Plot("Where the computing went", "", "% of all", [shares], layout=CATEGORY_AXIS)
    busy = [line(label.replace("=", " "), *points) for label, points in run.series("grouping", "busy").items()]
    yield Plot("Volunteers that have a copy", run.time_title, "volunteers", busy)
