"""Reads an availability file: a Failure Trace Archive event table, or a plain table of intervals."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from gridloom.model.errors import InputError
from gridloom.readers.hosts import fta, interval_table
from gridloom.readers.hosts.traces import Trace
from gridloom.readers.kinds import reads
from gridloom.readers.tables.table import Table
from gridloom.readers.text import MB, read_text

LIMIT_BYTES = 2000 * MB


def is_interval_table(text: str, path: Path) -> bool:
    with suppress(InputError):
        if fta.has_event_header(Table(text, path, fta.SCHEMA)):
            return False
    names = set(Table(text, path, interval_table.SCHEMA).names)
    return "start" in names and bool(names & {"end", "length"})


@reads("a trace of availability")
def read_trace(path: Path) -> Trace:
    text = read_text(path, LIMIT_BYTES)
    return (interval_table.read_interval_table if is_interval_table(text, path) else fta.read_event_table)(text, path)
