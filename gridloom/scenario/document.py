"""A scenario as plain data: read from a file, an example or a dict, with `--set` applied."""

from __future__ import annotations

import os
import re
import tomllib
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from gridloom.model.errors import InputError, suggest
from gridloom.model.settings import fold
from gridloom.readers.text import beside, read_text

MAX_BYTES = 20_000_000
MAX_DEPTH = 32
EXAMPLES = Path(__file__).parents[1] / "examples"

_POLICY_KEYS = ("policy", "send", "allocator")
_USERS_KEYS = ("params", "attach")
"""The keys inside these are the user's own names."""
_SLIPS = (
    (r"^\s*(;|//|%)", "Begin a remark with #."),
    (r"^[\w\s.-]+:\s*[\d\"\[{]", "Put = between a key and its value."),
    (r"^[^=\[\]]*[^\W\d]{2}[^=\[\]]*$", "Begin a title with #, or write key = value."),
    (r"=\s*\d+,\d", "Write a decimal point, and no mark for thousands."),
    (r"=\s*\.\d", "Put a 0 before the decimal point."),
    (r"=\s*(True|False|TRUE|FALSE)\b", "Write true and false in lower case."),
    (r"[=\[,]\s*\d[\d.]*\s*(?!e[-+\d])[a-zA-Z%]", 'Put a value with a unit in quotes, like "30h".'),
    (r"=\s*(?!true|false|inf)[a-zA-Z*]", 'Put text in quotes, like "debt".'),
    (r"[,;]\s*$", "Remove the mark at the end of the line."),
)
"""A pattern for a line that cannot be read, without its texts and remarks, and the remedy."""

Source = str | os.PathLike[str] | Mapping[str, Any]


@dataclass(frozen=True)
class Document:
    table: dict[str, Any]
    name: str
    label: str
    """What error messages call it."""
    folder: Path
    """What its paths are relative to."""
    warnings: list[str] = field(default_factory=list)


def example_names() -> list[str]:
    return sorted(path.stem for path in EXAMPLES.glob("*.toml"))


def open_document(source: Source, changes: Iterable[tuple[str, Any]] = ()) -> Document:
    """`changes` are dotted keys with their new values. None removes a key."""
    if isinstance(source, Mapping):
        document = Document(_copy(source, "scenario"), "scenario", "scenario", Path.cwd())
    else:
        path = _find(os.fspath(source))
        table = _copy(parse_toml(read_text(path, MAX_BYTES), path), str(path))
        document = Document(table, Path(path.name.removesuffix(".gz")).stem, str(path), path.absolute().parent)
    document.table.update(_spelt_out("", document.table))
    for key, value in changes:
        _change(document, key, _copy(value, f"--set {key}"))
    return document


def parse_toml(text: str, file: Path | str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except ValueError as error:
        raise InputError(str(error), _toml_remedy(text, str(error)), file) from None
    except RecursionError:
        raise _too_deep(file) from None


def _toml_remedy(text: str, message: str) -> str:
    """For most slips, the parser itself says only that something is invalid."""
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
    return next((remedy for pattern, remedy in _SLIPS if re.search(pattern, bare)), usual)


def parse_setting(text: str) -> tuple[str, Any]:
    """One `--set KEY=VALUE`. The value is TOML, or else a bare string, and an empty one removes the key."""
    key, equals, value = text.partition("=")
    if not equals:
        raise InputError("there is no value", "Write it like --set hosts.volunteers.count=500.", f"--set {text}")
    try:
        return key.strip(), tomllib.loads(f"value = {value}")["value"]
    except (ValueError, RecursionError):
        return key.strip(), value.strip() or None


def parse_changes(given: Mapping[str, Any] | Sequence[str]) -> list[tuple[str, Any]]:
    """From a mapping of dotted keys, or from one or more `KEY=VALUE`."""
    if isinstance(given, Mapping):
        return list(given.items())
    return [parse_setting(text) for text in ([given] if isinstance(given, str) else given)]


def _spelt_out(key: object, value: Any, find: Callable[[str], str] = str) -> Any:
    """`policy = "mine.py:X"` becomes `{ class = "mine.py:X" }`, the one form that all else reads. `find` gets paths."""
    key = fold(str(key))
    if key in _POLICY_KEYS and (isinstance(value, type) or (isinstance(value, str) and ":" in value)):
        value = {"class": value}
    if isinstance(value, dict) and key not in _USERS_KEYS:
        return {name: _spelt_out(name, item, find) for name, item in value.items()}
    if key == "class" and isinstance(value, str) and ".py:" in value:
        file, _, name = value.rpartition(":")
        return f"{find(file)}:{name}"
    return find(value) if key == "file" and isinstance(value, str) else value


def _typed_path(folder: Path, written: str) -> str:
    """A path on the command line may also be from the working folder, as it must be for a shipped example."""
    here = beside(Path.cwd(), written)
    return str(here) if os.path.isfile(here) and not os.path.lexists(beside(folder, written)) else written


def _find(source: str) -> Path:
    path = Path(source)
    if os.path.isdir(path) and (path / "scenario.toml").is_file():
        return path / "scenario.toml"
    if os.path.isfile(path) or source not in example_names():
        if not os.path.exists(path):
            remedy = f"Give the path of a scenario file, or one of the examples: {', '.join(example_names())}."
            if os.path.isfile(f"{source}.toml"):
                remedy = f"Did you mean {source}.toml?"
            raise InputError("there is no such file or example", remedy, source)
        return path
    return EXAMPLES / f"{source}.toml"


def _copy(value: Any, file: str, depth: int = 0) -> Any:
    if depth > MAX_DEPTH:
        raise _too_deep(file)
    if type(value) in (float, int, str):
        return value
    if isinstance(value, Mapping):
        return {key: _copy(item, file, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_copy(item, file, depth + 1) for item in value]
    if type(value).__module__ == "numpy":
        return _copy(value.tolist(), file, depth + 1)
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _too_deep(file: Path | str) -> InputError:
    return InputError(f"tables and lists are nested more than {MAX_DEPTH} deep", "Flatten them.", file)


def _change(document: Document, dotted: str, value: Any) -> None:
    where = f"--set {dotted}"
    *parents, last = _split_key(dotted, where)
    inner: Any = document.table
    for depth, key in enumerate(parents):
        spelt = _existing(inner, key, where, exact="params" in parents[:depth])
        inner = inner[spelt] if isinstance(inner, list) else inner.setdefault(spelt, {})
        if not isinstance(inner, dict | list):
            raise InputError(f"'{key}' is {inner!r:.60}, which has no keys", f"Set '{key}' as a whole.", where)
    spelt = _existing(inner, last, where, exact="params" in parents)
    if value is not None:
        if "params" in parents and isinstance(inner, dict) and (doubt := _doubt_param(inner, spelt, value)):
            document.warnings.append(f"{where} {doubt}")
        own = any(fold(key) in _USERS_KEYS for key in parents)
        inner[spelt] = value if own else _spelt_out(last, value, partial(_typed_path, document.folder))
    elif isinstance(inner, list) or spelt in inner:
        del inner[spelt]
    else:
        raise InputError(f"there is no '{last}' to remove", suggest(last, inner), where)


def _doubt_param(params: dict[str, Any], key: str, value: Any) -> str:
    """Nothing else checks a param, and Python takes the text "False" for true."""
    if params and key not in params:
        return f"adds a param that the scenario does not have. {suggest(key, params)}"
    if isinstance(value, str) and isinstance(old := params.get(key), int | float):
        return f"gives the text {value!r:.40} where the scenario has {str(old).lower()}. Write it like false or 0.5."
    return ""


def _split_key(dotted: str, where: str) -> list[str]:
    try:
        nested: Any = tomllib.loads(f"{dotted[:500].replace('[', '.').replace(']', '')} = 0")
    except ValueError:
        raise InputError("this is not a key", "Write it like hosts.volunteers.count or faults.0.at.", where) from None
    keys = []
    while isinstance(nested, dict):
        key, nested = next(iter(nested.items()), ("", None))
        keys.append(key)
    return keys


def _existing(inner: dict[str, Any] | list[Any], key: str, where: str, exact: bool) -> Any:
    """The key as the scenario spells it, or a list's index."""
    if isinstance(inner, dict):
        return key if exact or key in inner else next((k for k in inner if fold(str(k)) == fold(key)), key)
    if not (key.isdecimal() and int(key) < len(inner)):
        raise InputError(f"the list has no item '{key}'", f"It has {len(inner)}, numbered from 0.", where)
    return int(key)
