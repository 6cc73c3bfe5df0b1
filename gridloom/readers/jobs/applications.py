"""Reads RAAP's workload file, `AppToAllocate.dat`: each line has an application's tasks, bid and priority."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from gridloom.model.errors import InputError
from gridloom.model.settings import choice, fold, positive
from gridloom.model.units import parse_number
from gridloom.model.workload import MAX_BAG_TASKS, PRIORITIES, MarketOrder, parse_credits
from gridloom.readers.kinds import reads
from gridloom.readers.tables.schema import Schema
from gridloom.readers.tables.table import Table
from gridloom.readers.text import MB, read_text

LIMIT_BYTES = 10 * MB

SCHEMA = Schema(
    {
        "tasks": (r"(# ?|n|num|no\.? of|number of)? ?tasks?( count| n)?|n|count", parse_number),
        "bid": ("(max |unit )?(bids?|price)( b| credits| per task)?|budget per task|b", parse_number),
        "priority": ("prio(rity)?", parse_number),
    },
    positional=True,
)


@dataclass(frozen=True)
class ApplicationList:
    orders: list[MarketOrder]
    """The priority is empty where a line gives none."""
    warnings: list[str]
    facts: dict[str, object]


@reads("a RAAP application list")
def read_applications(path: Path) -> ApplicationList:
    table = Table(read_text(path, LIMIT_BYTES), path, SCHEMA)
    names = list(SCHEMA.columns)
    if table.has("tasks", "bid"):
        names = [*table.names, "priority"] if len(table.names) == 2 else table.names
    elif any(table.names):
        table.refuse_header("one task count and one bid", "Call the columns 'tasks' and 'bid'.")
    orders = []
    for line, cells in table.rows():
        if not max(names.index("tasks"), names.index("bid")) < len(cells) <= len(names):
            raise table.wrong_width(line, cells, "a task count, a bid and perhaps a priority")
        if any(not name and fold(cell) in PRIORITIES for name, cell in zip(names, cells, strict=False)):
            raise table.error(line, "a priority stands in a column that is not read", "Call that column 'priority'.")
        orders.append(_order(table, line, dict(zip(names, cells, strict=False))))
    if not orders:
        raise InputError("the file has no applications", "Write a task count and a bid on each line: 40 12.", path)
    bids = [order.bid for order in orders]
    facts = {"applications": len(orders), "tasks": sum(o.tasks for o in orders), "bids": [min(bids), max(bids)]}
    return ApplicationList(orders, table.title_warnings(), facts)


def _order(table: Table, line: int, cells: dict[str, str]) -> MarketOrder:
    bid = table.numbers.parse(cells["bid"], line, "bid")
    tasks = table.numbers.parse_count(cells["tasks"], line, "task count")
    if not 1 <= tasks <= MAX_BAG_TASKS:
        remedy = f"Give a whole number from 1 to {MAX_BAG_TASKS:,}, and then the bid."
        raise table.error(line, f"the task count {cells['tasks']!r:.40} is not allowed", remedy)
    what = "bid"
    try:
        bid = positive(parse_credits)(bid)
        what = "priority"
        return MarketOrder(tasks, bid, choice(*PRIORITIES)(cells[what]) if cells.get(what) else "")
    except InputError as error:
        raise table.error(line, f"the {what} {error.problem}", error.remedy) from None
