"""The manual's pages and their fenced blocks, for the tests that run them."""

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = {path.name: path for path in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))}


class Block(NamedTuple):
    language: str
    text: str

    @property
    def file(self):
        """The name that its first line gives it, as in `# mine.py`."""
        named = re.match(r"# ([\w-]+\.(?:py|toml))\b", self.text)
        return named[1] if named and self.language != "sh" else None


def blocks(page):
    return [Block(*found) for found in re.findall(r"(?ms)^```(\w*)\n(.*?)^```", PAGES[page].read_text("utf-8"))]


def block(page, language):
    return next(text for kind, text in blocks(page) if kind == language)
