"""What all tables share: the ways in which people and programs write numbers, sums and rules."""

from __future__ import annotations

import re
from collections.abc import Iterable

MAX_LINE = 10_000

TOTALS = re.compile(r"(grand |sub ?)?totals?(:|\s*\(.*\))?|sum:?|average:?|mean:?", re.IGNORECASE)
RULE = re.compile(r"[-=+|: ]+|```\w*|\(\d+ rows?\)|\d+ rows? in set.*")
"""A line that a database client or a Markdown page puts around its rows."""

DOUBTFUL_POINT = re.compile(r"[1-9]\d{0,2}\.\d{3}(?![\de])", re.IGNORECASE)

_GROUPED = re.compile(r"([1-9]\d{0,2}([,.' ])\d{3}(?:\2\d{3})*)(?!\d)(.*)")


def without_thousands(cell: str, known_mark: str = "") -> str:
    """Drops marks that can only part thousands. The one in 1,500 or 1.500 could be a decimal mark, unless known."""
    found = _GROUPED.fullmatch(cell)
    if found is None:
        return cell
    digits, mark, rest = found.groups()
    if mark in ",." and mark != known_mark and digits.count(mark) == 1 and not re.match(r"[.,]\d", rest):
        return cell
    return digits.replace(mark, "") + rest


def points_could_part_thousands(cells: Iterable[str]) -> bool:
    """Whether there are points, and each stands as in 1.500."""
    points = [cell for cell in cells if "." in cell]
    return bool(points) and all(map(DOUBTFUL_POINT.match, points))


def doubt_of_point(cell: str) -> tuple[str, str]:
    """The problem and the remedy, for a table with semicolons."""
    problem = f"the point in '{cell}' could mark thousands, as is usual with ; between cells"
    return problem, "Write it without a point, or with a decimal comma."


def thousands_mark(cells: Iterable[str]) -> str:
    """The mark that parts thousands in some cell of a column beyond doubt, if there is one."""
    return next((found[2] for cell in cells if (found := _GROUPED.match(cell)) and without_thousands(cell) != cell), "")
