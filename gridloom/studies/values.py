"""The values that a study tries for a key."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from gridloom.scenario.changes import parse_setting


def parse_values(text: str) -> list[Any]:
    """`A,B,C`, where each is as for `--set`. A comma inside brackets or quotes parts nothing."""
    parts, depth, quote = [""], 0, ""
    for letter in text:
        if letter == "," and not (depth or quote):
            parts.append("")
            continue
        parts[-1] += letter
        if letter in "\"'" and quote in ("", letter):
            quote = "" if quote else letter
        elif not quote:
            depth += (letter in "[{(") - (letter in "]})")
    return [parse_setting(f"value={part}")[1] for part in parts]


def plain_values(values: Iterable[Any]) -> list[Any]:
    """numpy's numbers as Python's."""
    return [value.item() if type(value).__module__ == "numpy" else value for value in values]
