"""A workload as a spreadsheet saves it: a bag of equal tasks on each row."""

from __future__ import annotations

import re
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

from gridloom.model.errors import InputError
from gridloom.model.settings import whole
from gridloom.model.units import parse_number, parse_size, parse_time, parse_work
from gridloom.model.workload import MAX_BAG_TASKS, Bag, JobLog, Same, Task
from gridloom.readers.dates import looks_like_date, read_dates
from gridloom.readers.sheet import Sheet, without_thousands
from gridloom.readers.sheet_columns import check_marks, find_columns


def _count(cell: object) -> float:
    if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", str(cell)):
        raise InputError(f"the mark in '{cell}' could mark thousands", "Write the number without it.")
    return float(whole(1, MAX_BAG_TASKS)(parse_number(cell)))


def _clock(cell: str) -> str:
    """A spreadsheet shows a length of time as 1:30:00."""
    parts = re.fullmatch(r"(\d+):([0-5]\d):([0-5]\d(?:\.\d+)?)", cell)
    return cell if parts is None else f"{3600 * int(parts[1]) + 60 * int(parts[2]) + float(parts[3])} s"


_PARSERS: dict[str, Callable[[object], float]] = {
    "arrival": parse_time,
    "tasks": _count,
    "work": parse_work,
    "input": parse_size,
    "output": parse_size,
}
_NAMES = {
    "arrival": r"(arrival|submit)([ _-]?time)?",
    "tasks": r"tasks|processors|count",
    "work": r"work|run[ _-]?time|task(?!s)",
    "input": r"input([ _-]?size)?",
    "output": r"output([ _-]?size)?",
}
_LABEL = re.compile(r"((job|bag)[ _-]?)?(id|name|no\.?|number|#|)", re.IGNORECASE)


def job_sheet(text: str, path: Path) -> Sheet:
    return Sheet(text, path, lambda heading: _column(heading) is not None)


def read_job_table(sheet: Sheet) -> JobLog:
    places, warnings = find_columns(sheet, _PARSERS, _column, _LABEL, "A table of jobs")
    if "work" not in places:
        remedy = f"Begin with a header that names work and any of {', '.join(_PARSERS)}; or call an SWF log NAME.swf."
        raise InputError("no column gives the work of a task", remedy, sheet.file)
    rows = list(sheet.rows())
    dates: dict[str, float] = {}
    if "arrival" in places and any(looks_like_date(row[places["arrival"][0]]) for _, row in rows):
        dates = read_dates({row[places["arrival"][0]]: line for line, row in reversed(rows)}, sheet.file)
    _check_spellings(sheet, places, rows, bool(dates))
    first_s = min(dates.values(), default=0.0)
    records = []
    for line, row in rows:
        values = {"arrival": 0.0, "tasks": 1.0, "input": 0.0, "output": 0.0}
        for name, (place, unit) in places.items():
            if name == "arrival" and dates:
                values[name] = dates[row[place]] - first_s
            elif row[place] or name not in ("input", "output"):
                values[name] = _value(sheet, line, name, row[place], unit)
        task = Task(values["work"], values["input"], values["output"])
        records.append(Bag(values["arrival"], int(values["tasks"]), Same(task)))
    return JobLog(records, warnings)


def _column(heading: str) -> tuple[str, str] | None:
    """The column's name and its unit, from a heading such as "work", "Run time (min)" or "input_MB"."""
    for name, pattern in _NAMES.items():
        if found := re.fullmatch(rf"(?:{pattern})(?![^\W_])(?P<rest>.*)", " ".join(heading.split()), re.IGNORECASE):
            unit = found["rest"].strip(" _-,/:()[]").removeprefix("in ")
            try:
                _PARSERS[name](f"1 {unit}".strip() if unit or name != "work" else "1 s")
            except InputError:
                return (name, unit) if re.fullmatch(r"\s*[(\[].*[)\]]", found["rest"]) else None
            return name, unit or ("s" if heading.lower().startswith("run") else "")
    return None


def _check_spellings(
    sheet: Sheet, places: dict[str, tuple[int, str]], rows: list[tuple[int, list[str]]], dated: bool
) -> None:
    numeric = [place for name, (place, _) in places.items() if name != "arrival" or not dated]
    check_marks(sheet, [{row[place]: line for line, row in reversed(rows)} for place in numeric])
    if "arrival" not in places or dated:
        return
    place, unit = places["arrival"]
    if rows and not unit and all(re.fullmatch(r"[345]\d{4}([.,]\d+)?", row[place]) for _, row in rows):
        remedy = "Format them as dates, or call the column 'arrival (d)' or 'arrival (s)'."
        raise sheet.error(rows[0][0], "the arrivals could be seconds, or a spreadsheet's numbers for dates", remedy)
    times = [(line, _value(sheet, line, "arrival", row[place], "")) for line, row in rows if ":" in row[place]]
    for (_, before), (line, time) in pairwise(times):
        if time < before:
            raise sheet.error(line, "the time of day goes back, perhaps past midnight", "Add dates, or sort the rows.")


def _value(sheet: Sheet, line: int, name: str, cell: str, unit: str) -> float:
    if not cell:
        raise sheet.error(line, f"the {name} is missing", "Fill in the cell, or remove the row.")
    text = _clock(without_thousands(cell))
    try:
        return _PARSERS[name](f"{text} {unit}" if unit and text[-1] in "0123456789." else text)
    except InputError as error:
        raise sheet.error(line, f"{name}: {error.problem}", error.remedy) from None
