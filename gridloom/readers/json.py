"""Decodes JSON into typed records, with errors that name the place."""

from __future__ import annotations

import json
import re
from collections.abc import Collection
from pathlib import Path
from typing import TypeVar

import msgspec

from gridloom.model.errors import InputError
from gridloom.readers.diagnostics import error_at

T = TypeVar("T")

_MISTAKES = (
    (r"$", "The file may be cut short. Fetch or save it again."),
    (r",?\s*[\]}]", "Remove the comma before the closing bracket."),
    (r"```", "Remove the lines of Markdown around it."),
    (r"//|/\*|#", "Remove the comment: JSON has none."),
    ("['\u2018\u201c]", "Put each key and text in straight double quotes."),
    (r"-?(NaN|Infinity)|None|True|False", "Write a number, null, true or false."),
)
"""Each has a pattern for the text from the fault on, and a remedy."""


def decode(text: str, file: Path, into: type[T]) -> T:
    """Keys that `into` does not have are skipped, and take no memory. A number may stand in quotes."""
    try:
        return msgspec.json.decode(text, type=into, strict=False)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).replace("`", "'").partition(" - at '$")
        raise InputError(problem[0].lower() + problem[1:], "Correct it.", file, place.strip(".'")) from None
    except msgspec.DecodeError as error:
        raise _syntax_error(text, file, str(error)) from None
    except RecursionError:
        raise InputError("the JSON is nested too deep", "Flatten it.", file) from None


def respell_keys(text: str, keys: Collection[str], objects: Collection[str]) -> str:
    """Spells the format's keys as it does, whatever their letter case and underscores: none may pass as unknown.

    `objects` are the keys whose values are objects. Any other key of an object may be a name, and stays.
    """
    found = {key[1] for key in re.finditer(r'"([\w -]{1,30}+)"(?=\s*:)', text)} - {*keys, *objects}
    folded = {_fold(key): key for key in (*keys, *objects)}
    odd = "|".join(key for key in found if _fold(key) in folded)

    def respell(key: re.Match[str]) -> str:
        usual = folded[_fold(key[1])]
        return f'"{usual}"' if bool(key[2]) == (usual in objects) else key[0]

    return re.sub(rf'"({odd})"(?=\s*:\s*(\{{?))', respell, text) if odd else text


def _fold(key: str) -> str:
    return re.sub("[ _-]", "", key).lower()


def _syntax_error(text: str, file: Path, message: str) -> InputError:
    """msgspec gives no line, and no place at all for a text that is cut short."""
    try:
        json.loads(text, object_pairs_hook=lambda pairs: None)
    except json.JSONDecodeError as error:
        at, message = (len(text) if error.msg.startswith("Unterminated") else error.pos), error.msg
    except (ValueError, RecursionError):
        at = 0
    else:
        byte = re.search(r"byte (\d+)", message)
        at = len(text.encode()[: int(byte[1]) if byte else 0].decode(errors="ignore"))
    rest = text[at : at + 100].strip()
    remedy = next((remedy for pattern, remedy in _MISTAKES if re.match(pattern, rest)), "Correct the text there.")
    cause = re.sub(r"JSON is malformed: | \(byte \d+\)", "", message).lower()
    near = f", at {rest.splitlines()[0]!r:.40}" if rest else ""
    return error_at(file, text.count("\n", 0, at) + 1, f"the JSON is malformed: {cause}{near}", remedy)
