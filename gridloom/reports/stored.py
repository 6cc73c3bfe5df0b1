"""A folder that a run or a study has left."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

from gridloom.model.errors import InputError
from gridloom.protocol.figures.plots import Points, Section, time_axis
from gridloom.runs.compare import read_summary
from gridloom.runs.tables import Tables
from gridloom.scenario.systems import SYSTEMS


class Stored:
    def __init__(self, path: Path, host: str | None = None) -> None:
        self.host = host
        self.summary = read_summary(path)
        self.folder = path if path.is_dir() else path.parent
        if "tables" not in self.summary:
            resume = ", or resume it with the same command" if "study" in self.summary else ""
            raise InputError("it is still going, or was stopped before it had figures", f"Let it end{resume}.", path)
        self.tables = Tables(self.folder, self.summary["tables"])
        self.time_title, self.unit_s = time_axis(self.summary.get("end_s", 0.0))
        self._series: dict[tuple[str, str], dict[str, Points]] | None = None

    def plot_sections(self) -> list[Section]:
        """The plots of each system that took part in the run, the workload's first."""
        return [
            Section(system.metrics.title, list(cast(Any, system).plots(self)))
            for section, system in sorted(SYSTEMS.items(), key=lambda item: item[0] != "workload")
            if self.summary.get("records" if section == "agents" else section)
        ]

    def rows(self, table: str) -> Iterator[dict[str, Any]]:
        if table not in self.tables:
            return
        try:
            yield from self.tables.rows(table)
        except (FileNotFoundError, ValueError):
            file = self.folder / f"{table}.csv"
            raise InputError("the table is missing, or is not as the run wrote it", "Put it back.", file) from None

    def series_names(self, system: str) -> list[str]:
        return [name for owner, name in self.all_series() if owner == system]

    def series(self, system: str, name: str) -> dict[str, Points]:
        """By their labels, with times in the axis's unit."""
        return self.all_series().get((system, name), {})

    def all_series(self) -> dict[tuple[str, str], dict[str, Points]]:
        if self._series is None:
            self._series = defaultdict(dict)
            for row in self.rows("series"):
                times, values = self._series[row["system"], row["name"]].setdefault(row["labels"] or "", ([], []))
                times.append(row["time_s"] / self.unit_s)
                values.append(row["value"])
        return self._series
