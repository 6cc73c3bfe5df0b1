"""GML. networkx names no line in its errors, and refuses parallel edges and repeated labels."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from gridloom.model.errors import InputError
from gridloom.readers.graphs.items import Item, attribute_name, error_at

MAX_DEPTH = 64

_GML_TOKEN = re.compile(r'\s+|#[^\n]*|(?P<word>"[^"]*"|[\[\]]|[^\s\[\]"]+)|(?P<open>")')
_GML_KEY = re.compile(r"[^\W\d][\w.:-]*")


def read_gml(text: str, file: Path) -> Iterator[Item]:
    opened: list[Item] = []
    key, key_line = "", 0
    for word, line in _gml_words(text, file):
        if key and word == "[":
            if len(opened) >= MAX_DEPTH:
                raise error_at(f"lists are nested over {MAX_DEPTH} deep", "Close those left open.", file, line)
            kind = attribute_name(key)
            if kind in ("node", "edge") and [item.kind for item in opened] != ["graph"]:
                raise _misplaced(kind, opened, file, line)
            opened.append(Item(kind, {}, key_line))
            key = ""
        elif key:
            if word == "]":
                raise error_at(f"'{key}' has no value", "Add one, and put text with spaces in quotes.", file, key_line)
            if opened:
                _set(opened[-1], attribute_name(key), _text(word), file, line)
            key = ""
        elif word == "]" and opened:
            item = opened.pop()
            if (item.kind, len(opened)) in (("graph", 0), ("node", 1), ("edge", 1)):
                yield item
        elif _GML_KEY.fullmatch(word):
            key, key_line = word, line
        else:
            remedy = (
                "GML is keys with values. Look for a stray bracket, text without straight quotes or a title without #."
            )
            raise error_at(f"{word!r:.40} stands where a key should", remedy, file, line)
    if opened:
        raise error_at(f"the file ends inside this {opened[-1].kind}", "Close it with ].", file, opened[-1].line)


def _gml_words(text: str, file: Path) -> Iterator[tuple[str, int]]:
    line = 1
    for token in _GML_TOKEN.finditer(text):
        if token["open"]:
            raise error_at("a quote is never closed", "Add the missing one, here or above.", file, line)
        if token["word"]:
            yield token["word"], line
        line += token[0].count("\n")


def _text(word: str) -> str:
    if "&" in word:
        import html  # Its table of entities takes longer to load than most files.

        return html.unescape(word.strip('"')).strip()
    return word.strip('"').strip()


def _misplaced(kind: str, opened: list[Item], file: Path, line: int) -> InputError:
    if len(opened) < 2:
        return error_at(f"this {kind} is outside graph [ ... ]", "Look for a stray ] above it.", file, line)
    problem = f"this {kind} is inside the {opened[-1].kind} from line {opened[-1].line}"
    return error_at(problem, "Close that one first with ].", file, line)


def _set(item: Item, name: str, value: str, file: Path, line: int) -> None:
    if item.attributes.setdefault(name, value) != value and name in ("id", "source", "target") and item.kind != "graph":
        raise error_at(f"this {item.kind} has a second {name}", "Keep one.", file, line)
