# Compiled with mypyc.
"""What agents record: running totals, table rows, and the digest over both."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from itertools import chain
from typing import Any, Final

from mypy_extensions import i32

from gridloom.kernel.recording.digest import Digest
from gridloom.kernel.recording.histogram import LogHistogram
from gridloom.protocol.output import MAX_LABEL_SETS, Histogram, Output, Rows, Total

MAX_SERIES: Final = 500_000
MAX_TABLES: Final = 200
MAX_COLUMN_SETS: Final = 10_000
_BATCH_ROWS: Final = 2048
_SMALL_INT: Final = 1 << 60
_TABLE_NAME: Final = re.compile(r"[a-z0-9_][a-z0-9_-]{0,79}", re.IGNORECASE | re.ASCII)
_RESERVED_TABLES: Final = ("hosts", "messages", "records", "series")
_RESERVED_COLUMNS: Final = ("time_s", "agent")


class Series:
    """The running totals of one record name and set of labels."""

    def __init__(
        self, number: int, system: str, name: str, labels: tuple[tuple[str, str], ...], histogram: LogHistogram
    ) -> None:
        self.number = float(number)
        self.histogram = histogram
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


class RowBuffer:
    """The rows of one table that have the same columns, until they are emitted."""

    def __init__(self, number: int, system: str, table: str, columns: tuple[str, ...]) -> None:
        self.number = float(number)
        self.system = system
        self.table = table
        self.columns = columns
        self.all_columns = (*_RESERVED_COLUMNS, *columns)
        self.rows: list[list[Any]] = []


class Recorder:
    def __init__(self, emit: Callable[[Output], None]) -> None:
        self.digest = Digest()
        self.watch: Callable[[str, str], None] | None = None
        """Is told of each row: its agent and its table."""
        self._emit = emit
        self._series: list[Series] = []
        self._unreported: list[Series] = []
        self._series_by_key: dict[tuple[str, ...], Series] = {}
        self._histograms: dict[tuple[str, str], dict[tuple[tuple[str, str], ...], LogHistogram]] = {}
        """By system and name, then by labels."""
        self._last: Series | None = None
        """The latest series without labels, which is usually the next one too."""
        self._buffers: dict[object, RowBuffer] = {}
        self._current_buffers: dict[str, RowBuffer] = {}
        self._kept: list[tuple[RowBuffer, list[Any]]] | None = None

    def keep_rows(self) -> list[tuple[RowBuffer, list[Any]]]:
        """From now on, each row is also appended to the list that this returns."""
        self._kept = []
        return self._kept

    def series(self, system: str, name: str, labels: dict[str, object]) -> Series:
        series = self._last
        if series is None or labels or series.name is not name or series.system is not system:
            series = self._series_of(system, name, labels)
            if not labels:
                self._last = series
        return series

    def record(self, time: float, agent: i32, series: Series, value: float) -> None:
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
        series.histogram.add(value)
        digest = self.digest
        digest.number(time)
        digest.number(float(agent) * MAX_SERIES + series.number)
        digest.number(value)

    def row(
        self, time: float, address: str, system: str, table: str, columns: tuple[str, ...], cells: list[object]
    ) -> None:
        if not (isinstance(columns, tuple) and isinstance(cells, list)):
            raise TypeError(f"row({table!r}, ...) takes a tuple of column names and a list of cells")
        buffer = self._current_buffers.get(table)
        if (
            buffer is None
            or buffer.system is not system
            or not (buffer.columns is columns or buffer.columns == columns)
        ):
            buffer = self._switch_buffer(system, table, columns)
        if len(cells) != len(columns):
            raise ValueError(f"row({table!r}, ...) has {len(columns)} columns and {len(cells)} cells")
        digest = self.digest
        digest.number(time)
        digest.number(buffer.number)
        digest.text(address)
        start: list[object] = [time, address]
        row = start + cells
        for k, cell in enumerate(cells):
            if not _is_plain_cell(cell):
                cell = row[k + 2] = _plain_cell(table, columns[k], cell)
            if isinstance(cell, str):
                digest.text(cell)
            elif isinstance(cell, int):
                digest.number(float(cell))
            elif isinstance(cell, float):
                digest.number(cell)
            else:
                digest.number(-math.inf)
        buffer.rows.append(row)
        if self._kept is not None:
            self._kept.append((buffer, row))
        if self.watch is not None:
            self.watch(address, table)
        if len(buffer.rows) >= _BATCH_ROWS:
            self._emit_rows(buffer)

    def totals(self) -> list[Total]:
        return [series.total() for series in self._series if series.count]

    def histograms(self) -> list[Histogram]:
        return [
            Histogram(system, name, labels, histogram.bins())
            for (system, name), by_labels in self._histograms.items()
            for labels, histogram in by_labels.items()
        ]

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
        for buffer in self._current_buffers.values():
            self._emit_rows(buffer)

    def _switch_buffer(self, system: str, table: str, columns: tuple[str, ...]) -> RowBuffer:
        buffer = self._buffers.get((system, table, columns)) or self._new_buffer(system, table, columns)
        previous = self._current_buffers.get(table)
        if previous is not None and previous is not buffer:
            self._emit_rows(previous)  # Rows stay in order of time.
        self._current_buffers[table] = buffer
        return buffer

    def _emit_rows(self, buffer: RowBuffer) -> None:
        if buffer.rows:
            rows = buffer.rows
            buffer.rows = []
            self._emit(Rows(buffer.table, buffer.system, buffer.all_columns, rows))

    def _series_of(self, system: str, name: str, labels: dict[str, object]) -> Series:
        """Sorting the labels would cost more than all the rest, so a series is also found by their given order."""
        parts = [system, name]
        for label, text in labels.items():
            parts.append(label)
            parts.append(str(text))
        key = tuple(parts)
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
        by_labels = self._histograms.setdefault((system, name), {})
        key = labels if len(by_labels) < MAX_LABEL_SETS else ()
        series = Series(len(self._series), system, name, labels, by_labels.setdefault(key, LogHistogram()))
        self._series.append(series)
        return series

    def _new_buffer(self, system: str, table: str, columns: tuple[str, ...]) -> RowBuffer:
        _check_names("row", (table, *columns))
        if not _TABLE_NAME.fullmatch(table) or table.lower() in _RESERVED_TABLES:
            raise ValueError(
                f"row({table!r}, ...): a table's name becomes a file's, so use up to 80 letters, digits, _ and -, "
                f"and none of {', '.join(_RESERVED_TABLES)}"
            )
        for other in self._current_buffers:
            if other != table and other.lower() == table.lower():
                raise ValueError(f"row({table!r}, ...): on many disks that is the file of the table {other!r}")
        if any(name in _RESERVED_COLUMNS for name in columns):
            raise ValueError(f"row({table!r}, ...): every row gets time_s and agent; give your column another name")
        if len(set(columns)) < len(columns):
            raise ValueError(f"row({table!r}, ...) has two columns of one name")
        too_many_tables = table not in self._current_buffers and len(self._current_buffers) >= MAX_TABLES
        if too_many_tables or len(self._buffers) >= MAX_COLUMN_SETS:
            raise ValueError(
                f"row({table!r}, ...) passes the limit of {MAX_TABLES} tables or {MAX_COLUMN_SETS:,} sets of columns. "
                "Put what varies in a column."
            )
        self.digest.text(repr((system, table, columns)))
        buffer = self._buffers[(system, table, columns)] = RowBuffer(len(self._buffers), system, table, columns)
        return buffer


def _check_names(method: str, names: tuple[object, ...]) -> None:
    if not all(isinstance(name, str) for name in names):
        raise TypeError(f"{method}({names[0]!r}, ...): each name must be a str, but they are {names!r:.200}")


def _is_plain_cell(value: object) -> bool:
    if type(value) is int:
        return -_SMALL_INT <= value < _SMALL_INT
    return type(value) is float or type(value) is str or type(value) is bool or value is None


def _plain_cell(table: str, name: str, value: Any) -> object:
    kind = type(value)
    if _is_plain_cell(value):
        return value
    if kind.__module__ == "numpy" and value.ndim == 0:
        return _plain_cell(table, name, value.item())
    if isinstance(value, str):
        return str(value)
    if isinstance(value, int):
        return int(value) if -(2**63) <= value < 2**63 else float(value)
    raise TypeError(f"row({table!r}, {name}=...) got a {kind.__name__}: a cell is a number, string, boolean or None")
