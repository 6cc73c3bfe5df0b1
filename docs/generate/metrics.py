"""The pages of Prometheus series and of printed figures."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from gridloom.deploy.metrics import runtime
from gridloom.protocol.charts import MODEL_TIME, PREFIX, Exhibit, Series
from gridloom.runs.figures import bound_of
from gridloom.systems import SYSTEMS

from .markdown import codes, page, table
from .source import ROOT, Undocumented, find

REAL_SERIES = find("serve.status:_REAL_SERIES")
PRINTED = {
    "boinc": ("agents.boinc.figures:GRID_METRICS", "boinc-figures.md"),
    "boinc.groups.NAME": ("agents.boinc.figures:GROUP_METRICS", "boinc-figures.md"),
    "boinc.projects.NAME": ("agents.boinc.figures:PROJECT_METRICS", "boinc-figures.md"),
    "raap": ("coordinator.figures:GRID_METRICS", "raap.md"),
    "raap.applications.NAME": ("coordinator.figures:APPLICATION_METRICS", "raap.md"),
    "discovery": ("agents.discovery.figures:METRICS", "discovery.md discovery-scheduling.md"),
    "grouping": ("agents.grouping.figures:METRICS", "grouping.md"),
    "workload": ("agents.workload.figures:METRICS", "workloads.md"),
    "records.NAME": ("agents.own:METRICS", "running.md"),
}
"""For each place in the summary: its printed figures, and the pages that define all of its figures."""


def exhibits() -> dict[str, Exhibit]:
    return {runtime.SECTION: runtime.EXHIBIT} | {section: system.exhibit for section, system in SYSTEMS.items()}


def is_defined(place: str, key: str) -> bool:
    """A page may shorten a family of figures, as in `rounds_total`, `_min`, `_max`. A bound needs only its figure."""
    key = bound.figure if (bound := bound_of(key)) else key
    text = "".join((ROOT / "docs" / name).read_text(encoding="utf-8") for name in PRINTED[place][1].split())
    rows = [re.findall(r"`(\w+)[`.]", line) for line in text.splitlines()]
    return any(
        key in names
        or any(
            key.endswith(end) and key.removesuffix(end) + "_" in name
            for end in names
            if end[0] == "_"
            for name in names
        )
        for names in rows
    )


def pages() -> Iterator[tuple[str, str]]:
    yield "series.md", page("Prometheus series and alerts", *_series())
    lead = "What a run prints, by its key in `summary.json`, `gridloom compare` and a sweep. The summary has more."
    yield "figures.md", page("Printed figures", lead, *map(_figures, PRINTED))


def _series() -> Iterator[str]:
    yield (
        f"See docs/dashboards.md#metrics. Every name starts with `{PREFIX}`, and one that ends in `_total` is a "
        f"counter. Beside these there is `{MODEL_TIME}`, the run's clock."
    )
    for section, exhibit in exhibits().items():
        yield f"## {exhibit.title}"
        yield _table(section, exhibit.series)
        if exhibit.alerts:
            rows = [
                (f"`{alert.name}`", f"{alert.lasting_s} s", alert.text, f"`{alert.query}`") for alert in exhibit.alerts
            ]
            yield table(("Alert", "After", "Meaning", "Fires while"), rows)
    yield "## A served project\n\n`gridloom serve` has BOINC's series, and these."
    yield _table("boinc", REAL_SERIES)


def _table(section: str, series: Sequence[Series]) -> str:
    rows = []
    for one in series:
        labels = [*(["`name`"] if one.source == "*" else []), "yours" if one.labels is None else codes(one.labels)]
        rows.append((f"`{section}_{one.name}`", ", ".join(filter(None, labels)), one.help))
    return table(("Series", "Labels", "Meaning"), rows)


def _figures(place: str) -> str:
    source, names = PRINTED[place]
    where = " and ".join(f"docs/{name}" for name in names.split())
    if missing := [metric.key for metric in find(source) if not is_defined(place, metric.key)]:
        raise Undocumented(f"the figures {', '.join(missing)} of {place} have no definition. Add one in {where}.")
    rows = [(metric.label, f"`{metric.key}`", metric.unit) for metric in find(source)]
    return f"## `{place}`\n\nDefined in {where}.\n\n{table(('Printed as', 'Key', 'Unit'), rows)}"
