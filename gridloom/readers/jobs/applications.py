"""RAAP's workload file, `AppToAllocate.dat`: an application on each line, as its tasks, its bid and its priority."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from gridloom.model.errors import InputError
from gridloom.model.settings import choice, fold, positive
from gridloom.model.workload import MAX_BAG_TASKS, PRIORITIES, MarketOrder, parse_credits
from gridloom.readers.tables.table import Heading, Table
from gridloom.readers.text import MB, read_text

LIMIT_BYTES = 10 * MB

COLUMNS = {
    "tasks": r"n|count|(n|num|no_of|number_of)?_?tasks?(_count|_n)?",
    "bid": r"b|(max_|unit_)?(bids?|price)(_b|_credits|_per_task)?|budget_per_task",
}
_ALL_COLUMNS = COLUMNS | {"priority": r"prio(rity)?"}


@dataclass(frozen=True)
class ApplicationList:
    orders: list[MarketOrder]
    """The priority is empty where a line gives none."""
    warnings: list[str]
    facts: dict[str, object]


def read_applications(path: Path) -> ApplicationList:
    table = Table(read_text(path, LIMIT_BYTES), path)
    names = _layout(table)
    orders = []
    for line, cells in table.rows():
        if not max(names.index("tasks"), names.index("bid")) < len(cells) <= len(names):
            raise table.wrong_width(line, cells, "a task count, a bid and perhaps a priority")
        named = dict(zip(names, cells, strict=False))
        if any(not name and fold(cell) in PRIORITIES for name, cell in zip(names, cells, strict=False)):
            raise table.error(line, "a priority stands in a column that is not read", "Call that column 'priority'.")
        terms = _terms(table, named["bid"], named.get("priority", ""), line)
        orders.append(MarketOrder(_tasks(table, named["tasks"], line), *terms))
    if not orders:
        raise InputError("the file has no applications", "Write a task count and a bid on each line: 40 12.", path)
    bids = [order.bid for order in orders]
    facts = {"applications": len(orders), "tasks": sum(o.tasks for o in orders), "bids": [min(bids), max(bids)]}
    return ApplicationList(orders, table.skipped(), facts)


def _layout(table: Table) -> list[str]:
    """The name of each column, or "" for one that is not read. A comment is a header only if it is nothing else."""
    width = len(next(table.rows(), (0, []))[1])
    for heading in reversed(table.headings):
        names = _names(heading)
        like_a_row = not heading.comment and len(names) > 1 and (len(names) == width or _is_parted(heading, table))
        if not (any(names) and (like_a_row or (all(names) and len(names) > 1))):
            continue
        if names.count("tasks") != 1 or names.count("bid") != 1:
            problem = f"the header {heading.text.strip()!r:.60} does not name one task count and one bid"
            raise table.error(heading.line, problem, "Call the columns 'tasks' and 'bid'. Begin a title with #.")
        return [*names, "priority"] if len(names) == 2 else names
    return list(_ALL_COLUMNS)


def _is_parted(heading: Heading, table: Table) -> bool:
    return (table.separator or "\t") in heading.text.strip(" \t,;|")


def _names(heading: Heading) -> list[str]:
    text = re.sub(r"\([^)]*\)|\[[^\]]*\]", "", heading.text).rstrip(" \t,;|")
    cells = re.split(r"[,;|\t]", text) if re.search(r"[,;|\t]", text) else text.split()
    words = ["_".join(re.findall(r"[^\W_]+", cell.lower())) for cell in cells]
    return [next((name for name, known in _ALL_COLUMNS.items() if re.fullmatch(known, word)), "") for word in words]


def _tasks(table: Table, cell: str, line: int) -> int:
    count = table.count(cell, line, "task count")
    if not 1 <= count <= MAX_BAG_TASKS:
        remedy = f"Give a whole number from 1 to {MAX_BAG_TASKS:,}, and then the bid."
        raise table.error(line, f"the task count {cell!r:.40} is not allowed", remedy)
    return count


def _terms(table: Table, bid: str, priority: str, line: int) -> tuple[float, str]:
    number = table.number(bid, line, "bid")
    what = "bid"
    try:
        number = positive(parse_credits)(number)
        what = "priority"
        return number, choice(*PRIORITIES)(priority) if priority else ""
    except InputError as error:
        raise table.error(line, f"the {what} {error.problem}", error.remedy) from None
