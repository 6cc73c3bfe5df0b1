"""Reads a table with a job of equal tasks on each row."""

from __future__ import annotations

import re
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from gridloom.model.dependencies import link_by_name
from gridloom.model.errors import InputError, located
from gridloom.model.hosts.host import parse_cores
from gridloom.model.settings import whole
from gridloom.model.units import REFERENCE_SPEED, parse_number, parse_size, parse_time, parse_work
from gridloom.model.workload import MAX_BAG_TASKS, After, Bag, IdenticalTasks, JobLog, Task
from gridloom.readers.jobs.swf import plain_id
from gridloom.readers.tables.columns import EMPTY, Columns
from gridloom.readers.tables.schema import Schema
from gridloom.readers.tables.table import Table


def _parse_count(cell: object) -> float:
    if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", str(cell)):
        raise InputError(f"the mark in '{cell}' could mark thousands", "Write the number without it.")
    return float(whole(1, MAX_BAG_TASKS)(parse_number(cell)))


def _parse_memory(cell: object) -> float:
    """It is never given in bits, so "8gb" can only mean bytes."""
    return parse_size(re.sub("b$", "B", str(cell)))


SCHEMA = Schema(
    {
        "arrival": ("(arrival|submit)( ?time)?", parse_time),
        "tasks": ("tasks|processors|n?procs?|count", _parse_count),
        "work": ("work|run ?time|task", parse_work),
        "input": ("input( ?size)?", parse_size),
        "output": ("output( ?size)?", parse_size),
        "threads": ("threads( per task)?|(cores|cpus) per task", parse_cores),
        "memory": ("(mem(ory)?|ram)( per task)?", _parse_memory),
        "depends_on": ("depends ?(on)?|dependenc(y|ies)|deps|after|parents?|predecessors?", parse_number),
    },
    labels=r"((job|bag) ?)?(id|name|no\.?|number|#|)",
)


def is_job_table(text: str, path: Path) -> bool:
    """A column of counts does not make a table of jobs: other tables have one too."""
    table = Table(text, path, SCHEMA)
    return len(table.header) > 1 and bool({"arrival", "work"} & {*table.names})


def read_job_table(text: str, path: Path, speed: float) -> JobLog:
    table = Table(text, path, SCHEMA)
    if "work" not in table.names:
        remedy = f"Begin with a header that names work and any of {', '.join(SCHEMA.columns)}"
        raise table.error(0, "no column gives the work of a task", f"{remedy}; or call an SWF log NAME.swf.")
    columns = Columns(table, ["arrival"])
    labels = _labels(table, columns)
    names = labels[0] if labels else [""] * len(columns.lines)
    rows = zip(
        _arrivals(table, columns), columns.required("tasks", 1.0), _tasks(table, columns, speed), names, strict=True
    )
    bags = [Bag(at, int(count), IdenticalTasks(task), name=name) for at, count, task, name in rows]
    if any(cell.lower() not in EMPTY for cell in columns.cells.get("depends_on", ())):
        parents = _parents(table, columns, labels)
        bags = [replace(bag, after=tuple(map(After, own))) for bag, own in zip(bags, parents, strict=True)]
    return JobLog(bags, columns.warnings)


def _tasks(table: Table, columns: Columns, speed: float) -> list[Task]:
    """A run time is that of all threads side by side, and work is their sum."""
    timed = table.header[table.places["work"]].lower().startswith("run")
    if timed:
        table.units["work"] = table.units["work"] or "s"
    names = "input", "output", "threads", "memory"
    optional = [columns.values(name) if table.has(name) else [None] * len(columns.lines) for name in names]
    tasks = []
    for line, work, read, written, threads, memory in zip(
        columns.lines, columns.required("work"), *optional, strict=True
    ):
        if memory and memory < 1e5:
            raise table.error(line, f"the memory is only {memory:g} bytes", "Give the unit, as in 'memory (GB)'.")
        flop = work * (threads or 1) * (speed / REFERENCE_SPEED) if timed else work
        tasks.append(Task(flop, read or 0.0, written or 0.0, int(threads or 1), memory or 0.0))
    return tasks


def _labels(table: Table, columns: Columns) -> list[list[str]]:
    """The columns that name the jobs: ids first, and last one without a heading."""
    places = sorted(columns.labels, key=lambda k: (not table.header[k], not table.header[k].lower().endswith("id")))
    return [list(map(plain_id, columns.labels[place])) for place in places]


def _parents(table: Table, columns: Columns, labels: list[list[str]]) -> tuple[tuple[int, ...], ...]:
    """They are looked up in the first column of labels that has them all."""
    if not labels:
        raise table.error(table.header_line, "depends_on names jobs, but no column does", "Add a column called id.")
    readings = []
    for names in labels:
        known = {name.casefold(): name for name in names} | {name: name for name in names}
        wanted = [_named_in(cell, known) for cell in columns.cells["depends_on"]]
        readings.append((sum(name not in known for own in wanted for name in own), names, wanted))
    _, names, wanted = min(readings, key=lambda reading: reading[0])
    with located(table.file):
        return link_by_name(names, wanted, lambda job: f"line {columns.lines[job]}", "job")


def _named_in(cell: str, known: dict[str, str]) -> list[str]:
    """A name may have spaces and commas in it, so a cell is split only as far as needed."""
    if cell.lower() in EMPTY and (not cell or cell not in known):
        return []
    names = [cell]
    for separators in (r"[,;|+\n\[\]]", r"\s"):
        names = [
            part.strip(" '\"")
            for name in names
            for part in ([name] if {name, plain_id(name).casefold()} & known.keys() else re.split(separators, name))
        ]
    return [known.get(name) or known.get(plain_id(name).casefold(), name) for name in names if name]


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
