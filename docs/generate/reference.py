"""All pages of the reference, with their index."""

from __future__ import annotations

from . import keys, messages, metrics
from .markdown import headings, page
from .source import ROOT

FOLDER = ROOT / "docs" / "reference"


def pages() -> dict[str, str]:
    made = dict([*keys.pages(), *messages.pages(), *metrics.pages()])
    index = "\n".join(f"- [{next(iter(headings(text).values()))}]({name})" for name, text in made.items())
    lead = "These pages are made from the code, and a test fails when one is out of date."
    return made | {"README.md": page("Reference", lead, index)}
