"""A workload as a spreadsheet saves it: a bag of equal tasks on each row."""

from __future__ import annotations

import re
from itertools import pairwise

from gridloom.model.errors import InputError
from gridloom.model.settings import whole
from gridloom.model.units import parse_number, parse_size, parse_time, parse_work
from gridloom.model.workload import MAX_BAG_TASKS, Bag, IdenticalTasks, JobLog, Task
from gridloom.readers.tables.columns import Columns, Form
from gridloom.readers.tables.sheet import Sheet


def _count(cell: object) -> float:
    if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", str(cell)):
        raise InputError(f"the mark in '{cell}' could mark thousands", "Write the number without it.")
    return float(whole(1, MAX_BAG_TASKS)(parse_number(cell)))


FORM = Form(
    "A table of jobs",
    {
        "arrival": (r"(arrival|submit)([ _-]?time)?", parse_time),
        "tasks": (r"tasks|processors|count", _count),
        "work": (r"work|run[ _-]?time|task(?!s)", parse_work),
        "input": (r"input([ _-]?size)?", parse_size),
        "output": (r"output([ _-]?size)?", parse_size),
    },
    r"((job|bag)[ _-]?)?(id|name|no\.?|number|#|)",
)


def read_job_table(sheet: Sheet) -> JobLog:
    if "work" not in FORM.names(sheet):
        remedy = (
            f"Begin with a header that names work and any of {', '.join(FORM.columns)}; or call an SWF log NAME.swf."
        )
        raise InputError("no column gives the work of a task", remedy, sheet.file)
    table = Columns(sheet, FORM, ["arrival"])
    if sheet.header[table.places["work"]].lower().startswith("run"):
        table.units["work"] = table.units["work"] or "s"
    size = len(table.lines)
    arrivals = _arrivals(table) if "arrival" in table.cells else [0.0] * size
    counts = table.required("tasks") if "tasks" in table.cells else [1.0] * size
    files = [table.values(name) if name in table.cells else [None] * size for name in ("input", "output")]
    rows = zip(arrivals, counts, table.required("work"), *files, strict=True)
    bags: list[Bag | str] = [
        Bag(at, int(n), IdenticalTasks(Task(work, a or 0.0, b or 0.0))) for at, n, work, a, b in rows
    ]
    return JobLog(bags, table.warnings)


def _arrivals(table: Columns) -> list[float]:
    arrivals, cells, error = table.required("arrival"), table.cells["arrival"], table.sheet.error
    if table.dated:
        first_s = min(arrivals)
        return [arrival - first_s for arrival in arrivals]
    if cells and not table.units["arrival"] and all(re.fullmatch(r"[345]\d{4}([.,]\d+)?", cell) for cell in cells):
        remedy = "Format them as dates, or call the column 'arrival (d)' or 'arrival (s)'."
        raise error(table.lines[0], "the arrivals could be seconds, or a spreadsheet's numbers for dates", remedy)
    clocked = ((time, line) for time, line, cell in zip(arrivals, table.lines, cells, strict=True) if ":" in cell)
    for (before, _), (time, line) in pairwise(clocked):
        if time < before:
            raise error(line, "the time of day goes back, perhaps past midnight", "Add dates, or sort the rows.")
    return arrivals
