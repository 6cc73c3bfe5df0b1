"""The sections of a report that compares two runs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest

from gridloom.protocol.figures.plots import COLOURS, Plot, Section, TextTable, escape_label
from gridloom.runs.compare import compare
from gridloom.runs.display import comparison_rows
from gridloom.runs.stored import StoredFolder


def comparison_sections(a: StoredFolder, b: StoredFolder, only: Sequence[str]) -> tuple[list[Section], list[str]]:
    """The sections, with each plot beside the other run's of the same kind, and the warnings."""
    found = compare(a.folder, b.folder, None, None, only)
    names = [a.folder.name, b.folder.name] if a.folder.name != b.folder.name else ["first", "second"]
    sections = [Section("Figures", [TextTable(["", *names, "change"], comparison_rows(found), "wide")])]
    parts = _parts_by_title(a), _parts_by_title(b)
    paired = {title: list(zip_longest(*(own.get(title, ()) for own in parts))) for title in parts[0] | parts[1]}
    if shared := [plot for pairs in paired.values() for pair in pairs for plot in _overlaid(pair, names)]:
        sections.insert(0, Section("Both runs", shared))
    for title, pairs in paired.items():
        sections.append(Section(title, [plot for pair in pairs for plot in _side_by_side(pair, names)]))
    return sections, found.warnings


def _parts_by_title(run: StoredFolder) -> dict[str, list[Plot | TextTable]]:
    """Users' systems can have the same title."""
    parts: dict[str, list[Plot | TextTable]] = {}
    for section in run.plot_sections():
        parts.setdefault(section.title, []).extend(section.parts)
    return parts


def _overlaid(pair: Sequence[object], names: Sequence[str]) -> list[Plot]:
    """Plots that have one line each, whatever the bands around it, also share one pair of axes."""
    a, b = pair
    if not (isinstance(a, Plot) and isinstance(b, Plot)) or (a.title, a.x, a.y) != (b.title, b.x, b.y):
        return []
    mains = [[t for t in plot.traces if "fill" not in t and t.get("showlegend", True)] for plot in (a, b)]
    if any(len(own) != 1 or own[0].get("mode") != "lines" for own in mains):
        return []
    lines = [
        own[0] | {"name": escape_label(name), "line": own[0].get("line", {}) | {"color": colour}}
        for own, name, colour in zip(mains, names, COLOURS, strict=False)
    ]
    return [replace(a, title=a.title if len(a.traces) == 1 else mains[0][0].get("name", a.title), traces=lines)]


def _spans_its_values(plot: Plot) -> bool:
    """Whether its y axis is automatic and follows the traces' `y`. That of a stack follows their sums."""
    plain = all(isinstance(trace.get("y"), Sequence) and "stackgroup" not in trace for trace in plot.traces)
    return plain and "yaxis" not in plot.layout and plot.layout.get("barmode") not in ("stack", "relative")


def _side_by_side(pair: Sequence[object], names: Sequence[str]) -> list[Plot]:
    """Gives both plots the same scale, or bars of different values would look equally tall."""
    plots = {name: plot for name, plot in zip(names, pair, strict=True) if isinstance(plot, Plot)}
    scale = {}
    if len({plot.title for plot in plots.values()}) == 1 and all(map(_spans_its_values, plots.values())):
        values = [y for plot in plots.values() for trace in plot.traces for y in trace["y"] if y is not None]
        if all(isinstance(y, int | float) for y in values):
            scale = {"yaxis": {"range": [1.05 * min([0, *values]), 1.05 * max([0, *values]) or 1]}}
    return [replace(plot, title=f"{plot.title}: {name}", layout=plot.layout | scale) for name, plot in plots.items()]
