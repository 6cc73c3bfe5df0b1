"""The sections of a sweep's report, and of a game's."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from gridloom.reports.plots import COLOURS, NAMES, Plot, Section, Sheet, Trace, line, plain
from gridloom.reports.stored import Stored
from gridloom.studies.display import game_sentences, shown_figures, strategy_rows, sweep_rows

_MARKS = "lines+markers"


def sweep_sections(sweep: Stored, only: Sequence[str]) -> Iterator[Section]:
    rows = list(sweep.rows("points"))
    keys = list(sweep.summary["vary"])
    for name in shown_figures(rows, only):
        own = [row for row in rows if row["figure"] == name]
        parts: list[Plot | Sheet] = [_estimates("Mean, with its 95 % interval", name, keys, own, "mean", "high")]
        if len(own) > 1:
            parts.append(
                _estimates("Paired difference from the first point", name, keys, own, "difference", "difference_high")
            )
        heads, cells = [*keys, "mean", "against the first"], sweep_rows(sweep.summary, own)
        yield Section(name, [*parts, Sheet("", heads, cells, "wide" if len(keys) > 1 else "narrow")])


def _estimates(title: str, name: str, keys: list[str], rows: list[dict[str, Any]], mean: str, high: str) -> Plot:
    """Along the first key that was varied, with a line for each combination of the others."""
    along = keys[0] if keys else "point"
    numeric = all(isinstance(row[along], int | float) for row in rows)
    lines: defaultdict[str, list[dict[str, Any]]] = defaultdict(list)
    for row in sorted(rows, key=lambda row: row[along]) if numeric else rows:
        lines[", ".join(f"{key.rpartition('.')[2]} = {_label(row[key])}" for key in keys[1:])].append(row)
    traces = []
    for label, own in lines.items():
        x = [row[along] if numeric else plain(_label(row[along])).replace("\n", "<br>") for row in own]
        y = [0 if row["point"] == 0 and mean == "difference" else row[mean] for row in own]
        halves = [None if row[high] is None else row[high] - row[mean] for row in own]
        traces.append(
            line(label, x, y, mode=_MARKS if numeric else "markers", error_y={"array": halves}, cliponaxis=False)
        )
    layout = {} if numeric else NAMES | {"scattermode": "group", "scattergap": 0.7}
    # The whole name is longer than the axis. A plot that is saved alone needs it, so it stands under the title.
    return Plot(title, along, name.rpartition(".")[2], traces, layout=layout, subtitle=name)


def _label(value: Any) -> str:
    """A table is kept as JSON. One that names a class is short as that class, with its params on a second line."""
    with suppress(ValueError, TypeError, KeyError, AttributeError):
        table = json.loads(value)
        if table.keys() <= {"class", "params"}:
            params = ", ".join(f"{key} = {json.dumps(item)}" for key, item in table.get("params", {}).items())
            return f"{table['class']}\n{params}".strip()
    return str(value)


def game_sections(game: Stored) -> Iterator[Section]:
    summary = game.summary
    if not summary["complete"]:
        return
    key, profiles, strategies = summary["key"], list(game.rows("profiles")), list(game.rows("strategies"))
    numeric = all(isinstance(row["strategy"], int | float) for row in strategies)
    axis = {} if numeric else {"type": "category", "categoryarray": [plain(row["strategy"]) for row in strategies]}

    def values(rows: list[dict[str, Any]], column: str) -> list[Any]:
        return [row[column] if numeric else plain(row[column]) for row in rows]

    grid = values(strategies, "strategy")
    curves = []
    for place, others in enumerate(row["strategy"] for row in strategies):
        own = [row for row in profiles if row["others"] == others]
        shade = {"color": f"hsl({round(240 * place / (len(grid) - 1))},70%,42%)"}
        curves.append(line(f"others at {others}", grid, [row["first_ce"] for row in own], mode=_MARKS, line=shade))
    resting = [row for row in strategies if row["equilibrium"]]
    ring = {"symbol": "circle-open", "size": 16, "color": COLOURS[1], "line": {"width": 2}}
    responses = [
        line("the same", grid, grid, line={"dash": "dot", "color": "#888"}),
        line("best response", grid, values(strategies, "best_response"), mode=_MARKS, line={"color": COLOURS[0]}),
        line("equilibrium", values(resting, "strategy"), values(resting, "strategy"), mode="markers", marker=ring),
    ]
    consensus = [
        line(who, grid, [row[f"{who}_ce"] for row in strategies], mode=_MARKS) for who in ("players", "bystanders")
    ]
    heads, rows = strategy_rows(summary, strategies)
    sentences = Sheet("", [""], [[text] for text in game_sentences(summary)], "prose")
    yield Section("Findings", [sentences, Sheet("", heads, rows, "wide")])
    plots = [
        Plot("What one player gets by deviating", f"its {key}", "its CE", curves, layout={"xaxis": axis}),
        Plot("Best responses", f"the others' {key}", f"its {key}", responses, layout={"xaxis": axis, "yaxis": axis}),
        Plot("When all play alike", key, "mean CE", consensus, layout={"xaxis": axis}),
        _front(profiles, len(summary["players"])),
    ]
    yield Section("Best responses and the Pareto front", plots)


def _front(profiles: list[dict[str, Any]], players: int) -> Plot:
    alone = profiles[0]["bystanders_ce"] is None

    def points(name: str, rows: list[dict[str, Any]], **marker: Any) -> Trace:
        x = [
            row["first_ce"] if alone else (row["first_ce"] + (players - 1) * row["others_ce"]) / players for row in rows
        ]
        y = [row["others_ce" if alone else "bystanders_ce"] for row in rows]
        text = [plain(f"first {row['first']}, others {row['others']}") for row in rows]
        return line(name, x, y, mode="markers", marker=marker, text=text)

    traces = [
        points("beaten", [row for row in profiles if not row["pareto"]], color="#aaa"),
        points("on the front", [row for row in profiles if row["pareto"]], color=COLOURS[0]),
        points(
            "all alike",
            [r for r in profiles if r["first"] == r["others"]],
            symbol="square-open",
            size=12,
            color="black",
        ),
    ]
    axes = ("first player's CE", "other players' CE") if alone else ("players' mean CE", "bystanders' mean CE")
    note = "" if alone else "The front weighs the first player apart from the others, which this plot averages."
    return Plot("The Pareto front", *axes, traces, note, {"yaxis": {"rangemode": "normal"}})
