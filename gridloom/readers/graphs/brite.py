"""Parses the output of the BRITE topology generator, in which delays are milliseconds and bandwidths Mbit/s."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from gridloom.readers.diagnostics import error_at, warning_at
from gridloom.readers.graphs.attributes import Item

HEADING = r'(?im)^[ \t"]*(Nodes|Edges): *\( *(\d{1,12}) *\)'

_NUMBER = re.compile(r"-?(\d+[.,]?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
_ROWS = {"node": "a node's id and its position", "edge": "an edge's id, its two nodes, its length, delay and bandwidth"}


def read_brite(text: str, file: Path, warnings: list[str]) -> Iterator[Item]:
    kind, directed = "", False
    announced: dict[str, tuple[int, int]] = {}
    found: Counter[str] = Counter()
    for line, row in enumerate(text.split("\n"), 1):
        if heading := re.match(HEADING, row):
            kind = heading[1].lower().removesuffix("s")
            announced[kind] = line, int(heading[2])
        elif kind and (cells := _cells(row)) and not cells[0].startswith("#"):
            needed = 6 if kind == "edge" else 3
            if len(cells) < needed or not all(map(_NUMBER.fullmatch, cells[:needed])):
                raise error_at(file, line, f"{row.strip()!r:.60} is not {_ROWS[kind]}", "Give these as numbers.")
            found[kind] += 1
            directed |= cells[-1] == "D"
            yield Item(kind, _edge(cells) if kind == "edge" else {"id": cells[0]}, line)
    for kind, (line, count) in announced.items():
        if count != found[kind]:
            problem = f"{count:,} {kind}s are announced, but {found[kind]:,} follow"
            warnings.append(warning_at(file, line, problem, "Check that the file is whole."))
    yield Item("graph", {"directed": str(int(directed))}, 1)


def _cells(row: str) -> list[str]:
    """A comma is a decimal mark, unless nothing else separates the cells."""
    cells = re.findall(r'[^\s;"]+', row)
    return cells if len(cells) > 2 and not cells[0].endswith(",") else re.findall(r'[^\s,;"]+', row)


def _edge(cells: list[str]) -> dict[str, str]:
    """BRITE writes -1 for what its model does not give, such as the delay between autonomous systems."""
    stated = {"latency": f"{cells[4]} ms", "bandwidth": f"{cells[5]} Mbps"}
    known = {name: text for name, text in stated.items() if not re.match(r"-1([.,]0*)? ", text)}
    return {"source": cells[1], "target": cells[2], **known}
