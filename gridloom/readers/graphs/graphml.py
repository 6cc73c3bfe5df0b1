"""GraphML. networkx names no line in its errors."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product
from pathlib import Path

from gridloom.model.errors import suggest
from gridloom.readers.graphs.items import Item, attribute_name, error_at
from gridloom.readers.xml import Element, stream


def read_graphml(text: str, file: Path) -> Iterator[Item]:
    names: dict[str, str] = {}
    defaults: dict[str, dict[str, str]] = {"node": {}, "edge": {}}
    whole: dict[str, str] = {}
    for number, (element, ended) in enumerate(stream(text, file, ("graph",))):
        tag, given = element.tag, element.attributes
        if number == 0 and tag != "graphml":
            raise error_at(f"the root element is <{tag}>", "GraphML has <graphml>.", file, element.line)
        if tag == "key":
            name = names[given.get("id", "")] = attribute_name(given.get("attr.name") or given.get("id", ""))
            for kind, child in product(defaults, element.children):
                if child.tag == "default" and given.get("for", "all") in (kind, "all"):
                    defaults[kind][name] = _text(child)
        elif tag in defaults:
            own = {name: given[name] for name in ("id", "source", "target") if name in given}
            data = dict(_datum(child, names, file) for child in element.children if child.tag == "data")
            if any(child.tag == "graph" for child in element.children):
                raise error_at(f"this {tag} holds a graph of its own", "Flatten the groups.", file, element.line)
            yield Item(tag, defaults[tag] | data | own, element.line)
        elif tag == "data":
            whole.update([_datum(element, names, file)])
        elif tag == "graph" and ended:
            yield Item(tag, whole | {"directed": str(int(given.get("edgedefault") == "directed"))}, element.line)
        elif tag not in ("graphml", "graph", "desc"):
            remedy = "Replace it by a node and edges." if tag == "hyperedge" else suggest(tag, ("node", "edge", "key"))
            raise error_at(f"<{tag}> is not read", remedy, file, element.line)


def _datum(element: Element, names: dict[str, str], file: Path) -> tuple[str, str]:
    key = element.attributes.get("key", "")
    if key not in names:
        raise error_at(f"no <key> above has the id {key!r:.40}", "Declare it, with its attr.name.", file, element.line)
    return names[key], _text(element)


def _text(element: Element) -> str:
    return "".join(element.text).strip()
