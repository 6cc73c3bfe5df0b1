"""Parses GraphML.

networkx 3.6 reads the Topology Zoo's Geant2012.graphml alike. But it expands entities, and without a word makes a node
of a mistyped edge end, merges two nodes with one id and drops an `<egde>`.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product
from pathlib import Path

from gridloom.model.errors import suggest
from gridloom.readers.diagnostics import error_at
from gridloom.readers.graphs.attributes import Item, attribute_name
from gridloom.readers.xml import Element, stream


def read_graphml(text: str, file: Path) -> Iterator[Item]:
    names: dict[str, str] = {}
    defaults: dict[str, dict[str, str]] = {"node": {}, "edge": {}}
    of_graph: dict[str, str] = {}
    for number, (element, ended) in enumerate(stream(text, file, ("graph",))):
        tag, given = element.tag, element.attributes
        if number == 0 and tag != "graphml":
            raise error_at(file, element.line, f"the root element is <{tag}>", "GraphML has <graphml>.")
        if tag == "key":
            name = names[given.get("id", "")] = attribute_name(given.get("attr.name") or given.get("id", ""))
            for kind, child in product(defaults, element.children):
                if child.tag == "default" and given.get("for", "all") in (kind, "all"):
                    defaults[kind][name] = _text(child)
        elif tag in defaults:
            own = {name: given[name] for name in ("id", "source", "target") if name in given}
            data = dict(_data_item(child, names, file) for child in element.children if child.tag == "data")
            if any(child.tag == "graph" for child in element.children):
                raise error_at(file, element.line, f"this {tag} holds a graph of its own", "Flatten the groups.")
            yield Item(tag, defaults[tag] | data | own, element.line)
        elif tag == "data":
            of_graph.update([_data_item(element, names, file)])
        elif tag == "graph" and ended:
            yield Item(tag, of_graph | {"directed": str(int(given.get("edgedefault") == "directed"))}, element.line)
        elif tag not in ("graphml", "graph", "desc"):
            remedy = "Replace it by a node and edges." if tag == "hyperedge" else suggest(tag, ("node", "edge", "key"))
            raise error_at(file, element.line, f"<{tag}> is not read", remedy)


def _data_item(element: Element, names: dict[str, str], file: Path) -> tuple[str, str]:
    key = element.attributes.get("key", "")
    if key not in names:
        raise error_at(file, element.line, f"no <key> above has the id {key!r:.40}", "Declare it, with its attr.name.")
    return names[key], _text(element)


def _text(element: Element) -> str:
    return "".join(element.text).strip()
