"""Nodes and edges with their attributes, as both GML and GraphML give them."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

from gridloom.model.errors import InputError


class Item(NamedTuple):
    kind: str
    """ "node", "edge", or "graph" for what is said of the whole."""
    attributes: dict[str, str]
    """By `attribute_name`. A node has `id`, and an edge `source` and `target`, unless the file is at fault."""
    line: int


def attribute_name(written: str) -> str:
    return re.sub(r"[\s_-]", "", written).lower()


def error_at(problem: str, remedy: str, file: Path, line: int) -> InputError:
    return InputError(problem, remedy, file, f"line {line}")
