"""The parts of a report: plots as Plotly takes them, and tables of text."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

import msgspec

from gridloom.model.units import DAY, HOUR

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6a3d9a", "#555555", "#b2b200", "#8c510a")
"""The first six are Okabe and Ito's, which colour-blind readers tell apart."""
MAX_POINTS = 2000
HEIGHT = 340
TIME_UNITS = {"days": DAY, "hours": HOUR, "min": 60, "s": 1}

Trace = dict[str, Any]
Points = tuple[list[float], list[float]]


class StoredRun(Protocol):
    """A run folder, as a system's `plots` reads it."""

    summary: dict[str, Any]
    time_title: str
    unit_s: float
    """The title of a time axis that suits the run's length, and the seconds in its unit."""
    ends_s: Sequence[float]
    """The ends of all runs that are plotted together. Binned plots take their bin width from these."""

    @property
    def host(self) -> str | None:
        """The host that `gridloom report --host` picks."""

    def rows(self, table: str) -> Iterator[dict[str, Any]]:
        """The rows of a table, or none if no agent wrote any. Raises `InputError` if the key `tables` left it out."""

    def can_plot(self, title: str, *tables: str) -> bool:
        """False if the key `tables` left one of these out. The report then says why it has no plot of that title."""

    def series_names(self, system: str) -> Sequence[str]:
        """The names that a system has in `series.csv`."""

    def series(self, system: str, name: str) -> Mapping[str, Points]:
        """The times and values of a series for each set of labels. Times are in the axis's unit."""


@dataclass(frozen=True)
class Plot:
    """A plot of a report. `x` and `y` are the titles of its axes. `traces` and `layout` are in Plotly's form."""

    title: str
    x: str
    y: str
    traces: Sequence[Trace]
    note: str = ""
    layout: dict[str, Any] = field(default_factory=dict)
    subtitle: str = ""
    name: str = ""
    """What `gridloom report --plot` calls it. By default that is made from the title."""

    def __post_init__(self) -> None:
        """A user's plot is read back from JSON, where msgspec turns these errors into its own."""
        axes = all(isinstance(self.layout.get(axis, {}), dict) for axis in ("xaxis", "yaxis"))
        if not (axes and isinstance(self.layout.get("height", HEIGHT), int | float)):
            raise TypeError("in a plot's layout, xaxis and yaxis are dicts, and height is a number")

    @property
    def height(self) -> int:
        return int(self.layout.get("height", HEIGHT))

    def figure(self) -> dict[str, Any]:
        layout: dict[str, Any] = {
            "title": {"text": escape_label(self.title), "font": {"size": 15}, "x": 0.02},
            "colorway": COLOURS,
            "margin": {"l": 60, "r": 20, "t": 45, "b": 50},
            "font": {"family": "Helvetica, Arial, sans-serif", "size": 12},
            "showlegend": any(trace.get("name") and trace.get("showlegend", True) for trace in self.traces),
        }
        if self.subtitle:
            layout["title"]["subtitle"] = {"text": escape_label(self.subtitle)}
            layout["margin"]["t"] += 20
        layout |= self.layout
        for axis, title, more in (("xaxis", self.x, {}), ("yaxis", self.y, {"rangemode": "tozero"})):
            layout[axis] = {
                "title": {"text": escape_label(title)},
                "automargin": True,
                **more,
                **self.layout.get(axis, {}),
            }
        return {"data": list(self.traces), "layout": layout}


class TextTable(msgspec.Struct, frozen=True):
    """A table of text in a report."""

    heads: Sequence[str]
    rows: Sequence[Sequence[str]]
    style: Literal["narrow", "wide", "prose"] = "narrow"
    """The last two take the page's whole width, and the cells of prose wrap."""
    name: str = ""
    """What `gridloom report --table` calls it. By default that is made from its section's title."""


class Section(msgspec.Struct, frozen=True):
    title: str
    parts: Sequence[Plot | TextTable]


def sentence_table(sentences: Sequence[str]) -> list[TextTable]:
    """A table with a row for each sentence, or none if there are none."""
    return [TextTable([""], [[text] for text in sentences], "prose")] if sentences else []


def truncation_note(most: int, count: int, things: str) -> str:
    """The note for a plot that leaves some out."""
    return f"The first {most:,} of {count:,} {things}." if count > most else ""


def escape_label(text: object) -> str:
    """Escapes a label, in which Plotly would otherwise read HTML tags and links."""
    return str(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def line(name: str, x: Sequence[Any], y: Sequence[Any], **more: Any) -> Trace:
    """A line. A long one is thinned evenly and keeps its last point, unless a `mode` gives it markers.

    One with a point between two gaps gets markers, since a line alone would not show that point.
    """
    step = 1 if "mode" in more else 1 + len(x) // MAX_POINTS
    x, y = ([*values[::-step]][::-1] for values in (x, y))
    gaps = [True, *(value is None for value in y), True]
    alone = any(before and not own and after for before, own, after in zip(gaps, gaps[1:], gaps[2:], strict=False))
    return {
        "type": "scatter",
        "mode": "markers" if len(x) < 2 else "lines+markers" if alone else "lines",
        "name": escape_label(name),
        "x": x,
        "y": y,
    } | more


def bars(names: Sequence[str], values: Sequence[float | None], **more: Any) -> Trace:
    return {"type": "bar", "x": [escape_label(name) for name in names], "y": list(values)} | more


def spans(name: str, starts: Sequence[float], ends: Sequence[float], rows: Sequence[int], **more: Any) -> Trace:
    """Horizontal bars, as in a Gantt chart."""
    lengths = [end - start for start, end in zip(starts, ends, strict=True)]
    return {
        "type": "bar",
        "orientation": "h",
        "width": 0.8,
        "name": escape_label(name),
        "base": starts,
        "x": lengths,
        "y": rows,
    } | more


def time_axis(end_s: float) -> tuple[str, float]:
    """The title of a time axis for a run of this length, and the seconds in its unit."""
    unit = next((unit for unit, seconds in TIME_UNITS.items() if end_s >= 3 * seconds), "s")
    return f"model time ({unit})", TIME_UNITS[unit]


CATEGORY_AXIS = {"xaxis": {"type": "category"}}
"""The layout for bars whose names could pass for numbers or dates."""
