"""Parses GML.

networkx 3.6 reads the Topology Zoo's Abilene.gml and Kdl.gml alike, once told that they are multigraphs keyed by id,
in twice the time. But it gives no line for a bad id or value, refuses `1e9`, and silently drops an `EDGE [ ... ]`.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from gridloom.readers.diagnostics import error_at
from gridloom.readers.graphs.attributes import Item, attribute_name

MAX_DEPTH = 64

_TOKEN = re.compile(r'(\s*+)(?:#[^\n]*|("[^"]*"|[\[\]]|[^\s\[\]"]+)|(")|$)')
"""White space, and then a comment, a word, or a quote that is never closed."""
_KEY = re.compile(r"[^\W\d][\w.:-]*")


def read_gml(text: str, file: Path) -> Iterator[Item]:
    stack: list[Item] = []
    tokens = _tokens(text, file)
    for key, line in tokens:
        if key == "]" and stack:
            item = stack.pop()
            if (item.kind, len(stack)) in (("graph", 0), ("node", 1), ("edge", 1)):
                yield item
            continue
        if not _KEY.fullmatch(key):
            remedy = "Look for a stray bracket, text without straight quotes or a title without #."
            raise error_at(file, line, f"{key!r:.40} stands where a key should", remedy)
        name, (value, _) = attribute_name(key), next(tokens, ("", 0))
        if value == "]":
            raise error_at(file, line, f"'{key}' has no value", "Add one, and put text with spaces in quotes.")
        if value == "[":
            _check_nesting(name, stack, file, line)
            stack.append(Item(name, {}, line))
        elif stack:
            item, value = stack[-1], _unquote(value)
            repeated = item.attributes.setdefault(name, value) != value
            if repeated and name in ("id", "source", "target") and item.kind != "graph":
                raise error_at(file, line, f"this {item.kind} has a second {name}", "Keep one.")
    if stack:
        raise error_at(file, stack[-1].line, f"the file ends inside this {stack[-1].kind}", "Close it with ].")


def _tokens(text: str, file: Path) -> Iterator[tuple[str, int]]:
    line = 1
    for token in _TOKEN.finditer(text):
        space, word, unclosed = token.groups()
        line += space.count("\n")
        if unclosed:
            raise error_at(file, line, "a quote is never closed", "Add the missing one, here or above.")
        if word:
            yield word, line
            line += word.count("\n")


def _unquote(word: str) -> str:
    if "&" in word:
        import html  # Its table of entities takes longer to load than most files.

        return html.unescape(word.strip('"')).strip()
    return word.strip('"').strip()


def _check_nesting(kind: str, stack: list[Item], file: Path, line: int) -> None:
    if len(stack) >= MAX_DEPTH:
        raise error_at(file, line, f"lists are nested over {MAX_DEPTH} deep", "Close those left open.")
    if kind in ("node", "edge") and len(stack) > 1:
        problem = f"this {kind} is inside the {stack[-1].kind} from line {stack[-1].line}"
        raise error_at(file, line, problem, "Close that one first with ].")
    if kind in ("node", "edge") and not (stack and stack[0].kind == "graph"):
        raise error_at(file, line, f"this {kind} is outside graph [ ... ]", "Look for a stray ] above it.")
