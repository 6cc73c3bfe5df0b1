"""Parses TOML, and adds the likely cause to a syntax error."""

from __future__ import annotations

import re
import tomllib
import unicodedata
from pathlib import Path
from typing import Any

from gridloom.model.errors import InputError
from gridloom.readers.kinds import SETTINGS, reads
from gridloom.readers.text import read_text

MAX_DEPTH = 32

_MANY_DOTS = re.compile(rf"^(?:[^.\n]*+\.){{{MAX_DEPTH}}}", re.MULTILINE)
_KEY = r"""(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"?|'[^'\n]*+'?)"""
_DOT_KEY = rf"(?:[ \t]*+\.[ \t]*+{_KEY})"
_LONG_TEXTS = r'"""(?:[^"\\]|\\[\s\S]|"(?!""))*+"{0,5}|' r"'''(?:[^']|'(?!''))*+'{0,5}"
_TOKENS = rf"{_LONG_TEXTS}|#.*|{_KEY}(?:(?P<deep>{_DOT_KEY}{{{MAX_DEPTH}}})|{_DOT_KEY}*+)"

_COMMON_MISTAKES = (
    (r"^\s*(;|//|%)", "Begin a comment with #."),
    (r"^[\w\s.-]+:\s*[\d\"\[{]", "Put = between a key and its value."),
    (r"^[^=\[\]]*[^\W\d]{2}[^=\[\]]*$", "Begin a title with #, or write key = value."),
    (r"=\s*\d+,\d", "Write a decimal point, and no mark for thousands."),
    (r"=\s*\.\d", "Put a 0 before the decimal point."),
    (r"=\s*(True|False|TRUE|FALSE)\b", "Write true and false in lower case."),
    (r"[=\[,]\s*\d[\d.]*\s*(?!e[-+\d])[a-zA-Z%]", 'Put a value with a unit in quotes, like "30h".'),
    (r"=\s*(?!true|false|inf)[a-zA-Z*]", 'Put text in quotes, like "debt".'),
    (r"[,;]\s*$", "Remove the mark at the end of the line."),
)
"""Each has a pattern for the bad line, with its strings and comments removed, and a remedy."""


@reads(SETTINGS)
def read_toml(path: Path, limit_bytes: int) -> dict[str, Any]:
    return parse_toml(read_text(path, limit_bytes), path)


def parse_toml(text: str, file: Path | str) -> dict[str, Any]:
    refuse_deep_keys(text, file)
    try:
        return tomllib.loads(text)
    except ValueError as error:
        raise InputError(str(error), _toml_remedy(text, str(error)), file) from None
    except RecursionError:
        raise InputError("tables and lists are nested too deep", "Flatten them.", file) from None


def refuse_deep_keys(text: str, file: Path | str) -> None:
    """Call it before parsing, since tomllib's time and memory grow with the square of a dotted key's depth."""
    for token in re.finditer(_TOKENS, text) if _MANY_DOTS.search(text) else ():
        if token["deep"]:
            line = text.count("\n", 0, token.start()) + 1
            problem = f"a dotted key is nested more than {MAX_DEPTH} deep"
            raise InputError(problem, "Flatten it.", file, f"line {line}" if "\n" in text else "")


def _toml_remedy(text: str, message: str) -> str:
    """For most typos, tomllib says only that something is invalid."""
    at = re.search(r"at line (\d+)", message)
    line = text.split("\n")[int(at[1]) - 1] if at else text.rstrip().rpartition("\n")[2]
    bare = re.sub(r""""[^"]*"|'[^']*'|#.*""", lambda found: "" if found[0][0] == "#" else '""', line[:1000])
    if odd := re.search("[\N{NO-BREAK SPACE}\u2018\u2019\u201c\u201d]", bare):
        return f"Replace each {unicodedata.name(odd[0]).lower()} with a plain space or a straight quote."
    if "\\" in line.partition("#")[0]:
        return "Write a path with / in place of each backslash, or in single quotes."
    if re.search("twice|overwrite", message):
        return "It is given above already: keep one."
    usual = 'Write TOML: key = value lines under [headings], with values like 0.5, true or "30h".'
    return next((remedy for pattern, remedy in _COMMON_MISTAKES if re.search(pattern, bare)), usual)
