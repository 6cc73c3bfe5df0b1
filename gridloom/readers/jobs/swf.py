"""Reads the Standard Workload Format (SWF) of the Parallel Workloads Archive. Each processor of a job is a task."""

from __future__ import annotations

import math
import re
from contextlib import suppress
from pathlib import Path

from gridloom.model.errors import InputError
from gridloom.model.units import REFERENCE_SPEED
from gridloom.model.workload import MAX_BAG_TASKS, Bag, IdenticalTasks, JobLog, Task
from gridloom.readers.tables.schema import Schema
from gridloom.readers.tables.table import Table
from gridloom.readers.text import MB, suffix

FIELDS = 18
_USED = {"submit time": 1, "run time": 3, "processors": 4, "requested processors": 7, "status": 10}
_PARTIAL = (2, 3, 4)
"""The statuses of the pieces of a job that was swapped out. Another record sums them up."""


def is_swf(text: str, path: Path) -> bool:
    """By its name, or by a first row of 18 values that is not under the header of a table of jobs."""
    if suffix(path) == ".swf":
        return True
    with suppress(InputError):
        table = _table(text[:MB], path)
        headed = any(re.search(r"(?i)\b(work|tasks)\b", title) for _, title in table.titles + table.comments)
        return not headed and len(next(table.rows(), (0, []))[1]) == FIELDS
    return False


def read_swf(text: str, path: Path) -> JobLog:
    table = _table(text, path)
    records: list[Bag | str] = []
    for line, cells in table.rows():
        if len(cells) != FIELDS:
            raise table.wrong_width(line, cells, f"the format's {FIELDS} fields, with -1 for an unknown one")
        submit_s, run_s, given, requested, status = (_field(table, cells[k], line, name) for name, k in _USED.items())
        processors = given if given > 0 else requested
        if processors > MAX_BAG_TASKS or not processors.is_integer():
            remedy = f"Give a whole number up to {MAX_BAG_TASKS:,}."
            raise table.error(line, f"a job cannot have {processors:g} processors", remedy)
        if status in _PARTIAL:
            records.append("part of another record")
        elif min(submit_s, run_s, processors - 1) < 0:
            records.append(f"no {'submit time' if submit_s < 0 else 'run time' if run_s < 0 else 'processors'}")
        else:
            records.append(Bag(submit_s, int(processors), IdenticalTasks(Task(run_s * REFERENCE_SPEED))))
    return JobLog(records, table.title_warnings())


def _table(text: str, path: Path) -> Table:
    """Without the format's comments, which begin with a semicolon."""
    return Table(re.sub(r'(?m)^[ \t]*"?;(?![; ]*$|-?\d+;).*', "", text), path, Schema({}, positional=True))


def _field(table: Table, cell: str, line: int, name: str) -> float:
    if cell.startswith("-1") and re.fullmatch(r"-1([.,]0*)?", cell):
        return -1.0
    value = table.numbers.parse(cell, line, name)
    if not math.isfinite(value * REFERENCE_SPEED):
        raise table.error(line, f"the {name} {cell!r:.40} is too large", "Write it in seconds.")
    return value
