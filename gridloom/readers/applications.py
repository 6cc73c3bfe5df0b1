"""RAAP's workload file, `AppToAllocate.dat`: an application on each line, as its tasks, its bid and its priority."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from gridloom.model.errors import InputError
from gridloom.model.settings import choice, positive
from gridloom.model.workload import MAX_BAG_TASKS, PRIORITIES, Order, parse_credits
from gridloom.readers.table import Table
from gridloom.readers.text import MB, read_text

LIMIT_BYTES = 10 * MB

_TASKS = r"n|(\w+_)?(tasks?|count)(_\w+)?"
_BID = r"b|(\w+_)?(bids?|price|budget)(_\w+)?"
COLUMNS = {"tasks": _TASKS, "bid": _BID}


@dataclass(frozen=True)
class ApplicationList:
    orders: list[Order]
    """The priority is empty where a line gives none."""
    warnings: list[str]
    facts: dict[str, object]


def read_applications(path: Path) -> ApplicationList:
    table = Table(read_text(path, LIMIT_BYTES), path)
    places, width = _layout(table)
    orders = []
    for line, cells in table.rows():
        if not max(places[:2]) < len(cells) <= width:
            raise table.wrong_width(line, cells, "a task count, a bid and perhaps a priority")
        tasks, bid, priority = (cells[place] if place < len(cells) else "" for place in places)
        orders.append(Order(_tasks(table, tasks, line), *_terms(table, bid, priority, line)))
    if not orders:
        raise InputError("the file has no applications", "Write a task count and a bid on each line: 40 12.", path)
    bids = [order.bid for order in orders]
    facts = {"applications": len(orders), "tasks": sum(o.tasks for o in orders), "bids": [min(bids), max(bids)]}
    return ApplicationList(orders, table.skipped(), facts)


def _layout(table: Table) -> tuple[tuple[int, int, int], int]:
    """The places of the tasks, the bid and the priority, and the number of columns."""
    named = table.columns(COLUMNS | {"priority": r"(\w+_)?priority(_\w+)?"}) or table.columns(COLUMNS)
    # A title can mention tasks and bids too. A header is short, or laid out like the rows.
    if named is None or not (named[1] <= 3 or (table.separator and table.header(named[1]))):
        return (0, 1, 2), 3
    places, width = named
    if "priority" in places or width > 2:
        return (places["tasks"], places["bid"], places.get("priority", width)), width
    return (places["tasks"], places["bid"], 2), 3


def _tasks(table: Table, cell: str, line: int) -> int:
    count = table.number(cell, line, "task count")
    if not (count.is_integer() and 1 <= count <= MAX_BAG_TASKS) or re.fullmatch(r"[1-9]\d{0,2}\.000", cell):
        remedy = f"Give a whole number from 1 to {MAX_BAG_TASKS:,}, without marks for thousands, and then the bid."
        raise table.error(line, f"the task count {cell!r:.40} is not allowed", remedy)
    return int(count)


def _terms(table: Table, bid: str, priority: str, line: int) -> tuple[float, str]:
    number = table.number(bid, line, "bid")
    what = "bid"
    try:
        number = positive(parse_credits)(number)
        what = "priority"
        return number, choice(*PRIORITIES)(priority) if priority else ""
    except InputError as error:
        raise table.error(line, f"the {what} {error.problem}", error.remedy) from None
