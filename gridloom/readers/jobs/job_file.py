"""Reads a file of jobs: a log in the Standard Workload Format, or a table with a bag of equal tasks on each row."""

from __future__ import annotations

import re
from itertools import pairwise
from pathlib import Path

from gridloom.model.errors import InputError
from gridloom.model.settings import whole
from gridloom.model.units import parse_number, parse_size, parse_time, parse_work
from gridloom.model.workload import MAX_BAG_TASKS, Bag, IdenticalTasks, JobLog, Task
from gridloom.readers.jobs.swf import is_swf, read_swf
from gridloom.readers.tables.columns import Columns
from gridloom.readers.tables.schema import Schema
from gridloom.readers.tables.table import Table
from gridloom.readers.text import MB, read_text

LIMIT_BYTES = 500 * MB


def _parse_count(cell: object) -> float:
    if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", str(cell)):
        raise InputError(f"the mark in '{cell}' could mark thousands", "Write the number without it.")
    return float(whole(1, MAX_BAG_TASKS)(parse_number(cell)))


SCHEMA = Schema(
    {
        "arrival": ("(arrival|submit)( ?time)?", parse_time),
        "tasks": ("tasks|processors|count", _parse_count),
        "work": ("work|run ?time|task", parse_work),
        "input": ("input( ?size)?", parse_size),
        "output": ("output( ?size)?", parse_size),
    },
    labels=r"((job|bag) ?)?(id|name|no\.?|number|#|)",
)


def is_job_file(text: str, path: Path) -> bool:
    """A column of counts does not make a table of jobs: other tables have one too."""
    table = Table(text, path, SCHEMA)
    return (len(table.header) > 1 and bool({"arrival", "work"} & {*table.names})) or is_swf(text, path)


def read_jobs(path: Path) -> JobLog:
    text = read_text(path, LIMIT_BYTES)
    log = read_swf(text, path) if is_swf(text, path) else _read_job_table(Table(text, path, SCHEMA))
    if not log.records:
        raise InputError("the file has no jobs", "Give one job on each line.", path)
    return log


def _read_job_table(table: Table) -> JobLog:
    if "work" not in table.names:
        remedy = f"Begin with a header that names work and any of {', '.join(SCHEMA.columns)}"
        raise table.error(0, "no column gives the work of a task", f"{remedy}; or call an SWF log NAME.swf.")
    columns = Columns(table, ["arrival"])
    if table.header[table.places["work"]].lower().startswith("run"):
        table.units["work"] = table.units["work"] or "s"
    arrivals, counts = _arrivals(table, columns), columns.required("tasks", default=1.0)
    sizes = [columns.values(name) if table.has(name) else [None] * len(counts) for name in ("input", "output")]
    rows = zip(arrivals, counts, columns.required("work"), *sizes, strict=True)
    bags = (Bag(at, int(n), IdenticalTasks(Task(work, a or 0.0, b or 0.0))) for at, n, work, a, b in rows)
    return JobLog(list(bags), columns.warnings)


def _arrivals(table: Table, columns: Columns) -> list[float]:
    arrivals, cells = columns.required("arrival", default=0.0), columns.cells.get("arrival", [])
    if columns.dated:
        first_s = min(arrivals)
        return [arrival - first_s for arrival in arrivals]
    if cells and not table.units["arrival"] and all(re.fullmatch(r"[345]\d{4}([.,]\d+)?", cell) for cell in cells):
        problem = "the arrivals could be seconds, or a spreadsheet's numbers for dates"
        remedy = "Format them as dates, or call the column 'arrival (d)' or 'arrival (s)'."
        raise table.error(columns.lines[0], problem, remedy)
    clocked = ((time, line) for time, line, cell in zip(arrivals, columns.lines, cells, strict=False) if ":" in cell)
    for (before, _), (time, line) in pairwise(clocked):
        if time < before:
            problem = "the time of day goes back, perhaps past midnight"
            raise table.error(line, problem, "Add dates, or sort the rows.")
    return arrivals
