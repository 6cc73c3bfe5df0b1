"""Summaries and facts as tables for a terminal. Users' names are shown as they are, never read as markup."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from gridloom.model.units import counted, format_amount, format_time
from gridloom.protocol.figures.summary import SummaryTable
from gridloom.runs.figures import bound_of, reasons_in_words
from gridloom.runs.stored import summary_tables
from gridloom.runs.tables import UNWRITTEN

MAX_ROWS = 40
MAX_COLUMNS = 8
MAX_REASONS = 6


def print_summary(summary: Mapping[str, Any], folder: Path) -> None:
    console = plain_console()
    timing = summary["timing"]
    mode = summary["mode"]
    wall, cpu = format_time(timing["wall_s"]), format_time(timing["cpu_s"])
    if mode == "fleet":
        mode += f" of {len(summary['fleet']['machines'])}"
    if "nodes" in summary:
        mode += f", {counted(summary['nodes'], 'node')}, speedup {_speedup(summary)}"
    lines = {
        "run": f"{summary['scenario']}, {mode}, seed {summary['seed']}{'' if summary['complete'] else ', INCOMPLETE'}",
        "model time": f"{format_time(summary['end_s'])} on {counted(summary['hosts'], 'host')}",
        "cost": f"{wall} wall, {cpu} CPU, {timing['peak_mb']:,.0f} MB, {'' if timing['compiled'] else 'not '}compiled",
    }
    fleet = summary.get("fleet", {})
    if "max_lag_s" in timing and (fleet.get("shaping") is False or fleet.get("compute") == "real"):
        lines["worst lag"] = f"{format_time(timing['max_lag_s'])} of model time"
    if "outages" in fleet:
        crashes = counted(fleet["node_crashes"], "node crash", "node crashes")
        lines["incidents"] = f"{crashes}, {counted(len(fleet['partitions']), 'partition')}"
    if "digest" in summary:
        size = format_amount(summary["bytes"], "B")
        lines["messages"] = f"{summary['messages']:,} sent ({size}), {summary['messages_lost']:,} lost"
        lines["digest"] = summary["digest"]
    console.print(_key_value_table(lines))
    for heads, rows in system_tables(summary, folder):
        console.print(text_table(heads, rows, left=1))
    reasons = reasons_in_words(summary.get("null_reasons", {}))
    for text in reasons[:MAX_REASONS]:
        console.print(f"\n{text}", soft_wrap=True)
    if len(reasons) > MAX_REASONS:
        console.print(f"\nsummary.json has {counted(len(reasons) - MAX_REASONS, 'more reason')}.")
    console.print(f"\nThe tables are in {display_path(folder)}", soft_wrap=True)
    if unwritten := summary.get(UNWRITTEN):
        console.print(f"The key tables left out {', '.join(unwritten)}.", soft_wrap=True)


def _speedup(summary: Mapping[str, Any]) -> str:
    ceiling, achieved = format_number(summary["speedup"]), summary.get("speedup_achieved")
    if achieved is None:
        return f"at most {ceiling}"
    return f"{format_number(round(achieved) if achieved >= 100 else achieved)} (at most {ceiling})"


def display_path(path: Path) -> Path:
    """The path relative to the working folder, if it is inside that."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def print_machines(machines: Mapping[str, Mapping[str, Any]]) -> None:
    """What the check of a fleet found, on standard error."""
    heads = "machine", "address", "Python", "nodes", "hosts", "free ports", "clock offset", "open files", "sent"
    table = text_table(heads, (), left=len(heads), title=None)
    for name, found in machines.items():
        cells = ["failed"]
        if "python" in found:
            offset = f"{1000 * found['clock_offset_s']:+,.1f} ms"
            ports = ", ".join(map(str, found["free_ports"][:2])) + ", ..." * (len(found["free_ports"]) > 2)
            python = found["python"] + ("" if found["compiled"] else ", not compiled")
            cells = [found["address"], python, found["nodes"], found.get("hosts", ""), ports, offset]
            cells += [found["open_files"], format_amount(found["shipped_bytes"], "B")]
        table.add_row(Text(name), *(Text(str(cell)) for cell in cells))
    plain_console(stderr=True).print(table)


def print_facts(facts: Mapping[str, Any]) -> None:
    plain_console().print(_key_value_table(facts))


def plain_console(stderr: bool = False) -> Console:
    console = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 200  # A file or a pipe has no edge to wrap at.
    return console


def _key_value_table(facts: Mapping[str, Any]) -> Table:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", overflow="fold")
    table.add_column(overflow="fold")
    for key, value in facts.items():
        label, cell = _format_fact(key, value)
        table.add_row(Text(label), cell)
    return table


def _format_fact(key: str, value: Any) -> tuple[str, Text | Table]:
    """The label and the cell for one fact. The last word of its key may be its unit."""
    if isinstance(value, Mapping):
        return key, _key_value_table(value)
    if isinstance(value, list) and value and isinstance(value[0], Mapping):
        table = Table(*(_format_fact(*item)[0] for item in value[0].items()), box=None, pad_edge=False)
        for row in value:
            table.add_row(*(_format_fact(*item)[1] for item in row.items()))
        return key, table
    name, _, unit = key.rpartition("_")
    label = (name if name and unit in ("s", "Bps", "bytes") else key).replace("_", " ")
    if isinstance(value, list):
        return label, Text(", ".join(map(str, value)))
    if isinstance(value, bool) or not isinstance(value, int | float):
        return label, Text(str(value))
    if name and unit in ("Bps", "bytes"):
        return label, Text(format_amount(value, "Bps" if unit == "Bps" else "B"))
    return label, Text(format_time(value) if name and unit == "s" else format_number(value))


def system_tables(summary: Mapping[str, Any], folder: Path) -> Iterator[tuple[list[str], list[list[str]]]]:
    """The heads and rows of each table of the systems' figures."""
    reasons = summary.get("null_reasons", ())
    for section, table in summary_tables(summary, folder):
        yield _table_rows(table, {name.rpartition(".")[2] for name in reasons if name.startswith(f"{section}.")})


def _is_shown(key: str, figures: Sequence[Mapping[str, Any]], explained: Container[str]) -> bool:
    """A figure is left out if it applies to none of the things, and a bound if its figure is known for all."""
    bound = bound_of(key)
    if bound is not None:
        return any(own.get(key) is not None and own.get(bound.figure) is None for own in figures)
    return any(own.get(key) is not None or (key in own and key in explained) for own in figures)


def _table_rows(table: SummaryTable, explained: Container[str]) -> tuple[list[str], list[list[str]]]:
    """The heads and rows. With many figures each named thing gets a column, and with few it gets a row."""
    names = list(table.rows)[:MAX_ROWS]
    shown_figures = [f for f in table.figures if _is_shown(f.key, [table.rows[name] for name in names], explained)]
    cells = [
        [format_figure(table.rows[name].get(figure.key), figure.unit) for figure in shown_figures] for name in names
    ]
    labels = [figure.label for figure in shown_figures]
    side_by_side = len(shown_figures) > MAX_COLUMNS or names == [""]
    body: Sequence[Sequence[str]] = list(zip(*cells, strict=True)) if side_by_side else cells
    rows = [[head, *row] for head, row in zip(labels if side_by_side else names, body, strict=True)]
    if len(table.rows) > len(names):
        rows.append([f"and {len(table.rows) - len(names):,} more in summary.json"])
    return [table.title, *(names if side_by_side else labels)], rows


def text_table(heads: Sequence[str], rows: Iterable[Sequence[str]], left: int = 0, title: str | None = " ") -> Table:
    """The first `left` columns hold words, and the others figures. The usual title is an empty line."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, title=title)
    for place, head in enumerate(heads):
        table.add_column(Text(head), justify="left" if place < left else "right", overflow="fold")
    for row in rows:
        table.add_row(*map(Text, row))
    return table


def format_figure(value: object, unit: str) -> str:
    """One value of a figure whose `unit` is one of `Figure`'s."""
    if not isinstance(value, int | float):
        return "-" if value is None else str(value)
    if unit == "bytes":
        return format_amount(value, "B")
    if unit == "fraction":
        return f"{100 * value:.1f} %"
    return format_time(value) if unit == "seconds" else format_number(value)


def format_number(value: float) -> str:
    return f"{value:,.0f}" if isinstance(value, int) or 1e4 <= abs(value) < 1e12 else f"{value:,.4g}"
