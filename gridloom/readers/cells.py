"""What all tables share: the ways in which people and programs write numbers, sums and rules."""

from __future__ import annotations

import re
from collections.abc import Iterable

MAX_LINE = 10_000

TOTALS = re.compile(r"(grand |sub ?)?totals?(:|\s*\(.*\))?|sum:?|average:?|mean:?", re.IGNORECASE)
RULE = re.compile(r"[-=+|: ]+|```\w*|\(\d+ rows?\)|\d+ rows? in set.*")
"""A line that a database client or a Markdown page puts around its rows."""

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


def thousands_mark(cells: Iterable[str]) -> str:
    """The mark that parts thousands in some cell of a column beyond doubt, if there is one."""
    return next((found[2] for cell in cells if (found := _GROUPED.match(cell)) and without_thousands(cell) != cell), "")
