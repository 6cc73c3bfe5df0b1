"""A report's sections as one page, with Plotly inside it."""

from __future__ import annotations

import json
from collections.abc import Sequence
from html import escape
from importlib import resources
from string import Template

from gridloom.reports.plots import Plot, Section, Sheet

HEIGHT = 340


def render(title: str, about: str, warnings: Sequence[str], sections: Sequence[Section]) -> str:
    body = "".join(
        f'<h2>{escape(section.title)}</h2><div class="parts">{"".join(map(_part, section.parts))}</div>'
        for section in sections
        if section.parts
    )
    figures = [part.figure() for section in sections for part in section.parts if isinstance(part, Plot)]
    return Template((resources.files(__package__) / "page.html").read_text(encoding="utf-8")).substitute(
        title=escape(title),
        about=escape(about),
        warnings="".join(f"<p>{escape(text)}</p>" for text in warnings),
        body=body,
        figures=json.dumps(figures).replace("<", "\\u003c"),
        plotly=(resources.files("plotly") / "package_data" / "plotly.min.js").read_text(encoding="utf-8"),
    )


def _part(part: Plot | Sheet) -> str:
    if isinstance(part, Plot):
        caption = f"<span>{escape(part.note)}</span><button>Save as SVG</button>"
        height = part.layout.get("height", HEIGHT)
        return f'<figure><div class="plot" style="height: {height}px"></div><figcaption>{caption}</figcaption></figure>'
    heads = "".join(f"<th>{escape(head)}</th>" for head in part.heads if any(part.heads))
    rows = "".join(f"<tr>{''.join(f'<td>{escape(cell)}</td>' for cell in row)}</tr>" for row in part.rows)
    table = f"<table><caption>{escape(part.title)}</caption><tr>{heads}</tr>{rows}</table>"
    return f'<div class="sheet {part.style}">{table}</div>'
