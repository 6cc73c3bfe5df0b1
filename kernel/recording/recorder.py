"""What agents record: running totals, table rows, and the digest over both."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from itertools import chain
from typing import Any, Final

from gridloom.kernel.recording.digest import Digest
from gridloom.protocol.output import Output, Rows, Total

MAX_SERIES: Final = 500_000
MAX_TABLES: Final = 200
MAX_LAYOUTS: Final = 10_000
_BATCH: Final = 2048
_WHOLE: Final = 1 << 60
_TABLE_NAME: Final = re.compile(r"[a-z0-9_][a-z0-9_-]{0,79}", re.IGNORECASE | re.ASCII)
_OWN_TABLES: Final = ("hosts", "messages", "records", "series")
_OWN_COLUMNS: Final = ("time_s", "agent")


class Series:
    def __init__(self, number: int, system: str, name: str, labels: tuple[tuple[str, str], ...]) -> None:
        self.number = float(number)
        self.system = system
        self.name = name
        self.labels = labels
        self.count = 0
        self.sampled_count = 0
        self.unreported = False
        self.sum = 0.0
        self.min = math.inf
        self.max = -math.inf

    def total(self) -> Total:
        return Total(self.system, self.name, self.labels, self.count, self.sum, self.min, self.max)


class Layout:
    """The rows of one table that have the same columns, until they are emitted."""

    def __init__(self, number: int, system: str, table: str, columns: tuple[str, ...]) -> None:
        self.number = float(number)
        self.system = system
        self.table = table
        self.columns = columns
        self.rows: list[list[Any]] = []


class Recorder:
    def __init__(self, emit: Callable[[Output], None]) -> None:
        self.digest = Digest()
        self._emit = emit
        self._series: list[Series] = []
        self._unreported: list[Series] = []
        self._series_by_key: dict[tuple[str, ...], Series] = {}
        self._last: Series | None = None
        """The latest series without labels, which is usually the next one too."""
        self._layouts: dict[object, Layout] = {}
        self._open_layouts: dict[str, Layout] = {}

    def series(self, system: str, name: str, labels: dict[str, object]) -> Series:
        series = self._last
        if series is None or labels or series.name is not name or series.system is not system:
            series = self._series_of(system, name, labels)
            if not labels:
                self._last = series
        return series

    def record(self, time: float, agent: int, series: Series, value: float) -> None:
        total = series.sum + value
        if not -math.inf < total < math.inf:
            raise ValueError(f"record({series.name!r}, {value}): the value, and the sum of all, must be finite numbers")
        if not series.unreported:
            series.unreported = True
            self._unreported.append(series)
        series.count += 1
        series.sum = total
        if value < series.min:
            series.min = value
        if value > series.max:
            series.max = value
        digest = self.digest
        digest.number(time)
        digest.number(agent * float(MAX_SERIES) + series.number)
        digest.number(value)

    def row(
        self, time: float, address: str, system: str, table: str, columns: tuple[str, ...], cells: list[object]
    ) -> None:
        if not (isinstance(columns, tuple) and isinstance(cells, list)):
            raise TypeError(f"row({table!r}, ...) takes a tuple of column names and a list of cells")
        layout = self._open_layouts.get(table)
        if (
            layout is None
            or layout.system is not system
            or not (layout.columns is columns or layout.columns == columns)
        ):
            layout = self._open_layout(system, table, columns)
        if len(cells) != len(columns):
            raise ValueError(f"row({table!r}, ...) has {len(columns)} columns and {len(cells)} cells")
        digest = self.digest
        digest.number(time)
        digest.number(layout.number)
        digest.text(address)
        start: list[object] = [time, address]
        row = start + cells
        for k, value in enumerate(cells):
            cell = row[k + 2] = _cell(table, columns[k], value)
            if isinstance(cell, str):
                digest.text(cell)
            elif isinstance(cell, int):
                digest.number(float(cell))
            elif isinstance(cell, float):
                digest.number(cell)
            else:
                digest.number(-math.inf)
        layout.rows.append(row)
        if len(layout.rows) >= _BATCH:
            self._emit_rows(layout)

    def totals(self) -> list[Total]:
        return [series.total() for series in self._series if series.count]

    def changed_totals(self) -> list[Total]:
        """The totals that changed since the last call."""
        changed = [series for series in self._series if series.count != series.sampled_count]
        for series in changed:
            series.sampled_count = series.count
        return [series.total() for series in changed]

    def unreported_totals(self) -> list[Total]:
        """Like `changed_totals`, but for progress reports. It takes no time for the unchanged ones."""
        unreported = self._unreported
        self._unreported = []
        for series in unreported:
            series.unreported = False
        return [series.total() for series in unreported]

    def flush(self) -> None:
        for layout in self._open_layouts.values():
            self._emit_rows(layout)

    def _open_layout(self, system: str, table: str, columns: tuple[str, ...]) -> Layout:
        layout = self._layouts.get((system, table, columns)) or self._new_layout(system, table, columns)
        previous = self._open_layouts.get(table)
        if previous is not None and previous is not layout:
            self._emit_rows(previous)  # Rows stay in order of time.
        self._open_layouts[table] = layout
        return layout

    def _emit_rows(self, layout: Layout) -> None:
        if layout.rows:
            rows = layout.rows
            layout.rows = []
            self._emit(Rows(layout.table, layout.system, (*_OWN_COLUMNS, *layout.columns), rows))

    def _series_of(self, system: str, name: str, labels: dict[str, object]) -> Series:
        """Sorting the labels would cost more than all the rest, so a series is also kept under them as they came."""
        spelling = [system, name]
        for label, text in labels.items():
            spelling.append(label)
            spelling.append(str(text))
        key = tuple(spelling)
        series = self._series_by_key.get(key)
        if series is None:
            pairs = tuple(sorted(zip(key[2::2], key[3::2], strict=True)))
            in_order = (system, name, *chain.from_iterable(pairs))
            series = self._series_by_key.get(in_order) or self._new_series(system, name, pairs)
            self._series_by_key[key] = self._series_by_key[in_order] = series
        return series

    def _new_series(self, system: str, name: str, labels: tuple[tuple[str, str], ...]) -> Series:
        _check_names("record", (name, *[label[0] for label in labels]))
        if len(self._series) >= MAX_SERIES:
            raise ValueError(
                f"record({name!r}, ...) passes the limit of {MAX_SERIES:,} combinations of name and labels. "
                "Use row() for what has a different label each time."
            )
        self.digest.text(repr((system, name, labels)))
        series = Series(len(self._series), system, name, labels)
        self._series.append(series)
        return series

    def _new_layout(self, system: str, table: str, columns: tuple[str, ...]) -> Layout:
        _check_names("row", (table, *columns))
        if not _TABLE_NAME.fullmatch(table) or table.lower() in _OWN_TABLES:
            raise ValueError(
                f"row({table!r}, ...): a table's name becomes a file's, so use up to 80 letters, digits, _ and -, "
                f"and none of {', '.join(_OWN_TABLES)}"
            )
        for other in self._open_layouts:
            if other != table and other.lower() == table.lower():
                raise ValueError(f"row({table!r}, ...): on many disks that is the file of the table {other!r}")
        if any(name in _OWN_COLUMNS for name in columns):
            raise ValueError(f"row({table!r}, ...): every row gets time_s and agent; give your column another name")
        if len(set(columns)) < len(columns):
            raise ValueError(f"row({table!r}, ...) has two columns of one name")
        too_many_tables = table not in self._open_layouts and len(self._open_layouts) >= MAX_TABLES
        if too_many_tables or len(self._layouts) >= MAX_LAYOUTS:
            raise ValueError(
                f"row({table!r}, ...) passes the limit of {MAX_TABLES} tables or {MAX_LAYOUTS:,} sets of columns. "
                "Put what varies in a column."
            )
        self.digest.text(repr((system, table, columns)))
        layout = self._layouts[(system, table, columns)] = Layout(len(self._layouts), system, table, columns)
        return layout


def _check_names(method: str, names: tuple[object, ...]) -> None:
    if not all(isinstance(name, str) for name in names):
        raise TypeError(f"{method}({names[0]!r}, ...): each name must be a str, but they are {names!r:.200}")


def _cell(table: str, name: str, value: Any) -> object:
    kind = type(value)
    if kind is float or kind is str or kind is bool or value is None:
        return value
    if kind is int and -_WHOLE <= int(value) < _WHOLE:
        return value
    if kind.__module__ == "numpy" and value.ndim == 0:
        return _cell(table, name, value.item())
    if isinstance(value, str):
        return str(value)
    if isinstance(value, int):
        return int(value) if -(2**63) <= value < 2**63 else float(value)
    raise TypeError(f"row({table!r}, {name}=...) got a {kind.__name__}: a cell is a number, string, boolean or None")
