"""GML and GraphML as nodes and edges with attributes.

networkx reads both, but names no line in its errors and refuses GML with parallel edges or repeated labels.
"""

from __future__ import annotations

import html
import re
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import NamedTuple

from gridloom.model.errors import InputError, suggest
from gridloom.readers.markup import MAX_DEPTH, Element, stream

_GML_TOKEN = re.compile(r'\s+|#[^\n]*|(?P<word>"[^"]*"|[\[\]]|[^\s\[\]"]+)|(?P<open>")')
_GML_KEY = re.compile(r"[^\W\d][\w.:-]*")


class Item(NamedTuple):
    kind: str
    """ "node", "edge", or "graph" for what is said of the whole."""
    attributes: dict[str, str]
    """By `attribute_name`. A node has `id`, and an edge `source` and `target`, unless the file is at fault."""
    line: int


def attribute_name(written: str) -> str:
    return re.sub(r"[\s_-]", "", written).lower()


def read_gml(text: str, file: Path) -> Iterator[Item]:
    opened: list[Item] = []
    key, key_line = "", 0
    for word, line in _gml_words(text, file):
        if key and word == "[":
            if len(opened) >= MAX_DEPTH:
                raise _error(f"lists are nested over {MAX_DEPTH} deep", "Close those left open.", file, line)
            kind = attribute_name(key)
            if kind in ("node", "edge") and [item.kind for item in opened] != ["graph"]:
                raise _misplaced(kind, opened, file, line)
            opened.append(Item(kind, {}, key_line))
            key = ""
        elif key:
            if word == "]":
                raise _error(f"'{key}' has no value", "Add one, and put text with spaces in quotes.", file, key_line)
            if opened:
                _set(opened[-1], attribute_name(key), html.unescape(word.strip('"')).strip(), file, line)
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
            raise _error(f"{word!r:.40} stands where a key should", remedy, file, line)
    if opened:
        raise _error(f"the file ends inside this {opened[-1].kind}", "Close it with ].", file, opened[-1].line)


def _gml_words(text: str, file: Path) -> Iterator[tuple[str, int]]:
    line = 1
    for token in _GML_TOKEN.finditer(text):
        if token["open"]:
            raise _error("a quote is never closed", "Add the missing one, here or above.", file, line)
        if token["word"]:
            yield token["word"], line
        line += token[0].count("\n")


def _misplaced(kind: str, opened: list[Item], file: Path, line: int) -> InputError:
    if len(opened) < 2:
        return _error(f"this {kind} is outside graph [ ... ]", "Look for a stray ] above it.", file, line)
    problem = f"this {kind} is inside the {opened[-1].kind} from line {opened[-1].line}"
    return _error(problem, "Close that one first with ].", file, line)


def _set(item: Item, name: str, value: str, file: Path, line: int) -> None:
    if item.attributes.setdefault(name, value) != value and name in ("id", "source", "target") and item.kind != "graph":
        raise _error(f"this {item.kind} has a second {name}", "Keep one.", file, line)


def read_graphml(text: str, file: Path) -> Iterator[Item]:
    names: dict[str, str] = {}
    defaults: dict[str, dict[str, str]] = {"node": {}, "edge": {}}
    whole: dict[str, str] = {}
    for number, (element, ended) in enumerate(stream(text, file, ("graph",))):
        tag, given = element.tag, element.attributes
        if number == 0 and tag != "graphml":
            raise _error(f"the root element is <{tag}>", "GraphML has <graphml>.", file, element.line)
        if tag == "key":
            name = names[given.get("id", "")] = attribute_name(given.get("attr.name") or given.get("id", ""))
            for kind, child in product(defaults, element.children):
                if child.tag == "default" and given.get("for", "all") in (kind, "all"):
                    defaults[kind][name] = _text(child)
        elif tag in defaults:
            own = {name: given[name] for name in ("id", "source", "target") if name in given}
            data = dict(_datum(child, names, file) for child in element.children if child.tag == "data")
            if any(child.tag == "graph" for child in element.children):
                raise _error(f"this {tag} holds a graph of its own", "Flatten the groups.", file, element.line)
            yield Item(tag, defaults[tag] | data | own, element.line)
        elif tag == "data":
            whole.update([_datum(element, names, file)])
        elif tag == "graph" and ended:
            yield Item(tag, whole | {"directed": str(int(given.get("edgedefault") == "directed"))}, element.line)
        elif tag not in ("graphml", "graph", "desc"):
            remedy = "Replace it by a node and edges." if tag == "hyperedge" else suggest(tag, ("node", "edge", "key"))
            raise _error(f"<{tag}> is not read", remedy, file, element.line)


def _datum(element: Element, names: dict[str, str], file: Path) -> tuple[str, str]:
    key = element.attributes.get("key", "")
    if key not in names:
        raise _error(f"no <key> above has the id {key!r:.40}", "Declare it, with its attr.name.", file, element.line)
    return names[key], _text(element)


def _text(element: Element) -> str:
    return "".join(element.text).strip()


def _error(problem: str, remedy: str, file: Path, line: int) -> InputError:
    return InputError(problem, remedy, file, f"line {line}")
