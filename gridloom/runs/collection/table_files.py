"""The CSV files of a run that is going, and the tables that it leaves out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from gridloom.model.errors import nearest, suggest
from gridloom.protocol.output import Rows
from gridloom.runs.collection.table_writer import TableWriter
from gridloom.scenario.build import Scenario
from gridloom.scenario.tables import ALL_TABLES, built_in_tables


class TableFiles:
    """Writes the agents' tables that the scenario chooses, and all others. With `only`, it writes just those."""

    def __init__(self, scenario: Scenario, folder: Path, only: Collection[str] | None) -> None:
        self.unwritten: Counter[str] = Counter()
        """The number of rows of each of the agents' tables that is left out."""
        self.doubts: list[str] = []
        """Warnings to show at once, since a long run could otherwise end without the table that it was made for."""
        self._choice = scenario.tables or ALL_TABLES
        self._built_in = list(built_in_tables(scenario.possible_sections))
        self._folder = folder
        self._only = only
        self._writers: dict[str, TableWriter] = {}

    def wants(self, table: str) -> bool:
        """For a table that is not the agents'. One that shares its name with theirs is written whole or not at all."""
        return table not in self.unwritten and (self._only is None or table in self._only)

    def write(self, table: str, columns: tuple[str, ...], rows: Sequence[Sequence[Any]]) -> None:
        if self.wants(table):
            self._writer(table).write(columns, rows)

    def write_events(self, rows: Rows) -> None:
        table = rows.table
        if table in self._writers or (table not in self.unwritten and self._chooses(rows)):
            self._writer(table).write(rows.columns, rows.rows)
            return
        if table not in self.unwritten and (glob := nearest(table.lower(), self._unmatched(), 0.8)):
            self.doubts.append(f"the key tables leaves out '{table}', and has '{glob}', which has no rows so far.")
        self.unwritten[table] += len(rows.rows)

    def warnings(self) -> Iterator[str]:
        """Of names that fit no table. Users' agents do not declare theirs, so this is known only at the end."""
        for glob in self._unmatched():
            hint = f" {suggest(glob, self.unwritten)}" if self.unwritten else ""
            yield f"the key tables has '{glob}', but no agent wrote such a table.{hint}"

    def close(self) -> dict[str, Any]:
        """Returns the summary's entry for each table."""
        return {name: writer.close() for name, writer in sorted(self._writers.items())}

    def _chooses(self, rows: Rows) -> bool:
        if self._only is not None:
            return rows.table in self._only
        return rows.system == "ctl" or self._choice.includes(rows.table)

    def _unmatched(self) -> list[str]:
        return self._choice.unmatched([*self._built_in, *self._writers, *self.unwritten])

    def _writer(self, table: str) -> TableWriter:
        if table not in self._writers:
            self._writers[table] = TableWriter(self._folder / f"{table}.csv")
        return self._writers[table]
