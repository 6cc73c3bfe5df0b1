"""A report's sections as one page, with Plotly inside it."""

from __future__ import annotations

from collections.abc import Sequence
from importlib import resources

import jinja2

from gridloom.protocol.figures.plots import Plot, Section


def render(title: str, about: str, warnings: Sequence[str], sections: Sequence[Section]) -> str:
    pages = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    pages.tests["plot"] = lambda part: isinstance(part, Plot)
    page = pages.from_string((resources.files(__package__) / "page.html").read_text(encoding="utf-8"))
    figures = [part.figure() for section in sections for part in section.parts if isinstance(part, Plot)]
    plotly = (resources.files("plotly") / "package_data" / "plotly.min.js").read_text(encoding="utf-8")
    return page.render(title=title, about=about, warnings=warnings, sections=sections, figures=figures, plotly=plotly)
