"""A study's findings as tables for a terminal."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from typing import Any

from gridloom.display import format_number, plain_console, shown, text_table
from gridloom.runs.compare import matching_figures
from gridloom.runs.result import Result

HEADLINES = (
    *("workload.makespan_s", "workload.response_mean_s", "workload.waste"),
    *("boinc.projects.*.units_per_day", "boinc.projects.*.cluster_equivalence", "boinc.projects.*.waste"),
    *("raap.rounds_total", "raap.completion_mean_s", "discovery.gir_mean", "grouping.accepted", "records.*.mean"),
)
MAX_FIGURES = 12
MAX_POINTS = 60
MAX_ERRORS = 5


def print_sweep(result: Result, only: Sequence[str]) -> None:
    summary, rows, console = result.summary, result.tables["points"], plain_console()
    for name in shown_figures(rows, only):
        own = [row for row in rows if row["figure"] == name]
        console.print(text_table([*summary["vary"], name, "against the first"], sweep_rows(summary, own[:MAX_POINTS])))
    seeds = len(summary["seeds"])
    console.print(f"\nMeans of {seeds:,} seeds, with 95 % intervals." if seeds > 1 else "\nOne seed: no intervals.")
    if summary["points"] > MAX_POINTS:
        console.print(f"These are the first {MAX_POINTS} of {summary['points']:,} points.")
    console.print(f"The tables are in {shown(result.folder)}", soft_wrap=True)


def shown_figures(rows: Sequence[Mapping[str, Any]], only: Sequence[str]) -> list[str]:
    names = list(dict.fromkeys(row["figure"] for row in rows))
    if only and names:
        return matching_figures(names, only)
    headlines = matching_figures(names, HEADLINES, must_match=False)
    return ([name for name in headlines if name.startswith("workload.")] or headlines or names)[:MAX_FIGURES]


def sweep_rows(summary: Mapping[str, Any], rows: Sequence[Mapping[str, Any]]) -> list[list[str]]:
    def cells(row: Mapping[str, Any]) -> list[str]:
        short = f" ({row['runs']} runs)" if 0 < row["runs"] < len(summary["seeds"]) else ""
        difference = _interval(row["difference"], row["difference_high"], "+")
        return [*(str(row[key]) for key in summary["vary"]), _interval(row["mean"], row["high"]) + short, difference]

    return list(map(cells, rows))


def print_game(result: Result) -> None:
    console = plain_console()
    console.print(text_table(*strategy_rows(result.summary, result.tables["strategies"])))
    console.print(
        "\n".join(["", *game_sentences(result.summary), f"The tables are in {shown(result.folder)}"]), soft_wrap=True
    )


def strategy_rows(summary: Mapping[str, Any], rows: Sequence[Mapping[str, Any]]) -> tuple[list[str], list[list[str]]]:
    def cells(row: Mapping[str, Any]) -> list[str]:
        shared = (_interval(row[key], None) for key in ("players_ce", "bystanders_ce"))
        gain = "-" if row["gain"] is None else f"{100 * row['gain']:.1f} %"
        return [str(row["strategy"]), *shared, str(row["best_response"]), gain, "equilibrium" * row["equilibrium"]]

    return [summary["key"], "players' CE", "bystanders' CE", "best response", "its gain", ""], list(map(cells, rows))


def game_sentences(summary: Mapping[str, Any]) -> list[str]:
    ending = "and go round" if summary["cycle"] else "and rest there"
    return [
        f"The best consensus is {summary['best_consensus']['strategy']}.",
        *(f"Over the equilibrium at {s['strategy']}, it gives {_losses(s)}." for s in summary["equilibria"]),
        f"Best responses lead through {', '.join(map(str, summary['path']))}, {ending}.",
    ]


def print_failures(failures: Sequence[Mapping[str, Any]]) -> None:
    """One run for each kind of error."""
    kinds = list({failure["error"]: failure for failure in reversed(failures)}.values())[::-1]
    for failure in kinds[:MAX_ERRORS]:
        repeat = f"\nTo repeat it: {failure['repeat']}" if "repeat" in failure else ""
        print(f"error: {failure['error']}{repeat}", file=sys.stderr)
    print(f"{len(failures):,} runs failed. summary.json lists them.", file=sys.stderr)


def _losses(state: Mapping[str, Any]) -> str:
    named = ("the players", state["players_inefficiency"]), ("the bystanders", state["bystanders_inefficiency"])
    return " and ".join(f"{who} {100 * more:+.1f} %" for who, more in named if more is not None) or "nothing to compare"


def _interval(mean: float | None, high: float | None, sign: str = "") -> str:
    if mean is None:
        return "-"
    return (
        (sign if mean > 0 else "") + format_number(mean) + ("" if high is None else f" ± {format_number(high - mean)}")
    )
