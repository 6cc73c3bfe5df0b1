"""What host tables and job tables ask of their columns."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection
from difflib import get_close_matches

from gridloom.readers.sheet import Sheet, thousands_mark, without_thousands
from gridloom.readers.text import remark

_DOUBTFUL_POINT = re.compile(r"[1-9]\d{0,2}\.\d{3}(?![\de])", re.IGNORECASE)


def find_columns(
    sheet: Sheet,
    names: Collection[str],
    read_heading: Callable[[str], tuple[str, str] | None],
    label: re.Pattern[str],
    table: str,
) -> tuple[dict[str, tuple[int, str]], list[str]]:
    """Each column's place and unit, and a warning about those that are neither known nor a mere `label`."""
    places: dict[str, tuple[int, str]] = {}
    unknown = []
    for place, heading in enumerate(sheet.header):
        column = read_heading(heading)
        if column is None:
            unknown += [] if label.fullmatch(heading) else [heading]
        elif column[0] in places:
            raise sheet.error(sheet.header_line, f"two columns give the {column[0]}", "Remove or rename one.")
        else:
            places[column[0]] = place, column[1]
    missing = [name for name in names if name not in places]
    for heading in unknown:
        word = re.split(r"\s*[(\[]", heading)[0].lower()
        for meant in get_close_matches(word, missing, n=1, cutoff=0.75):
            problem = f"the column {heading!r:.40} is not known"
            raise sheet.error(sheet.header_line, problem, f"Did you mean '{meant}'? If not, remove or rename it.")
    if not unknown:
        return places, []
    problem = f"these columns are not read: {', '.join(f'{heading!r:.40}' for heading in unknown[:8])}"
    return places, [remark(sheet.file, sheet.header_line, problem, f"{table} has {', '.join(names)}.")]


def check_marks(sheet: Sheet, columns: list[dict[str, int]]) -> None:
    marked = zip(columns, map(thousands_mark, columns), strict=True)
    cells = [(without_thousands(cell, mark), line) for column, mark in marked for cell, line in column.items()]
    comma = next((line for cell, line in cells if "," in cell), None)
    for column in columns if sheet.has_semicolons and not comma else ():
        points = [cell for cell in column if "." in cell and not thousands_mark(column)]
        if points and all(map(_DOUBTFUL_POINT.match, points)):
            problem = f"the point in '{points[0]}' could mark thousands, as is usual with ; between cells"
            raise sheet.error(column[points[0]], problem, "Write it without a point, or with a decimal comma.")
    for cell, line in cells if comma else ():
        if _DOUBTFUL_POINT.match(cell):
            problem = f"the point in '{cell}' could mark thousands, since a number on line {comma} has a comma"
            raise sheet.error(line, problem, "Use one decimal mark throughout, and none for thousands.")
