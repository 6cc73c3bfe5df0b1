"""`gridloom compare`: the figures of two runs, side by side."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from gridloom.model.errors import InputError, located, suggest
from gridloom.model.units import parse_fraction, parse_number
from gridloom.readers.text import MB, read_text
from gridloom.runs.folder import FOLDER_FORMAT

_ABOUT = ("scenario", "mode", "seed", "version", "complete", "speedup", "nodes", "digest")
_NO_FIGURES = (*_ABOUT, "format", "duration_s", "timing", "tables", "warnings", "error", "fleet")
_DEEPEST = 8


@dataclass(frozen=True)
class Difference:
    figure: str
    a: float | None
    b: float | None
    change: float | None
    """As a part of the size of `a`. None if only one run has the figure, or if it was 0 and is not."""
    beyond: bool


@dataclass(frozen=True)
class Comparison:
    about: dict[str, tuple[Any, Any]]
    figures: list[Difference]
    warnings: list[str]
    problems: list[str]
    """Why the runs are not within the tolerance."""


def compare(a: Path, b: Path, part: str | None, amount: str | None, only: Sequence[str]) -> Comparison:
    """A figure is within the tolerance if it has changed by no more than that part of itself, or than that amount."""
    with located(place="--tolerance"):
        tolerance = parse_fraction(part) if part is not None else None if amount is None else 0.0
    with located(place="--margin"):
        margin = 0.0 if amount is None else parse_number(amount)
    summaries = _summary(a), _summary(b)
    first, second = map(figures_of, summaries)
    names = list(first | second)
    chosen = matching_figures(names, only) if only else names
    figures = [_difference(name, first.get(name), second.get(name), tolerance, margin) for name in chosen]
    runs = list(zip((a, b), summaries, strict=True))
    unfinished = [f"{path} is incomplete." for path, summary in runs if not summary["complete"]]
    warnings = [f"{path}: {text}" for path, summary in runs for text in summary.get("warnings", ())]
    about = {key: (summaries[0].get(key), summaries[1].get(key)) for key in _ABOUT if any(key in s for s in summaries)}
    if tolerance is None:
        return Comparison(about, figures, warnings + unfinished, [])
    beyond = sum(figure.beyond for figure in figures)
    problems = [f"{beyond:,} of {len(figures):,} figures differ by more than the tolerance."] if beyond else []
    return Comparison(about, figures, warnings, problems + unfinished)


def figures_of(summary: Mapping[str, Any]) -> dict[str, float]:
    """A run's numbers, by their dotted names."""
    return dict(_figures({key: value for key, value in summary.items() if key not in _NO_FIGURES}))


def matching_figures(names: Sequence[str], globs: Sequence[str], must_match: bool = True) -> list[str]:
    for glob in globs if must_match else ():
        if not any(_matches(name, glob) for name in names):
            raise InputError(f"'{glob}' matches no figure", suggest(glob, names), place="--only")
    return [name for name in names if any(_matches(name, glob) for glob in globs)]


def read_summary(path: Path) -> dict[str, Any]:
    """Of a run or a study."""
    file = path / "summary.json" if path.is_dir() else path
    remedy = "Name a run's folder or its summary.json."
    if not file.exists():
        raise InputError("there is no such run", remedy, path)
    try:
        summary = json.loads(read_text(file, 200 * MB))
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"this is not JSON ({error})", remedy, file) from None
    if not isinstance(summary, dict) or not {"format", "complete"} <= summary.keys():
        raise InputError("this is not the summary of a run", remedy, file)
    if summary["format"] != FOLDER_FORMAT:
        problem = f"this version of gridloom reads format {FOLDER_FORMAT}, not {summary['format']!r:.20}"
        raise InputError(problem, "Upgrade gridloom.", file)
    return summary


def _summary(file: Path) -> dict[str, Any]:
    summary = read_summary(file)
    if "study" in summary:
        raise InputError(f"this is a {summary['study']}, not a run", "Its tables compare its runs.", file)
    if "timing" not in summary:
        raise InputError("the run is still going, or was killed before it had figures", "Let it end first.", file)
    return summary


def _figures(table: Mapping[str, Any], path: tuple[str, ...] = ()) -> Iterator[tuple[str, float]]:
    for key, value in table.items():
        if isinstance(value, Mapping) and len(path) < _DEEPEST:
            yield from _figures(value, (*path, key))
        elif isinstance(value, int | float):
            yield ".".join((*path, key)), value


def _matches(name: str, glob: str) -> bool:
    """A glob may stand for whole parts anywhere in a name."""
    return any(fnmatchcase(name, pattern) for pattern in (glob, f"{glob}.*", f"*.{glob}", f"*.{glob}.*"))


def _difference(name: str, a: float | None, b: float | None, tolerance: float | None, margin: float) -> Difference:
    if a is None or b is None:
        return Difference(name, a, b, None, tolerance is not None)
    change = 0.0 if a == b else (b - a) / abs(a) if a else None
    allowed = math.inf if tolerance is None else max(tolerance * abs(a), margin) * (1 + 1e-12)
    return Difference(name, a, b, change, not abs(b - a) <= allowed)
