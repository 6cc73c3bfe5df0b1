"""A comparison in words and as rows of text, for the terminal and the report."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from dataclasses import replace

from rich.text import Text

from gridloom.runs.display import format_figure, format_number, plain_console, text_table
from gridloom.runs.figures import bound_of
from gridloom.runs.labels import is_main_figure, owner_of
from gridloom.studies.analysis.ranking import Objective
from gridloom.studies.comparison.compare import Comparison, Difference, RunPair


def verdict(comparison: Comparison, names: Sequence[str]) -> str:
    """Which run is better, and that one seed cannot tell whether it is by more than chance."""
    row, digests = comparison.objective, comparison.about.get("digest", (None, None))
    if not all(comparison.about["complete"]):
        return "Neither run can be called better, since one is incomplete."
    if digests[0] is not None and digests[0] == digests[1] and all(own.a == own.b for own in comparison.figures):
        return "The two runs are the same."
    if row is None:
        return "No one headline figure ranks these runs, so neither is called better."
    values = [format_figure(value, row.unit) if value is not None else "unknown" for value in (row.a, row.b)]
    if row.better is None and row.a is not None and row.a == row.b:
        return f"One seed cannot tell which run is better. Here they are equal in {row.label} ({values[0]})."
    if row.better is None:
        return f"Neither run can be called better: {row.label} is {values[0]} against {values[1]}."
    own = "ab".index(row.better)
    seeds = "this seed" if len(set(comparison.about.get("seed", [None]))) == 1 else "these seeds"
    found = f"On {seeds}, '{names[own]}' is ahead: the {row.label} is {values[own]}, against {values[1 - own]}"
    return f"One seed cannot tell which run is better. {found}."


def next_step(pair: RunPair, comparison: Comparison, asked: Objective | None = None) -> list[str]:
    """How to get a verdict that is more than chance, where there is something to find out."""
    if not pair.complete or all(row.a == row.b for row in comparison.figures):
        return []
    goal = [f"--{asked.goal}", asked.figure] if asked else []
    command = shlex.join(["gridloom", "compare", *map(str, pair.paths), *goal, "--seeds", "10"])
    choose = " Name the figure that matters with --minimize or --maximize." * (comparison.objective is None)
    return [f"To test the difference, run both on the same ten seeds: {command}{'.' * bool(choose)}{choose}"]


def shown_figures(pair: RunPair, comparison: Comparison, chosen: bool) -> list[Difference]:
    """Unless `chosen` by the user: those beyond the tolerance, and the main ones that are not 0 or null in both.

    Runs of different schedulers are shown by what they have in common.
    """
    sections = {row.figure.partition(".")[0] for row in comparison.figures}
    if comparison.objective is not None:
        sections = {section for section in sections if all(section in summary for summary in pair.summaries)}

    def is_shown(row: Difference) -> bool:
        bound = bound_of(row.figure)
        needless = bound and all(run.value(row.figure) in (None, run.value(bound.figure)) for run in pair.figures)
        main = is_main_figure({"systems": pair.systems}, row.figure) and not needless
        usual = main and bool(row.a or row.b) and row.figure.partition(".")[0] in sections
        return chosen or row.beyond or usual or row == comparison.objective

    return list(filter(is_shown, comparison.figures))


def figure_tables(rows: Sequence[Difference]) -> dict[str, list[Difference]]:
    """By titles such as "boinc, project burst". One that repeats its system's, as for a sole group, is left out."""
    tables: dict[str, list[Difference]] = {}
    for row in rows:
        system, owner = row.figure.partition(".")[0] if "." in row.figure else "run", owner_of(row.figure)
        short = replace(row, label=row.label.replace(f" of {owner}", "", 1) if owner else row.label)
        tables.setdefault(f"{system}, {owner}" if owner else system, []).append(short)

    def repeats(title: str) -> bool:
        whole = {(row.label, row.a, row.b) for row in tables.get(title.partition(", ")[0], ())}
        return ", " in title and all((row.label, row.a, row.b) in whole and not row.beyond for row in tables[title])

    return {title: own for title, own in tables.items() if not repeats(title)}


def heads(title: str, names: Sequence[str]) -> list[str]:
    return [title, *names, "change", "better"]


def cells(row: Difference, names: Sequence[str]) -> list[str]:
    percent = 100 * (row.change or 0)
    change = "-" if row.change is None else f"{percent:+,{'.3g' if abs(percent) < 100 else '.0f'}} %" * bool(percent)
    better = names["ab".index(row.better)] if row.better else ""
    return [row.label, format_figure(row.a, row.unit), format_figure(row.b, row.unit), change, better]


def left_out_note(comparison: Comparison, shown: Sequence[Difference]) -> list[str]:
    return ["--only '*' shows every figure."] * (len(shown) < len(comparison.figures))


def print_comparison(pair: RunPair, comparison: Comparison, chosen: bool, asked: Objective | None) -> None:
    names, shown, console = list(map(str, pair.paths)), shown_figures(pair, comparison, chosen), plain_console()
    about = ([key, *(_about_text(key, value) for value in values)] for key, values in comparison.about.items())
    table = text_table(heads("", names), about, left=1, title=None)
    for title, rows in figure_tables(shown).items():
        table.add_section()
        table.add_row(Text(title), style="bold")
        for row in rows:
            texts = *cells(row, names), *["beyond"] * row.beyond
            table.add_row(*map(Text, texts), style="bold red" if row.beyond else None)
    console.print(table)
    last = f"\n{verdict(comparison, names)}", *next_step(pair, comparison, asked)
    for text in (*left_out_note(comparison, shown), *last):
        console.print(text, soft_wrap=True)


def _about_text(key: str, value: object) -> str:
    if value is None:
        return "-"
    return format_number(value) if isinstance(value, float) else str(value)[: 8 if key == "digest" else None]
