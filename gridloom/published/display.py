"""Formats claims with their figures and verdicts: for a terminal, as table rows and as Markdown."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

from rich.padding import Padding
from rich.text import Text

from gridloom.runs.display import display_path, plain_console
from gridloom.runs.result import Result

MISSED, FAILED, UNMEASURED = "outside its band", "a run failed", "no value"
HEADS = ("Claim", "Figure", "Published", "Measured", "Band", "Verdict")
TITLES = {"boinc": "BOINC", "raap": "RAAP", "discovery": "Discovery", "grouping": "Group scheduling"}
MEANINGS = {
    "reproduced": "the published figure or effect appears, and nothing was fitted to it",
    "in part": "it appears in some of the published cases and not in others; only the former have a band",
    "fitted": "the set-up was fitted to it, so it checks the code and is no evidence for the model",
    "by construction": "the model could hardly give anything else, so it is no evidence for the model",
    "right direction": "the effect appears at another size; the band follows a simpler model, not the publication",
    "not reproduced": "the effect does not appear; a band, if there is one, follows that simpler model",
    "own figure": "nothing is published on it",
    MISSED: "a figure has left the range in which its verdict would hold",
    FAILED: "it could not be measured",
    UNMEASURED: "a run has no value for a figure that the claim needs",
}

Judged = Sequence[Mapping[str, Any]]


def by_system(claims: Judged) -> dict[str, Judged]:
    return {TITLES[system]: list(own) for system, own in groupby(claims, lambda claim: claim["name"].partition("-")[0])}


def tally(claims: Judged) -> list[list[str]]:
    counts = Counter(claim["verdict"] for claim in claims)
    return [[verdict, str(counts[verdict]), meaning] for verdict, meaning in MEANINGS.items() if counts[verdict]]


def print_claims(result: Result) -> None:
    console, claims = plain_console(), result.summary["claims"]
    for claim in claims:
        style = "bold red" if claim["verdict"] in (MISSED, FAILED, UNMEASURED) else "bold"
        console.print(Text.assemble((f"{claim['name']}: {claim['verdict']}.", style), f" {claim['statement']}."))
        for figure in claim["figures"]:
            name, *cells = _cells(figure)
            words = "; ".join(f"{head.lower()} {cell}" for head, cell in zip(HEADS[2:5], cells, strict=True) if cell)
            console.print(Padding(Text(f"{name}: {words}"), (0, 0, 0, 4), expand=False))
        for text in claim["warnings"]:
            console.print(Padding(Text(f"warning: {text}", "yellow"), (0, 0, 0, 4), expand=False))
    console.print()
    for verdict, count, meaning in tally(claims):
        console.print(f"{count:>3} {verdict}: {meaning}.")
    console.print(f"The plots are in {display_path(result.folder / 'report.html')}", soft_wrap=True)


def claim_rows(claims: Judged, quote: str = "") -> list[list[str]]:
    """A row for each figure and each warning. A claim's first row also has its statement and verdict."""
    rows = []
    for claim in claims:
        about = f"{quote}{claim['name']}:{quote} {claim['statement']}", claim["verdict"]
        for place, cells in enumerate([*map(_cells, claim["figures"])] or [[""] * 4]):
            rows.append(["", *cells, ""] if place else [about[0], *cells, about[1]])
        rows += [["", f"warning: {text}", "", "", "", ""] for text in claim["warnings"]]
    return rows


def markdown(claims: Judged) -> str:
    def table(own: Judged) -> str:
        return "".join(f"| {' | '.join(row)} |\n" for row in [HEADS, ["---"] * len(HEADS), *claim_rows(own, "**")])

    return "\n".join(f"## {title}\n\n{table(own)}" for title, own in by_system(claims).items())


def _cells(figure: Mapping[str, Any]) -> list[str]:
    values = figure["values"]
    at = ", ".join(value["at"] for value in values)
    published = [value["published"] for value in values]
    return [
        f"{figure['name']} ({at})" if at else figure["name"],
        ", ".join("-" if value is None else f"{value:g}" for value in published) if set(published) != {None} else "",
        ", ".join(f"{value['measured']:z.{figure['digits']}f}" for value in values),
        (figure["band"] or "") + " (MISSED)" * (figure["within_band"] is False),
    ]
