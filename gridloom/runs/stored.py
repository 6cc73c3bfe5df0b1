"""Reads the folder of a run or a study. Nothing in it is ever executed, since people send each other folders.

So what a user's system prints, plots and charts is saved as data, in `systems.json`, when its run ends.
"""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import msgspec

from gridloom.model.errors import InputError, did_you_mean, writing
from gridloom.protocol.figures.plots import Plot, Points, Section, escape_label, time_axis
from gridloom.protocol.figures.prometheus import Metrics
from gridloom.protocol.figures.summary import SummaryTable
from gridloom.readers.text import MB, read_text
from gridloom.runs.folder import FOLDER_FORMAT
from gridloom.runs.tables import UNWRITTEN, TableNotWritten, Tables, not_written
from gridloom.scenario.systems import SYSTEMS, WORKLOAD, built_in_sections

if TYPE_CHECKING:
    from gridloom.agents.own.checked import CheckedSystem

_SYSTEMS_FILE = "systems.json"


class SavedSystem(msgspec.Struct):
    """A user's system, as its run's folder keeps it."""

    metrics: Metrics
    tables: list[SummaryTable] = []
    plots: list[Plot] = []
    undrawn: dict[str, str] = {}
    """As in `StoredFolder`."""


def read_summary(path: Path) -> dict[str, Any]:
    """The summary of a run or a study, from its folder or its file."""
    file = path / "summary.json" if path.is_dir() else path
    remedy = "Name a run's folder or its summary.json."
    if not file.exists():
        raise InputError("there is no such run", remedy, path)
    try:
        summary = json.loads(read_text(file, 200 * MB))
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"this is not JSON ({error})", remedy, file) from None
    if not isinstance(summary, dict) or not {"format", "complete"} <= summary.keys():
        raise InputError("this is not the summary of a run", remedy, file)
    if summary["format"] != FOLDER_FORMAT:
        problem = f"this version of gridloom reads format {FOLDER_FORMAT}, not {summary['format']!r:.20}"
        raise InputError(problem, "Upgrade gridloom.", file)
    return summary


def save_systems(systems: Sequence[CheckedSystem], folder: Path, summary: dict[str, Any]) -> list[str]:
    """Writes `systems.json`, with tables and plots once the summary has figures. Returns warnings.

    A mistake in a table or a plot is only a warning, since it leaves the figures right.
    """
    saved, warnings = {system.section: SavedSystem(system.metrics) for system in systems}, []
    for system in filter(lambda system: system.section in summary, systems):
        own = saved[system.section]
        run = StoredFolder(folder, summary=deepcopy(summary))  # The summary is written later, and must not change.
        try:
            own.tables = system.call("summary_tables", list[SummaryTable], "[SummaryTable(...)]", run.summary)
            own.plots = system.call("plots", list[Plot], "[Plot(...)]", run)
        except TableNotWritten:
            run.undrawn[system.metrics.title or system.section] = min(run.asked.intersection(run.unwritten))
        except InputError as error:
            warnings.append(f"the report of [{system.section}] is incomplete: {error}")
        own.undrawn, known = run.undrawn, {*run.tables, *run.unwritten}
        for table in sorted(run.asked - known):
            if hint := did_you_mean(table, known - run.asked):
                warnings.append(f"{system.cls.__name__} plots the table '{table}', which no agent wrote. {hint}")
    if saved:
        draft = folder / "systems.draft"
        with writing(folder / _SYSTEMS_FILE):
            draft.write_bytes(msgspec.json.encode(saved))
        draft.replace(folder / _SYSTEMS_FILE)
    return warnings


def saved_systems(folder: Path, expected: bool) -> dict[str, SavedSystem]:
    """The users' systems of a run, by section. `expected` is whether the run had any."""
    if not expected:
        return {}
    file = folder / _SYSTEMS_FILE
    try:
        return msgspec.json.decode(read_text(file, 200 * MB), type=dict[str, SavedSystem])
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        problem = f"the file is missing, or is not as the run wrote it ({getattr(error, 'problem', error)})"
        raise InputError(problem, "Put it back, or run the folder again.", file) from None


def summary_tables(summary: Mapping[str, Any], folder: Path) -> Iterator[tuple[str, SummaryTable]]:
    """The printed tables of a run, each with its system's section."""
    for section in built_in_sections(summary):
        yield from ((section, table) for table in SYSTEMS[section].summary_tables(summary))
    for section, saved in saved_systems(folder, "systems" in summary).items():
        yield from ((section, table) for table in saved.tables)


class StoredFolder:
    """The folder of a finished run or study. It is the `StoredRun` that systems' `plots` read."""

    def __init__(self, path: Path, host: str | None = None, summary: dict[str, Any] | None = None) -> None:
        self.summary = summary or read_summary(path)
        self.folder = path if path.is_dir() else path.parent
        if "tables" not in self.summary:
            resume = ", or resume it with the same command" if "study" in self.summary else ""
            raise InputError("it is still going, or was stopped before it had figures", f"Let it end{resume}.", path)
        self.unwritten: Mapping[str, int] = self.summary.get(UNWRITTEN, {})
        self.tables = Tables(self.folder, self.summary["tables"])
        self.undrawn: dict[str, str] = {}
        """The title of each plot that is left out, with a table that it needs and that was not written."""
        self.time_title, self.unit_s = time_axis(self.summary.get("end_s", 0.0))
        self.ends_s: Sequence[float] = [self.summary.get("end_s", 0.0)]
        self.host_was_read = False
        self.asked: set[str] = set()
        """The tables whose rows were asked for."""
        self._host = host
        self._series: dict[tuple[str, str], dict[str, Points]] | None = None

    @property
    def host(self) -> str | None:
        self.host_was_read = True
        return self._host

    def plot_sections(self) -> list[Section]:
        """The plots of each system that took part in the run, the workload's first."""
        built_in = (SYSTEMS[name] for name in sorted(built_in_sections(self.summary), key=WORKLOAD.__ne__))
        # A built-in system's `plots` is a static method.
        sections = [Section(cls.metrics.title, list(cast(Any, cls).plots(self))) for cls in built_in]
        for own in saved_systems(self.folder, "systems" in self.summary).values():
            plots = [replace(plot, traces=_as_text(plot.traces), layout=_as_text(plot.layout)) for plot in own.plots]
            sections.append(Section(own.metrics.title, plots))
            self.undrawn |= own.undrawn
        return sections

    def can_plot(self, title: str, *tables: str) -> bool:
        for table in filter(self.unwritten.__contains__, tables):
            self.undrawn[title] = table
            return False
        return True

    def undrawn_plots(self) -> dict[str, InputError]:
        """By title, why each plot that `plot_sections` has left out is missing."""
        effect = "the plot '{}' is missing: ".format
        return {title: not_written(table, self.folder, effect(title)) for title, table in self.undrawn.items()}

    def rows(self, table: str) -> Iterator[dict[str, Any]]:
        self.asked.add(table)
        if table in self.unwritten:
            raise not_written(table, self.folder)
        if table not in self.tables:
            return
        try:
            yield from self.tables.rows(table)
        except (FileNotFoundError, ValueError):
            file = self.folder / f"{table}.csv"
            raise InputError("the table is missing, or is not as the run wrote it", "Put it back.", file) from None

    def series_names(self, system: str) -> list[str]:
        return [name for owner, name in self._all_series() if owner == system]

    def series(self, system: str, name: str) -> dict[str, Points]:
        return self._all_series().get((system, name), {})

    def _all_series(self) -> dict[tuple[str, str], dict[str, Points]]:
        if self._series is None:
            self._series = defaultdict(dict)
            for row in self.rows("series"):
                times, values = self._series[row["system"], row["name"]].setdefault(row["labels"] or "", ([], []))
                times.append(row["time_s"] / self.unit_s)
                values.append(row["value"])
        return self._series


def _as_text(value: Any) -> Any:
    """Escapes every string in a saved plot, unless it is escaped already, so that Plotly reads no tag or link."""
    import html  # Only a report needs it.

    if isinstance(value, dict):
        return {key: _as_text(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_as_text, value))
    return escape_label(html.unescape(value)) if isinstance(value, str) else value
