"""`gridloom.report`: which sections a folder gets, and where its page goes."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

from gridloom.display import comparison_rows, panel_rows
from gridloom.model.errors import InputError
from gridloom.model.units import format_time
from gridloom.reports.page import render
from gridloom.reports.plots import COLOURS, Plot, Section, Sheet, plain
from gridloom.reports.published import claim_sections
from gridloom.reports.source import Source
from gridloom.reports.studies import game_sections, sweep_sections
from gridloom.reports.systems import PLOTS
from gridloom.runs.compare import compare
from gridloom.systems import SYSTEMS

MAX_FAILURES = 10
_MARK = b"gridloom.report"

Folder = str | os.PathLike[str]


def report(
    folder: Folder,
    other: Folder | None = None,
    *,
    out: Folder | None = None,
    host: str | None = None,
    only: Sequence[str] = (),
) -> Path:
    """Writes the page of a run or a study, or of two runs side by side. Returns where it is."""
    source = Source(Path(folder))
    kind = "comparison" if other is not None else source.summary.get("study", "run")
    if host is not None and "boinc" not in source.summary:
        raise InputError("it picks a host of a BOINC run", "Leave it out.", place="--host")
    if only and kind not in ("sweep", "comparison"):
        raise InputError("it picks the figures of a sweep or a comparison", "Leave it out.", place="--only")
    title, about, warnings = f"{source.summary['scenario']}: {kind}", _about(source.summary), _warnings(source.summary)
    if other is not None:
        second = Source(Path(other))
        sections, warnings = _comparison(source, second, host, [only] if isinstance(only, str) else only)
        title, about = (
            f"{source.folder.name} against {second.folder.name}",
            f"{about} Against: {_about(second.summary)}",
        )
    elif kind == "run":
        sections = [Section("Figures", list(_sheets(source.summary))), *_plotted(source, host)]
    elif kind == "reproduction":
        title, sections = "The published claims", list(claim_sections(source))
    else:
        sections = list(sweep_sections(source, only) if kind == "sweep" else game_sections(source))
    path = source.folder / ("report.html" if other is None else "comparison.html") if out is None else Path(out)
    _write(path, render(title, about, warnings, sections))
    return path


def _about(summary: Mapping[str, Any]) -> str:
    if "claims" in summary:
        return f"{len(summary['claims']):,} claims and {summary['runs']:,} runs, by gridloom {summary['version']}."
    if "study" in summary:
        seeds = summary["seeds"]
        return f"{len(seeds):,} seed{'s' * (len(seeds) > 1)} from {seeds[0]}, by gridloom {summary['version']}."
    ran = f"{format_time(summary['end_s'])} on {summary['hosts']:,} hosts"
    return f"{summary['scenario']}, {summary['mode']}, seed {summary['seed']}: {ran}, by gridloom {summary['version']}."


def _warnings(summary: Mapping[str, Any]) -> list[str]:
    failures = summary.get("failures", [])
    errors = [f"Seed {failure['seed']} failed: {failure['error']}" for failure in failures[:MAX_FAILURES]]
    errors += [f"It failed: {summary['error']['text']}"] if "error" in summary else []
    heading = f"{len(failures):,} of its runs failed." if failures else "It is incomplete."
    return [*([] if summary["complete"] else [heading]), *errors, *summary["warnings"]]


def _sheets(summary: Mapping[str, Any]) -> Iterator[Sheet]:
    for system in SYSTEMS.values():
        for panel in system.panels(summary):
            yield Sheet("", *panel_rows(panel))


def _plotted(run: Source, host: str | None) -> list[Section]:
    return [Section(title, list(plots(run, host))) for key, (title, plots) in PLOTS.items() if run.summary.get(key)]


def _comparison(a: Source, b: Source, host: str | None, only: Sequence[str]) -> tuple[list[Section], list[str]]:
    """Each plot stands beside the other run's of the same kind."""
    found = compare(a.folder, b.folder, None, None, only)
    names = [a.folder.name, b.folder.name] if a.folder.name != b.folder.name else ["first", "second"]
    sections = [Section("Figures", [Sheet("", ["", *names, "change"], comparison_rows(found), "wide")])]
    plotted = [{section.title: section.parts for section in _plotted(run, host)} for run in (a, b)]
    paired = {title: list(zip_longest(*(own.get(title, ()) for own in plotted))) for title in plotted[0] | plotted[1]}
    if shared := [plot for pairs in paired.values() for pair in pairs for plot in _overlaid(pair, names)]:
        sections.insert(0, Section("Both runs", shared))
    for title, pairs in paired.items():
        sections.append(Section(title, [plot for pair in pairs for plot in _side_by_side(pair, names)]))
    return sections, found.warnings


def _overlaid(pair: Sequence[object], names: Sequence[str]) -> list[Plot]:
    """Plots that have one line each, whatever the bands around it, also share one pair of axes."""
    a, b = pair
    if not (isinstance(a, Plot) and isinstance(b, Plot)) or (a.title, a.x, a.y) != (b.title, b.x, b.y):
        return []
    mains = [[t for t in plot.traces if "fill" not in t and t.get("showlegend", True)] for plot in (a, b)]
    if any(len(own) != 1 or own[0].get("mode") != "lines" for own in mains):
        return []
    lines = [
        own[0] | {"name": plain(name), "line": own[0].get("line", {}) | {"color": colour}}
        for own, name, colour in zip(mains, names, COLOURS, strict=False)
    ]
    return [replace(a, title=a.title if len(a.traces) == 1 else mains[0][0]["name"], traces=lines)]


def _side_by_side(pair: Sequence[object], names: Sequence[str]) -> list[Plot]:
    """On one scale, or the eye would take a tall bar and a short one for equals."""
    plots = {name: plot for name, plot in zip(names, pair, strict=True) if isinstance(plot, Plot)}
    scale = {}
    if len({plot.title for plot in plots.values()}) == 1 and all("yaxis" not in p.layout for p in plots.values()):
        values = [y for plot in plots.values() for trace in plot.traces for y in trace["y"] if y is not None]
        scale = {"yaxis": {"range": [1.05 * min([0, *values]), 1.05 * max([0, *values]) or 1]}}
    return [replace(plot, title=f"{plot.title}: {name}", layout=plot.layout | scale) for name, plot in plots.items()]


def _write(path: Path, page: str) -> None:
    try:
        if path.is_file():
            with path.open("rb") as file:
                if _MARK not in file.read(200):
                    raise InputError("this file is no report, and would be lost", "Choose another --out.", path)
        path.write_text(page, encoding="utf-8", errors="replace")
    except OSError as error:
        raise InputError(f"the report cannot be written ({error.strerror})", "Choose another --out.", path) from None
