"""Files of availability: event tables of the Failure Trace Archive, and plain tables of intervals."""

from __future__ import annotations

from pathlib import Path

from gridloom.readers.hosts import interval_table
from gridloom.readers.hosts.fta import has_event_header, read_event_table
from gridloom.readers.hosts.traces import Trace
from gridloom.readers.text import MB, read_text

LIMIT_BYTES = 2000 * MB


def lists_intervals(text: str, path: Path) -> bool:
    return interval_table.is_interval_table(interval_table.FORM.sheet(text, path)) and not has_event_header(text, path)


def read_trace(path: Path) -> Trace:
    text = read_text(path, LIMIT_BYTES)
    if lists_intervals(text, path):
        return interval_table.read_interval_table(interval_table.FORM.sheet(text, path))
    return read_event_table(text, path)
