"""A study's findings as tables for a terminal."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from typing import Any

from rich import box
from rich.table import Table
from rich.text import Text

from gridloom.display import format_number, plain_console
from gridloom.runs.compare import matching_figures
from gridloom.runs.runner import Result

HEADLINES = (
    *("workload.makespan_s", "workload.response_mean_s", "workload.waste"),
    *("boinc.projects.*.units_per_day", "boinc.projects.*.cluster_equivalence", "boinc.projects.*.waste"),
    *("raap.rounds_total", "raap.completion_s", "discovery.gir_mean", "grouping.accepted", "records.*.mean"),
)
MAX_FIGURES = 12
MAX_POINTS = 60
MAX_ERRORS = 5


def print_sweep(result: Result, only: Sequence[str]) -> None:
    summary, rows = result.summary, result.tables["points"]
    names = list(dict.fromkeys(row["figure"] for row in rows))
    headlines = matching_figures(names, HEADLINES, must_match=False)
    headlines = [name for name in headlines if name.startswith("workload.")] or headlines or names
    console = plain_console()
    for name in matching_figures(names, only) if only and names else headlines[:MAX_FIGURES]:
        table = _table(*summary["vary"], name, "against the first")
        for row in [row for row in rows if row["figure"] == name][:MAX_POINTS]:
            short = f" ({row['runs']} runs)" if 0 < row["runs"] < len(summary["seeds"]) else ""
            cells = (
                _interval(row["mean"], row["high"]) + short,
                _interval(row["difference"], row["difference_high"], "+"),
            )
            table.add_row(*(Text(str(cell)) for cell in (*(row[key] for key in summary["vary"]), *cells)))
        console.print(table)
    console.print(f"\nMeans of {len(summary['seeds']):,} seeds, with 95 % intervals. The tables are in {result.folder}")


def print_game(result: Result) -> None:
    summary, console = result.summary, plain_console()
    table = _table(summary["key"], "players' CE", "bystanders' CE", "best response", "its gain", "")
    for row in result.tables["strategies"]:
        gain = "-" if row["gain"] is None else f"{100 * row['gain']:.1f} %"
        cells = *(_interval(row[key], None) for key in ("players_ce", "bystanders_ce")), row["best_response"], gain
        table.add_row(*(Text(str(cell)) for cell in (row["strategy"], *cells, "equilibrium" * row["equilibrium"])))
    console.print(table)
    console.print(f"\nThe best consensus is {summary['best_consensus']['strategy']}.")
    for state in summary["equilibria"]:
        console.print(f"Over the equilibrium at {state['strategy']}, it gives {_losses(state)}.")
    ending = "and go round" if summary["cycle"] else "and rest there"
    console.print(f"Best responses lead through {', '.join(map(str, summary['path']))}, {ending}.")
    console.print(f"The tables are in {result.folder}", soft_wrap=True)


def print_failures(failures: Sequence[Mapping[str, Any]]) -> None:
    """One run for each kind of error."""
    kinds = list({failure["error"]: failure for failure in reversed(failures)}.values())[::-1]
    for failure in kinds[:MAX_ERRORS]:
        repeat = f"\nTo repeat it: {failure['repeat']}" if "repeat" in failure else ""
        print(f"error: {failure['error']}{repeat}", file=sys.stderr)
    print(f"{len(failures):,} runs failed. summary.json lists them.", file=sys.stderr)


def _losses(state: Mapping[str, Any]) -> str:
    named = ("the players", state["inefficiency"]), ("the bystanders", state["bystanders_inefficiency"])
    return " and ".join(f"{who} {100 * more:+.1f} %" for who, more in named if more is not None) or "nothing to compare"


def _table(*heads: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, title=" ")
    for head in heads:
        table.add_column(Text(head), justify="right", overflow="fold")
    return table


def _interval(mean: float | None, high: float | None, sign: str = "") -> str:
    if mean is None:
        return "-"
    return (
        (sign if mean > 0 else "") + format_number(mean) + ("" if high is None else f" ± {format_number(high - mean)}")
    )
